"""The lumas that flow is estimated on, and small copies of them. A frame on a GPU need not be fetched for either."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from warpcli.ops import stages
from warpcli.ops.arrays import Array, as_batch
from warpcli.ops.engine import Engine
from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import Kernel, Launch, Layout

if TYPE_CHECKING:
    from torch import Tensor

# Rec. 601's, in OpenCV's fixed point, so that both devices get the same greys as `cv2.cvtColor` gives.
LUMA, LUMA_BITS = (9798, 19235, 3735), 15


@dataclass(frozen=True)
class Grey:
    """Tensors: image, out. The image is grey or RGB, of integers, and out has 8 bits."""

    bits: int = 8  # of the image
    box: tuple[int, int] = (1, 1)  # the rows and columns whose mean is one pixel; what is left over is cut off

    def __call__(self, engine: Engine, image: Array) -> Array:
        """H,W, where the image lies."""
        out = engine.empty((image.shape[0] // self.box[0], image.shape[1] // self.box[1]), np.uint8)
        engine.fill(self, [as_batch(image)], [as_batch(out)])
        return engine.beside(image, out)

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        image, (rows, columns) = layouts[0], self.box
        constants = {"BITS": self.bits, "ROWS": rows, "COLUMNS": columns, "IS_RGB": image.shape[1] >= 3}
        constants |= dict(zip(("RED", "GREEN", "BLUE"), LUMA, strict=True), LUMA_BITS=LUMA_BITS)
        return stages.prepare(device, Kernel.of("grey/mean.h", PIXEL=image.ctype, **constants), layouts)

    def reference(self, inputs: Sequence["Tensor"]) -> "Tensor":
        image, (rows, columns) = inputs[0].long(), self.box
        weights = image.new_tensor(LUMA if image.shape[1] >= 3 else [2**LUMA_BITS])
        lumas = (image[:, : len(weights)] * weights[:, None, None]).sum(1, keepdim=True)
        sums = lumas.unfold(2, rows, rows).unfold(3, columns, columns).sum((4, 5))
        unit = rows * columns << LUMA_BITS + self.bits - 8
        return ((sums + unit // 2) // unit).clamp(max=255).byte()
