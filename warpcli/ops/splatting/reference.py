"""The splat in plain torch."""

import torch
from torch import Tensor

from warpcli.ops.precision import narrow, widen
from warpcli.ops.warp.reference import footprint, times

_LEAST_TOTAL = 2.0**-126


def splat(
    image: Tensor,  # N,C,H,W
    flow: Tensor,  # N,2,H,W
    weight: Tensor | None = None,  # N,1,H,W
    mode: str = "average",
) -> tuple[Tensor, Tensor]:
    """The result, and the weight that each pixel got (N,1,H,W)."""
    pixels = widen(image).flatten(2)
    mass = torch.ones_like(pixels[:, :1]) if weight is None else weight.to(pixels.dtype).flatten(2)
    if mode == "softmax":
        mass = mass.clamp(-30, 30).exp()

    sums, total = torch.zeros_like(pixels), torch.zeros_like(mass)
    for index, share in footprint(flow.to(pixels.dtype), "bilinear", "zeros"):
        share = times(share, mass)
        sums = sums.scatter_add(2, index.expand_as(pixels), times(share, pixels))
        total = total.scatter_add(2, index, share)
    if mode != "sum":
        empty = total.abs() < _LEAST_TOTAL
        sums = torch.where(empty, 0, sums / torch.where(empty, 1, total))
    return narrow(sums.view(image.shape), image.dtype), total.detach().unflatten(2, image.shape[2:])


def splat_nearest(image: Tensor, flow: Tensor) -> Tensor:
    """Of pixels that collide, the fastest is taken to be in front; of equals, the first."""
    ((index, share),) = footprint(flow, "nearest", "zeros")
    speed = torch.where(share != 0, flow.double().square().sum(1, keepdim=True).flatten(2), -1)
    fastest = torch.zeros_like(speed).scatter_reduce(2, index, speed, "amax")
    count = speed.shape[2]
    candidates = torch.where(speed == fastest.gather(2, index), torch.arange(count, device=image.device), count)
    winners = torch.full_like(index, count).scatter_reduce(2, index, candidates, "amin")
    pixels = torch.nn.functional.pad(widen(image).flatten(2), (0, 1))
    return pixels.gather(2, winners.expand(-1, image.shape[1], -1)).view(image.shape).to(image.dtype)
