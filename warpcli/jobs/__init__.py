"""Jobs from Python: read a video or a folder, apply functions to its frames, and write the result.

Nothing is decoded or computed until a clip is written, indexed or iterated. A job then runs as a command's does.
"""

import contextlib
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from warpcli import clips
from warpcli.clips import pairing
from warpcli.clips.applied import Applied, as_array
from warpcli.clips.colour import Rgb
from warpcli.clips.flow import Converted
from warpcli.clips.flow_reading import Flows
from warpcli.clips.reading import Decoded, Pictures, Unpacked
from warpcli.errors import FileError
from warpcli.io import flows, images, omissions
from warpcli.io.files import MAX_PIXELS, PathLike
from warpcli.io.flows import FlowFormat, FlowOptions
from warpcli.io.kinds import FLOWS, FRAMES
from warpcli.io.sequences import Search
from warpcli.io.video import Encoding, exact_rate
from warpcli.jobs.recipes import recipe
from warpcli.run import notes
from warpcli.run.job import Job
from warpcli.run.outputs import Output
from warpcli.run.resume import digest
from warpcli.run.runner import Run, Settings
from warpcli.run.scheduler import Scheduler
from warpcli.run.sinks import open_sink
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
    """The frames of a video, a folder, a glob, a `%04d` pattern, one picture or a list of pictures."""
    names = [os.fspath(name) for name in ([source] if isinstance(source, str | os.PathLike) else source)]
    if not names:
        raise ValueError("source is empty; expected a name, or a list of pictures")
    search = Search(max_pixels, recursive, animated=True)
    listing = search.gather(names) if names[1:] else search.find(names[0], FRAMES)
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
    graph = Flows(Search(max_pixels, recursive).find(os.fspath(source), FLOWS), max_pixels, FlowOptions(format, key))
    return Clip(pairing.whole(graph), graph, is_flow=True)


def consecutive(clip: Clip) -> tuple[Clip, Clip]:
    """Each frame but the last, and the frame after it. No pair spans two folders."""
    first, second = pairing.consecutive(_unpaired("clip", clip))
    return Clip(first, first, clip._is_flow), Clip(second, second, clip._is_flow)


def pair(frames: Clip, flows: Clip, *, splat: bool = False) -> tuple[Clip, Clip]:
    """Each flow with the frame that it samples, as `warpcli warp` pairs them. A `splat` takes the flow's own frame."""
    ours, theirs = pairing.pair(_unpaired("frames", frames), _unpaired("flows", flows), forward=splat)
    if not flows._is_flow:
        raise TypeError("flows is a clip of pictures; expected flows, as read_flows gives")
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
    _check_range("at_once", at_once, 1)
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
    a job from files to files fork a worker for each core, which is unsafe once the program has used torch or a GPU.
    """
    _check_range("jobs", jobs, 1)
    _check_range("quality", quality, 1, 100)
    _check_range("crf", crf, 0, 63)
    _check_range("fps", fps, 0.001, 100_000)
    _check_range("shard[0]", shard[0], 0, shard[1] - 1)
    graph = _checked("clip", clip)._graph
    encoding = Encoding(exact_rate(fps) if fps else None, codec, crf, pixel_format)
    place = _output(clip, os.fspath(output), to, encoding)
    if clip._is_flow:
        graph = Converted(graph, FlowOptions(flow_format))
    wanted = pairing.indices_between(graph, *frames) if frames else range(len(graph))
    sink = open_sink("output", graph, place, graph.timeline, wanted, encoding, quality, MAX_PIXELS)
    job = Job(f"python {digest(recipe(graph))}", {"source": graph}, [sink], has_unnamed_inputs=True)
    with _naming_the_arguments():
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


def _output(clip: Clip, name: str, to: str | None, encoding: Encoding) -> Output:
    suffix, known = to and f".{to.lower().removeprefix('.')}", flows.SUFFIXES if clip._is_flow else images.SUFFIXES
    if suffix and suffix not in known:
        raise ValueError(f"to is {to!r}; expected one of {' '.join(known)}")
    if clip._is_flow:
        return Output.of_flows(name, "flow", suffix or ".flo")
    if clip._graph.timeline.kind is FLOWS:  # pictures of flows cannot keep their sources' suffix
        suffix = suffix or ".png"
    return Output(name, "result", suffix, is_master=encoding.is_master)


def _matched(other: Clip, clip: Clip) -> clips.Clip:
    """A frame of `other` for each frame of `clip`."""
    if other._named_by is not clip._named_by and not other._is_paired:
        return pairing.match(other._graph, clip._named_by)
    if len(other) != len(clip):
        raise ValueError(f"the clips have {len(clip)} and {len(other)} frames; expected the same count")
    return other._graph


def _checked(name: str, clip: Clip) -> Clip:
    if not isinstance(clip, Clip):
        raise TypeError(f"{name} is a {type(clip).__name__}; expected a Clip, as jobs.read gives")
    return clip


def _unpaired(name: str, clip: Clip) -> clips.Clip:
    if _checked(name, clip)._is_paired:
        raise ValueError(f"{name} has been paired already; expected a whole sequence. Write it, and read it again")
    return clip._graph


def _check_range(name: str, value: float | Fraction | None, least: float, most: float = float("inf")) -> None:
    if value is not None and not least <= value <= most:
        raise ValueError(f"{name} is {value}; expected at least {least}" + f" and at most {most}" * (most < 1e99))


@contextlib.contextmanager
def _naming_the_arguments() -> Iterator[None]:
    try:
        yield
    except FileError as error:
        if "Add -y " in str(error):
            error.add_note("In Python, -y is overwrite=True and --resume is resume=True.")
        raise


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=3)
