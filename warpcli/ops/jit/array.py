"""An array on a GPU, so that a frame can stay there from one op to the next."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike

from warpcli.ops.jit.stream import Borrowed, Memory, Stream


@dataclass(frozen=True, eq=False)
class GpuArray:
    """It has NumPy's views, and no arithmetic. `numpy.asarray` fetches it."""

    memory: Memory | Borrowed
    dtype: np.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes, as is the offset
    offset: int = 0

    @classmethod
    def empty(cls, ordinal: int, shape: Sequence[int], dtype: DTypeLike) -> "GpuArray":
        return cls._dense(Memory(ordinal, math.prod(shape) * np.dtype(dtype).itemsize), shape, dtype)

    @classmethod
    def upload(cls, ordinal: int, array: np.ndarray) -> "GpuArray":
        dense = np.ascontiguousarray(array)
        memory = Stream.current(ordinal).upload(dense.reshape(-1).view(np.uint8))
        return cls(memory, dense.dtype, dense.shape, dense.strides)

    @classmethod
    def borrow(cls, ordinal: int, address: int, shape: Sequence[int], dtype: DTypeLike) -> "GpuArray":
        """Dense memory that another library owns, and must keep for as long as this is used."""
        return cls._dense(Borrowed(ordinal, address, math.prod(shape) * np.dtype(dtype).itemsize), shape, dtype)

    @classmethod
    def _dense(cls, memory: Memory | Borrowed, shape: Sequence[int], dtype: DTypeLike) -> "GpuArray":
        return cls(memory, np.dtype(dtype), tuple(shape), _dense_strides(tuple(shape), np.dtype(dtype)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        data = Stream.current(self.memory.ordinal).download(self.memory)
        return np.asarray(np.ndarray(self.shape, self.dtype, data, self.offset, self.strides), dtype)

    @property
    def address(self) -> int:
        return self.memory.address + self.offset

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dense(self) -> bool:
        strides = _dense_strides(self.shape, self.dtype)
        return all(
            size == 1 or own == usual for size, own, usual in zip(self.shape, self.strides, strides, strict=True)
        )

    def transpose(self, *axes: int) -> "GpuArray":
        return self._view(lambda outline: outline.transpose(*axes))

    def swapaxes(self, first: int, second: int) -> "GpuArray":
        return self._view(lambda outline: outline.swapaxes(first, second))

    def as_batch(self) -> "GpuArray":
        """1,C,H,W from H,W or H,W,C. Every op asks for this, and by indexing it would cost as much as a launch."""
        (height, width, channels), (down, across, inward) = (*self.shape, 1)[:3], (*self.strides, 0)[:3]
        return GpuArray(self.memory, self.dtype, (1, channels, height, width), (0, inward, down, across), self.offset)

    def __getitem__(self, index: Any) -> "GpuArray":
        parts = index if isinstance(index, tuple) else (index,)
        if not all(isinstance(part, int | slice | EllipsisType | None) for part in parts):
            raise TypeError("an array on a GPU takes only the indices that give a view")
        return self._view(lambda outline: outline[parts if ... in parts else (*parts, ...)])

    def _outline(self) -> np.ndarray:
        """An array of this shape and these strides, with no memory behind it. Its values must never be read."""
        return as_strided(np.empty(1, self.dtype), self.shape, self.strides)

    def _view(self, change: Callable[[np.ndarray], np.ndarray]) -> "GpuArray":
        after = change(before := self._outline())
        moved = after.ctypes.data - before.ctypes.data
        return replace(self, shape=after.shape, strides=after.strides, offset=self.offset + moved)


@lru_cache(maxsize=256)
def _dense_strides(shape: tuple[int, ...], dtype: np.dtype) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape)))
