"""Hands the frames of a job's videos to their encoders, in order."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from warpcli.errors import FileError
from warpcli.io.files import PIPE, replacing
from warpcli.io.video import Y4M
from warpcli.run.job import Job, Outcome
from warpcli.run.report import Report
from warpcli.run.resume import Provenance
from warpcli.run.sinks import VideoSink


@contextlib.contextmanager
def encoding(job: Job, indices: Sequence[int], report: Report) -> Iterator[Callable[[Outcome], None]]:
    """Gives `encode(outcome)`. The videos are finished and renamed into place only if the block succeeds."""
    if not (job.videos and indices):
        yield lambda _: None
        return
    first, last = (job.source.slot(n).frame or 0 for n in (indices[0], indices[-1]))
    span = range(first, last + 1) if len(indices) < len(job.source) else None
    inputs = job.digest(indices, whole_video=True)
    with contextlib.ExitStack() as renames:
        files = {
            sink.role: renames.enter_context(replacing(sink.name)) for sink in job.videos if sink.output.path != PIPE
        }
        with contextlib.ExitStack() as encoders:
            writers = {
                sink.role: encoders.enter_context(_writing(sink, files.get(sink.role), span)) for sink in job.videos
            }

            sizes: dict[str, str] = {}

            def encode(outcome: Outcome) -> None:
                start = time.perf_counter()
                for sink in job.videos:
                    frame = outcome.video_frames.pop(sink.role)
                    if sizes.setdefault(sink.role, size := f"{frame.width}x{frame.height}") != size:
                        problem = f"frame {len(report.outcomes) + 1} is {size}, but the first is {sizes[sink.role]}"
                        raise FileError(sink.name, f"{problem}. Write frames instead of a video")
                    writers[sink.role].write(frame, job.source.slot(outcome.n).frame)
                outcome.seconds["write"] += time.perf_counter() - start

            yield encode
        made = Provenance(job.source.origin(indices[0]).path, inputs, report.device, report.scores)
        report.notes += dict.fromkeys(note for writer in writers.values() for note in writer.notes)  # tracks share them
        for sink in job.videos:
            if job.journal and sink.role in files:
                job.journal.append(sink.role, sink.name, files[sink.role], made)


def _writing(sink: VideoSink, file: Path | None, span: range | None) -> contextlib.AbstractContextManager[Any]:
    from warpcli.io.video import writer, y4m

    if file and sink.output.container != Y4M:
        return writer.writing(sink.output, file, span)
    return y4m.writing(sink.output, file)
