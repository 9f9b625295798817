"""The warp in plain torch: the specification, the tests' oracle, and what runs where nothing can be compiled."""

from collections.abc import Iterator
from itertools import product

import torch
from torch import Tensor

from warpcli.conventions import LARGEST_FLOW
from warpcli.ops.precision import narrow, widen


def flow_warp(
    image: Tensor,  # N,C,H,W
    flow: Tensor,  # N,2,H,W
    interpolation: str = "bilinear",
    border: str = "blank",
) -> Tensor:
    pixels = widen(image).flatten(2)
    flow = flow.to(torch.promote_types(pixels.dtype, torch.float32))
    out = torch.zeros_like(pixels)
    for index, weight in footprint(flow, interpolation, border):
        out = out + times(weight.to(pixels.dtype), pixels.gather(2, index.expand_as(pixels)))
    return narrow(out.view(image.shape), image.dtype)


def warp_plane(plane: Tensor, flow: Tensor, interpolation: str, border: str, black: int, top: int) -> Tensor:
    """The same for a plane of video, in which `black` takes the place of 0."""
    return narrow((flow_warp(widen(plane) - black, flow, interpolation, border) + black).clamp(max=top), plane.dtype)


def is_known(flow: Tensor) -> Tensor:
    return (flow.abs() <= LARGEST_FLOW).all(1, keepdim=True)


def footprint(flow: Tensor, interpolation: str, border: str) -> Iterator[tuple[Tensor, Tensor]]:
    """For each tap: the number of the pixel that each vector reaches, and its weight. Both are N,1,H*W."""
    h, w = flow.shape[2:]
    live = is_known(flow)
    flow = torch.where(live, flow, 0)
    whole = flow.floor()
    x = (torch.arange(w, device=flow.device) + whole[:, :1].long()).flatten(2)
    y = (torch.arange(h, device=flow.device)[:, None] + whole[:, 1:].long()).flatten(2)
    live, fraction = live.flatten(2), (flow - whole).flatten(2)
    if border == "blank":
        live = live & (x >= 0) & (x < w) & (y >= 0) & (y < h)
    rows = [(row * w, live * weight) for row, weight in _taps(y, fraction[:, 1:], h, interpolation, border)]
    columns = _taps(x, fraction[:, :1], w, interpolation, border)
    for (row, row_weight), (column, column_weight) in product(rows, columns):
        yield row + column, row_weight * column_weight


def times(weight: Tensor, values: Tensor) -> Tensor:
    """No weight gives 0, even of an infinity or a NaN."""
    return weight * torch.where((weight != 0) | (values.abs() < torch.inf), values, 0)  # ONNX's IsInf takes no labels


def _taps(whole: Tensor, t: Tensor, size: int, interpolation: str, border: str) -> Iterator[tuple[Tensor, Tensor]]:
    """The index and the weight of each tap along one axis."""
    if interpolation == "nearest":
        taps = [(whole + (t >= 0.5), 1 + 0 * t)]
    elif interpolation == "bilinear":
        taps = [(whole, 1 - t), (whole + 1, t)]
    else:
        taps = [(whole - 1, _far(t)), (whole, _near(t)), (whole + 1, _near(1 - t)), (whole + 2, _far(1 - t))]
    for index, weight in taps:
        if border == "reflect":
            period = (index.new_zeros(()) + 2 * (size - 1)).clamp(min=1)  # `max` would fix an exported size
            yield torch.minimum(index % period, -index % period), weight
        else:
            clamped = index.clamp(0, size - 1)
            yield clamped, weight * (clamped == index) if border == "zeros" else weight


def _near(t: Tensor, a: float = -0.75) -> Tensor:
    """Keys' cubic at a distance of t."""
    return ((a + 2) * t - (a + 3)) * t * t + 1


def _far(t: Tensor, a: float = -0.75) -> Tensor:
    """Keys' cubic at a distance of 1 + t."""
    return a * t * (1 - t) * (1 - t)
