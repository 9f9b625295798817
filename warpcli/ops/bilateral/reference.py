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
    pixels = to_unit(image)
    guide = luma(pixels) if guide is None else to_unit(guide).to(pixels.dtype)
    terms = c + int(has_offset)
    maps = _coefficients(guide, grid, align_corners).view(n, grid.shape[1] // terms, terms, h, w)
    out = (maps[:, :, :c] * pixels[:, None]).sum(2) + (maps[:, :, c] if has_offset else 0)
    return narrow(out * white(image.dtype), image.dtype)


def with_gains(image: Tensor, grid: Tensor) -> Tensor:
    """See `Form` in slicing.h, for this and the next."""
    pixels = to_unit(image)
    within = pixels.clamp(0, 1)
    top, bottom = within.amax(1, keepdim=True), within.amin(1, keepdim=True)
    bins = grid.shape[2]
    tones = ((top + top.sqrt())[:, 0] / 2 * (bins - 1) + 0.5) / bins
    gain, vibrance, greying = _coefficients(tones, grid, False).unflatten(2, image.shape[2:]).split(1, 1)
    out = gain * pixels + vibrance * (within - top) * bottom / top.clamp(min=1e-6)
    out = out + greying * (luma(within)[:, None] - within)
    return narrow(out * white(image.dtype), image.dtype)


def with_brightness(image: Tensor, guide: Tensor | None, grid: Tensor) -> Tensor:
    pixels = to_unit(image)
    wanted = luma(bilateral_slice(pixels, guide, grid).clamp(min=0).minimum(pixels.clamp(min=1)))
    own, top = luma(pixels).clamp(min=1e-9), pixels.amax(1).clamp(min=1e-6)
    grey = (wanted - 32 * own).clamp(min=0)
    gain = ((wanted - grey) / own).minimum((top.clamp(min=1) - grey) / top)
    return narrow((gain[:, None] * pixels + grey[:, None]) * white(image.dtype), image.dtype)


def _coefficients(guide: Tensor, grid: Tensor, align_corners: bool) -> Tensor:
    """N,K,H*W."""
    (_, h, w), (_, k, bins, node_rows, nodes) = guide.shape, grid.shape
    exact = torch.float32 if guide.device.type == "mps" else torch.float64  # Apple's GPUs have no float64
    x = (torch.arange(w, device=guide.device, dtype=exact) + 0.5) / w
    y = (torch.arange(h, device=guide.device, dtype=exact)[:, None] + 0.5) / h

    rows, columns = _neighbours(y, node_rows, align_corners), _neighbours(x, nodes, align_corners)
    corners = [
        ((row * nodes + column).flatten(), (y_weight * x_weight).flatten().to(guide.dtype))
        for (row, y_weight), (column, x_weight) in product(rows, columns)
    ]
    values, coefficients = grid.flatten(2), guide.new_zeros(())
    for z, z_weight in _neighbours(guide[:, None], bins, align_corners):
        layer, z_weight = z.flatten(2) * (node_rows * nodes), z_weight.flatten(2)
        for corner, weight in corners:
            coefficients = coefficients + z_weight * weight * values.gather(2, (layer + corner).expand(-1, k, -1))
    return coefficients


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
