"""Figures that describe a flow, and say how close a result is to the right answer."""

import math

import numpy as np

from warpcli.flow.arrays import Array, namespace
from warpcli.flow.geometry import known, lands_inside, lengths
from warpcli.io.images.picture import white
from warpcli.strips import strips

# Equal pictures score this rather than infinity, which JSON cannot hold and a mean cannot use.
BEST_PSNR_DB = 100.0


def psnr(first: np.ndarray, second: np.ndarray, where: np.ndarray | None = None) -> float | None:
    """In dB, of two H,W,C pictures of any depths. None if there is no finite pixel to compare."""
    total, count = 0.0, 0
    for rows in strips(first):
        with np.errstate(invalid="ignore", over="ignore"):
            squares = np.square(_unit(first[rows]) - _unit(second[rows]))
        counted = np.isfinite(squares) & (True if where is None else where[rows, :, None])
        total, count = total + squares.sum(where=counted), count + int(np.count_nonzero(counted))
    if not count:
        return None
    return min(-10 * math.log10(total / count), BEST_PSNR_DB) if total else BEST_PSNR_DB


def _unit(pixels: np.ndarray) -> np.ndarray:
    return np.divide(pixels, white(pixels.dtype), dtype=np.float64)


def distances(estimate: Array, truth: Array) -> Array:
    """Each pixel's endpoint error, and NaN where either vector is unknown."""
    xp, difference = namespace(estimate), estimate - truth
    if xp is np:
        return lengths(difference)
    # A length has no gradient at 0 or at NaN, and `where` keeps out a NaN gradient only if it comes before its cause.
    apart = lengths(difference.detach())
    return xp.where(apart > 0, lengths(xp.where(apart[..., None] > 0, difference, 1)), apart)


def flow_summary(flow: np.ndarray) -> dict[str, float | None]:
    """Each share is of all the pixels."""
    present = known(flow)
    (u, v), sizes = flow[present].T, lengths(flow)[present]
    ranges = {
        "u_min": u.min,
        "u_max": u.max,
        "v_min": v.min,
        "v_max": v.max,
        "mean_length": sizes.mean,
        "max_length": sizes.max,
    }
    return {
        "width": flow.shape[1],
        "height": flow.shape[0],
        **{name: float(find()) if sizes.size else None for name, find in ranges.items()},
        "unknown_percent": 100 * float(np.mean(~present)),
        "leaving_percent": 100 * float(np.mean(present & ~lands_inside(flow))),
    }
