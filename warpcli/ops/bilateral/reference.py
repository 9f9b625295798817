"""The bilateral slice in plain torch."""

from itertools import product

import torch
from torch import Tensor

from warpcli.ops.bilateral.guides import FEATURES
from warpcli.ops.precision import narrow, to_unit, white


def bilateral_slice(
    image: Tensor,  # N,C,H,W
    guide: Tensor | None,  # N,H,W
    grid: Tensor,  # N,K,D,Gh,Gw
    has_offset: bool = True,
    align_corners: bool = False,
) -> Tensor:
    n, c, h, w = image.shape
    _, k, bins, node_rows, nodes = grid.shape
    pixels = to_unit(image)
    guide = luma(pixels) if guide is None else to_unit(guide).to(pixels.dtype)
    x = (torch.arange(w, device=image.device, dtype=torch.float64) + 0.5) / w
    y = (torch.arange(h, device=image.device, dtype=torch.float64)[:, None] + 0.5) / h

    rows, columns = _neighbours(y, node_rows, align_corners), _neighbours(x, nodes, align_corners)
    corners = [
        ((row * nodes + column).flatten(), (y_weight * x_weight).flatten().to(pixels.dtype))
        for (row, y_weight), (column, x_weight) in product(rows, columns)
    ]
    values, coefficients = grid.flatten(2), pixels.new_zeros(())
    for z, z_weight in _neighbours(guide[:, None], bins, align_corners):
        layer, z_weight = z.flatten(2) * (node_rows * nodes), z_weight.flatten(2)
        for corner, weight in corners:
            coefficients = coefficients + z_weight * weight * values.gather(2, (layer + corner).expand(-1, k, -1))

    terms = c + int(has_offset)
    maps = coefficients.view(n, k // terms, terms, h, w)
    out = (maps[:, :, :c] * pixels[:, None]).sum(2) + (maps[:, :, c] if has_offset else 0)
    return narrow(out * white(image.dtype), image.dtype)


def luma(pixels: Tensor) -> Tensor:
    """Rec. 601; an image with fewer than three channels is its own guide."""
    return pixels[:, 0] if pixels.shape[1] < 3 else 0.299 * pixels[:, 0] + 0.587 * pixels[:, 1] + 0.114 * pixels[:, 2]


def learnt_guide(kind: str, weights: Tensor, image: Tensor) -> Tensor:
    """From the weights as guides.py packs them."""
    pixels = to_unit(image).movedim(1, -1)
    weights, rows = weights.to(pixels.dtype), 3 if kind == "curves" else FEATURES
    affine, rest = weights[: 4 * rows].view(rows, 4), weights[4 * rows :]
    values = pixels @ affine[:, :3].T + affine[:, 3]
    if kind == "pointwise":
        return (values.relu() @ rest[:FEATURES] + rest[FEATURES]).sigmoid()
    shifts, slopes = rest[: 6 * FEATURES].view(2, 3, FEATURES)
    return sum((values.maximum(shifts[:, k]) @ slopes[:, k] for k in range(FEATURES)), rest[6 * FEATURES])


def _neighbours(value: Tensor, size: int, align_corners: bool) -> list[tuple[Tensor, Tensor]]:
    """The index and the weight of the node on either side of a value in 0..1. NaN counts as 0."""
    position = value * (size - 1) if align_corners else value * size - 0.5
    position = torch.where(position > 0, position, 0).clamp(max=size - 1)
    lower, t = position.floor().long(), position - position.floor()
    return [(lower, 1 - t), ((lower + 1).clamp(max=size - 1), t)]
