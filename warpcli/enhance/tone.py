"""`auto`: a small network chooses a tone curve for the picture, and a rule bends it in each cell of the grid.

The grid holds only gains, which a pixel's three channels share. So whatever the network says, no hue turns, nothing
clips, and black stays black.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from warpcli.enhance import metering
from warpcli.enhance.looks import Look, Reading
from warpcli.enhance.metering import BINS, CELLS, to_level
from warpcli.threads import one_at_a_time

Values: TypeAlias = Any  # an array or, in training, a tensor

WIDTHS = (metering.MEASURES, 96, 96, BINS + 1)  # it gives a slope between each two bins, a white and a vibrance
TONES = np.linspace(0, 1, BINS, dtype=np.float32)
LEVELS = to_level(TONES)
LEAST_SLOPE = 0.15  # no stretch of tones is ever flattened
HIGHEST_TONES = metering.to_tone(14 * LEVELS)  # a larger gain would show only noise
MOST_DIMMING = 0.04  # of white's tone, in a picture that is washed out
MOST_VIBRANCE = 0.3
_NOISE_LEVEL = 5 / 255  # half of the colour of so dark a pixel is taken for noise

_REVIVAL = 1.2  # the vibrance that is added for all of a tone's darkening
_BLANK_LEVELS = (3 / 255, 8 / 255)  # a picture whose levels lie closer together than this has only noise to show
_CELL_REACH, _BIN_REACH = 4.0, 8.0  # of a pixel's surroundings
_OWN_WEIGHT = 0.03  # a tone that is rarer than this in its surroundings is judged by itself
_MOST_CONTRAST = 1.5
_HEADROOM = 0.15  # this near to black or white, there is less and less room to give contrast back
_KEPT_SLOPE = 0.3  # of the curve's, so that no edge gets a rim


def _bell(size: int, reach: float) -> np.ndarray:
    """How much each of `size` places counts for each other. Beyond `reach` it is nothing at all."""
    distances = np.subtract.outer(*[np.arange(size, dtype=np.float32)] * 2)
    return (1 - (distances / reach) ** 2).clip(0) ** 2


_NEARBY = _bell(CELLS, _CELL_REACH) / _bell(CELLS, _CELL_REACH).sum(1, keepdims=True)
_ALIKE = _bell(BINS, _BIN_REACH)
# A gain may fall by the share that the level grows, at its slope where it arrives at the next bin.
_FALLS = 1 + 4 / (BINS - 1) / (np.sqrt(LEVELS[1:]) + 2 * LEVELS[1:])
FASTEST_FALL = np.cumprod([1, *_FALLS], dtype=np.float32)


def shapes() -> dict[str, tuple[int, ...]]:
    """Of the tensors in a model's file."""
    layers = list(enumerate(pairwise(WIDTHS)))
    return {f"{i}.weight": (b, a) for i, (a, b) in layers} | {f"{i}.bias": (b,) for i, (_, b) in layers}


class ToneModel:
    """A reading has the tone that each bin becomes, and then the vibrance; and the histogram of each cell."""

    view_side = 2 * metering.SIDE
    resting = np.append(TONES, np.float32(0))

    def __init__(self, state: Mapping[str, np.ndarray]) -> None:
        self._layers = [(state[f"{i}.weight"], state[f"{i}.bias"]) for i in range(len(WIDTHS) - 1)]

    @one_at_a_time
    def read(self, view: np.ndarray, opacity: np.ndarray | None = None) -> Reading:
        sample = metering.Sample(view.clip(0, 1), opacity)
        return Reading(lambda: self._overall(sample), sample.histograms())

    def _overall(self, sample: metering.Sample) -> np.ndarray:
        trust = np.interp(sample.spread, _BLANK_LEVELS, (0, 1)) * (1 - sample.night)
        return self.resting + np.float32(trust) * (self._choose(sample.measures()) - self.resting)

    def _choose(self, values: np.ndarray) -> np.ndarray:
        for weight, bias in self._layers[:-1]:
            values = np.maximum(weight @ values + bias, 0)
        values = self._layers[-1][0] @ values + self._layers[-1][1]
        rises, (dimming, vibrance) = np.exp(values[:-2] - values[:-2].max()).cumsum(), values[-2:]
        curve = LEAST_SLOPE * TONES[1:] + (1 - LEAST_SLOPE) * rises / rises[-1]
        curve = np.minimum((1 - MOST_DIMMING * min(max(dimming, 0), 1)) * curve, HIGHEST_TONES[1:])
        return np.concatenate([[0], curve, [MOST_VIBRANCE * np.tanh(vibrance)]], dtype=np.float32)

    def dimmed(self, overall: np.ndarray, share: float) -> np.ndarray:
        """Whatever is brighter than the faded white goes on to the true one."""
        curve = to_level(overall[:-1])
        levels = np.interp(LEVELS, np.append(share * LEVELS, np.float64(1)), np.append(share * curve, curve[-1]))
        return np.append(metering.to_tone(levels), overall[-1]).astype(np.float32)

    @one_at_a_time
    def look(self, reading: Reading) -> Look:
        curve, vibrance = reading.overall[:-1], reading.overall[-1]
        gains = to_level(_local_curves(curve, reading.local)) / LEVELS[1:]
        gains = np.hstack([np.minimum(gains[:, :1], (1 + gains[:, :1]) / 2), gains])  # next to black, half the lift
        gains = _uncrossed(gains)
        planes = gains, *colour_gains(gains, vibrance, LEVELS)
        return Look(
            np.stack([plane.T for plane in planes], dtype=np.float32).reshape(3, BINS, CELLS, CELLS), form="gains"
        )


def with_strength(grid: np.ndarray, strength: float) -> np.ndarray:
    """Up to 1 it is a blend with the input. Beyond, a level goes on towards black or white but never gets there."""
    if strength <= 1:
        return np.float32(strength) * grid + np.array([1 - strength, 0, 0], np.float32)[:, None, None, None]
    gains = grid[0].T
    room = np.where(gains > 1, 1 / LEVELS.clip(1e-3) - gains, gains).clip(1e-6)
    further = (strength - 1) * (gains - 1)
    return grid * (_uncrossed(gains + further * room / (room + np.abs(further))) / gains).T.astype(np.float32)


def _uncrossed(gains: np.ndarray) -> np.ndarray:
    """Between two bins a gain is interpolated, and must not fall so fast that a brighter pixel comes out darker."""
    return np.minimum.accumulate((gains * FASTEST_FALL)[..., ::-1], -1)[..., ::-1] / FASTEST_FALL


def colour_gains(gains: Values, vibrance: Values, levels: Values) -> tuple[Values, Values]:
    """A pale tone that is darkened gets its colour back, and a deep shadow that is lifted loses that of its noise."""
    spread = (vibrance + _REVIVAL * (1 - gains).clip(0)).clip(max=1)
    return gains * spread, (gains - 1).clip(0) * _NOISE_LEVEL / (levels + _NOISE_LEVEL)


def _local_curves(curve: np.ndarray, histograms: np.ndarray) -> np.ndarray:
    """For each cell, the tone that each bin but black becomes.

    A curve that lifts shadows must flatten the tones above them. After Durand and Dorsey (2002), only a pixel's base
    needs that: the mean of the like tones about it. Its difference from the base gets its contrast back. Unlike
    tones do not count, so a window casts no halo on the wall beside it.
    """
    counts = (_NEARBY @ (_NEARBY @ histograms).reshape(CELLS, -1)).reshape(-1, BINS)
    bases = ((counts * TONES) @ _ALIKE + _OWN_WEIGHT * TONES) / (counts @ _ALIKE + _OWN_WEIGHT)
    # A plain change of exposure would have given the contrast of `curve / TONES`.
    lost = (np.minimum(curve[1:] / TONES[1:], _MOST_CONTRAST) - (BINS - 1) * (curve[1:] - curve[:-1])).clip(0)
    room = np.minimum(np.minimum(curve, curve[-1] - curve) / _HEADROOM, 1)
    detail = room * np.interp(bases, TONES[1:], lost) * (TONES - bases)
    # A share of the curve is kept as it is. The rest must not fall: where it would, both sides give way.
    rest = ((1 - _KEPT_SLOPE) * curve + detail).clip(0, (1 - _KEPT_SLOPE) * curve[-1])
    rising = np.maximum.accumulate(rest, 1) + np.minimum.accumulate(rest[:, ::-1], 1)[:, ::-1]
    return (_KEPT_SLOPE * curve + rising / 2)[:, 1:]
