"""Optical flow by OpenCV's DIS (Kroeger et al., "Fast Optical Flow using Dense Inverse Search", 2016)."""

from typing import Literal

import numpy as np

from warpcli.io.images.picture import with_depth

Preset = Literal["fast", "medium", "best"]
LONGEST_SIDE = 32766
_SMALLEST_SIDE = 64  # DIS crashes on a picture that is too small for its pyramid


def to_grey(first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    """DIS takes 8 bits. Deeper pictures are stretched together, since they rarely use their whole range."""
    import cv2

    pair = [first, second]
    if not first.dtype == second.dtype == np.uint8:
        pair = [np.nan_to_num(with_depth(colours, np.float32), posinf=0, neginf=0).clip(min=0) for colours in pair]
        white = max(*(float(np.percentile(colours[::4, ::4], 99.9)) for colours in pair), 1e-6)
        pair = [with_depth(colours / white, np.uint8) for colours in pair]
    return [
        cv2.cvtColor(colours[..., :3], cv2.COLOR_RGB2GRAY) if colours.shape[2] >= 3 else colours[..., 0]
        for colours in pair
    ]


def estimate(first: np.ndarray, second: np.ndarray, preset: Preset) -> np.ndarray:
    """The flow from `first` to `second`, which are H,W of uint8."""
    import cv2

    search = cv2.DISOpticalFlow.create(
        cv2.DISOPTICAL_FLOW_PRESET_FAST if preset == "fast" else cv2.DISOPTICAL_FLOW_PRESET_MEDIUM
    )
    if preset == "best":  # down to full size, with smaller patches and a stiffer refinement
        search.setFinestScale(0)
        search.setPatchSize(6)
        search.setPatchStride(2)
        search.setVariationalRefinementIterations(10)
        search.setVariationalRefinementAlpha(40)
    height, width = first.shape
    padding = [(0, max(_SMALLEST_SIDE - side, 0)) for side in (height, width)]
    first, second = (np.pad(grey, padding, "edge") for grey in (first, second))
    return search.calc(first, second, None)[:height, :width]  # type: ignore[call-overload]
