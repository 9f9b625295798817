"""A job: the graph, where its frames go, and what is known of each once it is made."""

import errno
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

from warpcli.clips import Clip, Need, Recurrent, changed_fields, graph
from warpcli.clips.reading import Source
from warpcli.errors import FileError, StreamError
from warpcli.io.files import PIPE
from warpcli.io.listings import Listing, Slot
from warpcli.run.resume import Journal, digest, digest_inputs
from warpcli.run.sinks import FileSink, Sink, VideoSink
from warpcli.stopwatch import STAGES


@dataclass(frozen=True, eq=False)
class Job:
    """Output n is frame n of each sink's clip, with frame n of the scores. It pickles, and holds no pixels."""

    command: str
    inputs: dict[str, Clip]  # by role, paired with the outputs; there is always a "source"
    sinks: Sequence[Sink] = ()
    scores: Clip | None = None
    has_unnamed_inputs: bool = False  # an output depends on files that have no role, so its digest follows the graph

    @property
    def source(self) -> Clip:
        return self.inputs["source"]

    @property
    def file_sinks(self) -> list[FileSink]:
        return [sink for sink in self.sinks if isinstance(sink, FileSink)]

    @property
    def video_sinks(self) -> list[VideoSink]:
        return [sink for sink in self.sinks if isinstance(sink, VideoSink)]

    @cached_property
    def ends(self) -> list[Clip]:
        return [*(sink.clip for sink in self.sinks), *([self.scores] if self.scores else [])]

    @cached_property
    def clips(self) -> list[Clip]:
        return list(graph(*self.ends))

    @cached_property
    def listings(self) -> list[Listing]:
        return [clip.listing for clip in self.clips if isinstance(clip, Source)]

    @cached_property
    def is_piped(self) -> bool:
        return any(listing.is_pipe for listing in self.listings)

    @cached_property
    def recurrence(self) -> Recurrent | None:
        return next((clip for clip in self.clips if isinstance(clip, Recurrent)), None)

    @cached_property
    def spans_time(self) -> bool:
        """Whether neighbouring outputs share most of their work, and depend on more files than their own."""
        return any(clip.looks_ahead or clip is self.recurrence for clip in self.clips)

    def route(self, indices: Sequence[int]) -> Iterator[tuple[int, bool]]:
        """In the order to make them: these outputs, with True, and any frames that only lead to one, with False."""
        if (recurrence := self.recurrence) is None:
            yield from ((n, True) for n in indices)
            return
        wanted, visited = indices if isinstance(indices, range) else set(indices), set[int]()
        for n in indices:
            path, step = list[int](), cast(int | None, n)
            while step is not None and step not in visited:
                path.append(step)
                step = recurrence.previous(step)
            visited.update(path)
            yield from ((step, step in wanted) for step in reversed(path))

    @cached_property
    def journal(self) -> Journal | None:
        if not self.sinks:
            return None
        options = {name: value for clip in self.clips for name, value in clip.options().items()}
        if self.file_sinks and self.file_sinks[0].quality:
            options["quality"] = self.file_sinks[0].quality
        encoding = changed_fields(self.video_sinks[0].output.encoding) if self.video_sinks else {}
        return Journal.of(self.sinks[0].path(0), self.sinks[0].folder, [self.command, options, encoding])

    def origins(self, n: int) -> dict[str, Slot]:
        return {role: clip.origin(n) for role, clip in self.inputs.items()}

    def paths(self, indices: Sequence[int]) -> list[tuple[str, int]]:
        """Each file that these outputs are written to, with the index of its first."""
        files = self.file_sinks
        videos = [(sink.path(n), n) for sink in self.video_sinks if sink.output.path != PIPE for n in indices[:1]]
        return videos + [(sink.path(n), n) for n in indices for sink in files]

    def digest(self, indices: Sequence[int], whole_video: bool = False) -> str:
        """Of the inputs of one output, or of all that go into a video."""
        if self.is_piped:  # nothing can vouch for a pipe
            return ""
        if self.spans_time or self.has_unnamed_inputs:
            return self._digest_by_graph(indices, whole_video)
        origins = [self.origins(n) for n in indices]
        if whole_video and indices[0]:  # a part of a smoothed sequence also depends on the files before it
            own = {slot.path for slot in origins[0].values()}
            origins += [{"earlier": slot} for slot in _files(self.ends[0], indices[0]) if slot.path not in own]
        return digest_inputs(origins)

    def _digest_by_graph(self, indices: Sequence[int], whole_video: bool) -> str:
        if whole_video or self.recurrence:
            return digest([self._digest_of_all, indices[0], indices[-1]])
        return digest_inputs({"near": slot} for slot in dict.fromkeys(_files(self.ends[0], indices[0])))

    @cached_property
    def _digest_of_all(self) -> str:
        return digest_inputs({"any": slot} for listing in self.listings for slot in listing.files)


def _files(clip: Clip, n: int) -> Iterator[Slot]:
    seen, waiting = set[Need](), [(clip, n)]
    while waiting:
        if (need := waiting.pop()) not in seen:
            seen.add(need)
            clip, n = need
            waiting += reversed(clip.needs(n))
            if isinstance(clip, Source):
                yield clip.slot(n)


@dataclass(slots=True)
class Outcome:
    """What became of one output, or of a frame that only leads to one."""

    n: int
    seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(STAGES, 0.0))
    is_wanted: bool = True
    device: str = ""
    backend: str = ""
    scores: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)  # shown at once
    notes: list[str] = field(default_factory=list)  # counted for the summary
    error: Exception | None = None
    video_frames: dict[str, Any] = field(default_factory=dict)  # by role, until they are encoded

    def ends_job(self, keep_going: bool) -> bool:
        """A job may go on past a bad file, but not past a full disk, a lost device or a stream that has failed."""
        if self.error is None or not keep_going:
            return self.error is not None
        is_full = isinstance(self.error, OSError) and self.error.errno in (errno.ENOSPC, errno.EDQUOT)
        return (
            is_full
            or isinstance(self.error, StreamError)
            or not isinstance(self.error, FileError | OSError | MemoryError)
        )
