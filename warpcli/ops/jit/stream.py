"""Takes NumPy arrays to a GPU and back with no framework: a stream, and pinned buffers that are reused.

Each thread has a stream of its own, so one thread's copies run beside another's kernel.
"""

import contextlib
import ctypes
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from warpcli.errors import DeviceError
from warpcli.ops.jit import driver
from warpcli.ops.jit.kernel import Launch

# Pinned memory cannot be paged out, so a buffer larger than an 8K float frame is not kept for reuse.
_LARGEST_KEPT_BYTES = 512 << 20


def _own(owner: object, ordinal: int, release: str, resource: Any) -> Any:
    """Ties a driver resource to the life of a Python object."""

    def finalize() -> None:
        with contextlib.suppress(DeviceError), driver.on_device(ordinal):
            driver.call(release, resource)

    weakref.finalize(owner, finalize).atexit = False  # the driver frees everything at exit, and faster
    return resource


class _Buffer:
    """The same number of bytes in pinned host memory and on the device."""

    def __init__(self, ordinal: int, nbytes: int) -> None:
        self.nbytes = nbytes
        self.device = int(_own(self, ordinal, "cuMemFree", driver.call("cuMemAlloc", nbytes)))
        self.host = int(_own(self, ordinal, "cuMemFreeHost", driver.call("cuMemAllocHost", nbytes)))

    def view(self, like: np.ndarray) -> np.ndarray:
        """A dense array of the same shape: in C order if `like` is, else with axis 1 innermost."""
        flat = np.frombuffer(memoryview((ctypes.c_char * like.nbytes).from_address(self.host)), like.dtype)
        n, c, h, w = like.shape
        return flat.reshape(like.shape) if like.flags.c_contiguous else flat.reshape(n, h, w, c).transpose(0, 3, 1, 2)


class Stream:
    def __init__(self, ordinal: int) -> None:
        self._ordinal = ordinal
        self._buffers: dict[int, _Buffer] = {}
        self._used_bytes: list[int] = []
        cuda = driver.api()
        # A thread that waits for the GPU sleeps, since the codecs need its core.
        sleeping = cuda.CUevent_flags.CU_EVENT_BLOCKING_SYNC
        with driver.on_device(ordinal):
            handle = driver.call("cuStreamCreate", cuda.CUstream_flags.CU_STREAM_NON_BLOCKING)
            self._handle = int(_own(self, ordinal, "cuStreamDestroy", handle))
            self._events = [
                _own(self, ordinal, "cuEventDestroy", driver.call("cuEventCreate", sleeping)) for _ in range(4)
            ]

    @contextlib.contextmanager
    def round_trip(self) -> Iterator["Stream"]:
        """Within it: `stage` each input, `reserve` the output, `run`, and read the output's array."""
        self._used_bytes = []
        with driver.on_device(self._ordinal):
            try:
                yield self
            finally:
                self._buffers = {i: kept for i, kept in self._buffers.items() if kept.nbytes <= _LARGEST_KEPT_BYTES}

    def reserve(self, like: np.ndarray) -> np.ndarray:
        index = len(self._used_bytes)
        if index not in self._buffers or self._buffers[index].nbytes < like.nbytes:
            self._buffers.pop(index, None)
            self._buffers[index] = _Buffer(self._ordinal, max(like.nbytes, 1))
        self._used_bytes.append(like.nbytes)
        return self._buffers[index].view(like)

    def stage(self, array: np.ndarray) -> np.ndarray:
        pinned = self.reserve(array)
        np.copyto(pinned, array)
        return pinned

    def run(self, launch: Launch, uploads: int) -> dict[str, float]:
        """Uploads the first buffers and downloads the last. Returns the seconds that each stage took on the GPU."""
        *_, (out, out_bytes) = buffers = [(self._buffers[i], size) for i, size in enumerate(self._used_bytes)]
        start, uploaded, computed, downloaded = self._events
        driver.call("cuEventRecord", start, self._handle)
        for buffer, nbytes in buffers[:uploads]:
            driver.call("cuMemcpyHtoDAsync", buffer.device, buffer.host, nbytes, self._handle)
        driver.call("cuEventRecord", uploaded, self._handle)
        launch([buffer.device for buffer, _ in buffers], self._handle)
        driver.call("cuEventRecord", computed, self._handle)
        driver.call("cuMemcpyDtoHAsync", out.host, out.device, out_bytes, self._handle)
        driver.call("cuEventRecord", downloaded, self._handle)
        driver.call("cuEventSynchronize", downloaded)
        spans = {"upload": (start, uploaded), "kernel": (uploaded, computed), "download": (computed, downloaded)}
        return {stage: driver.call("cuEventElapsedTime", *span) / 1000 for stage, span in spans.items()}
