"""What `auto` measures of a picture: how its tones are spread, and in which of them its detail lies.

None of it holds a shape, which makes it harder for a network to learn its few training scenes by heart.
"""

import numpy as np

from warpcli.ops.bilateral import LUMA

SIDE = 64  # of the square that is measured
CELLS = 16  # along each side of the grid
BINS = 16

_FINE_BINS = 128
# The tones are sorted and cut at these ranks, of 200. A band's mean, unlike a percentile, never jumps.
_RANKS = (np.arange(200) + 0.5) / 200
_BANDS = np.array([0, 1, 4, 10, 24, 48, 80, 120, 152, 176, 190, 196, 199])
_BAND_WIDTHS = np.diff(_BANDS, append=len(_RANKS))
_CENTRE = np.outer(*[np.hanning(SIDE + 2)[1:-1]] * 2)
_CELL_OF = (np.arange(SIDE)[:, None] * CELLS // SIDE * CELLS + np.arange(SIDE) * CELLS // SIDE).ravel()
_BAR_LEVEL = 1.5 / 255
_REGIONS = 8  # along each side
_MIDDLE = np.outer(*[np.hanning(_REGIONS + 2)[1:-1] ** 3] * 2).ravel()
_WHITE, _LAMP = 0.98, 0.88
_LAMP_SHARES = (0.09, 0.2)  # of the picture, over which white comes to count
_LEAST_DETAIL = 1e-4  # so that a flat picture has some

MEASURES = 7 * len(_BANDS) + 6


def to_tone(level: np.ndarray) -> np.ndarray:
    """From a level of 0..1 to its place along the grid's bins, which are closer in the shadows. See guides.h."""
    return (level + np.sqrt(level)) / 2


def to_level(tone: np.ndarray) -> np.ndarray:
    return ((np.sqrt(1 + 8 * tone) - 1) / 2) ** 2


class Sample:
    """A picture at `SIDE` pixels a side. A pixel's level is its brightest channel."""

    def __init__(self, view: np.ndarray, opacity: np.ndarray | None = None) -> None:
        """`view` is RGB as 0..1, at twice that size."""
        rows = view[::2] + view[1::2]
        red, green, blue = (rows[:, ::2] + rows[:, 1::2]).transpose(2, 0, 1) / 4
        self.levels = np.maximum(np.maximum(red, green), blue)
        self.tones = to_tone(self.levels)
        self._lumas = LUMA[0] * red + LUMA[1] * green + LUMA[2] * blue
        self._chromas = self.levels - np.minimum(np.minimum(red, green), blue)
        self._weights = _outside_bars(self.levels)
        if opacity is not None:
            self._weights *= opacity[::2, ::2] + 1e-6

    @property
    def spread(self) -> float:
        """The range of its levels, without the darkest and the brightest half percent."""
        ranked = np.sort(self.levels, axis=None)
        return float(ranked[-len(ranked) // 200] - ranked[len(ranked) // 200])

    @property
    def night(self) -> float:
        """From 0 to 1, how much it is like a night sky: dark and even nearly all over, and with lights in it."""
        medians = np.sort(np.sort(_by_region(self.levels))[:, (SIDE // _REGIONS) ** 2 // 2])
        low, high = medians[len(medians) // 10], medians[len(medians) * 8 // 10]
        signs = ((0.15 - high) / 0.05, (low / (high + 1e-3) - 0.55) / 0.2, (self.levels.max() - high - 0.12) / 0.1)
        return float(np.clip(min(signs), 0, 1))

    def measures(self) -> np.ndarray:
        tones, weights = self.tones, self._weights * self._without_lamps()
        weights /= weights.sum()
        fine, luma_tones = _fine_bins(tones), to_tone(self._lumas)
        # The lesser of a pixel's two steps, so that the outline of a plain shape is no detail.
        across, down = np.abs(tones[1:, 1:] - tones[1:, :-1]), np.abs(tones[1:, 1:] - tones[:-1, 1:])
        detail = np.sqrt(np.minimum(across, down) + _LEAST_DETAIL**2) * weights[1:, 1:]
        spreads = [
            _bands(fine, weights),
            _bands(_fine_bins(luma_tones), weights),
            _bands(fine, weights * _CENTRE),
            _bands(fine[1:, 1:], detail),
        ]
        saturations = weights * self._chromas / (self.levels + 0.02)
        others = [
            *(weights[channel > _WHITE].sum() ** 0.5 for channel in (self.levels, self._lumas)),
            saturations.sum(),
            (saturations * tones).sum() / ((weights * tones).sum() + 0.01),
            (weights * self._chromas).sum(),
            detail.sum(),
        ]
        return np.concatenate([*spreads, *_regions(tones, weights), others], dtype=np.float32)

    def _without_lamps(self) -> np.ndarray:
        """Weights. A little white, as of a lamp, says nothing of how the rest is lit; much of it does."""
        is_white = self._lumas > _LAMP
        counted = float(np.interp(np.count_nonzero(is_white) / SIDE**2, _LAMP_SHARES, (1e-4, 1)))
        for edge in (is_white, is_white.T):  # and its outline
            edge[1:] |= edge[:-1]
            edge[:-1] |= edge[1:]
        return np.where(is_white, np.float32(counted), np.float32(1))

    def histograms(self) -> np.ndarray:
        """CELLS,CELLS,BINS: the share of each cell's pixels that lies at each bin."""
        place = self.tones.ravel() * (BINS - 1)
        lower = np.minimum(place.astype(np.intp), BINS - 2)
        index, weights = _CELL_OF * BINS + lower, self._weights.ravel() * (CELLS / SIDE) ** 2
        upper = (place - lower) * weights
        counts = np.bincount(np.append(index, index + 1), np.append(weights - upper, upper), CELLS**2 * BINS)
        return counts.reshape(CELLS, CELLS, BINS).astype(np.float32)


def _by_region(values: np.ndarray) -> np.ndarray:
    """A row for each."""
    side = SIDE // _REGIONS
    return values.reshape(_REGIONS, side, _REGIONS, side).swapaxes(1, 2).reshape(_REGIONS**2, -1)


def _regions(tones: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """The spreads of the regions' highlights and shadows, which tell a subject in the shade from scattered shadows."""
    tones, weights = _by_region(tones), _by_region(weights)
    shares = weights.sum(1) + 1e-12
    means = (tones * weights).sum(1) / shares
    deviations = np.sqrt(((tones - means[:, None]) ** 2 * weights).sum(1) / shares)
    highlights, shadows = (_fine_bins((means + way * deviations).clip(0, 1)) for way in (1.5, -1.5))
    return [_bands(highlights, shares), _bands(shadows, shares), _bands(highlights, shares * _MIDDLE)]


def _fine_bins(tones: np.ndarray) -> np.ndarray:
    return (tones * (_FINE_BINS - 0.001)).astype(np.intp)


def _bands(bins: np.ndarray, weights: np.ndarray) -> np.ndarray:
    below = np.bincount(bins.ravel() + 1, weights.ravel(), _FINE_BINS + 1).cumsum()
    return np.add.reduceat(np.interp(_RANKS * below[-1], below, np.arange(_FINE_BINS + 1)), _BANDS) / (
        _BAND_WIDTHS * _FINE_BINS
    )


def _outside_bars(levels: np.ndarray) -> np.ndarray:
    """0 on the black bars of a letterbox, which say nothing of the exposure, and else 1."""
    top, left = (min(lit.argmax(), lit[::-1].argmax()) for lit in (levels.max(axis) > _BAR_LEVEL for axis in (1, 0)))
    weights = np.zeros_like(levels)
    weights[top : SIDE - top, left : SIDE - left] = 1
    return weights
