"""The flow warp as a torch op."""

from functools import cache

import torch
from torch import Tensor

from warpcli.nn import bridge, library, splatting
from warpcli.nn.sums import Sums, largest
from warpcli.ops.checks import MOVABLE, check_blending, check_choice
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.warp import BORDERS, INTERPOLATIONS, Border, Interpolation, Warp, WarpGradients, reference


@library.unscriptable
def flow_warp(
    image: Tensor,  # N,C,H,W
    flow: Tensor,  # N,2,H,W
    *,
    interpolation: Interpolation = "bilinear",
    border: Border = "blank",
) -> Tensor:
    """Samples `image` at `(x + u, y + v)`, so that frame B warped by the flow from A to B gives frame A.

    The options are those of `warpcli.ops.flow_warp`. Gradients go to the image and to the flow, which may have a batch
    of 1. The result keeps the image's dtype and memory format.
    """
    return _OP(image, flow, interpolation, border)


class FlowWarp(torch.nn.Module):
    """`flow_warp` with its options fixed."""

    def __init__(self, interpolation: Interpolation = "bilinear", border: Border = "blank") -> None:
        super().__init__()
        Warp(interpolation, border)  # checks them now rather than at the first call
        self.interpolation, self.border = interpolation, border

    def forward(self, image: Tensor, flow: Tensor) -> Tensor:
        return flow_warp(image, flow, interpolation=self.interpolation, border=self.border)

    def extra_repr(self) -> str:
        return f"interpolation={self.interpolation!r}, border={self.border!r}"


_warp = cache(Warp)


def _prepare(image: Tensor, flow: Tensor, interpolation: str, border: str) -> library.Arguments:
    bridge.check_image(image, MOVABLE)
    flow = bridge.as_flow(flow, image)
    check_choice("interpolation", interpolation, INTERPOLATIONS)
    check_choice("border", border, BORDERS)
    check_blending(bridge.dtype_name(image.dtype), interpolation)
    return image, flow, interpolation, border


def _launch(on: bridge.Processor, out: Tensor, image: Tensor, flow: Tensor, interpolation: str, border: str) -> None:
    bridge.launch(_warp(interpolation, border), on, (image, flow, out))


def _allocate_gradients(
    grad: Tensor, image: Tensor, flow: Tensor, interpolation: str, border: str, needs: list[bool]
) -> tuple[Tensor, Tensor]:
    return library.like(image, needs[0], grad), library.like(flow, needs[1], grad)


def _suits_the_splat(image: Tensor, interpolation: str, border: str) -> bool:
    """The splat's lists cost the same for any number of channels, and spare the atomics and a float32 copy.

    But it has no rule for the other borders, and its exact kernel is slow on a flow that converges.
    """
    exact = torch.are_deterministic_algorithms_enabled() or image.dtype == torch.float64
    return image.shape[1] >= 8 and interpolation == "bilinear" and border in ("blank", "zeros") and not exact


def _launch_backward(
    on: bridge.Processor,
    gradients: tuple[Tensor, Tensor],
    grad: Tensor,
    image: Tensor,
    flow: Tensor,
    interpolation: str,
    border: str,
    needs: list[bool],
) -> None:
    d_image, d_flow = library.only_needed(gradients, needs)
    if isinstance(on, Gpu) and _suits_the_splat(image, interpolation, border):
        splatting.fill_warp_gradients(on, d_image, d_flow, grad, image, flow, border)
        return
    # Every pixel may land on the same one, and a pixel's bicubic weights add up to less than 2 in magnitude.
    sums = None if d_image is None else Sums(d_image, lambda: largest(grad) * (2 * image.shape[2] * image.shape[3]))
    tensors = (image, flow, grad, sums.memory if sums else None, d_flow, sums.scale if sums else None)
    bridge.launch(WarpGradients(_warp(interpolation, border)), on, tensors)
    if sums:
        sums.finish()


_OP = library.Op(
    "flow_warp(Tensor image, Tensor flow, str interpolation, str border) -> Tensor",
    _prepare,
    lambda image, *_: torch.empty_like(image),
    _launch,
    reference.flow_warp,
)
_OP.define_backward(
    "flow_warp_backward(Tensor grad, Tensor image, Tensor flow, str interpolation, str border, bool[] needs)"
    " -> (Tensor, Tensor)",
    _allocate_gradients,
    _launch_backward,
)
