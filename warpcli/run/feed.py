"""A video's decoder, which works ahead of the threads that want its frames."""

import threading
import time
from collections import deque
from concurrent.futures import Future
from functools import partial
from typing import Any

from warpcli.clips.device import Device
from warpcli.clips.reading import Decoded
from warpcli.errors import FileError, StreamError
from warpcli.threads import Threads, result_of

_MOST_AT_ONCE = 32  # an output may look back on hundreds of frames, which must not all be held as they wait

Promise = list[Future[tuple[Any, float]]]  # empty until the decoder is told of the frame, and once that is taken


class Feed:
    def __init__(self, clip: Decoded) -> None:
        self._is_pipe, self._decoder, self._thread = clip.listing.is_pipe, clip.open(), Threads(1, "warpcli-decoder")
        self._waiting, self._lock = deque[tuple[int, Promise]](), threading.Lock()

    def order(self, frames: list[tuple[int, Promise]]) -> None:
        """Asks for the frames that one more output needs. They come in ascending order."""
        with self._lock:
            count = 0 if self._waiting else _MOST_AT_ONCE
            self._waiting += frames
            self._begin(count)

    def take(self, promise: Promise, device: Device) -> Any:
        with self._lock:
            while not promise:
                self._begin(1)
            self._begin(1)
        frame, seconds = result_of(promise.pop())
        device.engine.stopwatch.add("read", seconds)
        return frame

    def close(self) -> None:
        """A pipe may never answer, and is not waited for."""
        self._thread.close(wait=not self._is_pipe)
        self._decoder.close()

    def _begin(self, count: int) -> None:
        for _ in range(min(count, len(self._waiting))):
            index, promise = self._waiting.popleft()
            promise.append(self._thread.submit(partial(self._decode, index)))

    def _decode(self, index: int) -> tuple[Any, float]:
        start = time.perf_counter()
        try:
            return self._decoder.read(index), time.perf_counter() - start
        except FileError as error:
            raise (error if isinstance(error, StreamError) else StreamError(*error.args)) from None
