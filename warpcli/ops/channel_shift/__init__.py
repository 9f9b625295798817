"""Moves each channel by its own whole-pixel offset: `out[c, y + dy, x + dx] = image[c, y, x]`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from warpcli.ops.arrays import Array, as_array, as_batch, as_image
from warpcli.ops.channel_shift import cuda_plan
from warpcli.ops.checks import INTEGERS, MAX_SIDE, MOVABLE, check_shape
from warpcli.ops.engine import Engine
from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import Kernel, Launch, Layout

if TYPE_CHECKING:
    from torch import Tensor


def as_table(offsets: np.ndarray) -> np.ndarray:
    return offsets.astype(np.float64).clip(-MAX_SIDE, MAX_SIDE).astype(np.int32, order="C")[None, None]


@dataclass(frozen=True)
class Shift:
    """Tensors: image, offsets (1,1,C,2), out."""

    sign: int = 1

    def __call__(self, engine: Engine, image: ArrayLike, offsets: ArrayLike) -> Array:
        image, offsets = as_image(image, MOVABLE), as_array("offsets", offsets, INTEGERS)
        check_shape("offsets", offsets.shape, "C,2", as_batch(image).shape[1], 2)
        return engine.run(self, [as_batch(image), as_table(offsets)], image.shape)

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        image, offsets, out = layouts
        n, c, h, _ = image.shape
        constants: dict[str, object] = {"PIXEL": f"u{8 * image.itemsize}", "OFFSET": offsets.ctype}
        if isinstance(device, Cpu):
            planar = image.planar and out.planar
            kernel = Kernel.of("channel_shift/cpu.cpp", **constants, PLANAR=planar)
            return device.prepare(kernel, layouts, [self.sign], tasks=n * (c if planar else h))

        return cuda_plan.plan(device, layouts, self.sign, constants)

    def reference(self, inputs: Sequence["Tensor"]) -> "Tensor":
        from warpcli.ops.channel_shift.reference import shift

        image, offsets = inputs
        return shift(image, offsets.reshape(-1, 2), self.sign)
