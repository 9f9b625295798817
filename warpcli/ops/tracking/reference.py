"""Tracks and the warping error in plain torch."""

from itertools import product

import torch
from torch import Tensor

from warpcli.ops.precision import to_unit
from warpcli.ops.sampling import agree, bilinear, covers, inside, is_known, nearest, places, shifted, square
from warpcli.ops.warp.reference import flow_warp

_AROUND = [torch.tensor([dx, dy])[:, None, None] for dy, dx in product((-3, 0, 3), repeat=2)]


def follow(is_estimated: bool, own: Tensor, other: Tensor, there: Tensor, back: Tensor, track: Tensor) -> Tensor:
    here, to = places(there), places(there) + there
    changes = [bilinear(other.float(), here + offset + there) - nearest(own, here + offset) for offset in _AROUND]
    is_seen = agree(there, _on_one_side(back, to)) | (torch.stack(changes).abs().amax(0) <= 12) & is_estimated
    whole = there + (_tidied if is_estimated else _on_one_side)(track, to)
    return torch.where(is_seen & covers(to) & covers(here + whole), whole, torch.nan)


def _tidied(track: Tensor, to: Tensor) -> Tensor:
    pairs = [(nearest(track, to + offset), nearest(track, to - offset)) for offset in _AROUND[:4]]
    known = torch.stack([is_known(end) for pair in pairs for end in pair]).sum(0)
    bridges = torch.stack([torch.where(square(a - b) <= 1, (a + b) / 2, torch.nan) for a, b in pairs])
    bridged = torch.where(bridges.isfinite().sum(0) >= 2, bridges.nanmean(0), torch.nan)
    own = _on_one_side(track, to)
    return torch.where(is_known(own), torch.where(known >= 3, own, torch.nan), bridged)


def _on_one_side(field: Tensor, to: Tensor) -> Tensor:
    centre, corner = nearest(field, to), inside(to).floor()
    across, down = (inside(to) - corner).split(1, 1)
    sums, total = torch.zeros_like(field), torch.zeros_like(across)
    for dx, dy in product((0, 1), repeat=2):
        offset = nearest(shifted(field, dx, dy), corner) - centre
        weight = (across if dx else 1 - across) * (down if dy else 1 - down) * (square(offset) <= 4)
        sums, total = sums + torch.where(weight > 0, weight * offset, 0), total + weight
    return torch.where(is_known(centre), centre + sums / total, torch.nan)


def flicker(band: int, first: Tensor, second: Tensor, there: Tensor, back: Tensor) -> Tensor:
    own, (height, width) = places(there), there.shape[2:]
    lands = ((there >= -own) & (there <= own.amax((2, 3), keepdim=True) - own)).all(1, keepdim=True)
    is_smooth = (
        square(shifted(there, 1, 0) - there) + square(shifted(there, 0, 1) - there) <= 0.01 * square(there) + 0.002
    )
    squares = square(flow_warp(to_unit(second), there, "bilinear", "edge") - to_unit(first))
    scored = lands & is_smooth & agree(there, bilinear(back, own + there)) & squares.isfinite()
    sums = torch.cat([torch.where(scored, squares, 0), scored], 1).double()
    return torch.nn.functional.pad(sums, (0, 0, 0, -height % band)).view(1, 2, -1, band, width).sum(3)
