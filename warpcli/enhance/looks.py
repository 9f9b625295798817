"""What every model is to the rest of the program: it reads a picture, and turns a reading into a look."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from warpcli.io.images.picture import white, with_depth
from warpcli.ops.bilateral import Form
from warpcli.ops.bilateral.guides import LearntGuide
from warpcli.ops.resize import nearest


class Look(NamedTuple):
    grid: np.ndarray  # K,D,Gh,Gw
    guide: LearntGuide | None = None  # None: the form's own, which for affine maps is the luma
    form: Form = "affine"


@dataclass
class Reading:
    """What a model makes of a frame, in two parts that can each be averaged over frames.

    A video holds the overall part steady, while the local part follows what moves.
    """

    find_overall: Callable[[], np.ndarray]  # a function, since most frames of a video never need it
    local: np.ndarray

    @cached_property
    def overall(self) -> np.ndarray:
        return self.find_overall()


class Model(Protocol):
    view_side: int

    @property
    def resting(self) -> np.ndarray:
        """The overall reading of a picture that needs no correction."""

    def read(self, view: np.ndarray, opacity: np.ndarray | None = None) -> Reading:
        """Each is from `view_of`."""

    def dimmed(self, overall: np.ndarray, share: float) -> np.ndarray:
        """The overall reading that gives the same result, faded to this share, from the picture so faded."""

    def look(self, reading: Reading) -> Look: ...


def view_of(pixels: np.ndarray, side: int) -> np.ndarray:
    """What a model sees of a picture, as floats. A smoother filter changes what the authors' models predict."""
    small = nearest(pixels, side, side)
    if small.dtype.kind == "u":
        return np.divide(small, white(small.dtype), dtype=np.float32)
    return np.nan_to_num(with_depth(small, np.float32), posinf=1, neginf=0)
