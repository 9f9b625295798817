"""Work on a GPU with no framework: memory, copies and launches.

Each thread has a stream of its own, so one thread's copies run beside another's kernel. Every call here returns
only when its work is done, so memory may be handed to another thread, or freed, at any time.
"""

import contextlib
import ctypes
import struct
import threading
import weakref
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from warpcli.errors import DeviceError
from warpcli.once import once
from warpcli.ops.jit import driver
from warpcli.ops.jit.kernel import Launch

# Copies pass through pinned memory in pieces, since pinning a whole frame takes longer than copying a dozen.
_PINNED_BYTES = 4 << 20
# Freed memory is kept for the next frame, up to this much.
_POOL_BYTES = 2 << 30

# From cuda.h. A pool's properties are its kind of memory, its handles, and its place, and then fields that stay 0.
_POOL_PROPERTIES = struct.Struct("4i 72x")
_PINNED_ALLOCATION, _ON_A_DEVICE, _RELEASE_THRESHOLD = 1, 1, 4
_NON_BLOCKING_STREAM = 1
_SLEEPING_EVENT = 1  # a thread that waits for the GPU sleeps, since the codecs need its core

_per_thread = threading.local()


def own(owner: object, ordinal: int, release: Any, *resource: Any) -> None:
    """Calls `release(*resource)` when `owner` is gone."""

    def finalize() -> None:
        with contextlib.suppress(DeviceError), driver.on_device(ordinal):
            release(*resource)

    weakref.finalize(owner, finalize).atexit = False  # the driver frees everything at exit, and faster


@once
def _pool(ordinal: int) -> int:
    pool = driver.api().cuMemPoolCreate(_POOL_PROPERTIES.pack(_PINNED_ALLOCATION, 0, _ON_A_DEVICE, ordinal))
    driver.api().cuMemPoolSetAttribute(pool, _RELEASE_THRESHOLD, ctypes.byref(ctypes.c_uint64(_POOL_BYTES)))
    return pool


class Memory:
    """Bytes on a GPU."""

    def __init__(self, ordinal: int, nbytes: int) -> None:
        self.ordinal, self.nbytes, stream = ordinal, nbytes, Stream.current(ordinal)
        with driver.on_device(ordinal):
            self.address = driver.api().cuMemAllocFromPoolAsync(max(nbytes, 1), _pool(ordinal), stream.handle)
        own(self, ordinal, stream.free, self.address)


class Borrowed(NamedTuple):
    """Bytes on a GPU that are not warpcli's to free."""

    ordinal: int
    address: int
    nbytes: int


class Stream:
    def __init__(self, ordinal: int) -> None:
        self.ordinal, self._cuda = ordinal, driver.api()
        with driver.on_device(ordinal):
            self.handle = self._cuda.cuStreamCreate(_NON_BLOCKING_STREAM)
            self._start, self._end = (self._cuda.cuEventCreate(_SLEEPING_EVENT) for _ in range(2))
        own(self, ordinal, self._cuda.cuStreamDestroy_v2, self.handle)
        own(self, ordinal, self._cuda.cuEventDestroy_v2, self._start)
        own(self, ordinal, self._cuda.cuEventDestroy_v2, self._end)

    @staticmethod
    def current(ordinal: int) -> "Stream":
        """The calling thread's."""
        streams = vars(_per_thread).setdefault("streams", {})
        return streams.get(ordinal) or streams.setdefault(ordinal, Stream(ordinal))

    @cached_property
    def _pinned(self) -> np.ndarray:
        address = self._cuda.cuMemAllocHost_v2(_PINNED_BYTES)
        own(self, self.ordinal, self._cuda.cuMemFreeHost, address)
        return np.ctypeslib.as_array((ctypes.c_uint8 * _PINNED_BYTES).from_address(address))

    def free(self, address: int) -> None:
        self._cuda.cuMemFreeAsync(address, self.handle)

    def wait(self) -> None:
        self._cuda.cuEventRecord(self._end, self.handle)
        self._cuda.cuEventSynchronize(self._end)

    def upload(self, data: np.ndarray) -> Memory:
        """`data` is a row of bytes."""
        memory = Memory(self.ordinal, len(data))
        with driver.on_device(self.ordinal):
            for at in range(0, len(data), _PINNED_BYTES):
                piece = data[at : at + _PINNED_BYTES]
                self._pinned[: len(piece)] = piece
                self._cuda.cuMemcpyHtoDAsync_v2(memory.address + at, self._pinned.ctypes.data, len(piece), self.handle)
                self.wait()
        return memory

    def download(self, memory: Memory | Borrowed) -> np.ndarray:
        data = np.empty(memory.nbytes, np.uint8)
        with driver.on_device(self.ordinal):
            for at in range(0, len(data), _PINNED_BYTES):
                piece = data[at : at + _PINNED_BYTES]
                self._cuda.cuMemcpyDtoHAsync_v2(self._pinned.ctypes.data, memory.address + at, len(piece), self.handle)
                self.wait()
                piece[:] = self._pinned[: len(piece)]
        return data

    def run(self, launch: Launch, addresses: list[int]) -> float:
        """Returns the seconds that the kernel took on the GPU."""
        with driver.on_device(self.ordinal):
            self._cuda.cuEventRecord(self._start, self.handle)
            launch(addresses, self.handle)
            self.wait()
            return self._cuda.cuEventElapsedTime(self._start, self._end) / 1000
