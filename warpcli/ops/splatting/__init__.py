"""The forward warp: each pixel is carried along its own vector and shared among the four where it lands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from warpcli.ops.arrays import Array, as_array, as_batch, as_dense, as_image, as_real
from warpcli.ops.checks import FLOATS, check_choice, check_shape
from warpcli.ops.engine import Engine
from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import Launch, Layout
from warpcli.ops.splatting import plan

if TYPE_CHECKING:
    from torch import Tensor

Mode = Literal["sum", "average", "linear", "softmax"]
MODES: tuple[str, ...] = get_args(Mode)
_WEIGHTED = ("linear", "softmax")


def check_mode(mode: str, has_weight: bool) -> None:
    check_choice("mode", mode, MODES)
    if has_weight and mode not in _WEIGHTED:
        raise ValueError(f"mode is {mode!r}, which takes no weight; expected 'linear' or 'softmax' with one")
    if not has_weight and mode in _WEIGHTED:
        raise ValueError(f"mode is {mode!r}, which needs a weight; expected 'average' or 'sum' without one")


@dataclass(frozen=True)
class Splat:
    """Tensors: image, flow, weight, lists, total, out. In the first three, each row runs on into the next.

    Beside the public modes there is `nearest`, which blends nothing.
    """

    mode: str = "average"
    exact: bool = True  # every run on a GPU gives the same bits
    border: str = "zeros"  # see lists.h

    def __call__(self, engine: Engine, image: ArrayLike, flow: ArrayLike, weight: ArrayLike | None = None) -> Array:
        image, flow = as_image(image), as_array("flow", flow, FLOATS)
        height, width = image.shape[:2]
        check_shape("flow", flow.shape, "H,W,2", height, width, 2)
        flow = as_real(flow, image)
        if weight is None:
            weights = np.zeros((1, 1), flow.dtype)
        else:
            weights = as_real(as_array("weight", weight, FLOATS), image)
            check_shape("weight", weights.shape, "H,W", height, width)
        lists = engine.empty(plan.lists_shape(*as_batch(image).shape), np.int32)
        scratch = lists, engine.empty((1, 1, height, width), flow.dtype)
        return engine.run(self, [as_batch(as_dense(array)) for array in (image, flow, weights)], image.shape, scratch)

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        return plan.forward(device, layouts, self)

    def reference(self, inputs: Sequence["Tensor"]) -> "Tensor":
        from warpcli.ops.splatting.reference import splat, splat_nearest

        image, flow, weight = inputs
        if self.mode == "nearest":
            return splat_nearest(image, flow)
        return splat(image, flow, weight if self.mode in _WEIGHTED else None, self.mode)[0]


@dataclass(frozen=True)
class SplatGradients:
    """Tensors: image, flow, weight, total, out, grad, and optionally d_image, d_flow and d_weight."""

    forward: Splat

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        return plan.backward(device, layouts, self.forward)
