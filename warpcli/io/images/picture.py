"""An image together with what its file said about it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

ONLY_THE_FIRST = "holds several pictures, and only the first is used"
DTYPES = ("uint8", "uint16", "float16", "float32", "float64")

# A NumPy array or, within a job, an array on a GPU. That has views but no arithmetic, and `np.asarray` fetches it.
Pixels: TypeAlias = Any


@dataclass(frozen=True)
class Picture:
    pixels: Pixels  # H,W or H,W,C, upright; indices where there is a palette
    alpha: bool = False  # the last channel is opacity
    premultiplied: bool = False  # the colours are already multiplied by it
    palette: np.ndarray | None = None  # uint8 RGB or RGBA, a row for each index
    icc: bytes | None = None
    exif: bytes | None = None  # from the TIFF header on
    png_chunks: tuple[tuple[bytes, bytes], ...] = ()  # gamma, primaries and the like
    caveat: str | None = None  # what the user should be told of the file
    as_jpeg: bytes | None = None  # the file that these very pixels came from: encoding them again would change them

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Picture":
        """Takes two channels as grey and alpha, and four as RGBA."""
        return cls(pixels, alpha=pixels.ndim == 3 and pixels.shape[2] in (2, 4))

    @classmethod
    def mask(cls, where: np.ndarray) -> "Picture":
        return cls(where.astype(np.uint8) * np.uint8(255))

    @property
    def channels(self) -> int:
        return 1 if self.pixels.ndim == 2 else self.pixels.shape[2]

    @property
    def colours(self) -> Pixels:
        """H,W,C without the alpha."""
        return self.pixels[..., None] if self.pixels.ndim == 2 else self.pixels[..., : self.channels - self.alpha]

    def with_pixels(self, pixels: Pixels) -> "Picture":
        return replace(self, pixels=pixels)

    def recoloured(self, change: Callable[[Pixels], Pixels]) -> "Picture":
        """Puts the H,W,C colours through `change`, and keeps the alpha."""
        picture = self.without_palette()
        straight = picture.with_premultiplied(False)
        changed = change(straight.colours)
        pixels = np.dstack([changed, straight.pixels[..., -1:]]) if picture.alpha else changed
        icc = picture.icc if changed.shape == picture.colours.shape else None  # a profile is for grey or for colour
        pixels = pixels if pixels.shape[2] > 1 or self.pixels.ndim > 2 else pixels[..., 0]
        return replace(straight, pixels=pixels, icc=icc).with_premultiplied(picture.premultiplied)

    def with_premultiplied(self, wanted: bool) -> "Picture":
        if not self.alpha or self.premultiplied == wanted:
            return self
        alpha, dtype = self.pixels[..., -1:], self.pixels.dtype
        opacity = alpha / np.float32(white(dtype))
        with np.errstate(all="ignore"):
            colours = self.colours * opacity if wanted else self.colours / np.where(opacity > 0, opacity, 1)
        return replace(self, pixels=np.dstack([quantise(colours, dtype), alpha]), premultiplied=wanted)

    def without_palette(self) -> "Picture":
        if self.palette is None:
            return self
        pixels = self.palette.take(self.pixels, axis=0, mode="clip")
        return replace(self, pixels=pixels, palette=None, alpha=self.palette.shape[1] == 4)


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


def over_black(picture: Picture) -> Picture:
    return replace(picture, pixels=picture.with_premultiplied(True).colours, alpha=False, premultiplied=False)
