"""Where a frame's time goes."""

import contextlib
import time
from collections.abc import Iterator

STAGES = ("compile", "read", "upload", "kernel", "download", "write")


class Stopwatch:
    def __init__(self) -> None:
        self.seconds = dict.fromkeys(STAGES, 0.0)

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[name] += time.perf_counter() - start
