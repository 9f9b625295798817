"""How a video's correction moves in time. It looks only back, so a pipe's frames come out as they go in.

Within a shot, the readings pass through a median, which ignores whatever comes and goes, and then through a mean,
which eases into what stays. Both start afresh at a cut, and at a black frame.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warpcli.enhance.looks import Reading
from warpcli.flow import shots
from warpcli.ops.bilateral import LUMA

HOLD_S = 3  # of the median: a change that lasts for half of this is taken up
EASE_S = 2  # of the mean
SETTLE_S = 0.2  # a fade-in has ended once the picture grows by less than `_GROWTH` in this time

_SKETCH_SIDE, _CELLS = 128, 8
_BLACK = 2 / 255
_GROWTH = 0.03
_LONG_FADE = np.log(2)  # of growth without a pause, where any black lies too far back to be seen
_NEW_LAYOUT, _NEW_LEVEL = 0.06, 0.08  # with less of both, there is no need to look for a cut
_MOST_SKETCH_GAIN = 3
_ORDINARY_LIGHT = np.log(0.4)
_GLARE = np.log([1.5, 2.5])  # over this range of sudden brightening, a frame comes to take its own reading
_LOCAL_FADING, _LOCAL_FRAMES = 0.85, 24  # the local part lags by about six frames


class Sketch:
    """A frame's lumas, small."""

    def __init__(self, view: np.ndarray) -> None:
        step, side = len(view) // _SKETCH_SIDE, _SKETCH_SIDE // _CELLS
        self.lumas = (view[::step, ::step] @ LUMA).clip(0, 1)
        self.cells = self.lumas.reshape(_CELLS, side, -1).sum(1).reshape(-1, side).sum(1) / side**2
        ranked = np.sort(self.cells)
        self.top = float(ranked[len(ranked) * 9 // 10])  # a title on black is still black
        lit = ranked[ranked >= min(_BLACK / 2, self.top)]  # black bars do not count
        self.light = float(np.log(lit[: 1 + len(lit) * 2 // 3] + 0.01).mean())  # nor do bright objects

    @property
    def is_black(self) -> bool:
        return self.top < _BLACK


class Moment(NamedTuple):
    """A frame, as the filters see it."""

    settings: np.ndarray  # the overall reading, flat, and then the light that it suits
    resting: np.ndarray  # the settings for a picture of which nothing is known
    local: np.ndarray
    light: float  # its own, as a logarithm
    is_black: bool
    begins: bool = True  # a shot
    growth: float = 0  # the logarithm of how much brighter most of it is than the last frame

    @classmethod
    def of(cls, reading: Reading, resting: np.ndarray, sketches: Sequence[Sketch]) -> "Moment":
        """`sketches` are of the frame and of up to two before it. A black frame says nothing of what is to come."""
        *earlier, own = sketches
        resting = np.append(resting, np.float32(_ORDINARY_LIGHT))
        settings = resting if own.is_black else np.append(reading.overall, np.float32(own.light))
        moment = cls(settings, resting, reading.local, own.light, own.is_black)
        if own.is_black or not earlier:
            return moment
        before, after = (sketch.cells[own.cells > _BLACK / 2] for sketch in (earlier[-1], own))
        gain = _median(after / (before + 1e-4))
        is_cut = _leaves_black(*sketches) or (_differs(before, after, gain) and _is_cut(earlier[-1], own))
        return moment._replace(begins=is_cut, growth=float(np.log(gain)))


def held(moments: Sequence[Moment], length: int, settling: int) -> np.ndarray:
    """The median of the last `length` settings, in which a shot's first stands for all the time before it.

    The frames of a fade-in look darker than their scene is, so the shot counts from where it stops growing.
    """
    shot = _last_shot(moments)
    light = np.cumsum([moment.growth for moment in shot])
    first = next(n for n in range(len(shot)) if light[n : n + settling + 1].max() < light[n] + _GROWTH)
    is_fade = shot[0].is_black or (not shot[0].begins and light[-1] > _LONG_FADE)
    if is_fade and first + settling >= len(shot):
        return shot[0].resting
    first = max(first, shot[0].is_black)
    votes = [shot[first].settings] * (length - len(shot) + first) + [moment.settings for moment in shot[first:]]
    return np.partition(votes, length // 2, axis=0)[length // 2]


def eased(moments: Sequence[Moment], own: np.ndarray, length: int) -> Reading:
    """The mean of the last `length` settings, which `held` chose. `own` are the last frame's own."""
    shot = _last_shot(moments)
    settings = np.mean([shot[0].settings] * (length - len(shot)) + [moment.settings for moment in shot], axis=0)
    # A lift for a dark room must not wash out the next seconds when the lights come on.
    settings += np.float32(np.interp(own[-1] - settings[-1], _GLARE, (0, 1))) * (own - settings)
    recent = [one for one in shot[: -1 - _LOCAL_FRAMES : -1] if abs(one.light - shot[-1].light) < _GLARE[0]]  # no flash
    weights = _LOCAL_FADING ** np.arange(len(recent), dtype=np.float32)
    stacked = np.frombuffer(b"".join(m.local.data for m in recent), np.float32)  # NumPy would yield the lock for each
    # Not a matrix product, whose rounding would depend on how many threads BLAS has.
    local = np.einsum("i,i...", weights / weights.sum(), stacked.reshape(-1, *recent[0].local.shape))
    return Reading(settings[:-1], local)


def _last_shot(moments: Sequence[Moment]) -> Sequence[Moment]:
    return moments[next((n for n in reversed(range(len(moments))) if moments[n].begins), 0) :]


def _median(values: np.ndarray) -> float:
    return float(np.sort(values)[len(values) // 2])  # `np.median` takes ten times as long


def _leaves_black(*sketches: Sketch) -> bool:
    """A cut from black is known a frame late: only then does it differ from the start of a fade."""
    if len(sketches) < 3 or not sketches[0].is_black:
        return False
    black, first, second = (sketch.top for sketch in sketches)
    return first > 3 * black + _BLACK and second < 1.2 * first


def _differs(before: np.ndarray, after: np.ndarray, gain: float) -> bool:
    """In most of the picture, and by more than a step of a fade."""
    is_rearranged = _median(np.abs(after - gain * before)) > _NEW_LAYOUT * (_median(after) + 0.02)
    return is_rearranged or _median(np.abs(after - before)) > _NEW_LEVEL


def _is_cut(first: Sketch, second: Sketch) -> bool:
    """Dark frames are brightened, since `shots` would take their detail for rounding."""
    if first.is_black:
        return False
    gains = (np.clip(0.7 / sketch.top, 1, _MOST_SKETCH_GAIN) for sketch in (first, second))
    lumas = (np.rint(255 * (gain * one.lumas).clip(0, 1)) for gain, one in zip(gains, (first, second), strict=True))
    return shots.is_cut(*(one.astype(np.uint8) for one in lumas))
