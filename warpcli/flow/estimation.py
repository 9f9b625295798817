"""Optical flow by dense inverse search: warpcli's own on a GPU, and OpenCV's on the CPU."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from warpcli.io.images.picture import DTYPES, with_depth
from warpcli.ops.arrays import Array
from warpcli.ops.checks import check_dtype
from warpcli.ops.dis import Search
from warpcli.ops.engine import Engine, GpuEngine, open_engine
from warpcli.ops.grey import Grey
from warpcli.threads import usable_cores

Preset = Literal["fast", "medium", "best"]
LONGEST_SIDE = 32766
SAMPLED = 4  # the tones are found from every so many rows and columns
_DARKEST_MIDDLE, _LEAST_POWER = 0.15, 0.2

ON_A_GPU = {
    "fast": Search(skipped=2, stride=3, rounds=2, sweeps=3),
    "medium": Search(skipped=1, stride=2, rounds=4, sweeps=4),
    "best": Search(skipped=0, stride=2, rounds=5, sweeps=5),
}


def of_arrays(first: np.ndarray, second: np.ndarray, preset: Preset, device: str) -> np.ndarray:
    """For a user's arrays, which it checks."""
    for name, frame in (("first", first), ("second", second)):
        check_dtype(name, frame.dtype.name, DTYPES)
        if frame.ndim not in (2, 3):
            raise ValueError(f"{name} has shape {frame.shape}; expected H,W or H,W,C")
    first, second = (np.atleast_3d(np.require(frame, frame.dtype.name, "A")) for frame in (first, second))
    check_frames(first.shape, second.shape)
    engine = open_engine(device, usable_cores())
    a, b = to_grey(engine, first[..., :3], second[..., :3])
    return np.ascontiguousarray(engine.download(estimate(engine, a, b, preset)[0]))


def check_frames(first: Sequence[int], second: Sequence[int]) -> None:
    """Each is a height, a width and a count of channels."""
    for name, (height, width, channels) in (("first", first), ("second", second)):
        if not 1 <= channels <= 4:
            raise ValueError(
                f"{name} has {channels} channels; expected 1 to 4: last in an array, and N,C,H,W in a tensor"
            )
        if not 1 <= min(height, width) <= max(height, width) <= LONGEST_SIDE:
            raise ValueError(f"{name} is {width}x{height}; expected sides of 1 to {LONGEST_SIDE}")
    if first[:2] != second[:2]:
        raise ValueError(f"second is {second[1]}x{second[0]}; expected the first's size, {first[1]}x{first[0]}")


def to_grey(engine: Engine, first: Array, second: Array) -> list[Array]:
    """The search takes 8 bits. Deeper pictures are stretched together, since they rarely use their whole range."""
    pair = [first, second]
    if not first.dtype == second.dtype == np.uint8:
        pair = [with_depth(engine.download(colours), np.float32) for colours in pair]
        pair = [np.nan_to_num(colours, posinf=0, neginf=0).clip(min=0) for colours in pair]
        white, gamma = tone_curve([colours[::SAMPLED, ::SAMPLED] for colours in pair])
        pair = [with_depth((colours / white) ** gamma, np.uint8) for colours in pair]
    if isinstance(engine, GpuEngine):
        return [Grey()(engine, engine.upload(colours)) for colours in pair]
    import cv2

    return [cv2.cvtColor(own[..., :3], cv2.COLOR_RGB2GRAY) if own.shape[2] >= 3 else own[..., 0] for own in pair]


def tone_curve(samples: Sequence[np.ndarray]) -> tuple[float, float]:
    """The level that becomes white, and a power. In linear light, a lamp would leave all else black without that."""
    white = max(*(float(np.percentile(own, 99.9)) for own in samples), 1e-6)
    middle = max((float(np.median(own[own > 0])) for own in samples if own.any()), default=white) / white
    return white, max(math.log(_DARKEST_MIDDLE) / math.log(min(middle, _DARKEST_MIDDLE)), _LEAST_POWER)


def estimate(
    engine: Engine, first: Array, second: Array, preset: Preset, *, both: bool = False, for_pictures: bool = False
) -> list[Array]:
    """The flow from `first` to `second`, which are H,W of uint8, and with `both` the flow back. They stay on a GPU.

    Flows `for_pictures` only move them, so they must fit the frames, but need not be true to a part of a pixel.
    """
    if isinstance(engine, GpuEngine):
        return replace(ON_A_GPU[preset], mends_last=not for_pictures)(engine, first, second, both=both)
    from warpcli.flow import opencv

    return opencv.estimate(engine, (first, second), preset, 1 + both, for_pictures)
