"""Where a flow leads, what it hides, and the same flow at another size."""

import math

import numpy as np

from warpcli.flow.arrays import Array, namespace
from warpcli.flow.resampling import resample

# A resized vector is known if half of its weight is. Exactly half is common, and must not hang on the rounding.
_LEAST_COVERAGE = 0.4999


def known(flow: Array) -> Array:
    return ~namespace(flow).isnan(flow[..., 0])


def lengths(flow: Array) -> Array:
    u, v = flow[..., 0], flow[..., 1]
    return np.hypot(u, v) if namespace(flow) is np else (u * u + v * v).sqrt()  # ONNX has no hypot


def longest(flow: Array) -> float:
    """0 if no vector is known."""
    return 0.0 if 0 in flow.shape else float(namespace(flow).where(known(flow), lengths(flow), 0).max())


def lands_inside(flow: Array, *, overhang: bool = False) -> Array:
    """Where a vector is known and ends in [0, W-1] x [0, H-1] or, with `overhang`, in [0, W) x [0, H)."""

    def along(component: Array, position: Array) -> Array:
        # The bounds move, not the vector: `x + u` would round.
        room = position.shape[0] - 1 - position  # a trace would fix `len`
        return (component >= -position) & (component < room + 1 if overhang else component <= room)

    y, x = (namespace(flow).arange(side, dtype=flow.dtype, device=flow.device) for side in flow.shape[-3:-1])
    return along(flow[..., 0], x) & along(flow[..., 1], y[:, None])


def resize(flow: Array, height: int, width: int) -> Array:
    """Resamples the field and rescales its vectors. Unknown vectors do not leak into their neighbours."""
    xp, present = namespace(flow), known(flow)[..., None]
    if xp is np and present.all():  # on a GPU, asking would mean waiting
        resized = resample(flow, height, width)
    else:
        coverage = resample(xp.asarray(present, dtype=flow.dtype, device=flow.device), height, width)
        mean = resample(xp.where(present, flow, 0), height, width) / coverage.clip(min=_LEAST_COVERAGE)
        resized = xp.where(coverage >= _LEAST_COVERAGE, mean, xp.nan)
    resized[..., 0] *= width / flow.shape[-2]
    resized[..., 1] *= height / flow.shape[-3]
    return resized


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


def occluded(forward: Array, returned: Array) -> Array:
    """Sundaram et al.'s test, of a flow and the backward flow where it lands.

    A pixel also counts as occluded if it leaves the frame, or if either vector is unknown.
    """
    agree = lengths(forward + returned) ** 2 <= 0.01 * (lengths(forward) ** 2 + lengths(returned) ** 2) + 0.5
    return ~(agree & lands_inside(forward))


def chained(flow: Array, onward: Array) -> Array:
    """A flow, and the next one where it lands, as one. A pixel that has left the frame cannot be followed."""
    xp = namespace(flow)
    return xp.where(lands_inside(flow)[..., None], flow + onward, xp.nan)
