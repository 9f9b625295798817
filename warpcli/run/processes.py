"""Runs a job in a process for each core.

The codecs and kernels free the interpreter lock, but the Python between them does not, and every thread that wants
the lock back waits its turn. With sixteen threads on small frames, that waiting is most of the job.

Workers are forked, so they start in milliseconds with the graph in hand. They are sent only the indices of outputs.
"""

import contextlib
import ctypes
import os
import signal
import sys
import threading
import traceback
from collections.abc import Generator, Iterator, Sequence
from multiprocessing import get_context, parent_process
from multiprocessing.connection import Connection, wait
from typing import Any, cast

from warpcli.errors import WorkerError
from warpcli.run.job import Job, Outcome
from warpcli.run.scheduler import Scheduler

_LONGEST_PART = 8  # outputs; enough to make the cost of a message small


class Processes:
    def __init__(self, job: Job, count: int, keep_going: bool) -> None:
        """Starts as many as can be started, which may be none."""
        self._job, self._keep_going = job, keep_going
        self.workers: dict[Connection, Any] = {}
        # A lock that another thread holds would stay held in the child, and macOS's own libraries start threads.
        if sys.platform != "linux" or threading.active_count() > 1:
            return
        context = get_context("fork")
        # Ctrl-C reaches every process of the job. It stays blocked in the workers, and the parent ends them.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            with contextlib.suppress(OSError):
                for _ in range(count):
                    ours, theirs = context.Pipe()
                    with theirs:
                        worker = context.Process(target=_serve, args=(theirs, job, keep_going), daemon=True)
                        worker.start()
                    self.workers[ours] = worker
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def run(self, indices: Sequence[int]) -> Generator[Outcome]:
        """In the order in which they are finished. After a failure that ends the job, no more are begun."""
        parts, busy, failures = _parts(indices, len(self.workers)), dict[Connection, Sequence[int]](), list[Outcome]()

        def hand_out(pipe: Connection) -> None:
            if not failures and (part := next(parts, None)):
                busy[pipe] = part
                with contextlib.suppress(OSError):  # a worker that has died is found when its answer is read
                    pipe.send(part)

        for pipe in self.workers:
            hand_out(pipe)
        while busy:
            for pipe in cast(list[Connection], wait(list(busy))):
                outcomes = self._receive(pipe, busy.pop(pipe))
                failures += [outcome for outcome in outcomes if outcome.ends_job(self._keep_going)]
                hand_out(pipe)
                yield from (outcome for outcome in outcomes if not outcome.ends_job(self._keep_going))
        yield from sorted(failures, key=lambda outcome: outcome.n)

    def _receive(self, pipe: Connection, part: Sequence[int]) -> list[Outcome]:
        try:
            answer = pipe.recv()
        except (EOFError, OSError):
            self.workers[pipe].join()
            status = self.workers[pipe].exitcode
            cause = f"was killed ({signal.strsignal(-status)})" if status < 0 else f"ended with status {status}"
            raise WorkerError(
                f"{self._job.source.name(part[0])}: the process that had this frame or one soon after it {cause}. "
                "If memory ran out, use fewer at a time with -j. Add --resume to finish the rest"
            ) from None
        if isinstance(answer, str):
            raise RuntimeError(f"a worker process failed:\n{answer}")
        return answer

    def close(self) -> None:
        """A worker may leave an unfinished file, under its hidden name."""
        for worker in self.workers.values():
            worker.kill()
        for pipe, worker in self.workers.items():
            worker.join()
            pipe.close()


def _parts(indices: Sequence[int], workers: int) -> Iterator[Sequence[int]]:
    """They shorten towards the end, so that all workers finish together."""
    start = 0
    while start < len(indices):
        length = max(1, min(_LONGEST_PART, (len(indices) - start) // (4 * workers)))
        yield indices[start : start + length]
        start += length


def _serve(pipe: Connection, job: Job, keep_going: bool) -> None:
    _die_with_parent()
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")  # the other cores have workers of their own
    scheduler = Scheduler(job, "cpu")
    while True:
        part = pipe.recv()
        try:
            pipe.send(scheduler.run_part(part, keep_going))
        except Exception:
            pipe.send(traceback.format_exc())


def _die_with_parent() -> None:
    """Even if the parent is killed outright, when it can clean nothing up."""
    set_parent_death_signal = 1
    ctypes.CDLL(None).prctl(set_parent_death_signal, ctypes.c_ulong(signal.SIGKILL))
    if (parent := parent_process()) and parent.pid != os.getppid():  # it died before that took effect
        os._exit(1)
