"""Whether one picture is an edit of another. A fit would gladly turn any picture into a blur of any other."""

import cv2
import numpy as np

from warpcli.enhance.fitting import reduce

_SIDE, _SMALLEST_SIDE, _WINDOW = 96, 16, (11, 11)
_FAINT = 0.5 / 255  # detail this weak may be rounding
_STRONG = 0.03  # and stronger detail than this, such as a caption, counts for no more
_LEAST_EVIDENCE = 0.05  # of the picture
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
    details = [*map(_detail, [ours.mean(0), *ours])]
    energies = [cv2.blur(own**2, _WINDOW).clip(0) for own in details]
    explained = np.array([cv2.blur(own * wanted, _WINDOW) for own in details]) ** 2 / (energies * energy + 1e-20)
    # Only where both have detail is there evidence: an edit may add grain or a gradient to a plain sky.
    weights = (np.sqrt(np.minimum(energy, energies[0])) - _FAINT).clip(0, _STRONG)
    return float(np.average(explained.max(0), weights=weights)) if np.mean(weights > 0) > _LEAST_EVIDENCE else 1


def _detail(plane: np.ndarray) -> np.ndarray:
    plane = plane.clip(*np.percentile(plane, [0.5, 99.5]))
    return cv2.GaussianBlur(plane, (0, 0), 0.6) - cv2.GaussianBlur(plane, (0, 0), 1.8)
