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
    """Gives `encode(outcome)`, for outcomes in any order.

    The videos are finished and renamed into place only if the block succeeds.
    """
    if not (job.video_sinks and indices):
        yield lambda _: None
        return
    first, last = (job.source.slot(n).frame or 0 for n in (indices[0], indices[-1]))
    span = range(first, last + 1) if len(indices) < len(job.source) else None
    inputs = job.digest(indices, whole_video=True)
    with contextlib.ExitStack() as renames:
        files = {
            sink.role: renames.enter_context(replacing(sink.name))
            for sink in job.video_sinks
            if sink.output.path != PIPE
        }
        with contextlib.ExitStack() as encoders:
            writers = {
                sink.role: encoders.enter_context(_writing(sink, files.get(sink.role), span))
                for sink in job.video_sinks
            }
            yield encoders.enter_context(contextlib.closing(_Queue(job, indices, writers))).put
        made = Provenance(job.source.origin(indices[0]).path, inputs, report.device, report.scores)
        report.notes += dict.fromkeys(note for writer in writers.values() for note in writer.notes)  # tracks share them
        for sink in job.video_sinks:
            if job.journal and sink.role in files:
                job.journal.append(sink.role, sink.name, files[sink.role], made)


class _Queue:
    """Writes each output's frames in their turn. Those that come before it wait on the disk."""

    def __init__(self, job: Job, indices: Sequence[int], writers: dict[str, Any]) -> None:
        from warpcli.io.video.spool import Spool, Ticket

        self._job, self._indices, self._writers, self._count = job, indices, writers, 0
        self._spool = Spool()
        self._early: dict[int, dict[str, Ticket]] = {}
        self._sizes: dict[str, str] = {}

    def put(self, outcome: Outcome) -> None:
        start = time.perf_counter()
        frames, outcome.video_frames = outcome.video_frames, {}
        if outcome.n == self._due:
            self._write(outcome.n, frames)
        else:
            self._early[outcome.n] = {role: self._spool.put(frame) for role, frame in frames.items()}
        while (n := self._due) in self._early:
            self._write(n, {role: self._spool.get(ticket) for role, ticket in self._early.pop(n).items()})
        outcome.seconds["write"] += time.perf_counter() - start

    def close(self) -> None:
        self._spool.close()

    @property
    def _due(self) -> int | None:
        return self._indices[self._count] if self._count < len(self._indices) else None

    def _write(self, n: int, frames: dict[str, Any]) -> None:
        self._count += 1
        for sink in self._job.video_sinks:
            frame = frames[sink.role]
            if self._sizes.setdefault(sink.role, size := f"{frame.width}x{frame.height}") != size:
                problem = f"frame {self._count} is {size}, but the first is {self._sizes[sink.role]}"
                raise FileError(sink.name, f"{problem}. Write frames instead of a video")
            self._writers[sink.role].write(frame, self._job.source.slot(n).frame)


def _writing(sink: VideoSink, file: Path | None, span: range | None) -> contextlib.AbstractContextManager[Any]:
    from warpcli.io.video import writer, y4m

    if file and sink.output.container != Y4M:
        return writer.writing(sink.output, file, span)
    return y4m.writing(sink.output, file)
