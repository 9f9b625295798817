"""The ops on NumPy arrays. torch is imported only where no compiler is found and the reference must run."""

import numpy as np
from numpy.typing import ArrayLike

from warpcli.ops.bilateral import Slice
from warpcli.ops.channel_shift import Shift
from warpcli.ops.cost_volume import Correlate, as_window
from warpcli.ops.engine import Engine, open_engine
from warpcli.ops.splatting import Mode, Splat, check_mode
from warpcli.ops.warp import Border, Interpolation, Warp
from warpcli.threads import usable_cores

__all__ = ["bilateral_slice", "correlation", "flow_warp", "shift", "splat"]


def flow_warp(
    image: ArrayLike,  # H,W or H,W,C
    flow: ArrayLike,  # H,W,2
    *,
    interpolation: Interpolation = "bilinear",
    border: Border = "blank",
    device: str = "cpu",
) -> np.ndarray:
    """Samples `image` at `(x + u, y + v)`, so that frame B warped by the flow from A to B gives frame A.

    The flow is in pixels, u to the right and v down. Where it is unknown (NaN, or beyond 1e9) the result is 0.
    `border` says what lies outside the frame: `blank` gives 0 for a pixel that lands outside, `zeros` counts
    each outside tap as 0, `edge` repeats the outer pixels and `reflect` mirrors about them.
    The result has the image's shape and dtype.
    """
    return Warp(interpolation, border)(_engine(device), image, flow)


def splat(
    image: ArrayLike,  # H,W or H,W,C
    flow: ArrayLike,  # H,W,2
    weight: ArrayLike | None = None,  # H,W
    *,
    mode: Mode = "average",
    device: str = "cpu",
) -> np.ndarray:
    """Carries each pixel to `(x + u, y + v)`, and shares it among the four pixels there by bilinear weights.

    `sum` adds up what lands on each pixel, and `average` takes its mean. In that mean, `linear` counts a pixel by
    its `weight`, and `softmax` by `exp(weight)`, with the weight clamped to -30..30. Unknown flow carries nothing,
    and a pixel that gets no weight is 0. The result has the image's shape and dtype.
    """
    check_mode(mode, weight is not None)
    return Splat(mode)(_engine(device), image, flow, weight)


def bilateral_slice(
    image: ArrayLike,  # H,W or H,W,C
    guide: ArrayLike | None,  # H,W
    grid: ArrayLike,  # K,D,Gh,Gw
    *,
    has_offset: bool = True,
    align_corners: bool = False,
    device: str = "cpu",
) -> np.ndarray:
    """Puts each pixel through the affine map that `grid` holds at its position and its guide value (0..1).

    `K` is `Cout * (Cin + 1)`, or `Cout * Cin` without the offset. With no guide, the image's Rec. 601 luma is used.
    The outer nodes lie half a cell inside the frame and the guide's range; with `align_corners` they lie on the
    edges, as in the grids of Gaussian-splatting trainers.
    Integers count as 0..1. The result is H,W,Cout (H,W for one channel from H,W) in the image's dtype.
    """
    return Slice.run(_engine(device), image, guide, grid, has_offset, align_corners)


def correlation(
    first: ArrayLike,  # H,W or H,W,C
    second: ArrayLike,  # the same
    *,
    radius: int,
    dilation: int = 1,
    device: str = "cpu",
) -> np.ndarray:
    """The local cost volume of PWC-Net (`radius=4`) and FlowNetC (`radius=10, dilation=2`).

    Channel `(dy + radius) * (2 * radius + 1) + dx + radius` is the mean over the channels of
    `first[y, x] * second[y + dilation * dy, x + dilation * dx]`, with zeros outside the frame. The radius is 0 to 32
    and the dilation 1 to 128. The result is H,W,(2 * radius + 1)**2, in the floating-point dtype of the inputs.
    """
    return Correlate(*as_window(radius, dilation))(_engine(device), first, second)


def shift(
    image: ArrayLike,  # H,W or H,W,C
    offsets: ArrayLike,  # C,2
    *,
    device: str = "cpu",
) -> np.ndarray:
    """Moves each channel by its integer `(dx, dy)`, to the right and down. Zeros move in."""
    return Shift()(_engine(device), image, offsets)


def _engine(device: str) -> Engine:
    return open_engine(str(device), usable_cores())
