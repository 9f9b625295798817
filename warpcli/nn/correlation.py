"""The correlation as a torch op."""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from warpcli.nn import bridge, library
from warpcli.ops.checks import FLOATS, check_shape
from warpcli.ops.correlation import Correlate, CorrelationGradients, as_window, check_pair, reference


def correlation(
    first: Tensor,  # N,C,H,W
    second: Tensor,  # N,C,H,W
    *,
    radius: int,
    dilation: int = 1,
) -> Tensor:
    """The local cost volume of PWC-Net (`radius=4`) and FlowNetC (`radius=10, dilation=2`).

    The options are those of `warpcli.ops.correlation`. Gradients go to both inputs. The result is
    N,(2 * radius + 1)**2,H,W, in the dtype and memory format of `first`. The inputs must have one dtype, except under
    autocast, where both take the wider.
    """
    bridge.check_tensor("first", first, FLOATS)
    check_shape("first", first.shape, "N,C,H,W", None, None, None, None)
    bridge.check_tensor("second", second, FLOATS)
    if second.device != first.device:
        raise ValueError(f"second is on {second.device}; expected the device of first, {first.device}")
    if second.dtype != first.dtype and _autocasts(first.device.type):
        wider = torch.promote_types(first.dtype, second.dtype)
        first, second = first.to(wider), second.to(wider)
    check_pair(first, second, first.shape[1])
    function = library.route(_forward_op, _run_forward, reference.correlation, first, second)
    return function(first, second, *as_window(radius, dilation))


class Correlation(torch.nn.Module):
    """`correlation` with its options fixed."""

    def __init__(self, radius: int, dilation: int = 1) -> None:
        super().__init__()
        self.radius, self.dilation = as_window(radius, dilation)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return correlation(first, second, radius=self.radius, dilation=self.dilation)

    def extra_repr(self) -> str:
        return f"radius={self.radius}, dilation={self.dilation}"


def _autocasts(device_type: str) -> bool:
    return torch.amp.is_autocast_available(device_type) and torch.is_autocast_enabled(device_type)


_correlate = cache(Correlate)


def _allocate(first: Tensor, second: Tensor, radius: int, dilation: int) -> Tensor:
    n, c, h, w = first.shape
    memory_format = torch.channels_last if c > 1 and first.stride(1) < first.stride(3) else torch.contiguous_format
    shape = (n, (2 * radius + 1) ** 2, h, w)
    return torch.empty(shape, dtype=first.dtype, device=first.device, memory_format=memory_format)


def _run_forward(first: Tensor, second: Tensor, radius: int, dilation: int) -> Tensor:
    out = _allocate(first, second, radius, dilation)
    if (on := bridge.processor(first.device)) is None:
        out.copy_(reference.correlation(first, second, radius, dilation))
    elif out.numel():
        bridge.launch(_correlate(radius, dilation), on, (first, second, out))
    return out


def _allocate_gradients(
    grad: Tensor, first: Tensor, second: Tensor, radius: int, dilation: int, needs: list[bool]
) -> tuple[Tensor, Tensor]:
    return library.like(first, needs[0], grad), library.like(second, needs[1], grad)


def _run_backward(
    grad: Tensor, first: Tensor, second: Tensor, radius: int, dilation: int, needs: list[bool]
) -> tuple[Tensor, Tensor]:
    gradients = _allocate_gradients(grad, first, second, radius, dilation, needs)
    if first.numel() and any(needs):
        tensors = (first, second, grad, *library.only_needed(gradients, needs))
        bridge.launch(CorrelationGradients(_correlate(radius, dilation)), bridge.kernels_for(first), tensors)
    return gradients


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    first, second, *ctx.options = inputs
    ctx.save_for_backward(first, second)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    inputs, needs = ctx.saved_tensors, list(ctx.needs_input_grad[:2])
    if library.needs_reference_gradients(grad):
        gradients = library.reference_gradients(lambda *x: reference.correlation(*x, *ctx.options), inputs, needs, grad)
    else:
        gradients = library.only_needed(_backward_op(grad, *inputs, *ctx.options, needs), needs)
    return *gradients, None, None


_forward_op = library.define(
    "correlation(Tensor first, Tensor second, int radius, int dilation) -> Tensor", _run_forward, _allocate
)
_backward_op = library.define(
    "correlation_backward(Tensor grad, Tensor first, Tensor second, int radius, int dilation, bool[] needs)"
    " -> (Tensor, Tensor)",
    _run_backward,
    _allocate_gradients,
)
library.differentiate(_forward_op, _backward, _save)
