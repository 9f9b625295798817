"""The splat as a torch op."""

from functools import cache

import torch
from torch import Tensor

from warpcli.nn import bridge, library
from warpcli.ops import splatting
from warpcli.ops.checks import FLOATS, check_choice
from warpcli.ops.splatting import MODES, Mode, SplatGradients, check_mode, reference
from warpcli.ops.splatting.plan import lists_shape


@library.unscriptable
def splat(
    image: Tensor,  # N,C,H,W
    flow: Tensor,  # N,2,H,W
    weight: Tensor | None = None,  # N,1,H,W or N,H,W
    *,
    mode: Mode = "average",
) -> Tensor:
    """Carries each pixel to `(x + u, y + v)`, and shares it among the four pixels there by bilinear weights.

    The modes are those of `warpcli.ops.splat`. Gradients go to the image, the flow and the weight, and the last two may
    have a batch of 1. The result keeps the image's dtype and memory format.
    """
    return _OP(image, flow, weight, mode)[0]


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


def fill_warp_gradients(
    on: bridge.Processor,
    d_image: Tensor | None,
    d_flow: Tensor | None,
    grad: Tensor,
    image: Tensor,
    flow: Tensor,
    border: str,
) -> None:
    """A bilinear warp and a summing splat are each other's gradients, with the image and its gradient exchanged."""
    op = _op("sum", border)
    if d_image is not None:
        _fill(on, op, d_image, None, grad, flow, None)
    if d_flow is not None:
        bridge.launch(SplatGradients(op), on, (grad, flow, None, None, None, image, None, d_flow, None))


def _op(mode: str, border: str = "zeros") -> splatting.Splat:
    return _splat(mode, torch.are_deterministic_algorithms_enabled(), border)


def _fill(on: bridge.Processor, op: splatting.Splat, out: Tensor, total: Tensor | None, *inputs: Tensor | None) -> None:
    lists = out.new_empty(lists_shape(*out.shape), dtype=torch.int32)
    bridge.launch(op, on, (*map(_run_on, inputs), lists, total, out))


def _run_on(tensor: Tensor | None) -> Tensor | None:
    """The kernels need each row to run on into the next, so a crop is copied."""
    if tensor is None or 1 in tensor.shape[2:] or tensor.stride(2) == tensor.shape[3] * tensor.stride(3):
        return tensor
    return tensor.contiguous(memory_format=bridge.memory_format(tensor))


def _prepare(image: Tensor, flow: Tensor, weight: Tensor | None, mode: str) -> library.Arguments:
    bridge.check_image(image)
    flow = bridge.as_flow(flow, image)
    check_mode(mode, weight is not None)
    if weight is not None:
        bridge.check_tensor("weight", weight, FLOATS, image)
        weight = bridge.as_plane("weight", bridge.as_real(weight, image), image, keepdim=True)
    return image, flow, weight, mode


def _allocate(image: Tensor, flow: Tensor, weight: Tensor | None, mode: str) -> tuple[Tensor, Tensor]:
    """The result, and the weight that each pixel got, which the gradients need. For a sum that is empty."""
    return torch.empty_like(image), flow.new_empty(flow.shape[0], int(mode != "sum"), *flow.shape[2:])


def _launch(
    on: bridge.Processor, results: tuple[Tensor, Tensor], image: Tensor, flow: Tensor, weight: Tensor | None, mode: str
) -> None:
    _fill(on, _op(mode), *results, image, flow, weight)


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


def _launch_backward(
    on: bridge.Processor,
    gradients: tuple[Tensor, ...],
    grad: Tensor,
    image: Tensor,
    flow: Tensor,
    weight: Tensor | None,
    mode: str,
    out: Tensor | None,
    total: Tensor | None,
    needs: list[bool],
) -> None:
    if mode != "sum" and image.element_size() < 4 and any(needs[1:]):
        # These gradients take each value's difference from a mean, of which half precision has kept too few digits.
        out, total = torch.empty_like(image, dtype=flow.dtype), flow.new_empty(flow.shape[0], 1, *flow.shape[2:])
        _fill(on, _op(mode), out, total, image, flow, weight)
    tensors = (image, flow, weight, total, out, grad, *library.only_needed(gradients, needs))
    bridge.launch(SplatGradients(_op(mode)), on, tensors)


_OP = library.Op(
    "splat(Tensor image, Tensor flow, Tensor? weight, str mode) -> (Tensor out, Tensor total)",
    _prepare,
    _allocate,
    _launch,
    reference.splat,
)
_OP.define_backward(
    "splat_backward(Tensor grad, Tensor image, Tensor flow, Tensor? weight, str mode, Tensor? out, Tensor? total,"
    " bool[] needs) -> (Tensor, Tensor, Tensor)",
    _allocate_gradients,
    _launch_backward,
    keeps_results=lambda image, flow, weight, mode: mode != "sum",
)
