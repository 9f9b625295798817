"""A frame of video as it is stored: planes of luma and chroma, and what their samples mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from warpcli.io.files import FormatError
from warpcli.io.images.exif import FLIPS, turn
from warpcli.io.images.picture import Pixels

# FFmpeg's name for a chroma location: where the sample lies in its block of 2x2, in pixels from the first.
SITES = {
    "left": (0.0, 0.5),
    "center": (0.5, 0.5),
    "topleft": (0.0, 0.0),
    "top": (0.5, 0.0),
    "bottomleft": (0.0, 1.0),
    "bottom": (0.5, 1.0),
}
_SAMPLINGS = {(1, 1): "444", (2, 1): "422", (2, 2): "420", (1, 2): "440"}
# H.273's code for a matrix: the weights of red and of blue. An untagged video (2) is BT.601, as FFmpeg reads it.
_WEIGHTS = {
    1: (0.2126, 0.0722),
    4: (0.3, 0.11),
    7: (0.212, 0.087),
    **dict.fromkeys((0, 2, 3, 5, 6), (0.299, 0.114)),
    **dict.fromkeys((9, 10), (0.2627, 0.0593)),
}
_YCGCO = 8


@dataclass(frozen=True)
class PlaneFormat:
    steps: tuple[int, int]  # the pixels that share a chroma sample, along x and y
    sites: tuple[float, float]  # where the first chroma sample lies, in pixels from the first luma sample
    bits: int
    matrix: int  # H.273's code
    full_range: bool

    def name(self, alpha: bool) -> str:
        return f"yuv{'a' * alpha}{_SAMPLINGS[self.steps]}p{f'{self.bits}le' if self.bits > 8 else ''}"

    @property
    def top(self) -> int:
        return 2**self.bits - 1

    @property
    def black(self) -> tuple[int, int, int]:
        return 0 if self.full_range else 16 << self.bits - 8, 128 << self.bits - 8, 128 << self.bits - 8

    @cached_property
    def to_unit(self) -> np.ndarray:
        """4,4: from (Y, U, V, 1) as stored, to luma as 0..1 and chroma as -0.5..0.5."""
        spans = np.array([self.top] * 3 if self.full_range else [span << self.bits - 8 for span in (219, 224, 224)])
        return np.vstack([np.column_stack([np.diag(1 / spans), -np.array(self.black) / spans]), [0, 0, 0, 1]])

    @cached_property
    def to_rgb(self) -> np.ndarray:
        """4,4: from (Y, U, V, 1) as stored, to (R, G, B, 1) as 0..1."""
        from_rgb = np.eye(4)
        if self.matrix == _YCGCO:
            from_rgb[:3, :3] = [[0.25, 0.5, 0.25], [-0.25, 0.5, -0.25], [0.5, 0, -0.5]]
        elif self.matrix in _WEIGHTS:
            red, blue = _WEIGHTS[self.matrix]
            luma = np.array([red, 1 - red - blue, blue])
            from_rgb[:3, :3] = [luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)]
        else:
            raise FormatError(f"has colours that cannot be converted to RGB (H.273's matrix {self.matrix})")
        return np.linalg.inv(from_rgb) @ self.to_unit

    @cached_property
    def from_rgb(self) -> np.ndarray:
        return np.linalg.inv(self.to_rgb)


@dataclass(frozen=True)
class Yuv:
    planes: tuple[Pixels, ...]  # Y, U and V, and alpha if there is any
    format: PlaneFormat

    @property
    def channels(self) -> int:
        return len(self.planes)

    @property
    def alpha(self) -> bool:
        return len(self.planes) == 4

    def with_colours(self, planes: Sequence[Pixels]) -> "Yuv":
        """Other Y, U and V, and the same alpha."""
        return replace(self, planes=(*planes, *self.planes[3:]))

    def turned(self, orientation: int) -> "Yuv":
        """By an EXIF orientation. The chroma's site turns with it."""
        if orientation == 1:
            return self
        planes, order = tuple(turn(plane, orientation) for plane in self.planes), -1 if orientation >= 5 else 1
        steps, sites = self.format.steps[::order], self.format.sites[::order]
        x, y = (
            (size - 1) % step - site if flipped else site
            for size, step, site, flipped in zip(planes[0].shape[::-1], steps, sites, FLIPS[orientation], strict=True)
        )
        return Yuv(planes, replace(self.format, steps=(steps[0], steps[1]), sites=(x, y)))
