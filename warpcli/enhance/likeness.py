"""Whether one picture is an edit of another. A fit would gladly turn any picture into a blur of any other."""

import cv2
import numpy as np

from warpcli.enhance.fitting import reduce

_SIDE, _SMALLEST_SIDE, _WINDOW = 96, 16, (11, 11)
_FAINT = 0.5 / 255  # detail this weak may be rounding
_ENOUGH = 0.3  # a grade keeps over 0.8 and a heavy blur 0.4, while other photos stay under 0.25


def is_edit_of(before: np.ndarray, after: np.ndarray) -> bool:
    """Both are H,W,C. An edit may do anything to the tones, but its edges lie where the original's do."""
    return min(*before.shape[:2], *after.shape[:2]) < _SMALLEST_SIDE or likeness(before, after) > _ENOUGH


def likeness(before: np.ndarray, after: np.ndarray) -> float:
    """The share of the detail of `after` that a gain in each small window makes from some channel of `before`."""
    size = [min(_SIDE, *sides) for sides in zip(before.shape[1::-1], after.shape[1::-1], strict=True)]
    ours, theirs = (np.moveaxis(reduce(picture, *size).astype(np.float64), 2, 0) for picture in (before, after))
    wanted = _detail(theirs.mean(0))
    energy = cv2.blur(wanted**2, _WINDOW).clip(0)
    explained = [
        cv2.blur(own * wanted, _WINDOW) ** 2 / (cv2.blur(own**2, _WINDOW).clip(0) * energy + 1e-20)
        for own in map(_detail, [ours.mean(0), *ours])
    ]
    weights = np.sqrt(energy.clip(max=0.05**2)) - _FAINT  # so that a caption counts for no more than its area
    return float(np.average(np.max(explained, 0), weights=weights.clip(0))) if weights.max() > 0 else 1


def _detail(plane: np.ndarray) -> np.ndarray:
    plane = plane.clip(*np.percentile(plane, [0.5, 99.5]))
    return cv2.GaussianBlur(plane, (0, 0), 0.6) - cv2.GaussianBlur(plane, (0, 0), 1.8)
