"""The splat as a torch op."""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from warpcli.nn import bridge, library
from warpcli.ops import splatting
from warpcli.ops.checks import FLOATS, check_choice, check_shape
from warpcli.ops.splatting import MODES, Mode, SplatGradients, check_mode, lists_shape, reference


def splat(
    image: Tensor,  # N,C,H,W
    flow: Tensor,  # N,2,H,W
    weight: Tensor | None = None,  # N,1,H,W or N,H,W
    *,
    mode: Mode = "average",
) -> Tensor:
    """Carries each pixel to `(x + u, y + v)`, and shares it among the four pixels there by bilinear weights.

    The modes are those of `warpcli.ops.splat`. Gradients go to the image, the flow and the weight. The result keeps
    the image's dtype and memory format.
    """
    bridge.check_image(image)
    bridge.check_tensor("flow", flow, FLOATS, image)
    n, _, h, w = image.shape
    check_shape("flow", flow.shape, "N,2,H,W", n, 2, h, w)
    check_mode(mode, weight is not None)
    if weight is not None:
        bridge.check_tensor("weight", weight, FLOATS, image)
        weight = bridge.as_real(weight[:, None] if weight.ndim == 3 else weight, image)
        check_shape("weight", weight.shape, "N,1,H,W", n, 1, h, w)
    function: Any = library.route(_forward_op, _run_forward, reference.splat, image, flow, weight)  # type: ignore[arg-type]
    return function(image, bridge.as_real(flow, image), weight, mode)[0]


class Splat(torch.nn.Module):
    """`splat` with its mode fixed."""

    def __init__(self, mode: Mode = "average") -> None:
        super().__init__()
        check_choice("mode", mode, MODES)
        self.mode = mode

    def forward(self, image: Tensor, flow: Tensor, weight: Tensor | None = None) -> Tensor:
        return splat(image, flow, weight, mode=self.mode)

    def extra_repr(self) -> str:
        return f"mode={self.mode!r}"


_splat = cache(splatting.Splat)


def fill(
    out: Tensor, total: Tensor | None, image: Tensor, flow: Tensor, weight: Tensor | None, mode: str, border: str
) -> None:
    n, _, h, w = image.shape
    lists = image.new_empty(lists_shape(n, h, w), dtype=torch.int32)
    op = _splat(mode, torch.are_deterministic_algorithms_enabled(), border)
    bridge.launch(op, bridge.kernels_for(image), (*map(_run_on, (image, flow, weight)), lists, total, out))


def _run_on(tensor: Tensor | None) -> Tensor | None:
    """The kernels need each row to run on into the next, so a crop is copied."""
    if tensor is None or 1 in tensor.shape[2:] or tensor.stride(2) == tensor.shape[3] * tensor.stride(3):
        return tensor
    channels_last = tensor.stride(1) < tensor.stride(3)
    return tensor.contiguous(memory_format=torch.channels_last if channels_last else torch.contiguous_format)


def _allocate(image: Tensor, flow: Tensor, weight: Tensor | None, mode: str) -> tuple[Tensor, Tensor]:
    """The result, and the weight that each pixel got, which the gradients need. A sum leaves that unwritten."""
    return torch.empty_like(image), flow.new_empty(flow.shape[0], int(mode != "sum"), *flow.shape[2:])


def _run_forward(image: Tensor, flow: Tensor, weight: Tensor | None, mode: str) -> tuple[Tensor, Tensor]:
    out, total = _allocate(image, flow, weight, mode)
    if bridge.processor(image.device) is None:
        for result, values in zip((out, total), reference.splat(image, flow, weight, mode), strict=True):
            result.copy_(values)
    elif out.numel():
        fill(out, total, image, flow, weight, mode, "zeros")
    return out, total


def _allocate_gradients(
    grad: Tensor,
    image: Tensor,
    flow: Tensor,
    weight: Tensor | None,
    mode: str,
    out: Tensor | None,
    total: Tensor | None,
    needs: list[bool],
) -> tuple[Tensor, ...]:
    return tuple(library.like(tensor, need, grad) for tensor, need in zip((image, flow, weight), needs, strict=True))


def _run_backward(
    grad: Tensor,
    image: Tensor,
    flow: Tensor,
    weight: Tensor | None,
    mode: str,
    out: Tensor | None,
    total: Tensor | None,
    needs: list[bool],
) -> tuple[Tensor, ...]:
    gradients = _allocate_gradients(grad, image, flow, weight, mode, out, total, needs)
    if not image.numel():
        return tuple(gradient.zero_() for gradient in gradients)
    tensors = (image, flow, weight, total, out, grad, *library.only_needed(gradients, needs))
    bridge.launch(SplatGradients(_splat(mode)), bridge.kernels_for(image), tensors)
    return gradients


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    *tensors, ctx.mode = inputs
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)  # or the total would get a gradient of zeros, at the cost of a memset
    ctx.save_for_backward(*tensors, *((None, None) if ctx.mode == "sum" else output))


def _backward(ctx: Any, grad: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    (*inputs, out, total), needs = ctx.saved_tensors, list(ctx.needs_input_grad[:3])
    if grad is None:
        return None, None, None, None
    if library.needs_reference_gradients(grad):
        return *library.reference_gradients(
            lambda i, f, w: reference.splat(i, f, w, ctx.mode)[0], inputs, needs, grad
        ), None
    return *library.only_needed(_backward_op(grad, *inputs, ctx.mode, out, total, needs), needs), None


_forward_op = library.define(
    "splat(Tensor image, Tensor flow, Tensor? weight, str mode) -> (Tensor, Tensor)", _run_forward, _allocate
)
_backward_op = library.define(
    "splat_backward(Tensor grad, Tensor image, Tensor flow, Tensor? weight, str mode, Tensor? out, Tensor? total,"
    " bool[] needs) -> (Tensor, Tensor, Tensor)",
    _run_backward,
    _allocate_gradients,
)
library.differentiate(_forward_op, _backward, _save)
