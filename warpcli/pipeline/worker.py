"""Takes tasks from files to files, several at a time.

Frames are the parallelism: each thread reads, runs the step and writes, with the GIL released in all three.
No stage then needs a share of the cores chosen for it, and a frame stays in one core's cache.
"""

import contextlib
import errno
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from warpcli.errors import FileError, describe
from warpcli.io.files import replacing
from warpcli.io.images import encode_picture
from warpcli.io.picture import Picture
from warpcli.io.video import Clip
from warpcli.once import once
from warpcli.ops.engine import Engine, open_engine
from warpcli.pipeline.frame import Frame, Result, Step, Task
from warpcli.pipeline.resume import Journal, digest_inputs
from warpcli.pipeline.timings import FrameRecord
from warpcli.stopwatch import Stopwatch

if TYPE_CHECKING:
    from warpcli.io.video.writer import VideoFile


@dataclass(frozen=True)
class Job:
    """All that a thread, or another machine, needs besides its tasks."""

    step: Step
    device: str
    max_pixels: int
    keep_going: bool = False
    journal: Journal | None = None
    shared: frozenset[str] = frozenset()  # the roles for which one file serves every task
    clips: dict[str, Clip] = field(default_factory=dict)  # the roles that are read from a video
    videos: dict[str, "VideoFile"] = field(default_factory=dict)  # and those that are written to one


def process(job: Job, tasks: Sequence[Task], threads: int, kernel_threads: int = 1) -> Generator[FrameRecord]:
    """Yields a record for each task that is not silent, in order. At most `2 * threads` tasks are in hand."""
    worker, window = _Worker(job, kernel_threads), deque[Future[FrameRecord]]()
    state: Future[Any] = Future()
    state.set_result(None)
    with contextlib.ExitStack() as stack:
        decoders = {role: stack.enter_context(_decoder(clip)) for role, clip in job.clips.items()}
        pool = ThreadPoolExecutor(threads, thread_name_prefix="warpcli-frame")
        stack.callback(pool.shutdown, cancel_futures=True)  # those that have begun are finished, and so are whole
        for task in tasks:
            stopwatch = Stopwatch()
            with stopwatch.stage("read"):
                decoded = {role: seek(task.inputs[role].frame or 0) for role, seek in decoders.items()}
            baton = _Baton(state)
            future, state = pool.submit(worker.run, task, decoded, baton, stopwatch), baton.after
            if task.silent:
                future.result()
            else:
                window.append(future)
            if len(window) >= 2 * threads:
                yield window.popleft().result()
        while window:
            yield window.popleft().result()


@contextlib.contextmanager
def _decoder(clip: Clip) -> Iterator[Callable[[int], Callable[[], Picture]]]:
    """`seek(index)` decodes up to a later frame, and leaves its conversion to RGB for another thread."""
    from warpcli.io.video import reader

    with contextlib.closing(reader.decode(clip)) as frames:
        numbered = enumerate(frames)
        yield lambda index: partial(reader.to_picture, clip, next(frame for at, frame in numbered if at == index))


class _Baton:
    """Passes an ordered step's state from each task to the next. Tasks start in order, so none waits forever."""

    def __init__(self, before: Future[Any]) -> None:
        self._before = before
        self.after: Future[Any] = Future()

    def carry(self, update: Callable[[Any], Any]) -> Any:
        self.after.set_result(update(self._before.result()))
        return self.after.result()

    def release(self) -> None:
        if not self.after.done():
            self._before.add_done_callback(lambda before: self.after.set_result(before.result()))


class _Worker:
    def __init__(self, job: Job, kernel_threads: int) -> None:
        self._job = job
        self._engine = once(lambda _thread: open_engine(job.device, kernel_threads))
        self._read_shared = once(lambda path, reader: reader(path, max_pixels=job.max_pixels))

    def run(
        self, task: Task, decoded: dict[str, Callable[[], Picture]], baton: _Baton, stopwatch: Stopwatch
    ) -> FrameRecord:
        def load(role: str, reader: Callable[..., Any]) -> Any:
            if role in decoded:
                return decoded[role]()
            path = task.inputs[role].path
            return self._read_shared(path, reader) if role in job.shared else reader(path, max_pixels=job.max_pixels)

        job, record = self._job, FrameRecord(task, stopwatch.seconds)
        try:
            with stopwatch.stage("compile"):
                engine: Engine = self._engine(threading.get_ident())
            engine.stopwatch, engine.moved_bytes = stopwatch, 0
            record.device, record.backend = engine.device, engine.backend
            inputs = digest_inputs([task.inputs])  # before they are read, in case they change meanwhile
            result = job.step(Frame(task, engine, load, baton.carry))
            record.metrics, record.notes, record.moved_bytes = result.metrics, result.notes, engine.moved_bytes
            if not task.silent:
                with stopwatch.stage("write"):
                    self._write(result, record, inputs)
        except (FileError, OSError, MemoryError) as error:
            if not job.keep_going or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise
            record.error = (
                describe(error) if not isinstance(error, MemoryError) else f"{task.namesake}: {describe(error)}"
            )
        finally:
            baton.release()
        return record

    def _write(self, result: Result, record: FrameRecord, inputs: str) -> None:
        job = self._job
        with contextlib.ExitStack() as renames:
            for role, path in record.task.outputs.items():
                content = result.outputs[role]
                if role in job.videos and isinstance(content, Picture):
                    record.video_frames[role], notes = job.videos[role].to_frame(content)
                else:
                    data, notes = (
                        encode_picture(path, content) if isinstance(content, Picture) else (content.encode(path), [])
                    )
                    finished = renames.enter_context(replacing(path))
                    finished.write_bytes(data)
                    if job.journal:
                        job.journal.append(role, path, finished, inputs, record.device, result.metrics)
                record.notes += notes
