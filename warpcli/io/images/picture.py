"""An image together with what its file said about it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from warpcli.io.images.metadata import Metadata

ONLY_THE_FIRST = "holds several pictures, and only the first is used"
DTYPES = ("uint8", "uint16", "float16", "float32", "float64")
_BRIGHTEST_EDGE = 16  # times white

# A NumPy array or, within a job, an array on a GPU. That has views but no arithmetic, and `np.asarray` fetches it.
Pixels: TypeAlias = Any


class Layer(NamedTuple):
    """A channel beside a picture's colours and alpha: one of an EXR's, or a TIFF's spare sample."""

    name: str
    pixels: np.ndarray  # H,W
    part: int | None = None  # of an EXR
    is_label: bool = False  # its values are names, which must not be blended
    group: str = ""  # what the user knows it by, such as `diffuse` for `diffuse.R`

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> "Layer":
        """By a function that only copies values. The kernels take no uint32, so its bits go as two uint16."""
        if self.pixels.itemsize != 4:
            return self._replace(pixels=move(self.pixels))
        halves = np.ascontiguousarray(self.pixels)[..., None].view(np.uint16)
        return self._replace(pixels=np.ascontiguousarray(move(halves)).view(self.pixels.dtype)[..., 0])


@dataclass(frozen=True)
class Picture:
    pixels: Pixels  # H,W or H,W,C, upright; indices where there is a palette
    alpha: bool = False  # the last channel is opacity
    premultiplied: bool = False  # the colours are already multiplied by it
    palette: np.ndarray | None = None  # uint8 RGB or RGBA, a row for each index
    layers: tuple[Layer, ...] = ()
    metadata: Metadata = Metadata()
    caveat: str | None = None  # what the user should be told of the file
    was_turned: bool = False  # its file stores it another way up
    as_jpeg: bytes | None = None  # the file that these very pixels came from: encoding them again would change them

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Picture":
        """Takes two channels as grey and alpha, and four as RGBA."""
        return cls(pixels, alpha=pixels.ndim == 3 and pixels.shape[2] in (2, 4))

    @classmethod
    def mask(cls, where: np.ndarray) -> "Picture":
        return cls(where.astype(np.uint8) * np.uint8(255))

    @property
    def bits(self) -> int:
        """The depth of its source, which its dtype may exceed."""
        return min(8 * self.pixels.dtype.itemsize, self.metadata.bits or 64)

    @property
    def channels(self) -> int:
        return 1 if self.pixels.ndim == 2 else self.pixels.shape[2]

    @property
    def colours(self) -> Pixels:
        """H,W,C without the alpha."""
        return self.pixels[..., None] if self.pixels.ndim == 2 else self.pixels[..., : self.channels - self.alpha]

    @property
    def has_spare_samples(self) -> bool:
        return bool(self.layers) and self.layers[0].part is None

    @property
    def samples(self) -> Pixels:
        """The pixels, and after them any spare samples."""
        if not self.has_spare_samples:
            return self.pixels
        return np.dstack([self.pixels, *(with_depth(layer.pixels, self.pixels.dtype) for layer in self.layers)])

    def with_metadata(self, **fields: Any) -> "Picture":
        return replace(self, metadata=replace(self.metadata, **fields))

    def with_pixels(self, pixels: Pixels) -> "Picture":
        return self if pixels is self.pixels else replace(self, pixels=pixels)

    def recoloured(self, change: Callable[[Pixels], Pixels]) -> "Picture":
        """Puts the H,W,C colours through `change`, and keeps the alpha."""
        picture = self.without_palette()
        changed = change(picture.straight_colours)
        if picture.alpha and picture.premultiplied:
            changed = quantise(changed * picture._coverage, changed.dtype)
        pixels = np.dstack([changed, picture.pixels[..., -1:]]) if picture.alpha else changed
        # A profile is for grey or for colour.
        tags = self.metadata if changed.shape == picture.colours.shape else replace(self.metadata, icc=None)
        pixels = pixels if pixels.shape[2] > 1 or self.pixels.ndim > 2 else pixels[..., 0]
        return replace(picture, pixels=pixels, metadata=tags)

    @property
    def straight_colours(self) -> Pixels:
        return _divided(self.colours, self._coverage) if self.alpha and self.premultiplied else self.colours

    @property
    def _coverage(self) -> np.ndarray:
        """What premultiplied colours were multiplied by. A glow has light but next to no alpha, and never was."""
        alpha = self.pixels[..., -1:]
        is_glow = self.colours.max(axis=2, keepdims=True) / np.float32(_BRIGHTEST_EDGE) > alpha
        return np.where(is_glow, np.float32(1), alpha / np.float32(white(alpha.dtype)))

    def with_premultiplied(self, wanted: bool) -> "Picture":
        if not self.alpha or self.premultiplied == wanted:
            return self
        alpha, dtype = self.pixels[..., -1:], self.pixels.dtype
        opacity = alpha / np.float32(white(dtype))
        with np.errstate(all="ignore"):
            colours = quantise(self.colours * opacity, dtype) if wanted else _divided(self.colours, opacity)
        return replace(self, pixels=np.dstack([colours, alpha]), premultiplied=wanted)

    def without_palette(self) -> "Picture":
        if self.palette is None:
            return self
        pixels = self.palette.take(self.pixels, axis=0, mode="clip")
        return replace(self, pixels=pixels, palette=None, alpha=self.palette.shape[1] == 4)


def _divided(colours: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        straight = colours / np.where(opacity > 0, opacity, 1)
    if colours.dtype.kind == "f":  # a trace of alpha would make a half float infinite
        straight = np.where(np.isfinite(colours), straight.clip(-(top := np.finfo(colours.dtype).max), top), colours)
    return quantise(straight, colours.dtype)


def size_of(array: Pixels) -> str:
    return f"{array.shape[1]}x{array.shape[0]}"


def white(dtype: DTypeLike) -> int:
    return np.iinfo(dtype).max if np.dtype(dtype).kind == "u" else 1  # type: ignore[type-var]


def quantise(values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Floats to `dtype`, unscaled. Integers round to nearest and saturate."""
    if np.dtype(dtype).kind == "u":
        values = np.rint(np.nan_to_num(values).clip(0, white(dtype)))
    with np.errstate(over="ignore"):
        return values.astype(dtype)


def with_depth(pixels: Pixels, dtype: DTypeLike) -> Pixels:
    """The same picture in another dtype: white stays white."""
    if pixels.dtype == dtype:
        return pixels
    values = np.asarray(pixels).astype(np.result_type(pixels.dtype, dtype, np.float32))
    with np.errstate(over="ignore"):
        return quantise(values * white(dtype) / white(pixels.dtype), dtype)


def widened(pixels: np.ndarray, bits: int) -> np.ndarray:
    """Samples that use only so many bits of their integers, as ones that use them all."""
    if pixels.dtype.kind != "u" or not 1 < bits < 8 * pixels.itemsize:
        return pixels
    return quantise(np.arange(2**bits) * (white(pixels.dtype) / (2**bits - 1)), pixels.dtype).take(pixels, mode="clip")


def over_black(picture: Picture) -> Picture:
    return replace(picture, pixels=picture.with_premultiplied(True).colours, alpha=False, premultiplied=False)
