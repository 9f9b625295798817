"""The frames in between, in plain torch: the specification, the tests' oracle, and what runs with no compiler."""

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from warpcli.ops import sampling
from warpcli.ops.precision import narrow, white, widen
from warpcli.ops.sampling import covers, is_known, nearest, places, shifted, square
from warpcli.ops.warp.reference import flow_warp

if TYPE_CHECKING:
    from warpcli.ops.tween import Blend

# See landing.h.
_NOTHING, _BITS, _STEPS = 2**63 - 1, 24, 256
_ZERO = 1 << _BITS - 1
_LEAST_SHARE = 1e-3
_RING = (0, 2, 2, 2, 0, -2, -2, -2)


def rank(own: Tensor, other: Tensor, there: Tensor, back: Tensor) -> Tensor:
    """The doubt and the company of each vector."""
    to, reaches = places(there) + there, [max(there.shape[2:]) * k // 16 for k in (1, 2, 3, 4)]
    miss = square(there + nearest(back, to)).sqrt().nan_to_num(8).clamp(max=8)
    doubt = torch.where(covers(to), (sampling.bilinear(other.float(), to) - own).abs() + 6 * miss, 48)
    diagonals = zip(reaches, product((-1, 1), repeat=2), strict=True)
    company = sum(square(shifted(there, far * dx, far * dy) - there) < 16 for far, (dx, dy) in diagonals)
    return narrow(torch.cat([doubt, torch.as_tensor(company)], 1), torch.uint8)


def project(inputs: Sequence[Tensor], moment: float) -> Tensor:
    return torch.cat([_landings(moment, *inputs[:2]), _landings(1 - moment, *inputs[2:])])


def _landings(share: float, flow: Tensor, standings: Tensor) -> Tensor:
    to = places(flow) + flow * share
    lands = covers(to) & (flow.abs() < _ZERO / _STEPS - 1).all(1, keepdim=True)
    u, v = ((flow.nan_to_num() * _STEPS + 0.5).floor().long() + _ZERO).split(1, 1)
    doubt, company = standings.long().split(1, 1)
    packed = ((doubt + 3 * company) << _BITS | u) << _BITS | v
    empty = torch.full_like(packed, _NOTHING)
    return empty.flatten().scatter_reduce(0, sampling.index_of(to)[lands], packed[lands], "amin").view_as(empty)


def blend(inputs: Sequence[Tensor], op: "Blend", moment: float) -> Tensor:
    sides, (step_x, step_y) = (inputs[:3], inputs[3:6]), op.steps
    dtype = inputs[0].dtype
    samples = []  # the share, the bicubic sample and the nearest
    for vector, weight in _votes(inputs[6], sides[0][1], sides[1][1]):
        ways = -moment * vector, (1 - moment) * vector
        before = weight.float() * (1 - moment) * _visibility(ways[0], vector, *sides[0][1:])
        after = weight.float() * moment * _visibility(ways[1], -vector, *sides[1][1:])
        for (frame, *_), way, share in zip(sides, ways, (before, after), strict=True):
            in_plane = way[..., ::step_y, ::step_x] / torch.tensor(op.steps)[:, None, None]
            to = sampling.inside(places(in_plane) + in_plane)
            share = share[..., ::step_y, ::step_x]
            samples.append(
                (share, _bicubic(_premultiplied(widen(frame), op.alpha), to, dtype), nearest(widen(frame), to))
            )
    shares, smooth, sharp = map(torch.stack, zip(*samples, strict=True))
    heaviest = sharp.gather(0, shares.argmax(0, keepdim=True).expand_as(sharp[:1]))[0]
    mixed = torch.where(shares > 0, shares * smooth, 0).sum(0) / shares.sum(0)
    if op.alpha:
        alpha = mixed[:, -1:]
        mixed = torch.cat([torch.where(alpha > white(dtype) / 1024, mixed[:, :-1] / alpha, torch.nan), alpha], 1)
    mixed = mixed if dtype.is_floating_point else mixed.clamp(max=op.top)
    return narrow(heaviest if op.labels else torch.where(mixed.isfinite(), mixed, heaviest), dtype)


def _votes(landings: Tensor, forward: Tensor, backward: Tensor) -> list[tuple[Tensor, Tensor]]:
    """The motions that each pixel may have, from the first frame to the second, and the weight of each."""
    ends = torch.stack([torch.stack([shifted(landings, *step) for step in ((s, 0), (0, s), (s, s))]) for s in (-1, 1)])
    beside = torch.where(ends.amax(0) == _NOTHING, _NOTHING, ends.amin(0)).amin(0)
    filled = torch.where(landings == _NOTHING, beside, landings)
    guess = torch.stack([torch.where(is_known(flow), flow, torch.nan) for flow in (forward, -backward)]).nanmean(0)
    ours, theirs = _unpack(filled).split(1)
    ours = torch.where(ours.isnan(), torch.where(theirs.isnan(), guess.nan_to_num(), theirs), ours)
    theirs = torch.where(theirs.isnan(), ours, theirs)
    first = torch.where(square(ours - theirs) < 0.25, (ours + theirs) / 2, ours)
    others, asks = [theirs], _is_doubtful(filled).all(0, keepdim=True)
    for k, dy in enumerate(_RING):
        near, own = shifted(landings, _RING[(k + 2) % len(_RING)], dy), slice(k % 2, k % 2 + 1)
        others.append(torch.where(asks & _is_doubtful(near[own]), _unpack(near)[own], torch.nan))
    for_first = torch.stack([square(other - first) < 0.25 for other in others]).sum(0) + 1
    return [(first, for_first), *((other.nan_to_num(), square(other - first) >= 0.25) for other in others)]


def _unpack(landings: Tensor) -> Tensor:
    """Of both flows, as vectors from the first frame to the second. A hole is NaN."""
    vectors = ((torch.cat([landings >> _BITS, landings], 1) & 2 * _ZERO - 1) - _ZERO) / _STEPS
    return torch.where(landings == _NOTHING, torch.nan, vectors) * torch.tensor([1, -1]).view(2, 1, 1, 1)


def _is_doubtful(landings: Tensor) -> Tensor:
    return landings >> 2 * _BITS > 14


def _visibility(way: Tensor, vector: Tensor, flow: Tensor, standings: Tensor) -> Tensor:
    to = places(flow) + way
    found, doubt = nearest(flow, to), nearest(standings[:, :1], to)
    miss, allowed = square(found - vector), ((4 + 0.02 * square(vector)) * (1 + (doubt / 4) ** 2)) ** 2
    share = torch.where((miss < 0.25) | ~is_known(found), 1, allowed / (allowed + miss**2))
    return torch.where(covers(to), share, 0).clamp(min=_LEAST_SHARE)


def _premultiplied(frame: Tensor, alpha: bool) -> Tensor:
    return torch.cat([frame[:, :-1] * frame[:, -1:], frame[:, -1:]], 1) if alpha else frame


def _bicubic(frame: Tensor, to: Tensor, dtype: torch.dtype) -> Tensor:
    sample = flow_warp(frame, to - places(to), "bicubic", "edge")
    if not dtype.is_floating_point:
        return sample
    taps = {(dx, dy): nearest(shifted(frame, dx, dy), to.floor()) for dx in range(-1, 3) for dy in range(-1, 3)}
    corners = torch.stack([taps[dx, dy] for dx in (0, 1) for dy in (0, 1)])
    is_finite = torch.stack([*taps.values()]).isfinite().all(0)
    return torch.where(is_finite, sample.clamp(corners.amin(0), corners.amax(0)), torch.nan)
