"""The backward warp: `out[y, x] = image(x + u, y + v)`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

from numpy.typing import ArrayLike

from warpcli.ops.arrays import Array, as_array, as_batch, as_image, as_real, dtype_name
from warpcli.ops.checks import FLOATS, MOVABLE, check_blending, check_choice, check_shape
from warpcli.ops.engine import Engine
from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import Launch, Layout
from warpcli.ops.warp import cpu_plan, cuda_plan

if TYPE_CHECKING:
    from torch import Tensor

Interpolation = Literal["bilinear", "nearest", "bicubic"]
Border = Literal["blank", "zeros", "edge", "reflect"]
INTERPOLATIONS: tuple[str, ...] = get_args(Interpolation)
BORDERS: tuple[str, ...] = get_args(Border)  # in the order of include/footprint.h


@dataclass(frozen=True)
class Warp:
    """Tensors: image, flow, out."""

    interpolation: str = "bilinear"
    border: str = "blank"
    levels: tuple[int, int] | None = None  # for one plane of a video: its black, and its highest sample

    def __post_init__(self) -> None:
        check_choice("interpolation", self.interpolation, INTERPOLATIONS)
        check_choice("border", self.border, BORDERS)

    def __call__(self, engine: Engine, image: ArrayLike, flow: ArrayLike) -> Array:
        image, flow = as_image(image, MOVABLE), as_array("flow", flow, FLOATS)
        check_blending(dtype_name(image), self.interpolation)
        check_shape("flow", flow.shape, "H,W,2", *image.shape[:2], 2)
        return engine.run(self, [as_batch(image), as_batch(as_real(flow, image))], image.shape)

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        if isinstance(device, Gpu):
            return cuda_plan.forward(device, layouts, self.interpolation, self.border, self.levels)
        return cpu_plan.forward(device, layouts, self.interpolation, BORDERS.index(self.border), self.levels)

    def reference(self, inputs: Sequence["Tensor"]) -> "Tensor":
        from warpcli.ops.warp.reference import flow_warp, warp_plane

        image, flow = inputs
        if self.levels:
            return warp_plane(image, flow, self.interpolation, self.border, *self.levels)
        return flow_warp(image, flow, self.interpolation, self.border)


@dataclass(frozen=True)
class WarpGradients:
    """Tensors: image, flow, grad, and optionally d_image (zeroed), d_flow and the fixed-point scale."""

    warp: Warp

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        if isinstance(device, Gpu):
            return cuda_plan.backward(device, layouts, self.warp.interpolation, self.warp.border)
        return cpu_plan.backward(device, layouts, self.warp.interpolation, BORDERS.index(self.warp.border))
