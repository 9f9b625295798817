"""The flow warp as a torch op."""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from warpcli.nn import bridge, library
from warpcli.nn.sums import Sums, largest
from warpcli.ops.checks import FLOATS, check_choice, check_shape
from warpcli.ops.warp import BORDERS, INTERPOLATIONS, Border, Interpolation, Warp, WarpGradients, reference


def flow_warp(
    image: Tensor,  # N,C,H,W
    flow: Tensor,  # N,2,H,W
    *,
    interpolation: Interpolation = "bilinear",
    border: Border = "blank",
) -> Tensor:
    """Samples `image` at `(x + u, y + v)`, so that frame B warped by the flow from A to B gives frame A.

    The options are those of `warpcli.ops.flow_warp`. Gradients go to the image and to the flow. The result keeps
    the image's dtype and memory format.
    """
    bridge.check_image(image)
    bridge.check_tensor("flow", flow, FLOATS, image)
    n, _, h, w = image.shape
    check_shape("flow", flow.shape, "N,2,H,W", n, 2, h, w)
    check_choice("interpolation", interpolation, INTERPOLATIONS)
    check_choice("border", border, BORDERS)
    function = library.route(_forward_op, _run_forward, reference.flow_warp, image, flow)
    return function(image, bridge.as_real(flow, image), interpolation, border)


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


def _run_forward(image: Tensor, flow: Tensor, interpolation: str, border: str) -> Tensor:
    out = torch.empty_like(image)
    if (on := bridge.processor(image.device)) is None:
        out.copy_(reference.flow_warp(image, flow, interpolation, border))
    elif out.numel():
        bridge.launch(_warp(interpolation, border), on, (image, flow, out))
    return out


def _allocate_gradients(
    grad: Tensor, image: Tensor, flow: Tensor, interpolation: str, border: str, needs: list[bool]
) -> tuple[Tensor, Tensor]:
    return library.like(image, needs[0], grad), library.like(flow, needs[1], grad)


def _run_backward(
    grad: Tensor, image: Tensor, flow: Tensor, interpolation: str, border: str, needs: list[bool]
) -> tuple[Tensor, Tensor]:
    d_image, d_flow = _allocate_gradients(grad, image, flow, interpolation, border, needs)
    if not image.numel():
        return d_image, d_flow.zero_()
    # Every pixel may land on the same one, and a pixel's bicubic weights add up to less than 2 in magnitude.
    sums = Sums(d_image, lambda: largest(grad) * (2 * image.shape[2] * image.shape[3])) if needs[0] else None
    tensors = (
        image,
        flow,
        grad,
        sums.memory if sums else None,
        d_flow if needs[1] else None,
        sums.scale if sums else None,
    )
    bridge.launch(WarpGradients(_warp(interpolation, border)), bridge.kernels_for(image), tensors)
    if sums:
        sums.finish()
    return d_image, d_flow


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    image, flow, *ctx.options = inputs
    ctx.save_for_backward(image, flow)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    inputs, needs = ctx.saved_tensors, list(ctx.needs_input_grad[:2])
    if library.needs_reference_gradients(grad):
        gradients = library.reference_gradients(lambda *x: reference.flow_warp(*x, *ctx.options), inputs, needs, grad)
    else:
        gradients = library.only_needed(_backward_op(grad, *inputs, *ctx.options, needs), needs)
    return *gradients, None, None


_forward_op = library.define(
    "flow_warp(Tensor image, Tensor flow, str interpolation, str border) -> Tensor",
    _run_forward,
    lambda image, *_: torch.empty_like(image),
)
_backward_op = library.define(
    "flow_warp_backward(Tensor grad, Tensor image, Tensor flow, str interpolation, str border, bool[] needs)"
    " -> (Tensor, Tensor)",
    _run_backward,
    _allocate_gradients,
)
library.differentiate(_forward_op, _backward, _save)
