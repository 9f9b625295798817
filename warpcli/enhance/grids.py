"""What is done to a grid between the network and the slice."""

from typing import NamedTuple

import numpy as np

from warpcli.ops.bilateral import LUMA

_NEW_FRAME_SHARE = 0.15  # so the grid follows a change of light within about half a second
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


class Shot(NamedTuple):
    """A running mean of the grids since the last cut, so that a video does not flicker."""

    thumbnail: np.ndarray
    grid: np.ndarray
    frames: int

    @classmethod
    def follow(cls, before: "Shot | None", view: np.ndarray, grid: np.ndarray) -> "Shot":
        cell = len(view) // 8
        thumbnail = view.reshape(8, cell, -1).mean(1).reshape(8, 8, cell, 3).mean(2)
        if before is None:
            return cls(thumbnail, grid, 1)
        brightness = (thumbnail.mean() + before.thumbnail.mean()) / 2 + _BLACK_LEVEL
        if np.abs(thumbnail - before.thumbnail).mean() > _CUT_DIFFERENCE * brightness:
            return cls(thumbnail, grid, 1)
        share = max(_NEW_FRAME_SHARE, 1 / (before.frames + 1))
        return cls(thumbnail, before.grid + share * (grid - before.grid), before.frames + 1)
