"""Training pairs, held where the network is so that nothing is loaded while it trains.

HDRNet sees a nearest-neighbour view of a picture and then treats each pixel on its own. So a square of
nearest-neighbour samples is a fair stand-in for a picture of any size, and every pair fits in one tensor.
"""

import contextlib
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from warpcli.enhance.network import VIEW_SIDE
from warpcli.errors import FileError
from warpcli.io.images import read_picture
from warpcli.io.images.picture import size_of, with_depth
from warpcli.io.listings import Slot
from warpcli.ops.resize import nearest
from warpcli.threads import Threads, usable_cores

_SCORED_SIDE = 128
_LARGEST_SIDE = 1024
_BUDGET_BYTES = 2 << 30


class Batch(NamedTuple):
    """N,3,H,W floats. The loss is taken on `inputs`, which are other samples of what `views` show."""

    views: Tensor
    inputs: Tensor
    targets: Tensor


def load(files: Sequence[tuple[Slot, Slot]], max_pixels: int, advance: Callable[[], None] = lambda: None) -> Tensor:
    """M,S,S,6 in half floats (11 bits is far finer than any model's error): the input's RGB, then the target's."""
    side = min(max(math.isqrt(_BUDGET_BYTES // (12 * len(files))), VIEW_SIDE), _LARGEST_SIDE)
    squares = torch.empty(len(files), side, side, 6, dtype=torch.float16)

    def read(index: int) -> None:
        pictures = [read_picture(item.path, max_pixels).without_palette().colours for item in files[index]]
        first, second = files[index]
        if pictures[0].shape[:2] != pictures[1].shape[:2]:
            raise FileError(
                second.path, f"is {size_of(pictures[1])}, but {first} is {size_of(pictures[0])}. They must match"
            )
        for item, colours, half in zip(files[index], pictures, squares[index].chunk(2, -1), strict=True):
            samples = with_depth(nearest(colours, side, side), np.float32)
            if colours.shape[2] not in (1, 3) or not np.abs(samples).max() <= torch.finfo(squares.dtype).max:
                raise FileError(item.path, "cannot be trained on: it must be grey or RGB, with no NaN or infinity")
            half.copy_(torch.from_numpy(samples))

    with contextlib.closing(Threads(usable_cores(), "warpcli-pairs")) as pool:
        for future in [pool.submit(partial(read, index)) for index in range(len(files))]:
            future.result()
            advance()
    return squares


def random_crops(
    squares: Tensor, count: int, device: torch.device, smallest: float, sides: Sequence[int] = (VIEW_SIDE, _SCORED_SIDE)
) -> list[Tensor]:
    """The same crops at each of `sides`, as N,C,H,W floats: by default the network's view, and the pixels to score.

    Crops, flips and quarter turns are only index arithmetic, so a batch is two gathers.
    """
    side = squares.shape[1]
    extent, start, flip, turn = torch.rand(4, count, 2, 1, device=squares.device)
    extent = (smallest + (1 - smallest) * 1.5 * extent).clamp(max=1)  # a third of the sides stay whole
    chosen = torch.randint(len(squares), (count, 1, 1), device=squares.device)

    def sample(size: int) -> Tensor:
        along = (torch.arange(size, device=squares.device) + 0.5) / size
        along = (start * (1 - extent) + extent * torch.where(flip < 0.5, along, 1 - along)) * side
        first, second = along.long().clamp(max=side - 1).unbind(1)
        first, second, turned = first[:, :, None], second[:, None, :], turn[:, :1] < 0.5
        samples = squares[chosen, torch.where(turned, second, first), torch.where(turned, first, second)]
        return samples.to(device).permute(0, 3, 1, 2).float()

    return [sample(size) for size in sides]


def random_batch(squares: Tensor, count: int, device: torch.device, smallest: float = 0.5) -> Batch:
    views, scored = random_crops(squares, count, device, smallest)
    return Batch(views[:, :3], scored[:, :3], scored[:, 3:])
