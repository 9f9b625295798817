"""Bilateral grids, in .npy files of either usual layout."""

from typing import Literal

import numpy as np

from warpcli.io import images, npy
from warpcli.io.files import FormatError, PathLike, naming, read_file

GridLayout = Literal["kdhw", "hwdk"]
_AXES = {"kdhw": (0, 1, 2, 3), "hwdk": (3, 2, 0, 1)}


def read_grid(path: PathLike) -> np.ndarray:
    """Four axes, in the file's own order."""
    with naming(path):
        if (data := read_file(path))[: len(npy.MAGIC)] != npy.MAGIC and images.sniff(bytes(data[:64])):
            raise FormatError("is a picture. After the pictures comes a look: a .cube, or a grid's .npy")
        grid = npy.load(data)
        if grid.ndim == 5 and len(grid) == 1:
            grid = grid[0]
        if grid.ndim != 4 or grid.dtype.kind != "f" or grid.itemsize > 8:
            raise FormatError(f"holds {grid.dtype} of shape {grid.shape}; a grid is floats of K,D,Gh,Gw or Gh,Gw,D,K")
        if not np.isfinite(grid).all():
            raise FormatError("holds NaN or infinity, so whatever made this grid failed")
    return grid


def is_colour_look(grid: np.ndarray) -> bool:
    """As `fit --global` makes it: for RGB, and of one cell. Like a LUT, it serves grey pictures too."""
    return (len(grid), *grid.shape[2:]) == (12, 1, 1)


def arrange(grid: np.ndarray, colours: int, has_offset: bool, layout: GridLayout | None) -> np.ndarray:
    """As K,D,Gh,Gw. With no layout given, the one is taken that makes a grey picture or keeps the colours."""
    columns = colours + has_offset
    image = f"an image of {colours} channel{'s' * (colours > 1)}"
    if layout:
        if (count := grid.shape[_AXES[layout][0]]) % columns:
            raise FormatError(
                f"has {count} channels as {layout}, but {image} takes {columns}, {2 * columns}, {3 * columns} and so on"
            )
        return grid.transpose(_AXES[layout])
    fitting = sorted({columns, columns * colours})
    readings = [axes for axes in _AXES.values() if grid.shape[axes[0]] in fitting]
    if len(readings) == 1:
        return grid.transpose(readings[0])
    need = f"{image} takes K = {' or '.join(map(str, fitting))}"
    problem = "can be read either way" if readings else f"fits neither layout: {need}"
    offset = "" if readings else f", and {'add' if has_offset else 'drop'} --no-offset if that is the cause"
    raise FormatError(f"its shape {grid.shape} {problem}. Give --grid-layout kdhw or hwdk{offset}")
