"""The filter that `detail` learns: a fast local Laplacian (Paris et al. 2011, Aubry et al. 2014) on the luma.

python -m recipes.local_laplacian PHOTOS OUT writes each photo's filtered copy, as targets for `warpcli train`.
"""

import math
import sys
from itertools import pairwise
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from warpcli import io
from warpcli.ops.bilateral.reference import luma
from warpcli.ops.precision import narrow, to_unit

_GAIN = 1.25  # what is added to the smallest differences
_EDGE = 0.2  # differences well above this are edges, and are left alone, so there are no halos
_INTENSITIES = 11
_COARSEST_SIDE = 16  # broader changes of light are not detail


def local_laplacian(image: Tensor) -> Tensor:
    """N,3,H,W in 0..1."""
    grey = luma(image)[:, None]
    intensities = torch.linspace(0, 1, _INTENSITIES, device=image.device)[:, None, None]
    difference = grey - intensities
    levels = [torch.cat([grey, _GAIN * difference * torch.exp(-(difference**2) / (2 * _EDGE**2))], 1)]
    for _ in range(round(math.log2(math.sqrt(grey[0].numel()) / _COARSEST_SIDE))):
        levels.append(_resize(levels[-1], [(side + 1) // 2 for side in levels[-1].shape[2:]]))

    added = torch.zeros_like(levels[-1][:, :1])
    for fine, coarse in reversed(list(pairwise(levels))):
        size = list(fine.shape[2:])
        nearness = (1 - (fine[:, :1] - intensities).abs() * (_INTENSITIES - 1)).clamp(min=0)
        added = _resize(added, size) + (nearness * (fine - _resize(coarse, size))[:, 1:]).sum(1, keepdim=True)
    return (image + added).clamp(0, 1)


def _resize(planes: Tensor, size: list[int]) -> Tensor:
    return F.interpolate(planes, size, mode="bilinear", antialias=size[0] < planes.shape[2])


def main(photos: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for path in sorted(photos.glob("*.jpg")):
        filtered = local_laplacian(to_unit(torch.from_numpy(io.read_image(path)).permute(2, 0, 1)[None]))
        io.write_image(out / f"{path.stem}.png", narrow(255 * filtered[0].permute(1, 2, 0), torch.uint8).numpy())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
