"""How a video's correction moves in time. It looks only back, so a pipe's frames come out as they go in.

Within a shot, the readings pass through a median, which ignores whatever comes and goes, and then through a mean,
which eases into what stays. Both start afresh at a cut, and at a black frame. What they give lags by seconds, so it
is last fitted to the light that the frame has now.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warpcli.enhance.looks import Model, Reading
from warpcli.enhance.sketches import Sketch, begins_shot, growth
from warpcli.threads import one_at_a_time

HOLD_S = 3  # of the median: a change that lasts for half of this is taken up
EASE_S = 2  # of the mean
VOTES_A_SECOND = 8  # frames that count in the median, at the least
SETTLE_S = 0.2  # a fade-in has ended once the picture grows by less than `_RISING` in this time

_RISING = 0.03
_FADING = 0.05  # in each third of the median's span
_MOST_GLARE = 0.15  # the share by which a lagging correction may make a frame too bright
_LOCAL_FADING, _LOCAL_FRAMES = 0.85, 24  # the local part lags by about six frames
_FLASH = np.log(1.5)


class Setting(NamedTuple):
    overall: np.ndarray
    light: np.ndarray  # the sketch's light in the frame that this setting was read from


class Glimpse(NamedTuple):
    """A frame, as the filters see it."""

    model: Model
    reading: Reading
    light: np.ndarray
    is_black: bool
    begins: bool  # a shot
    votes: bool
    held: Setting | None = None

    @classmethod
    def of(cls, model: Model, reading: Reading, sketches: Sequence[Sketch], votes: bool) -> "Glimpse":
        """`sketches` are of the frame and of up to two before it."""
        return cls(model, reading, sketches[-1].light, sketches[-1].is_black, begins_shot(sketches), votes)


@one_at_a_time
def held(moments: Sequence[Glimpse], length: int, stride: int, settling: int) -> Setting:
    """The median of the votes of the last `length` frames, in which a shot's first stands for all the time before it.

    The frames of a fade look darker than their scene is. So a shot counts from where it stops brightening, and until
    then, or in a fade that is longer than the median's span, the model is left at rest.
    """
    shot = _last_shot(moments)
    rises = (growth(own.light, shot[min(n + settling, len(shot) - 1)].light).middle for n, own in enumerate(shot))
    first = next(n for n, rise in enumerate(rises) if rise < _RISING)
    if (shot[0].is_black and first + settling >= len(shot)) or (len(shot) == length and _is_fading(shot)):
        model, light = shot[-1].model, shot[-1].light
        return Setting(model.dimmed(model.resting, min(float(np.exp(light.max())), 1)), light)
    first = max(first, shot[0].is_black)
    votes = [moment for moment in shot[first:] if moment.votes]
    votes += [shot[first]] * (length // stride - len(votes))
    return Setting(_median([vote.reading.overall for vote in votes]), _median([vote.light for vote in votes]))


@one_at_a_time
def eased(moments: Sequence[Glimpse], length: int) -> Reading:
    """The mean of the last `length` settings that were held."""
    shot = _last_shot(moments)
    own, settings = shot[-1], [moment.held for moment in [shot[0]] * (length - len(shot)) + list(shot)]
    overalls, lights = (np.array(part) for part in zip(*filter(None, settings), strict=True))
    since = growth(lights, own.light)

    # A lift for a dark room must not wash out the next seconds when the lights come on, so most of it is taken back.
    glares = 1 - _MOST_GLARE / np.maximum(np.expm1(since.least), _MOST_GLARE)
    overall = overalls.mean(0)
    if glares.any():
        bounds = own.reading.overall, own.model.resting
        withdrawn = overalls.clip(np.minimum(*bounds), np.maximum(*bounds)) - overalls
        overall += np.einsum("i,i...", glares / length, withdrawn)
    # Where the light has fallen, a setting shrinks with it, as if the fade had been made after the correction.
    if (has_fallen := since.most < 0).any():
        lagging, share = overalls[has_fallen].mean(0), float(np.exp(since.most[has_fallen].mean()))
        overall += has_fallen.mean() * (own.model.dimmed(lagging, share) - lagging)
    return Reading(lambda: overall, _recent_local(shot))


def _recent_local(shot: Sequence[Glimpse]) -> np.ndarray:
    recent = shot[: -1 - _LOCAL_FRAMES : -1]
    is_alike = np.abs(growth(np.array([moment.light for moment in recent]), shot[-1].light).middle) < _FLASH
    weights = is_alike * _LOCAL_FADING ** np.arange(len(recent), dtype=np.float32)
    # NumPy would yield the lock for each array, and a matrix product's rounding would depend on BLAS's threads.
    stacked = np.frombuffer(b"".join(moment.reading.local.data for moment in recent), np.float32)
    return np.einsum("i,i...", weights / weights.sum(), stacked.reshape(-1, *recent[0].reading.local.shape))


def _last_shot(moments: Sequence[Glimpse]) -> Sequence[Glimpse]:
    return moments[next((n for n in reversed(range(len(moments))) if moments[n].begins), 0) :]


def _is_fading(shot: Sequence[Glimpse]) -> bool:
    """In or out, all over the picture and all the time."""
    lights = np.array([shot[n * (len(shot) - 1) // 3].light for n in range(4)])
    thirds = growth(lights[:-1], lights[1:])
    return bool(thirds.most.max() < -_FADING or thirds.least.min() > 2 * _FADING)


def _median(arrays: list[np.ndarray]) -> np.ndarray:
    return np.partition(arrays, len(arrays) // 2, axis=0)[len(arrays) // 2]
