"""How close a result is to the right answer."""

import math

import numpy as np

from warpcli.io.picture import white

# Equal pictures score this rather than infinity, which JSON cannot hold and a mean cannot use.
BEST_PSNR_DB = 100.0


def psnr(first: np.ndarray, second: np.ndarray, where: np.ndarray | None = None) -> float | None:
    """In dB, of two H,W,C pictures of any depths. None if there is no finite pixel to compare."""
    total, count = 0.0, 0
    for top in range(0, len(first), 16):  # in strips, whose float64 copies stay in the cache
        rows = slice(top, top + 16)
        with np.errstate(invalid="ignore", over="ignore"):
            squares = np.square(_unit(first[rows]) - _unit(second[rows]))
        counted = np.isfinite(squares) & (True if where is None else where[rows, :, None])
        total, count = total + squares.sum(where=counted), count + int(np.count_nonzero(counted))
    if not count:
        return None
    return min(-10 * math.log10(total / count), BEST_PSNR_DB) if total else BEST_PSNR_DB


def _unit(pixels: np.ndarray) -> np.ndarray:
    return np.divide(pixels, white(pixels.dtype), dtype=np.float64)
