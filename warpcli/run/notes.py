"""The warnings that a job gives before it starts and after it ends, for the commands and for Python alike."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from warpcli.clips.pairing import Pick
from warpcli.io import images
from warpcli.io.video import Encoding
from warpcli.run.job import Job
from warpcli.run.report import Report

_LOSSY = tuple(suffix for suffix, image_format in images.SUFFIXES.items() if image_format.lossy)
_MOST_FILES = 3


def of_job(job: Job) -> list[str]:
    """What is odd about its inputs and their pairing, and what its outputs will leave out."""
    pairing = [note for clip in job.clips if isinstance(clip, Pick) for note in clip.notes]
    read = [note for listing in job.listings if listing.video for note in listing.video.warnings]
    written = [note for sink in job.video_sinks for note in sink.notes()]
    strays = [path for sink in job.file_sinks for path in sink.names.strays()]
    written += [f"{path} and any after it are not this job's, but continue its numbers. Remove them" for path in strays]
    # Flows and grids are not the video's pictures, so they lose nothing of it.
    as_pictures = not job.video_sinks and any(sink.names.output.may_be_video for sink in job.file_sinks)
    if as_pictures and (video := job.source.timeline.video):
        written += video.losses_as_frames()
    return list(dict.fromkeys([*read, *pairing, *written]))


def of_unused_options(
    job: Job, paths: Collection[str], encoding: Encoding, suffix: str | None, quality: int | None
) -> Iterator[str]:
    """One for each option that applies to none of the `paths` that the job writes."""
    for option, value in (
        ("--codec", encoding.codec),
        ("--crf", encoding.crf),
        ("--pixel-format", encoding.pixel_format),
    ):
        if value is not None and not job.video_sinks:
            yield f"{option} is for a video, so it does not apply to these outputs"
    if suffix and not job.sinks[0].path(0).lower().endswith(suffix):
        yield f"--to {suffix} does not apply, since {job.sinks[0].name} names its own format"
    if quality and none_ends_in(paths, _LOSSY):
        yield f"--quality is for {' '.join(_LOSSY)}, so it does not apply to these outputs"


def none_ends_in(paths: Collection[str], suffixes: Collection[str]) -> bool:
    return bool(paths) and not any(path.lower().endswith(tuple(suffixes)) for path in paths)


def of_report(report: Report) -> list[str]:
    """The run's own notes, and then the frames'. Each of those comes once, with the frames that it is about."""
    frames, outcomes = defaultdict[str, list[int]](list), [*report.on_the_way, *report.outcomes]
    for outcome in outcomes:
        for note in dict.fromkeys(outcome.notes):
            frames[note].append(outcome.n)
    notes = list(report.notes)
    for note, indices in sorted(frames.items(), key=lambda item: -len(item[1])):
        parts = [f"{len(indices):,} frames"] * (len(indices) > 1)
        slots = [report.job.source.origin(n) for n in sorted(indices)[:_MOST_FILES]]
        if len(indices) < len(outcomes) and all(slot.frame is None for slot in slots):
            names = ", ".join(str(Path(slot.folder, slot.name)) for slot in slots)
            parts.append(f"{names}, ..." if len(indices) > _MOST_FILES else names)
        notes.append(f"{note} ({': '.join(parts)})" if parts else note)
    return notes
