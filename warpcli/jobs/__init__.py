"""Jobs from Python: read a video or a folder, apply functions to its frames, and write the result.

Nothing is decoded or computed until a clip is written, indexed or iterated. A job then runs as a command's does.
"""

import contextlib
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from numbers import Real
from typing import Any, Literal

import numpy as np

from warpcli import clips
from warpcli.clips import pairing
from warpcli.clips.applied import Applied, as_array
from warpcli.clips.colour import Rgb
from warpcli.clips.flow import Converted
from warpcli.clips.flow_reading import Flows
from warpcli.clips.reading import Decoded, Pictures, Unpacked
from warpcli.io import flows, images, omissions
from warpcli.io.files import MAX_PIXELS, PathLike
from warpcli.io.flows import FlowFormat, FlowOptions
from warpcli.io.kinds import FLOWS, FRAMES
from warpcli.io.sequences import Search
from warpcli.io.video import Encoding, exact_rate
from warpcli.jobs.arguments import as_name, check_frames, check_number, check_shard, naming_the_arguments
from warpcli.jobs.recipes import recipe
from warpcli.run import notes
from warpcli.run.job import Job
from warpcli.run.outputs import Output
from warpcli.run.resume import digest
from warpcli.run.runner import Run, Settings
from warpcli.run.scheduler import Scheduler
from warpcli.run.sinks import VideoSink, open_sink
from warpcli.threads import usable_cores

__all__ = ["Clip", "Result", "apply", "consecutive", "pair", "read", "read_flows", "write"]


class Clip:
    """A lazy sequence of pictures or of flows. It has a length, and indexing or iterating gives NumPy arrays."""

    def __init__(self, graph: clips.Clip, named_by: clips.Clip, is_flow: bool) -> None:
        """Only this module's functions make one. `named_by` is the reader or the pairing that its names come from."""
        self._graph, self._named_by, self._is_flow = graph, named_by, is_flow

    def __len__(self) -> int:
        return len(self._graph)

    def __repr__(self) -> str:
        return f"<Clip of {len(self)} {'flow' if self._is_flow else 'frame'}s from {self._graph.timeline.name}>"

    def __getitem__(self, index: int) -> np.ndarray:
        if not hasattr(index, "__index__"):
            raise TypeError(
                f"index is a {type(index).__name__}; expected an integer. `write` takes a range as `frames`"
            )
        if not -len(self) <= index < len(self):
            raise IndexError(f"index is {index}, but the clip has {len(self)} frames")
        (frame,) = self._arrays([index % len(self)])
        return frame

    def __iter__(self) -> Iterator[np.ndarray]:
        return self._arrays(range(len(self)))

    @property
    def _is_paired(self) -> bool:
        return isinstance(self._named_by, pairing.Pick)

    def _arrays(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        job = Job("python", {"source": self._graph}, scores=self._graph)
        with contextlib.closing(Scheduler(job, "cpu", min(usable_cores(), len(indices)))) as scheduler:
            for outcome in scheduler.run(indices):
                _warn(outcome.warnings)
                if outcome.error:
                    raise outcome.error
                yield as_array(outcome.scores)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Result:
    """What `write` did."""

    written: int  # frames
    skipped: int  # frames that an earlier run had finished
    failures: list[str]  # with `keep_going`, a message for each frame that failed
    seconds: float


def read(source: PathLike | Sequence[PathLike], *, recursive: bool = False, max_pixels: int = MAX_PIXELS) -> Clip:
    """The frames of a video, a folder, a glob, a `%04d` pattern, one picture, or a list of pictures in its order."""
    names = [as_name("source", one) for one in (source if isinstance(source, list | tuple) else [source])]
    if not names:
        raise ValueError("source is empty; expected a name, or a list of pictures")
    search = Search(max_pixels, recursive, animated=True)
    with naming_the_arguments():
        listing = search.gather(names) if names[1:] else search.find(names[0], FRAMES)
    if names[1:] and (slots := {slot.path: slot for slot in listing.slots}).keys() == set(names):
        listing = replace(listing, folders={"": [slots[name] for name in names]})
    graph = Rgb(Unpacked(Decoded(listing, max_pixels))) if listing.video else Pictures(listing, max_pixels, False)
    return Clip(pairing.whole(graph), graph, is_flow=False)


def read_flows(
    source: PathLike,
    *,
    format: FlowFormat | None = None,
    key: str | None = None,
    recursive: bool = False,
    max_pixels: int = MAX_PIXELS,
) -> Clip:
    """The flows of a folder, a glob, a pattern, a `.npy` stack or one file."""
    with naming_the_arguments():
        listing = Search(max_pixels, recursive).find(as_name("source", source), FLOWS)
    graph = Flows(listing, max_pixels, FlowOptions(format, key))
    return Clip(pairing.whole(graph), graph, is_flow=True)


def consecutive(clip: Clip) -> tuple[Clip, Clip]:
    """Each frame but the last, and the frame after it. No pair spans two folders."""
    first, second = pairing.consecutive(_unpaired("clip", clip))
    return Clip(first, first, clip._is_flow), Clip(second, second, clip._is_flow)


def pair(frames: Clip, flows: Clip, *, splat: bool = False) -> tuple[Clip, Clip]:
    """Each flow with the frame that it samples, as `warpcli warp` pairs them. A `splat` takes the flow's own frame."""
    if not _checked("flows", flows)._is_flow:
        raise TypeError("flows is a clip of pictures; expected flows, as read_flows gives")
    ours, theirs = pairing.pair(_unpaired("frames", frames), _unpaired("flows", flows), forward=splat)
    named_by = frames._named_by if ours is frames._graph else ours
    return Clip(ours, named_by, frames._is_flow), Clip(theirs, theirs, is_flow=True)


def apply(
    function: Callable[..., Any],
    clip: Clip,
    *others: Clip,
    gives: Literal["image", "flow"] = "image",
    at_once: int | None = None,
    version: object = None,
) -> Clip:
    """A clip whose frame n is `function` of frame n of each of these clips.

    The result takes its names, its metadata and its sound from `clip`. Several threads call the function, but no more
    than `at_once`. A resumed job starts again if the function's code or `version` has changed.
    """
    if not callable(function):
        raise TypeError(f"function is a {type(function).__name__}; expected the function first, and then its clips")
    if gives not in ("image", "flow"):
        raise ValueError(f"gives is {gives!r}; expected 'image' or 'flow'")
    check_number("at_once", at_once, 1)
    sources = [_checked("clip", clip)._graph, *(_matched(_checked("a clip", other), clip) for other in others)]
    turns = threading.Semaphore(at_once) if at_once else contextlib.nullcontext()
    return Clip(Applied(sources, function, version, gives == "flow", turns), clip._named_by, gives == "flow")


def write(
    clip: Clip,
    output: PathLike,
    *,
    overwrite: bool = False,
    resume: bool = False,
    keep_going: bool = False,
    frames: tuple[int, int | None] | None = None,
    shard: tuple[int, int] = (0, 1),
    jobs: int | None = None,
    processes: bool = False,
    progress: Callable[[], object] | None = None,
    to: str | None = None,
    quality: int | None = None,
    flow_format: FlowFormat | None = None,
    fps: float | Fraction | None = None,
    codec: str | None = None,
    crf: int | None = None,
    pixel_format: str | None = None,
) -> Result:
    """Makes every frame, and writes it to a video, a folder, a pattern or a file.

    The arguments are the commands' options of the same names. `progress` is called after each frame. `processes` lets
    a job from files to files fork a worker for each core, unless the program has imported torch or has threads.
    """
    check_number("jobs", jobs, 1)
    check_number("quality", quality, 1, 100)
    check_number("crf", crf, 0, 63)
    check_number("fps", fps, 0.001, 100_000, Real)
    check_shard(shard)
    check_frames(frames)
    if progress is not None and not callable(progress):
        raise TypeError(f"progress is {progress!r}; expected a function")
    graph = _checked("clip", clip)._graph
    encoding = Encoding(exact_rate(fps) if fps else None, codec, crf, pixel_format)
    place = _output(clip, as_name("output", output), to, flow_format, encoding)
    if clip._is_flow:
        graph = Converted(graph, FlowOptions(flow_format))
    elif isinstance(graph, Applied):
        graph = replace(graph, is_written=True)
    if processes and (threading.active_count() > 1 or "torch" in sys.modules):
        _warn(["processes=True does not apply, since a program that has torch or other threads is not safe to fork"])
        processes = False
    wanted = pairing.indices_between(graph, *frames) if frames else range(len(graph))
    sink = open_sink("output", graph, place, graph.timeline, wanted, encoding, quality, MAX_PIXELS)
    title = f"python {digest(recipe(graph, isinstance(sink, VideoSink)))}"
    job = Job(title, {"source": graph}, [sink], has_unnamed_inputs=True)
    with naming_the_arguments():
        run = Run(job, wanted, Settings("cpu", jobs, overwrite, resume, keep_going, shard, may_fork=processes))
    suffix = place.suffix if to else None
    _warn([*notes.of_job(job), *notes.of_unused_options(job, run.paths, encoding, suffix, quality)])
    _warn(filter(None, [omissions.warning(job.listings, run.paths)]))
    with run.outcomes() as outcomes:
        for outcome in outcomes:
            _warn(outcome.warnings)
            if progress:
                progress()
    report = run.report
    _warn([*notes.of_report(report), *report.failures])
    return Result(len(report.done), len(report.skipped), report.failures, report.wall_s)


def _output(clip: Clip, name: str, to: str | None, flow_format: FlowFormat | None, encoding: Encoding) -> Output:
    suffix, known = to and f".{to.lower().removeprefix('.')}", flows.SUFFIXES if clip._is_flow else images.SUFFIXES
    if suffix and suffix not in known:
        raise ValueError(f"to is {to!r}; expected one of {' '.join(known)}")
    if clip._is_flow:
        usual = {None: ".flo", "stmap": ".exr", "hw2": ".npy", "2hw": ".npy"}.get(flow_format, ".png")
        return Output.of_flows(name, "flow", suffix or usual)
    if flow_format:
        raise ValueError("flow_format is for flows, but this is a clip of pictures")
    if clip._graph.timeline.kind is FLOWS:  # pictures of flows cannot keep their sources' suffix
        suffix = suffix or ".png"
    return Output(name, "result", suffix, is_master=encoding.is_master)


def _matched(other: Clip, clip: Clip) -> clips.Clip:
    """A frame of `other` for each frame of `clip`."""
    if other._named_by is not clip._named_by and not other._is_paired:
        return pairing.match(other._graph, clip._named_by)
    if len(other) != len(clip):
        raise ValueError(f"the clips have {len(clip)} and {len(other)} frames; expected the same count")
    listings = clip._graph.timeline, other._graph.timeline
    if not any(listing.is_packed for listing in listings):  # a video's frames have no names
        ours, theirs = ({(slot.folder, slot.stem) for slot in listing.slots} for listing in listings)
        if ours != theirs and ours & theirs:
            raise ValueError(f"only some names in {listings[0].name} and {listings[1].name} match")
    return other._graph


def _checked(name: str, clip: Clip) -> Clip:
    if not isinstance(clip, Clip):
        raise TypeError(f"{name} is a {type(clip).__name__}; expected a Clip, as jobs.read gives")
    return clip


def _unpaired(name: str, clip: Clip) -> clips.Clip:
    if _checked(name, clip)._is_paired:
        raise ValueError(f"{name} has been paired already; expected a whole sequence. Write it, and read it again")
    return clip._graph


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=3)
