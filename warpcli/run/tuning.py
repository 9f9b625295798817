"""Settings of the whole process that a job gains from (see docs/performance.md)."""

import contextlib
import ctypes
import gc
from collections.abc import Iterator

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_MAX = -1, -2, -4  # from malloc.h


@contextlib.contextmanager
def for_planning() -> Iterator[None]:
    """Until `for_frames`. Imports and a large plan make many objects and no garbage, so collections only cost time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def for_frames() -> None:
    gc.freeze()  # or a forked worker's collections would copy the whole plan
    gc.enable()
    # glibc hands each frame's buffers back to the system, and they must then be faulted in again.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for setting, nbytes in ((_TRIM_THRESHOLD, 256 << 20), (_TOP_PAD, 64 << 20), (_MMAP_MAX, 0)):
            mallopt(setting, nbytes)
