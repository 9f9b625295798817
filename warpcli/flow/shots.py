"""What lies between two neighbouring frames: a cut, a jump in exposure, or no change at all.

Frames come as sketches: H,W lumas of uint8, in either range, box-filtered to at most `LONGEST_SIDE` pixels a side.
"""

from collections.abc import Iterator, Sequence

import numpy as np

LONGEST_SIDE = 512
LONGEST_HOLD = 4  # in frames; a longer one is a still

# These are in levels of 255.
_BLACK, _WHITE = 24, 230  # with room for limited range and for ringing
_FAINT = 2  # differences and detail this weak may be rounding
_GRAIN = 12  # noise with a larger deviation is a texture
_FLICKER = 31  # the most by which two flat frames of one shot differ
_FADE_STEP = 52  # the most that is left of a picture just before a fade of five frames ends
_EXPOSURE_JUMP = 5  # flow copes with less
_STILL = 0.25  # a smaller change is always a repeat

# These are in pixels of a thumbnail. Having one size, all pictures agree by chance about equally often.
_THUMBNAIL = (96, 64)
_DETAIL_SIGMAS = (0.8, 2.5)
_BLUR, _WINDOW = (5, 5), (15, 15)

# These are shares.
_SMALL_PART = 0.2  # a change to no more of the frame is an object, not a shot
_BAR_CLUTTER = 0.2  # a logo may cover this much of a black bar
_FILLED = 0.9  # of the space inside four bars, by a picture
_LONGEST_PAN = 0.5
_SAME_LAYOUT = 0.3  # of the contrast, for the difference between blurred frames
_CORRELATED = 0.75
_OBVIOUS = 0.5  # of the detail, more than a logo and subtitles hold
_SMOOTHNESS = (0.75, 0.92)  # of the detail, left by a blur: from a soft photo to mere blobs
_CHANCE = (0.25, 0.8)  # of the detail, the most that agrees across a cut at each of these
_CROSSWISE = 0.05  # of the detail along either axis, the least that agrees within a shot
_UNEXPLAINED = 0.4  # of the difference, left after the exposure is evened out

# A repeat changes less than a share of the steps around it, and less than so many levels: by the usual noise of a
# codec, or by that of a key frame.
_REPEATS = ((0.4, 8), (0.2, 16))


def is_cut(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the frames belong to different shots. Pans, flashes and fades are not cuts."""
    import cv2

    difference = _thumbnail(cv2.absdiff(first, second))
    if np.mean(difference > _FAINT) < _SMALL_PART:
        return False
    dark, bright = sorted((first, second), key=cv2.mean)
    levels = [cv2.mean(sketch)[0] for sketch in (dark, bright) if is_flat(sketch)]
    if len(levels) == 2:
        return levels[1] - levels[0] > _FLICKER
    if levels:  # a picture turns white in a flash, and anything else in a cut or at the end of a fade
        return levels[0] < _WHITE and bool(difference.max() > _FADE_STEP)
    dark, bright = map(_thumbnail, _without_bars(dark, bright))
    # Grain may drown the detail of a plain scene, but leaves its layout.
    layouts = [cv2.blur(thumbnail, _BLUR) for thumbnail in (dark, bright)]
    if np.subtract(*layouts).std() < _SAME_LAYOUT * min(map(np.std, layouts)):
        return False
    ours, theirs, unclipped = _detail(dark), _detail(bright), bright < _WHITE
    if _agreement(ours, theirs, unclipped) > _OBVIOUS:
        return False
    smoothness = min(cv2.blur(detail, _BLUR).std() / (detail.std() or 1) for detail in (ours, theirs))
    chance = float(np.interp(smoothness, _SMOOTHNESS, _CHANCE))
    return not any(_is_match(_warp(ours, flow), theirs, unclipped, chance) for flow in _flows(theirs, ours))


def exposure_curves(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """A look-up table for each frame that makes the two alike, or None if the exposure did not jump.

    The darker frame takes the levels of the brighter, so that both are clipped in the same places.
    """
    import cv2

    jump = cv2.mean(second)[0] - cv2.mean(first)[0]
    if abs(jump) < _EXPOSURE_JUMP:
        return None
    dark, bright = _without_bars(*((first, second) if jump > 0 else (second, first)))
    # Only what both frames show is compared, since a pan changes the histogram too.
    *_, flow = _flows(_detail(_thumbnail(bright)), _detail(_thumbnail(dark)))
    size = dark.shape[::-1]
    moved = _warp(dark.astype(np.float32), cv2.resize(flow, size) * np.divide(size, _THUMBNAIL, dtype=np.float32))
    seen = ~np.isnan(moved)
    if not seen.any():
        return None
    before, after = moved[seen].round().astype(np.uint8), bright[seen]
    below, target = (np.bincount(levels, minlength=256).cumsum() for levels in (before, after))
    middle_ranks = below - np.diff(below, prepend=0) / 2
    curve = np.searchsorted(target, middle_ranks.clip(min=0.5)).astype(np.uint8)
    error, left = (cv2.absdiff(levels, after).mean() for levels in (before, curve[before]))
    if error < _EXPOSURE_JUMP or left > _UNEXPLAINED * error:
        return None
    same = np.arange(256, dtype=np.uint8)
    return (curve, same) if jump > 0 else (same, curve)


def change(first: np.ndarray, second: np.ndarray) -> float:
    """How much the most changed part of the picture changed, in levels."""
    import cv2

    # Coding noise changes its sign from pixel to pixel, so most of it cancels in the first blur.
    difference = cv2.blur(cv2.subtract(first, second, dtype=cv2.CV_32F), (3, 3))
    return float(cv2.blur(np.abs(difference), (3, 3)).max())


def is_repeat(changes: Sequence[float], k: int) -> bool:
    """Whether step `k` only repeats its frame, given the `change` of it and of up to three steps on either side.

    Coding noise can be as large as slow motion. But repeats come at most three in a row, so any four steps that
    include one also include a much larger change.
    """
    spans = np.lib.stride_tricks.sliding_window_view(changes, min(LONGEST_HOLD, len(changes)))
    motion = spans[max(k + 1 - LONGEST_HOLD, 0) : k + 1].max(axis=1).min()
    return bool(changes[k] < max(_STILL, *(min(share * motion, most) for share, most in _REPEATS)))


def is_flat(sketch: np.ndarray) -> bool:
    """Whether there is nothing but grain, of which a blur leaves a quarter."""
    import cv2

    deviation = cv2.meanStdDev(sketch)[1].item()
    return deviation < _GRAIN and cv2.blur(sketch, (4, 4)).std() < max(1, 0.4 * deviation)


def _without_bars(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Crops the black bars that both frames have, whose edges would agree across any cut."""
    brighter = np.maximum(first, second)
    black = min(_BLACK, int(brighter.min()) + 2 * _FAINT)
    rows, columns = (np.mean(brighter > black, axis) > _BAR_CLUTTER for axis in (1, 0))
    top, left = (min(used.argmax(), used[::-1].argmax()) for used in (rows, columns))
    if top and left and min(np.mean(frame[top:-top, left:-left] > black) for frame in (first, second)) < _FILLED:
        return first, second  # something moves over a black background
    inside = np.s_[top : len(rows) - top, left : len(columns) - left]
    return first[inside], second[inside]


def _thumbnail(sketch: np.ndarray) -> np.ndarray:
    import cv2

    return cv2.resize(sketch.astype(np.float32), _THUMBNAIL, interpolation=cv2.INTER_AREA)


def _detail(thumbnail: np.ndarray) -> np.ndarray:
    """A band of frequencies over its local strength, which even a flash on part of the frame leaves as it is."""
    import cv2

    detail = np.subtract(*(cv2.GaussianBlur(thumbnail, (0, 0), sigma) for sigma in _DETAIL_SIGMAS))
    return detail / np.sqrt(cv2.blur(detail**2, (7, 7)) + _FAINT**2)


def _flows(first: np.ndarray, second: np.ndarray) -> Iterator[np.ndarray]:
    """Two guesses at the flow between details: one that starts from rest, and one from the best pan."""
    import cv2

    x, y = (int(side * _LONGEST_PAN) for side in _THUMBNAIL)
    scores = cv2.matchTemplate(np.pad(second, ((y, y), (x, x))), first, cv2.TM_CCORR)
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    for shift in (0, np.subtract(cv2.minMaxLoc(scores)[3], (x, y))):
        pan = np.full((*first.shape, 2), shift, np.float32)
        # DIS takes 8 bits, and detail seldom leaves -2.5 to 2.5.
        pair = [cv2.convertScaleAbs(np.nan_to_num(one), alpha=50, beta=128) for one in (first, _warp(second, pan))]
        # A flow that is free to bend would find a match for anything.
        yield pan + cv2.blur(search.calc(*pair, None), _WINDOW)  # type: ignore[call-overload]


def _warp(picture: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """What comes from outside the picture is NaN."""
    import cv2

    x, y = np.indices(picture.shape, np.float32)[::-1]
    return cv2.remap(picture, x + flow[..., 0], y + flow[..., 1], cv2.INTER_LINEAR, borderValue=np.nan)


def _is_match(ours: np.ndarray, theirs: np.ndarray, usable: np.ndarray, chance: float) -> bool:
    """Any two horizons can be laid on each other, so a weak agreement must hold along both axes."""
    if (agreement := _agreement(ours, theirs, usable)) < chance:
        return False
    slopes = zip(np.gradient(ours), np.gradient(theirs), strict=True)
    return agreement > _OBVIOUS or all(_agreement(a, b, usable) > _CROSSWISE for a, b in slopes)


def _agreement(ours: np.ndarray, theirs: np.ndarray, usable: np.ndarray) -> float:
    """The share of the detail that lies in windows where the two correlate."""
    import cv2

    seen = usable & ~np.isnan(ours)
    ours, theirs = np.where(seen, ours, 0), theirs * seen
    energy = cv2.blur(ours**2 + theirs**2, _WINDOW) / 2
    alike = cv2.blur(ours * theirs, _WINDOW) > _CORRELATED * energy
    return float(energy[alike].sum() / energy.sum()) if energy.any() else 0
