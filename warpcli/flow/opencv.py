"""Flow on the CPU: OpenCV's dense inverse search, which starts from a guess by warpcli's own."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from warpcli.flow.geometry import lands_inside
from warpcli.ops.dis import Search
from warpcli.ops.engine import CpuEngine, Engine

Size = tuple[int, int]  # width and height, as OpenCV has them

_SMALLEST_SIDE = 32  # OpenCV crashes on a picture that is too small for its pyramid
_LARGE_PIXELS = 1_000_000  # from here on, a flow for pictures is searched at a third of the size, and not at half
_NEAR_THE_GUESS = 2  # in the search's pixels


class _Recipe(NamedTuple):
    divisor: int  # of the frames' sides
    patch: int
    stride: int
    steps: int  # of a patch's descent
    rounds: int  # of the refinement
    smoothness: float
    # OpenCV loses large motion. This search finds it, on copies with at most `guess_side` pixels a side.
    guess: Search | None = None
    guess_side: int = 0


_RECIPES = {
    "fast": _Recipe(4, patch=8, stride=4, steps=16, rounds=5, smoothness=20),
    "medium": _Recipe(2, 8, 4, 8, 5, 20, Search(skipped=0, stride=3, rounds=1, sweeps=3), guess_side=256),
    "best": _Recipe(1, 6, 2, 25, 10, 40, Search(skipped=0, stride=2, rounds=3, sweeps=4), guess_side=320),
}


def estimate(
    engine: Engine, greys: Sequence[np.ndarray], preset: str, count: int, for_pictures: bool
) -> list[np.ndarray]:
    """The flow from the first to the second and, if `count` is 2, the flow back."""
    recipe, (height, width) = _RECIPES[preset], greys[0].shape
    divisor = 3 if for_pictures and recipe.divisor == 2 and height * width >= _LARGE_PIXELS else recipe.divisor
    padding = [(0, max(_SMALLEST_SIDE * divisor - side, 0)) for side in (height, width)]
    greys = [np.pad(grey, padding, "edge") for grey in greys]
    whole = greys[0].shape[1], greys[0].shape[0]
    size = whole[0] // divisor, whole[1] // divisor
    pair = [cv2.resize(grey, size, interpolation=cv2.INTER_AREA) for grey in greys]
    guesses = _guess(engine, pair, recipe)
    flows = (
        _search(pair[n], pair[1 - n], recipe, _resized(guesses[n], size) if guesses else None) for n in range(count)
    )
    return [_resized(flow, whole)[:height, :width] for flow in flows]


def _guess(engine: Engine, pair: Sequence[np.ndarray], recipe: _Recipe) -> list[np.ndarray]:
    """Both ways. There is none without a compiler."""
    if not (recipe.guess and isinstance(engine, CpuEngine)):
        return []
    height, width = pair[0].shape
    share = min(recipe.guess_side / max(height, width), 1)
    size = max(round(width * share), 1), max(round(height * share), 1)
    first, second = (cv2.resize(grey, size, interpolation=cv2.INTER_AREA) for grey in pair)
    return recipe.guess(engine, first, second, both=True)


def _search(first: np.ndarray, second: np.ndarray, recipe: _Recipe, guess: np.ndarray | None) -> np.ndarray:
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    search.setFinestScale(0)
    search.setPatchSize(recipe.patch)
    search.setPatchStride(recipe.stride)
    search.setGradientDescentIterations(recipe.steps)
    search.setVariationalRefinementIterations(recipe.rounds)
    search.setVariationalRefinementAlpha(recipe.smoothness)
    if guess is None:
        return search.calc(first, second, None)  # type: ignore[call-overload]
    flow = search.calc(first, second, guess.copy())  # each patch of each level tries the guess too
    # It finds some match even for a pixel that has left the frame.
    leaving = np.nonzero(~lands_inside(guess))
    is_far = np.abs(flow[leaving] - guess[leaving]).max(axis=1, keepdims=True) > _NEAR_THE_GUESS
    flow[leaving] = np.where(is_far, guess[leaving], flow[leaving])
    return flow


def _resized(flow: np.ndarray, size: Size) -> np.ndarray:
    """Larger, or the same. The vectors are scaled first, while they are few."""
    return cv2.resize(cv2.transform(flow, np.diag(np.divide(size, flow.shape[1::-1]))), size)
