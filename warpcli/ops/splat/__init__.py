"""The forward warp: each pixel is carried along its own vector and shared among the four where it lands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from warpcli.ops.arrays import Array, as_array, as_batch, as_dense, as_image, as_real
from warpcli.ops.checks import FLOATS, check_shape
from warpcli.ops.engine import Engine
from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import Kernel, Launch, Layout, ceil_div

if TYPE_CHECKING:
    from torch import Tensor

MOST_PIXELS = 2**31 - 1
_CLEAR, _LINK, _GATHER = range(3)
_BLOCK = (32, 4)


def scratch_shape(height: int, width: int) -> tuple[int, int, int, int]:
    """Of int32: the head of each cell's list, then each pixel's link."""
    return 1, 2, height + 1, width + 1


@dataclass(frozen=True)
class Splat:
    """Tensors: image, flow, scratch, out. Each is one sample, and all but the scratch are dense and interleaved."""

    def __call__(self, engine: Engine, image: ArrayLike, flow: ArrayLike) -> Array:
        """The weighted mean of what lands on each pixel, and 0 where nothing does."""
        image, flow = as_image(image), as_array("flow", flow, FLOATS)
        height, width = image.shape[:2]
        check_shape("flow", flow.shape, "H,W,2", height, width, 2)
        if height * width > MOST_PIXELS:
            raise ValueError(f"image is {width}x{height}; expected at most {MOST_PIXELS} pixels")
        inputs = [as_batch(as_dense(array)) for array in (image, as_real(flow, image))]
        return engine.run(self, inputs, image.shape, [engine.empty(scratch_shape(height, width), np.int32)])

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        _, c, h, w = layouts[0].shape
        constants = {"PIXEL": layouts[0].ctype, "CHANNELS": c if c <= 4 else 0}
        if isinstance(device, Cpu):
            kernel = Kernel.of("splat/cpu.cpp", **constants)
            phases = [
                device.prepare(kernel, layouts, [phase], tasks=tasks) for phase, tasks in ((_LINK, 1), (_GATHER, h))
            ]
        else:
            grid = (ceil_div(w + 1, _BLOCK[0]), ceil_div(h + 1, _BLOCK[1]), 1)
            kernel = Kernel.of("splat/cuda.cu", **constants, BLOCK_X=_BLOCK[0], BLOCK_Y=_BLOCK[1])
            phases = [
                device.prepare(kernel, layouts, [phase], grid=grid, block=_BLOCK) for phase in (_CLEAR, _LINK, _GATHER)
            ]

        def launch(addresses: Sequence[int], queue: int) -> None:
            for phase in phases:
                phase(addresses, queue)

        return launch

    def reference(self, inputs: Sequence["Tensor"]) -> "Tensor":
        from warpcli.ops.splat.reference import splat

        return splat(*inputs)
