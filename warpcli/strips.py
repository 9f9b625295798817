"""NumPy makes a whole array at each step of a formula. For a strip of rows, those are small and stay in the cache."""

import numpy as np

_PIXELS = 1 << 15


def strips(array: np.ndarray) -> list[slice]:
    """The rows of an H,W or H,W,C array, a few at a time."""
    step = max(_PIXELS // max(array.shape[1], 1), 1)
    return [slice(top, top + step) for top in range(0, len(array), step)]
