"""A LUT in plain torch."""

import torch
from torch import Tensor

from warpcli.ops.lut import HEADER
from warpcli.ops.precision import narrow, to_unit, white


def look_up(image: Tensor, packed: Tensor, strength: float) -> Tensor:
    """`image` is 1,C,H,W."""
    header, entries = packed.flatten()[:HEADER], packed.flatten()[HEADER:].view(-1, 4)[:, :3]
    (scales, offsets), sizes = header[:12].view(2, 2, 3), header[12:14].long().tolist()

    def places(colours: Tensor, table: int) -> tuple[Tensor, Tensor]:
        at = (colours * scales[table] + offsets[table]).nan_to_num().clamp(0, sizes[table] - 1)
        lower = at.long().clamp(max=sizes[table] - 2)
        return lower, at - lower

    out = colours = to_unit(image).float().expand(1, 3, -1, -1).movedim(1, 3)
    if sizes[0]:
        lower, t = places(out, 0)
        out = torch.lerp(entries[lower, range(3)], entries[lower + 1, range(3)], t)
    if sizes[1]:
        (lower, t), strides = places(out, 1), sizes[1] ** torch.arange(3)
        corner = sizes[0] + (lower * strides).sum(3)
        out, (shares, axes) = entries[corner], t.sort(3, descending=True)
        for share, axis in zip(shares.split(1, 3), axes.unbind(3), strict=True):
            out = out + share * (entries[corner + strides[axis]] - entries[corner])
            corner = corner + strides[axis]
    out = out if strength == 1 else colours + strength * (out - colours)
    return narrow(out.movedim(3, 1) * white(image.dtype), image.dtype)
