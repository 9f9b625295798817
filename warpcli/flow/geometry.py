"""Where a flow leads, what it hides, and the same flow at another size."""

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
