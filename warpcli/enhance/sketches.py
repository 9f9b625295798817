"""Small copies of a video's frames, which show how its light changes and where its shots begin."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warpcli.flow import shots
from warpcli.io.images.picture import quantise
from warpcli.ops.bilateral import LUMA
from warpcli.threads import one_at_a_time

_SIDE, _CELLS = 128, 8
_BLACK = 2 / 255
_FLOOR = 0.002  # under a logarithm
_UNLIT = np.log(_BLACK / 2 + _FLOOR)
_RANKS = np.array([0.25, 0.5, 0.8])
_NEW_LAYOUT, _NEW_LEVEL = 0.06, 0.08  # with less of both, there is no need to look for a cut
_MOST_GAIN = 3


class Sketch:
    @one_at_a_time
    def __init__(self, view: np.ndarray) -> None:
        step, side = len(view) // _SIDE, _SIDE // _CELLS
        self.lumas = (view[::step, ::step] @ LUMA).clip(0, 1)
        self.cells = self.lumas.reshape(_CELLS, side, -1).sum(1).reshape(-1, side).sum(1) / side**2
        self.light, self.top = np.log(self.cells + _FLOOR), float(self.cells.max())

    @property
    def is_black(self) -> bool:
        return self.top < _BLACK


class Growth(NamedTuple):
    """Logarithms of how much brighter a picture became. An object, which covers only some of it, counts for nothing."""

    least: np.ndarray  # that most of it grew by
    middle: np.ndarray
    most: np.ndarray


def growth(before: np.ndarray, after: np.ndarray) -> Growth:
    """Between the `light` of sketches, or rows of them. Cells that are black in both, as bars are, are left out."""
    is_lit = np.maximum(before, after) > _UNLIT
    ranked = np.sort(np.where(is_lit, after - before, np.inf))
    found = np.take_along_axis(ranked, (is_lit.sum(-1, keepdims=True) * _RANKS).astype(np.intp), -1)
    return Growth(*np.where(found < np.inf, found, 0).T)


def begins_shot(sketches: Sequence[Sketch]) -> bool:
    """Whether the last of up to three frames does. Each black frame is taken to."""
    *earlier, own = sketches
    if own.is_black or not earlier:
        return True
    if earlier[-1].is_black:  # only at the next frame does a cut differ from the start of a fade
        return False
    if earlier[0].is_black and earlier[-1].top > 3 * earlier[0].top + _BLACK:
        return own.top < 1.2 * earlier[-1].top
    return _differ(earlier[-1], own) and shots.is_cut(_brightened(earlier[-1]), _brightened(own))


@one_at_a_time
def _differ(before: Sketch, after: Sketch) -> bool:
    """In most of the picture, and by more than a step of a fade."""
    is_lit = np.maximum(before.cells, after.cells) > _BLACK / 2
    gain, ours, theirs = np.exp(growth(before.light, after.light).middle), before.cells[is_lit], after.cells[is_lit]
    level, rearranged, moved = np.sort(np.abs([theirs, theirs - gain * ours, theirs - ours]))[:, len(ours) // 2]
    return bool(rearranged > _NEW_LAYOUT * (level + 0.02) or moved > _NEW_LEVEL)


def _brightened(sketch: Sketch) -> np.ndarray:
    """`shots` would take a dark frame's detail for rounding."""
    return quantise(255 * np.clip(0.8 / sketch.top, 1, _MOST_GAIN) * sketch.lumas, np.uint8)
