"""Where a flow leads, what it hides, and the same flow at another size."""

import math

import numpy as np


def known(flow: np.ndarray) -> np.ndarray:
    return ~np.isnan(flow[..., 0])


def lengths(flow: np.ndarray) -> np.ndarray:
    return np.hypot(flow[..., 0], flow[..., 1])


def lands_inside(flow: np.ndarray, *, overhang: bool = False) -> np.ndarray:
    """Where a vector is known and ends in [0, W-1] x [0, H-1] or, with `overhang`, in [0, W) x [0, H)."""

    def along(component: np.ndarray, position: np.ndarray) -> np.ndarray:
        # The bounds move, not the vector: `x + u` would round.
        room = position.size - 1 - position
        return (component >= -position) & (component < room + 1 if overhang else component <= room)

    height, width, _ = flow.shape
    x, y = np.arange(width, dtype=flow.dtype), np.arange(height, dtype=flow.dtype)[:, None]
    return along(flow[..., 0], x) & along(flow[..., 1], y)


def resize(flow: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resamples the field and rescales its vectors. Unknown vectors do not leak into their neighbours."""
    import cv2

    def resample(values: np.ndarray) -> np.ndarray:
        shrinking = width <= flow.shape[1] and height <= flow.shape[0]
        return cv2.resize(values, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)

    scale, present = np.array([width / flow.shape[1], height / flow.shape[0]], np.float32), known(flow)
    if present.all():
        return resample(flow) * scale
    coverage = resample(present.astype(np.float32))[..., None]
    return resample(np.nan_to_num(flow)) * scale / np.where(coverage >= 0.5, coverage, np.nan)


def subsample(flow: np.ndarray, steps: tuple[int, int], sites: tuple[float, float]) -> np.ndarray:
    """The flow of a plane whose samples lie at `step * index + site` along x and y, in that plane's own units."""
    (height, width, _), (step_x, step_y) = flow.shape, steps
    padded = (
        np.pad(flow, ((0, -height % step_y), (0, -width % step_x), (0, 0)), "edge")
        if height % step_y or width % step_x
        else flow
    )
    vectors = padded.view(np.complex64)[..., 0]  # so that NumPy's inner loop is not over the two components
    # A site is on a pixel or halfway between two.
    columns, rows = ({math.floor(max(site, 0)), math.ceil(site)} for site in sites)
    first, *others = (vectors[y::step_y, x::step_x] for y in rows for x in columns)
    total = sum(others, first).astype(np.complex64, order="C").view(np.float32)
    total *= np.tile(1 / np.array(steps, np.float32) / (1 + len(others)), first.shape[1])
    return total.reshape(*first.shape, 2)


def occluded(forward: np.ndarray, returned: np.ndarray) -> np.ndarray:
    """Sundaram et al.'s test, of a flow and the backward flow where it lands. What is unknown counts as occluded."""
    return ~(lengths(forward + returned) ** 2 <= 0.01 * (lengths(forward) ** 2 + lengths(returned) ** 2) + 0.5)


def carry_nearest(pixels: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """A splat that blends nothing, for labels. Of pixels that collide, the fastest is taken to be in front."""
    steps = np.floor(flow) + (flow - np.floor(flow) >= 0.5)
    y, x = np.nonzero(lands_inside(steps))
    farthest_first = np.argsort(-lengths(flow[y, x]), kind="stable")
    y, x = y[farthest_first], x[farthest_first]
    ends = (y + steps[y, x, 1].astype(np.intp)) * flow.shape[1] + x + steps[y, x, 0].astype(np.intp)
    ends, winners = np.unique(ends, return_index=True)
    out = np.zeros(pixels.shape, pixels.dtype)
    out[np.divmod(ends, flow.shape[1])] = pixels[y[winners], x[winners]]
    return out
