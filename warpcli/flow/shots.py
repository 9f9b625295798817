"""What lies between two neighbouring frames: a cut, a jump in exposure, or no change at all.

Frames come as sketches: H,W lumas of uint8, in either range, box-filtered to at most 512 pixels a side.
"""

from collections.abc import Sequence

import numpy as np

_THUMBNAIL = (96, 64)  # one size for all, so that pictures agree by chance equally often, and DIS has enough pixels
_WINDOW = (11, 11)
_DETAIL_SIGMAS = (0.8, 2.5)
_FAINT = 0.5
_LONGEST_PAN = 0.45
_ALIKE = 0.75
_OBVIOUS = 0.6
_SAME_SHOT = 0.25
_BLACK, _WHITE = 24, 230
_GRAIN = 12
_FADE_STEP = 31
_EXPOSURE_JUMP = 5
_STILL, _CODING_NOISE, _REPEAT_RATIO = 0.5, 10, 0.3


def is_cut(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the frames belong to different shots. Pans, flashes and fades are not cuts."""
    return _continuity(first, second) < _SAME_SHOT


def _continuity(first, second):
    import cv2

    dark, bright = sorted((first, second), key=np.mean)
    flat = [_is_flat(dark), _is_flat(bright)]
    if any(flat):
        flash = not flat[0] and bright.mean() >= _WHITE
        return float(flash or np.mean(cv2.absdiff(_thumbnail(dark), _thumbnail(bright)) > _FADE_STEP) < 0.05)
    dark, bright = (_thumbnail(s) for s in _without_bars(dark, bright))
    ours, theirs = _detail(dark), _detail(bright)
    if (share := _agreement(ours, theirs, bright < _WHITE)) > _OBVIOUS:
        return share
    for flow in _flows(ours, theirs):
        share = max(share, _agreement(_warp(ours, flow), theirs, bright < _WHITE))
    return share


def exposure_curves(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """A look-up table for each frame that makes the two alike, or None if their exposure is the same."""
    if abs(first.mean() - second.mean()) < _EXPOSURE_JUMP:
        return None
    swap = first.mean() > second.mean()
    dark, bright = (_thumbnail(s) for s in ((second, first) if swap else (first, second)))
    curve = _curve(dark, bright)
    moved = _warp(dark, list(_flows(_detail(dark), _detail(bright)))[-1])
    seen = ~np.isnan(moved)
    before, after = moved[seen], bright[seen]
    curve = _curve(before, after)
    if np.abs(curve[before.round().astype(int)] - after).mean() > 0.6 * np.abs(before - after).mean():
        return None
    same = np.arange(256, dtype=np.uint8)
    return (same, curve) if swap else (curve, same)


def change(first: np.ndarray, second: np.ndarray) -> float:
    """How much the most changed part of the picture changed, in levels."""
    import cv2

    return float(cv2.blur(cv2.absdiff(first, second).astype(np.float32), (4, 4)).max())


def is_repeat(changes: Sequence[float], k: int) -> bool:
    """Whether step `k` only repeats its frame, given the changes of up to three steps on either side."""
    return changes[k] <= _STILL or changes[k] < min(_CODING_NOISE, _REPEAT_RATIO * max(changes))


def _curve(dark, bright):
    counts = np.bincount(dark.round().astype(int).ravel(), minlength=256)
    ranks = (counts.cumsum() - counts / 2).astype(int).clip(max=dark.size - 1)
    return np.sort(bright, axis=None)[ranks].round().astype(np.uint8)


def _is_flat(sketch):
    import cv2

    spread = cv2.meanStdDev(sketch)[1].item()
    return spread < _GRAIN and cv2.blur(sketch, (4, 4)).std() < max(1, 0.4 * spread)


def _without_bars(first, second):
    lit = np.maximum(first, second)
    lit = lit > min(_BLACK, int(lit.min()) + 4)
    spans = []
    for axis in (1, 0):
        used = lit.mean(axis) > 0.02
        bar = min(used.argmax(), used[::-1].argmax())
        spans.append(slice(bar, len(used) - bar))
    return first[tuple(spans)], second[tuple(spans)]


def _thumbnail(sketch):
    import cv2

    return cv2.resize(sketch.astype(np.float32), _THUMBNAIL, interpolation=cv2.INTER_AREA)


def _detail(thumbnail):
    import cv2

    fine, coarse = (cv2.GaussianBlur(thumbnail, (0, 0), sigma) for sigma in _DETAIL_SIGMAS)
    detail = fine - coarse
    return detail / np.sqrt(cv2.blur(detail**2, (7, 7)) + _FAINT**2)


def _flows(ours, theirs):
    import cv2

    h, w = ours.shape
    y, x = int(h * _LONGEST_PAN), int(w * _LONGEST_PAN)
    scores = cv2.matchTemplate(np.pad(ours, ((y, y), (x, x))), theirs, cv2.TM_CCORR)
    peak = np.subtract(cv2.minMaxLoc(scores)[3], (x, y))
    for shift in ((0, 0), peak):
        pan = np.full((h, w, 2), shift, np.float32)
        search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        search.setFinestScale(0)
        pair = [(np.nan_to_num(d) * 50 + 128).clip(0, 255).astype(np.uint8) for d in (theirs, _warp(ours, pan))]
        yield pan + cv2.blur(search.calc(*pair, None), _WINDOW)


def _warp(picture, flow):
    import cv2

    grid = np.dstack(np.indices(picture.shape, np.float32)[::-1])
    return cv2.remap(picture, grid + flow, None, cv2.INTER_LINEAR, borderValue=np.nan)


def _agreement(ours, theirs, usable):
    import cv2

    seen = ~np.isnan(ours) & usable
    ours, theirs = np.where(seen, ours, 0), theirs * seen
    energy = cv2.blur(ours**2 + theirs**2, _WINDOW) / 2
    alike = cv2.blur(ours * theirs, _WINDOW) > _ALIKE * energy
    return float((energy * alike).sum() / max(energy.sum(), 1e-6))
