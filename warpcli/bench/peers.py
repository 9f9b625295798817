"""Each op as a careful torch user writes it."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from warpcli.ops.bilateral.reference import luma
from warpcli.ops.precision import narrow, to_unit, white, widen

_PADDING = {"blank": "border", "zeros": "zeros", "edge": "border", "reflect": "reflection"}


def _centres(like: Tensor) -> tuple[Tensor, Tensor]:
    height, width = like.shape[-2:]
    return torch.arange(width, device=like.device), torch.arange(height, device=like.device)[:, None]


def _like(values: Tensor, image: Tensor) -> Tensor:
    return values.to(image.dtype) if image.is_floating_point() else narrow(values, image.dtype)


def warp(image: Tensor, flow: Tensor, interpolation: str = "bilinear", border: str = "blank") -> Tensor:
    (height, width), (columns, rows), pixels = image.shape[2:], _centres(image), widen(image)
    x, y = columns + flow[:, 0], rows + flow[:, 1]
    grid = torch.stack([x * (2 / max(width - 1, 1)) - 1, y * (2 / max(height - 1, 1)) - 1], -1)
    out = F.grid_sample(pixels, grid.to(pixels.dtype), interpolation, _PADDING[border], align_corners=True)
    return _like(out * ((x >= 0) & (x < width) & (y >= 0) & (y < height))[:, None] if border == "blank" else out, image)


def remap(image: Tensor, flow: Tensor) -> Callable[[], object]:
    """OpenCV on each sample, in its own layout."""
    import cv2

    pairs = [[t.permute(1, 2, 0).contiguous().numpy() for t in pair] for pair in zip(image, flow, strict=True)]
    return lambda: [
        cv2.remap(pixels, vectors, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP) for pixels, vectors in pairs
    ]  # type: ignore[call-overload]


def bilateral_slice(image: Tensor, guide: Tensor | None, grid: Tensor, align_corners: bool = False) -> Tensor:
    (n, c, height, width), (columns, rows), pixels = image.shape, _centres(image), to_unit(image)
    depth = luma(pixels) if guide is None else guide
    at = torch.stack(torch.broadcast_tensors((columns + 0.5) / width, (rows + 0.5) / height, depth), -1)
    maps = F.grid_sample(
        grid.to(pixels.dtype), 2 * at.to(pixels.dtype)[:, None] - 1, "bilinear", "border", align_corners
    )
    maps = maps.view(n, -1, c + 1, height, width)
    out = (maps[:, :, :c] * pixels[:, None]).sum(2) + maps[:, :, c]
    return _like(out if image.is_floating_point() else out * white(image.dtype), image)


def shift(image: Tensor, offsets: Tensor) -> Tensor:
    """One gather from a padded copy. The offsets are at most 1."""
    (columns, rows), (dx, dy) = _centres(image), offsets.T[:, :, None, None]
    planes = torch.arange(len(offsets), device=image.device)[:, None, None]
    bits = image.view(torch.int16) if image.dtype == torch.uint16 else image  # torch cannot index uint16
    out = F.pad(bits, (1, 1, 1, 1))[:, planes, rows + 1 - dy, columns + 1 - dx]
    return out if bits is image else out.view(image.dtype)


def splat(image: Tensor, flow: Tensor, weight: Tensor | None = None, mode: str = "average") -> Tensor:
    """Four `scatter_add_` calls into frames with a rim, which takes whatever lands outside."""
    (n, c, height, width), (columns, rows), pixels = image.shape, _centres(image), widen(image)
    if mode != "sum":
        mass = torch.ones_like(pixels[:, :1]) if weight is None else weight.exp() if mode == "softmax" else weight
        pixels = torch.cat([pixels if weight is None else pixels * mass, mass], 1)
    whole = flow.detach().floor()
    (across, down), x, y = (flow - whole).unbind(1), columns + whole[:, 0].long() + 1, rows + whole[:, 1].long() + 1
    sums = pixels.new_zeros(*pixels.shape[:2], (height + 2) * (width + 2))
    for row, row_share in ((y, 1 - down), (y + 1, down)):
        for column, share in ((x, 1 - across), (x + 1, across)):
            index = row.clamp(0, height + 1) * (width + 2) + column.clamp(0, width + 1)
            terms = (pixels * (row_share * share)[:, None]).flatten(2)
            sums.scatter_add_(2, index.view(n, 1, -1).expand_as(terms), terms)
    sums = sums.unflatten(2, (height + 2, width + 2))[..., 1:-1, 1:-1]
    return _like(sums if mode == "sum" else sums[:, :c] / torch.where(sums[:, c:] == 0, torch.inf, sums[:, c:]), image)


def correlation(first: Tensor, second: Tensor, radius: int, dilation: int = 1) -> Tensor:
    """A product and a mean for each displacement."""
    (height, width), starts = first.shape[2:], range(0, 2 * radius * dilation + 1, dilation)
    pixels, padded = widen(first), F.pad(widen(second), [radius * dilation] * 4)
    costs = [(pixels * padded[..., y : y + height, x : x + width]).mean(1) for y in starts for x in starts]
    return _like(torch.stack(costs, 1), first)
