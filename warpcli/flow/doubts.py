"""Holds a user's flows against their frames, at a sample of the pixels. A mix-up gives plausible pictures."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warpcli.flow.geometry import lengths

_SAMPLES = 10_000
_CLEARLY = 0.25  # a clear winner leaves under this share of the other's error
_PLAINLY = 0.5  # and no motion at all under this share
_NOISE = 1  # in levels. Between frames that nearly repeat, either may win by chance


class Verdict(NamedTuple):
    explains: bool  # the forward flow leaves little of the frames' difference
    doubt: str | None


def judge(greys: Sequence[np.ndarray], flows: Sequence[np.ndarray]) -> Verdict:
    """Of two frames, and of the flow from each to the other."""
    step = max(int(math.sqrt(greys[0].size / _SAMPLES)), 1)
    forward, backward = (flow[::step, ::step].astype(np.float64) for flow in flows)
    ours, swapped, still = (
        _mismatch(greys[0], greys[1], step, flow) for flow in (forward, backward, np.zeros_like(forward))
    )
    with np.errstate(invalid="ignore"):
        moves = lengths(forward) > 1
        is_alike = np.sum(moves & (lengths(forward - backward) < _CLEARLY * lengths(forward))) > moves.sum() / 2
    doubt = None
    if is_alike:
        doubt = "the backward flows point the same way as the forward ones. Each must lead to the frame before"
    elif ours > _NOISE and swapped < _CLEARLY * ours:
        doubt = "the flows fit the frames better the other way round. --flows takes the forward ones first"
    elif ours > _NOISE and still < _PLAINLY * ours:
        doubt = "the flows fit the frames worse than no motion would. Check their units, and --scale"
    return Verdict(ours < _CLEARLY * still, doubt)


def _mismatch(first: np.ndarray, second: np.ndarray, step: int, flow: np.ndarray) -> float:
    """The mean difference along a flow that has every `step`th vector. It is NaN if none of them lands."""
    height, width = first.shape
    y, x = np.rint(np.mgrid[:height:step, :width:step] + np.moveaxis(flow, 2, 0)[::-1])
    lands = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    found = second[y[lands].astype(int), x[lands].astype(int)]
    return float(np.abs(found - first[::step, ::step][lands].astype(float)).mean()) if lands.any() else math.nan
