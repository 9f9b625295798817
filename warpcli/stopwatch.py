"""Where a frame's time goes."""

import contextlib
import time
from collections.abc import Iterator

STAGES = ("compile", "read", "upload", "kernel", "download", "write")


class Stopwatch:
    """For one thread. A stage that runs inside another does not count towards the outer one."""

    def __init__(self) -> None:
        self.seconds = dict.fromkeys(STAGES, 0.0)
        self._counted_s = 0.0

    def add(self, stage: str, seconds: float) -> None:
        self.seconds[stage] += seconds
        self._counted_s += seconds

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter() - self._counted_s
        try:
            yield
        finally:
            self.add(name, time.perf_counter() - self._counted_s - start)
