"""The correlation as a torch op."""

from functools import cache

import torch
from torch import Tensor

from warpcli.nn import bridge, library
from warpcli.ops.checks import FLOATS, check_shape
from warpcli.ops.cost_volume import Correlate, CorrelationGradients, as_window, check_pair, reference


@library.unscriptable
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
    return _OP(first, second, radius, dilation)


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


def _prepare(first: Tensor, second: Tensor, radius: int, dilation: int) -> library.Arguments:
    bridge.check_tensor("first", first, FLOATS)
    check_shape("first", first.shape, "N,C,H,W", None, None, None, None)
    bridge.check_tensor("second", second, FLOATS)
    if second.device != first.device:
        raise ValueError(f"second is on {second.device}; expected the device of first, {first.device}")
    if second.dtype != first.dtype and _autocasts(first.device.type):
        wider = torch.promote_types(first.dtype, second.dtype)
        first, second = first.to(wider), second.to(wider)
    check_pair(first, second, first.shape[1])
    return first, second, *as_window(radius, dilation)


def _allocate(first: Tensor, second: Tensor, radius: int, dilation: int) -> Tensor:
    return bridge.empty_planes(first, (2 * radius + 1) ** 2)


def _launch(on: bridge.Processor, out: Tensor, first: Tensor, second: Tensor, radius: int, dilation: int) -> None:
    bridge.launch(_correlate(radius, dilation), on, (first, second, out))


def _allocate_gradients(
    grad: Tensor, first: Tensor, second: Tensor, radius: int, dilation: int, needs: list[bool]
) -> tuple[Tensor, Tensor]:
    return library.like(first, needs[0], grad), library.like(second, needs[1], grad)


def _launch_backward(
    on: bridge.Processor,
    gradients: tuple[Tensor, Tensor],
    grad: Tensor,
    first: Tensor,
    second: Tensor,
    radius: int,
    dilation: int,
    needs: list[bool],
) -> None:
    if any(needs):
        tensors = (first, second, grad, *library.only_needed(gradients, needs))
        bridge.launch(CorrelationGradients(_correlate(radius, dilation)), on, tensors)


_OP = library.Op(
    "correlation(Tensor first, Tensor second, int radius, int dilation) -> Tensor",
    _prepare,
    _allocate,
    _launch,
    reference.correlation,
)
_OP.define_backward(
    "correlation_backward(Tensor grad, Tensor first, Tensor second, int radius, int dilation, bool[] needs)"
    " -> (Tensor, Tensor)",
    _allocate_gradients,
    _launch_backward,
)
