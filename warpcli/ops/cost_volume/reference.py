"""The correlation in plain torch."""

import torch
import torch.nn.functional as F
from torch import Tensor

from warpcli.ops.precision import widen


def correlation(
    first: Tensor,  # N,C,H,W
    second: Tensor,  # N,C,H,W
    radius: int,
    dilation: int = 1,
) -> Tensor:
    """Moves `second` along one axis and then the other, so that an exported graph grows only as the radius does."""
    h, w, reach = first.shape[2], first.shape[3], radius * dilation
    starts = range(0, 2 * reach + 1, dilation)
    padded = F.pad(widen(second), (reach, reach, reach, reach))
    across = torch.stack([padded[..., x : x + w] for x in starts], 2)  # N,C,dx,H,W with the rows still padded
    features = widen(first)[:, :, None]
    return torch.cat([(features * across[..., y : y + h, :]).mean(1) for y in starts], 1).to(first.dtype)
