"""What is done to a grid between the network and the slice."""

from collections.abc import Sequence

import numpy as np

from warpcli.ops.bilateral import LUMA

_NEW_FRAME_SHARE = 0.15  # so the grid follows a change of light within about half a second
WINDOW_FRAMES = 24  # all earlier frames together would count for 2%
_CUT_DIFFERENCE = 0.25  # of the mean brightness
_BLACK_LEVEL = 0.02  # keeps the noise in a black frame from counting as a cut


def with_strength(grid: np.ndarray, strength: float, inputs: int) -> np.ndarray:
    """The slice is linear in the grid, so this blends the result with the input."""
    outputs = len(grid) // (inputs + 1)
    if outputs == inputs:
        plain = np.eye(inputs, inputs + 1)
    elif outputs == 1:  # to grey: a weaker edit keeps some colour
        plain, grid = np.eye(inputs, inputs + 1), np.tile(grid, (inputs, 1, 1, 1))
    else:
        plain = np.tile(np.eye(1, inputs + 1), (outputs, 1))
    return (strength * grid + (1 - strength) * plain.reshape(-1, 1, 1, 1)).astype(np.float32)


def to_grey(grid: np.ndarray) -> np.ndarray:
    """One output, the luma of the three."""
    return np.tensordot(LUMA, grid.reshape(3, -1, *grid.shape[1:]), 1)


def thumbnail(view: np.ndarray) -> np.ndarray:
    """8,8,3 of what the network sees."""
    cell = len(view) // 8
    return view.reshape(8, cell, -1).sum(1).reshape(8, 8, cell, 3).sum(2) / cell**2


def steady(grids: Sequence[np.ndarray], thumbnails: np.ndarray) -> np.ndarray:
    """The last grid, blended with those before it since the last cut: a plain mean at first, and then a running one."""
    flat = thumbnails.reshape(len(grids), -1)
    brightness = (flat[1:] + flat[:-1]).mean(1) / 2 + _BLACK_LEVEL
    cuts = np.flatnonzero(np.abs(flat[1:] - flat[:-1]).mean(1) > _CUT_DIFFERENCE * brightness)
    shot = grids[cuts[-1] + 1 :] if len(cuts) else grids
    shares = np.maximum(_NEW_FRAME_SHARE, 1 / np.arange(1, len(shot) + 1))
    weights = shares * np.append(np.cumprod(1 - shares[:0:-1])[::-1], 1)  # each later frame takes its share
    stacked = np.frombuffer(b"".join(grid.data for grid in shot), np.float32)  # NumPy would yield the lock for each
    # Not a matrix product, whose rounding would depend on how many threads BLAS has.
    return np.einsum("i,i...", weights.astype(np.float32), stacked.reshape(-1, *shot[0].shape))
