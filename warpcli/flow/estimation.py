"""Optical flow by dense inverse search: warpcli's own on a GPU, and OpenCV's on the CPU."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from warpcli.flow.geometry import lands_inside
from warpcli.io.images.picture import DTYPES, with_depth
from warpcli.ops.arrays import Array
from warpcli.ops.checks import check_dtype
from warpcli.ops.dis import Search
from warpcli.ops.engine import CpuEngine, Engine, GpuEngine, open_engine
from warpcli.ops.grey import Grey
from warpcli.ops.jit.cpu import usable_cores

Preset = Literal["fast", "medium", "best"]
LONGEST_SIDE = 32766
WHITE_PERCENTILE = 99.9
_SMALLEST_SIDE = 64  # OpenCV crashes on a picture that is too small for its pyramid

ON_A_GPU = {
    "fast": Search(skipped=2, stride=3, rounds=2, sweeps=3),
    "medium": Search(skipped=1, stride=2, rounds=4, sweeps=4),
    "best": Search(skipped=0, stride=2, rounds=5, sweeps=5),
}
# OpenCV loses large motion, so the same search first gives it a guess, from copies with at most so many pixels a side.
_GUESSES = {
    "medium": (Search(skipped=0, stride=3, rounds=1, sweeps=3), 256),
    "best": (Search(skipped=0, stride=2, rounds=3, sweeps=4), 320),
}
_NEAR_THE_GUESS = 2  # in pixels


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
        white = max(*(float(np.percentile(colours[::4, ::4], WHITE_PERCENTILE)) for colours in pair), 1e-6)
        pair = [with_depth(colours / white, np.uint8) for colours in pair]
    return [Grey()(engine, engine.upload(colours)) for colours in pair]


def estimate(engine: Engine, first: Array, second: Array, preset: Preset, *, both: bool = False) -> list[Array]:
    """The flow from `first` to `second`, which are H,W of uint8, and with `both` the flow back. They stay on a GPU."""
    if isinstance(engine, GpuEngine):
        return ON_A_GPU[preset](engine, first, second, both=both)
    height, width = first.shape
    padding = [(0, max(_SMALLEST_SIDE - side, 0)) for side in (height, width)]
    pair = [np.pad(grey, padding, "edge") for grey in (first, second)]
    has_guess = preset in _GUESSES and isinstance(engine, CpuEngine)  # there is none without a compiler
    guesses = _guess(engine, pair, *_GUESSES[preset], both) if has_guess else [None] * (1 + both)
    return [_by_opencv(pair[n], pair[1 - n], preset, guess)[:height, :width] for n, guess in enumerate(guesses)]


def _guess(engine: Engine, pair: list[np.ndarray], search: Search, most: int, both: bool) -> list[np.ndarray]:
    import cv2

    size = np.array(pair[0].shape[::-1])
    small = -(-size // 2 ** max(int(np.ceil(np.log2(size.max() / most))), 0))
    first, second = (cv2.resize(grey, small.tolist(), interpolation=cv2.INTER_AREA) for grey in pair)
    return [
        cv2.resize(flow * np.float32(size / small), size.tolist()) for flow in search(engine, first, second, both=both)
    ]


def _by_opencv(first: np.ndarray, second: np.ndarray, preset: Preset, guess: np.ndarray | None) -> np.ndarray:
    import cv2

    search = cv2.DISOpticalFlow.create(
        cv2.DISOPTICAL_FLOW_PRESET_FAST if preset == "fast" else cv2.DISOPTICAL_FLOW_PRESET_MEDIUM
    )
    if preset == "best":  # down to full size, with smaller patches and a stiffer refinement
        search.setFinestScale(0)
        search.setPatchSize(6)
        search.setPatchStride(2)
        search.setVariationalRefinementIterations(10)
        search.setVariationalRefinementAlpha(40)
    if guess is None:
        return search.calc(first, second, None)  # type: ignore[call-overload]
    flow = search.calc(first, second, guess.copy())  # each patch of each level tries the guess too
    # It finds some match even for a pixel that has left the frame.
    leaving = np.nonzero(~lands_inside(guess))
    is_far = np.abs(flow[leaving] - guess[leaving]).max(axis=1, keepdims=True) > _NEAR_THE_GUESS
    flow[leaving] = np.where(is_far, guess[leaving], flow[leaving])
    return flow
