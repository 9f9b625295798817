"""Where a flow leads, and the same flow at another size."""

import numpy as np


def known(flow: np.ndarray) -> np.ndarray:
    return ~np.isnan(flow[..., 0])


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
