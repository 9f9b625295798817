"""Settings of the whole process that a job gains from (see docs/performance.md)."""

import contextlib
import ctypes
import gc
import sys
from collections.abc import Iterator

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_MAX = -1, -2, -4  # from malloc.h


@contextlib.contextmanager
def for_planning() -> Iterator[None]:
    """Imports and a large plan make many objects and no garbage, so collections wait for its end, or `for_frames`."""
    gc.disable()
    try:
        yield
    finally:
        _collect_again()


def for_frames() -> None:
    _collect_again()
    # glibc hands each frame's buffers back to the system, and they must then be faulted in again.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for setting, nbytes in ((_TRIM_THRESHOLD, 256 << 20), (_TOP_PAD, 64 << 20), (_MMAP_MAX, 0)):
            mallopt(setting, nbytes)


def _collect_again() -> None:
    gc.freeze()  # what exists by now is never walked, so a forked worker does not copy it either
    gc.enable()
