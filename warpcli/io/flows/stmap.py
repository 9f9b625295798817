"""ST-maps, which say where each pixel samples: from 0 to 1 across the frame, starting at its bottom left corner."""

import numpy as np

_FLOAT32_STEP = 2.0**-23


def to_flow(samples: np.ndarray) -> np.ndarray:
    """From H,W,C of floats or of 16 bits."""
    height, width = samples.shape[:2]
    white, step = (65535, 1 / 65535) if samples.dtype.kind == "u" else (1, float(np.finfo(samples.dtype).eps) / 2)
    with np.errstate(all="ignore"):
        x = samples[..., 0] * np.float64(width / white) - 0.5
        y = (height - 0.5) - samples[..., 1] * np.float64(height / white)
    # The file's rounding must not carry a sample of the first row or column out of the frame, where it is blank.
    for position, side in ((x, width), (y, height)):
        position[(position < 0) & (position > -min(max(step, _FLOAT32_STEP) * side, 0.5))] = 0
    return np.dstack([x - np.arange(width), y - np.arange(height)[:, None]])


def from_flow(flow: np.ndarray) -> np.ndarray:
    """H,W,3 of float32, with nothing in blue."""
    height, width = flow.shape[:2]
    red = (np.arange(width) + 0.5 + flow[..., 0]) / width
    green = 1 - (np.arange(height)[:, None] + 0.5 + flow[..., 1]) / height
    return np.dstack([red, green, np.zeros((height, width))]).astype(np.float32)
