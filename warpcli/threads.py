"""Threads as the system grants them: how many cores, their priority, and a pool that makes do even with none."""

import contextlib
import functools
import math
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from queue import SimpleQueue
from typing import Any, ClassVar, ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_TURN = threading.Lock()
_WAKING_S = 0.2
_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> int:
    """Those that this process may run on, but no more than a container's quota pays for."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _quota() or cores)


@functools.cache
def _quota() -> int | None:
    """The file holds a time and a period, as in `200000 100000` for two cores. The time is `max` with no limit."""
    try:
        time, period = map(int, _QUOTA.read_bytes().split())
    except (OSError, ValueError):
        return None
    return math.ceil(time / period)


@contextlib.contextmanager
def keeping_priority() -> Iterator[None]:
    """Undoes a library's move of this thread, and of those that it starts, to Linux's real-time scheduling."""
    if not hasattr(os, "sched_getscheduler"):
        yield
        return
    policy, priority = os.sched_getscheduler(0), os.sched_getparam(0)
    try:
        yield
    finally:
        if (taken := os.sched_getscheduler(0)) != policy:
            for thread in (int(task.name) for task in Path("/proc/self/task").iterdir()):
                with contextlib.suppress(ProcessLookupError):
                    if os.sched_getscheduler(thread) == taken:
                        os.sched_setscheduler(thread, policy, priority)


class Threads:
    """`ThreadPoolExecutor` raises when it is refused a thread, and at exit waits for one that is stuck on a pipe."""

    abandoned: ClassVar[list[threading.Thread]] = []  # those that were not waited for, and may still be at work

    def __init__(self, most: int, name: str) -> None:
        self._most, self._name = most, name
        self._threads: list[threading.Thread] = []
        self._calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._closed = False

    def submit(self, call: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        if not self._idle.acquire(blocking=False) and len(self._threads) < self._most:
            self._add_thread()
        if self._threads:
            self._calls.put((future, call))
        else:
            _settle(future, call)
        return future

    def close(self, *, wait: bool = True) -> None:
        """Cancels the calls that have not begun."""
        self._closed = True
        for _ in self._threads:
            self._calls.put(None)
        if wait:
            for thread in self._threads:
                thread.join()
        else:
            Threads.abandoned += self._threads

    def _add_thread(self) -> None:
        thread = threading.Thread(target=self._serve, name=self._name, daemon=True)
        try:
            thread.start()
        except RuntimeError:
            self._most = len(self._threads)
        else:
            self._threads.append(thread)

    def _serve(self) -> None:
        while task := self._calls.get():
            if self._closed:
                task[0].cancel()
            else:
                _settle(*task)
            del task  # or an idle thread would keep a frame alive
            self._idle.release()


def result_of(future: Future[Result]) -> Result:
    """It wakes now and then. Ctrl-C does not end a wait on Windows, nor anywhere if it comes as the wait begins."""
    while not future.done():
        with contextlib.suppress(TimeoutError):
            future.exception(_WAKING_S)
    return future.result()


def _settle(future: Future[Result], call: Callable[[], Result]) -> None:
    try:
        future.set_result(call())
    except Exception as error:
        future.set_exception(error)


def one_at_a_time(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For work that is dozens of small NumPy calls. Each yields the interpreter lock, and threads that run such work
    side by side spend longer in waking each other than in working."""

    @functools.wraps(function)
    def alone(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        with _TURN:
            return function(*args, **kwargs)

    return alone
