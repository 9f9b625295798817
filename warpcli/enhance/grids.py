"""What is done to a grid between the model and the slice."""

import numpy as np

from warpcli.enhance import tone
from warpcli.enhance.looks import Look
from warpcli.io.files import FormatError
from warpcli.ops.bilateral import LUMA


def adjusted(look: Look, channels: int, strength: float, keep_colour: bool) -> Look:
    """For a grey or an RGB picture, as the user asked for it."""
    if look.form == "gains":
        grid = tone.with_strength(look.grid, strength)
        grid[1:] *= not keep_colour
        return look._replace(grid=grid)
    inputs = 3 if look.guide else channels
    grid = with_strength(look.grid, strength, inputs)
    if channels == 3:
        return Look(to_rgb(grid), look.guide, "brightness") if keep_colour else look._replace(grid=grid)
    stays_grey = len(grid) == 3 * (inputs + 1) and (look.guide is not None or keep_colour)
    return look._replace(grid=to_grey(grid) if stays_grey else grid)


def with_strength(grid: np.ndarray, strength: float, inputs: int, has_offset: bool = True) -> np.ndarray:
    """The slice is linear in the grid, so this blends the result with the input."""
    if strength == 1:
        return grid
    columns = inputs + has_offset
    outputs = len(grid) // columns
    if outputs == inputs:
        plain = np.eye(inputs, columns)
    elif outputs == 1:  # to grey: a weaker edit keeps some colour
        plain, grid = np.eye(inputs, columns), np.tile(grid, (inputs, 1, 1, 1))
    elif inputs == 1:
        plain = np.tile(np.eye(1, columns), (outputs, 1))
    else:
        raise FormatError(f"makes {outputs} channels from {inputs}, so --strength cannot blend the two")
    return (strength * grid + (1 - strength) * plain.reshape(-1, 1, 1, 1)).astype(np.float32)


def to_grey(grid: np.ndarray) -> np.ndarray:
    """One output, the luma of the three."""
    return np.tensordot(LUMA, grid.reshape(3, -1, *grid.shape[1:]), 1)


def to_rgb(grid: np.ndarray) -> np.ndarray:
    """Three outputs, of a grid that takes RGB to one or to three."""
    return np.tile(grid, (12 // len(grid), 1, 1, 1))
