"""A pool of threads that makes do with as many as the system grants, even none."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")


class Threads:
    """`ThreadPoolExecutor` raises when it is refused a thread, and at exit waits for one that is stuck on a pipe."""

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
        for thread in self._threads if wait else ():
            thread.join()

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
            task[0].cancel() if self._closed else _settle(*task)
            del task  # or an idle thread would keep a frame alive
            self._idle.release()


def _settle(future: Future[Result], call: Callable[[], Result]) -> None:
    try:
        future.set_result(call())
    except Exception as error:
        future.set_exception(error)
