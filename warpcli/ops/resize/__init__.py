"""Nearest-neighbour resizing: a small view of a frame, for which a frame on a GPU need not be fetched."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from warpcli.ops.arrays import Array, as_batch
from warpcli.ops.engine import Engine
from warpcli.ops.jit.array import GpuArray
from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import Kernel, Launch, Layout

if TYPE_CHECKING:
    from torch import Tensor


def nearest(image: np.ndarray, height: int, width: int) -> np.ndarray:
    if image.shape[:2] == (height, width):
        return image
    rows, columns = _centres(height, image.shape[0]), _centres(width, image.shape[1])
    return image[rows].take(columns, 1)


@lru_cache(maxsize=64)
def _centres(count: int, size: int) -> np.ndarray:
    return (2 * np.arange(count) + 1) * size // (2 * count)


@dataclass(frozen=True)
class Resize:
    """Tensors: image, out. At the image's own size it makes a dense copy."""

    height: int
    width: int

    def __call__(self, engine: Engine, image: Array) -> Array:
        if not isinstance(image, GpuArray):
            return nearest(image, self.height, self.width)
        return engine.run(self, [as_batch(image)], (self.height, self.width, *image.shape[2:]))

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        assert isinstance(device, Gpu)  # NumPy does it on the host
        kernel = Kernel.of("resize/cuda.cu", PIXEL=layouts[0].ctype)
        return device.prepare_each(kernel, layouts, self.height, self.width)

    def reference(self, inputs: Sequence["Tensor"]) -> "Tensor":
        (image,) = inputs
        return image[:, :, _centres(self.height, image.shape[2])][..., _centres(self.width, image.shape[3])]
