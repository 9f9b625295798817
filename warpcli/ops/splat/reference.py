"""The splat in plain torch."""

import torch
from torch import Tensor

from warpcli.ops.precision import narrow, widen


def splat(
    image: Tensor,  # 1,C,H,W
    flow: Tensor,  # 1,2,H,W
) -> Tensor:
    _, c, h, w = image.shape
    pixels = widen(image)[0].flatten(1)
    pixels = torch.cat([pixels, torch.ones_like(pixels[:1])])
    known = (flow[0].abs() <= 1e9).all(0)
    u, v = torch.where(known, flow[0], 0).to(pixels.dtype)
    x = torch.arange(w, device=image.device) + u.floor().long()
    y = torch.arange(h, device=image.device)[:, None] + v.floor().long()

    sums = torch.zeros_like(pixels)
    for row, row_weight in ((y, 1 - (v - v.floor())), (y + 1, v - v.floor())):
        for column, column_weight in ((x, 1 - (u - u.floor())), (x + 1, u - u.floor())):
            weight = (
                row_weight * column_weight * (known & (row >= 0) & (row < h) & (column >= 0) & (column < w))
            ).flatten()
            index = (row.clamp(0, h - 1) * w + column.clamp(0, w - 1)).flatten()
            sums.index_add_(1, index, torch.where(weight != 0, weight * pixels, 0))
    return narrow(torch.where(sums[c:] > 0, sums[:c] / sums[c:], 0).view(image.shape), image.dtype)
