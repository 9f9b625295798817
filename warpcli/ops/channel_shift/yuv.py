"""The shift of a video's planes. The kernel finds red, green and blue on the way, and rounds nothing until the end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from warpcli.ops.arrays import Array
from warpcli.ops.channel_shift import Shift, as_table
from warpcli.ops.engine import Engine
from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import Kernel, Launch, Layout
from warpcli.ops.yuv.coding import Coding

if TYPE_CHECKING:
    from torch import Tensor


def shift_planes(engine: Engine, planes: Sequence[Array], coding: Coding, offsets: np.ndarray) -> tuple[Array, ...]:
    """`offsets` has a row for each of red, green and blue. Black moves in."""
    return coding.run(engine, ShiftYuv(coding.steps), planes, as_table(offsets))


@dataclass(frozen=True)
class ShiftYuv:
    """Tensors: three planes, their coding, the offsets (1,1,3,2), and three planes out."""

    steps: tuple[int, int]

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        constants, (rows, columns) = Coding.constants(layouts[0], self.steps), layouts[1].shape[2:]
        if isinstance(device, Gpu):
            return device.prepare_each(Kernel.of("channel_shift/cuda_yuv.cu", **constants), layouts, rows, columns)
        return device.prepare(Kernel.of("channel_shift/cpu_yuv.cpp", **constants), layouts, tasks=rows)

    def reference(self, inputs: Sequence["Tensor"]) -> list["Tensor"]:
        from warpcli.ops.yuv.reference import through_rgb

        return through_rgb(inputs[:3], inputs[3], self.steps, lambda rgb: Shift().reference([rgb, inputs[4]]))
