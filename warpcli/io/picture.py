"""An image together with what its file said about it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

DTYPES = ("uint8", "uint16", "float16", "float32", "float64")


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray  # H,W or H,W,C, upright; indices where there is a palette
    alpha: bool = False  # the last channel is opacity
    premultiplied: bool = False  # the colours are already multiplied by it
    palette: np.ndarray | None = None  # uint8 RGB or RGBA, a row for each index
    icc: bytes | None = None
    exif: bytes | None = None  # from the TIFF header on
    png_chunks: tuple[tuple[bytes, bytes], ...] = ()  # gamma, primaries and the like

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Picture":
        """Takes two channels as grey and alpha, and four as RGBA."""
        return cls(pixels, alpha=pixels.ndim == 3 and pixels.shape[2] in (2, 4))

    @property
    def channels(self) -> int:
        return 1 if self.pixels.ndim == 2 else self.pixels.shape[2]

    @property
    def colours(self) -> np.ndarray:
        """H,W,C without the alpha."""
        return np.atleast_3d(self.pixels)[..., : self.channels - self.alpha]

    def with_pixels(self, pixels: np.ndarray) -> "Picture":
        return replace(self, pixels=pixels)

    def recoloured(self, change: Callable[[np.ndarray], np.ndarray]) -> "Picture":
        """Puts the H,W,C colours through `change`, and keeps the alpha."""
        picture = self.without_palette()
        colours, alpha, dtype = picture.colours, picture.pixels[..., -1:], picture.pixels.dtype
        if picture.premultiplied:
            opacity = np.where(alpha > 0, alpha, white(dtype)) / np.float32(white(dtype))
            changed = quantise(change(quantise(colours / opacity, dtype)) * opacity, dtype)
            changed = np.where(alpha > 0, changed, colours if changed.shape == colours.shape else 0)
        else:
            changed = change(colours)
        pixels = np.dstack([changed, alpha]) if picture.alpha else changed
        icc = picture.icc if changed.shape == colours.shape else None  # a profile is for grey or for colour
        return replace(
            picture, pixels=pixels if pixels.shape[2] > 1 or self.pixels.ndim > 2 else pixels[..., 0], icc=icc
        )

    def without_palette(self) -> "Picture":
        if self.palette is None:
            return self
        pixels = self.palette.take(self.pixels, axis=0, mode="clip")
        return replace(self, pixels=pixels, palette=None, alpha=self.palette.shape[1] == 4)


def size_of(array: np.ndarray) -> str:
    return f"{array.shape[1]}x{array.shape[0]}"


def white(dtype: DTypeLike) -> int:
    return np.iinfo(dtype).max if np.dtype(dtype).kind == "u" else 1  # type: ignore[type-var]


def quantise(values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Floats to `dtype`, unscaled. Integers round to nearest and saturate."""
    if np.dtype(dtype).kind == "u":
        values = np.rint(np.nan_to_num(values).clip(0, white(dtype)))
    with np.errstate(over="ignore"):
        return values.astype(dtype)


def with_depth(pixels: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """The same picture in another dtype: white stays white."""
    if pixels.dtype == dtype:
        return pixels
    values = pixels.astype(np.result_type(pixels.dtype, dtype, np.float32))
    with np.errstate(over="ignore"):
        return quantise(values * white(dtype) / white(pixels.dtype), dtype)


def over_black(picture: Picture) -> Picture:
    colours, dtype = picture.colours, picture.pixels.dtype
    if not picture.premultiplied:
        colours = quantise(colours * (picture.pixels[..., -1:] / np.float32(white(dtype))), dtype)
    return replace(picture, pixels=colours, alpha=False, premultiplied=False)
