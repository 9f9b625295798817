"""What include/stage.h does with positions, for the references. A field is 1,C,H,W, and positions are 1,2,H,W."""

import torch
from torch import Tensor

from warpcli.ops.warp.reference import flow_warp, is_known


def places(like: Tensor) -> Tensor:
    """Each pixel's own x and y."""
    height, width = like.shape[2:]
    return torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"))[None].float()


def square(vectors: Tensor) -> Tensor:
    """The square of each length."""
    return vectors.square().sum(1, keepdim=True)


def agree(there: Tensor, back: Tensor) -> Tensor:
    return is_known(back) & (square(there + back) <= 0.01 * (square(there) + square(back)) + 0.5)


def covers(to: Tensor) -> Tensor:
    return ((to >= -0.5) & (to < _last(to) + 0.5)).all(1, keepdim=True)


def inside(to: Tensor) -> Tensor:
    return to.nan_to_num().clamp(min=0).minimum(_last(to))


def index_of(to: Tensor) -> Tensor:
    """The number of the nearest pixel."""
    x, y = (inside(to) + 0.5).long().split(1, 1)
    return y * to.shape[3] + x


def nearest(field: Tensor, to: Tensor) -> Tensor:
    return field.flatten(2)[:, :, index_of(to)[0, 0]]


def bilinear(field: Tensor, to: Tensor) -> Tensor:
    return flow_warp(field, inside(to) - places(to), "bilinear", "edge")


def shifted(field: Tensor, dx: int, dy: int) -> Tensor:
    """Each pixel's neighbour, or the nearest that there is."""
    return nearest(field, places(field) + torch.tensor([dx, dy])[:, None, None])


def _last(to: Tensor) -> Tensor:
    return torch.tensor([to.shape[3] - 1.0, to.shape[2] - 1.0])[:, None, None]
