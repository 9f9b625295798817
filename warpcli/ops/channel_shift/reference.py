"""The shift in plain torch."""

import torch
from torch import Tensor

from warpcli.ops.precision import widen


def shift(
    image: Tensor,  # N,C,H,W
    offsets: Tensor,  # C,2
    sign: int = 1,
) -> Tensor:
    _, c, h, w = image.shape
    dx, dy = (sign * offsets.long().clamp(-h - w, h + w))[:, :, None, None].unbind(1)
    x = torch.arange(w, device=image.device) - dx
    y = torch.arange(h, device=image.device)[:, None] - dy
    channel = torch.arange(c, device=image.device)[:, None, None]
    moved = widen(image)[:, channel, y.clamp(0, h - 1), x.clamp(0, w - 1)]
    return torch.where((x >= 0) & (x < w) & (y >= 0) & (y < h), moved, 0).to(image.dtype)
