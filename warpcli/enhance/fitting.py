"""Fits a bilateral grid to a before and after pair (Chen et al., "Bilateral Guided Upsampling", 2016).

One least-squares problem through the real slice. Its unknowns are ordered by node, so the normal matrix is banded,
and the output channels share it.
"""

from typing import NamedTuple

import cv2
import numpy as np
import scipy.linalg
import scipy.ndimage
import scipy.sparse as sparse

from warpcli.io.images.picture import with_depth
from warpcli.ops.bilateral import LUMA

_CELL_PIXELS = 16  # on a side
_MOST_CELLS = 32  # along the longer side, by default: the solve grows with its fourth power
_BINS = 8
_SPATIAL_SMOOTHNESS, _BIN_SMOOTHNESS = 1 / 8, 0.0066
_RIDGE = 1e-7  # towards the identity; it decides what a grey picture leaves open
_FIREFLY = 16  # times as bright as the pixels about it
LARGEST_BAND_BYTES = 2 << 30


class GridSize(NamedTuple):
    width: int
    height: int
    bins: int

    @classmethod
    def for_picture(cls, width: int, height: int) -> "GridSize":
        cell = max(_CELL_PIXELS, max(width, height) / _MOST_CELLS)
        columns, rows = (max(1, round(side / cell)) for side in (width, height))
        # A last axis that could count coefficients would make the grid's file readable in two layouts.
        return cls(columns + (columns in (2, 4, 12)), rows, _BINS)

    @property
    def band_bytes(self) -> int:
        node = 4 * self.bins
        return 8 * self.width * self.height * node * (min(self.width, self.height) + 2) * node


def reduce(colours: np.ndarray, width: int, height: int) -> np.ndarray:
    """To float32 H,W,C, by area."""
    if colours.shape[:2] != (height, width):
        # The picture itself may be too large to hold as floats.
        colours = colours if colours.dtype.kind == "u" else with_depth(colours, np.float32)
        colours = np.atleast_3d(cv2.resize(colours, (width, height), interpolation=cv2.INTER_AREA))
    return np.nan_to_num(with_depth(colours, np.float32), posinf=1, neginf=0)


def fit(before: np.ndarray, after: np.ndarray, size: GridSize) -> np.ndarray:
    """Both are H,W,C, of one shape but any sizes. Gives K,D,Gh,Gw, for the luma guide."""
    height, width = (min(sides) for sides in zip(before.shape[:2], after.shape[:2], strict=True))
    # More pixels than a cell needs would only slow the fit.
    shrink = min(
        1,
        max(
            1.5 * _CELL_PIXELS * size.width / width, 1.5 * _CELL_PIXELS * size.height / height, 256 / max(width, height)
        ),
    )
    before, after = (
        reduce(picture, max(1, round(shrink * width)), max(1, round(shrink * height))) for picture in (before, after)
    )
    if size.width > size.height:  # the band is as wide as a row of nodes
        turned = GridSize(size.height, size.width, size.bins)
        return _solve(before.swapaxes(0, 1), after.swapaxes(0, 1), turned).swapaxes(2, 3)
    return _solve(before, after, size)


def _solve(before: np.ndarray, after: np.ndarray, size: GridSize) -> np.ndarray:
    inputs, outputs = before.shape[2], after.shape[2]
    shape = (size.height, size.width, size.bins, inputs + 1)
    trust = _trust(before, after)
    slicing, after = sparse.diags_array(trust.ravel()) @ _slicing_matrix(before, size), trust[..., None] * after
    weight = min(1, _CELL_PIXELS**2 * size.width * size.height / slicing.shape[0])
    normal = weight * (slicing.T @ slicing) + _RIDGE * sparse.eye_array(slicing.shape[1])
    for axis, order, strength in ((0, 1, _SPATIAL_SMOOTHNESS), (1, 1, _SPATIAL_SMOOTHNESS), (2, 2, _BIN_SMOOTHNESS)):
        along = sparse.csr_array(roughness(shape[axis], order))
        outer, inner = (sparse.eye_array(int(np.prod(part))) for part in (shape[:axis], shape[axis + 1 :]))
        normal += strength**2 * sparse.kron(sparse.kron(outer, along), inner, format="csr")

    identity = (
        np.eye(inputs + 1, outputs) if inputs == outputs else np.outer([*[1 / inputs] * inputs, 0], np.ones(outputs))
    )
    right = weight * (slicing.T @ after.reshape(-1, outputs)) + _RIDGE * np.tile(identity, (np.prod(shape[:3]), 1))
    lower = sparse.tril(normal, format="coo")
    band = np.zeros(((lower.row - lower.col).max() + 1, lower.shape[0]), order="F")
    band[lower.row - lower.col, lower.col] = lower.data
    solution = scipy.linalg.solveh_banded(band, right, overwrite_ab=True, lower=True, check_finite=False)
    grid = solution.reshape(*shape, outputs).transpose(4, 3, 2, 0, 1)
    return grid.reshape(-1, size.bins, size.height, size.width).astype(np.float32)


def roughness(size: int, order: int) -> np.ndarray:
    """The quadratic form that sums the squares of the differences of this order along `size` values."""
    differences = np.diff(np.eye(size), order, axis=0)
    return differences.T @ differences


def _trust(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Each pixel's weight. Above white its error counts as a share of its value, and a firefly's not at all."""
    peaks = np.abs(np.dstack([before, after])).max(2).clip(1).astype(np.float64)
    usual = scipy.ndimage.median_filter(peaks, 5) if peaks.max() > _FIREFLY else peaks
    return (peaks <= _FIREFLY * usual) / peaks


def _slicing_matrix(before: np.ndarray, size: GridSize) -> sparse.csr_array:
    """Takes one output channel's coefficients, as Gh,Gw,D,Cin+1, to its pixels."""
    height, width, inputs = before.shape
    guide = before[..., 0] if inputs < 3 else before[..., :3] @ LUMA
    y, x = (np.arange(height)[:, None] + 0.5) / height, (np.arange(width) + 0.5) / width
    index, weight = np.zeros((height, width, 1), np.int32), np.ones((height, width, 1))
    for position, nodes in ((y, size.height), (x, size.width), (guide.clip(0, 1), size.bins)):
        position = (position * nodes - 0.5).clip(0, nodes - 1)[..., None, None]
        lower = position.astype(np.int32)
        index = (nodes * index[..., None] + np.minimum(lower + np.arange(2, dtype=np.int32), nodes - 1)).reshape(
            height, width, -1
        )
        weight = (weight[..., None] * np.abs(position - lower - (1, 0))).reshape(height, width, -1)
    columns = (inputs + 1) * index[..., None] + np.arange(inputs + 1, dtype=np.int32)
    values = weight[..., None] * np.dstack([before, np.ones((height, width))])[:, :, None]
    starts = np.arange(0, values.size + 1, 8 * (inputs + 1))
    unknowns = size.width * size.height * size.bins * (inputs + 1)
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), (height * width, unknowns))
