"""Image files. The content decides how one is read, and the suffix how one is written."""

import importlib
import re
import warnings
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from warpcli.errors import FileError
from warpcli.io import flo
from warpcli.io.files import MAX_PIXELS, FormatError, PathLike, naming, read_file, write_file
from warpcli.io.picture import DTYPES, Picture, over_black, with_depth


@dataclass(frozen=True)
class ImageFormat:
    name: str
    module: str  # has `decode(data, max_pixels)` and `encode(picture)`; imported only when needed
    magic: bytes  # a regular expression
    suffixes: tuple[str, ...]
    dtypes: tuple[str, ...]  # the last one takes whatever the others cannot
    channels: Container[int]
    palette: bool = False

    @property
    def codec(self) -> ModuleType:
        return importlib.import_module(f"warpcli.io.{self.module}")


_INTEGERS = ("uint8", "uint16")
_ANY_CHANNELS = range(1, 1 << 16)
FORMATS = (
    ImageFormat("PNG", "png", rb"\x89PNG\r\n\x1a\n", (".png",), _INTEGERS, (1, 2, 3, 4), palette=True),
    ImageFormat("JPEG", "jpeg", rb"\xff\xd8\xff", (".jpg", ".jpeg"), ("uint8",), (1, 3)),
    ImageFormat("PPM", "pnm", rb"P[36]\s", (".ppm", ".pnm"), _INTEGERS, (1, 3)),
    ImageFormat("PGM", "pnm", rb"P[25]\s", (".pgm",), _INTEGERS, (1,)),
    ImageFormat("NumPy", "npy", rb"\x93NUMPY", (".npy",), DTYPES, _ANY_CHANNELS),
)
SUFFIXES = {suffix: image_format for image_format in FORMATS for suffix in image_format.suffixes}


def read_image(path: PathLike, *, max_pixels: int = MAX_PIXELS) -> np.ndarray:
    """Returns H,W for grey and otherwise H,W,C, upright and in the file's own depth. A palette becomes its colours."""
    return read_picture(path, max_pixels).without_palette().pixels


def write_image(path: PathLike, image: ArrayLike) -> None:
    """Writes H,W or H,W,C. Floats count as 0..1 in an integer format. The file appears whole or not at all."""
    pixels = np.asarray(image)
    if pixels.ndim not in (2, 3) or not pixels.size:
        raise ValueError(f"image has shape {pixels.shape}; expected H,W or H,W,C")
    if pixels.dtype.name not in DTYPES:
        raise TypeError(f"image has dtype {pixels.dtype}; expected uint8, uint16 or a float")
    data, losses = encode_picture(path, Picture.of(pixels.astype(pixels.dtype.name, copy=False)))
    for loss in losses:
        warnings.warn(f"{path}: {loss}", stacklevel=2)
    write_file(path, data)


def sniff(data: bytes | memoryview) -> ImageFormat | None:
    return next((found for found in FORMATS if re.match(found.magic, data, re.DOTALL)), None)


def read_picture(path: PathLike, max_pixels: int = MAX_PIXELS) -> Picture:
    data = read_file(path)
    with naming(path):
        if image_format := sniff(data):
            return image_format.codec.decode(data, max_pixels)
        if data[:4] == flo.MAGIC:
            raise FormatError("is a flow, not an image. The frame comes first, then the flow")
        names = ", ".join(known.name for known in FORMATS)
        raise FormatError(f"is not an image (it starts with {bytes(data[:8])!r}). The formats are {names}")


def format_for(path: PathLike) -> ImageFormat:
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise FileError(path, f"cannot write an image as '{suffix}'. End the name in one of {' '.join(SUFFIXES)}")
    return SUFFIXES[suffix]


def encode_picture(path: PathLike, picture: Picture) -> tuple[bytes, list[str]]:
    """The file's bytes, and a sentence for each thing that its format could not hold."""
    image_format = format_for(path)
    with naming(path):
        picture, losses = _fit(picture, image_format)
        return image_format.codec.encode(picture), losses


def _fit(picture: Picture, to: ImageFormat) -> tuple[Picture, list[str]]:
    losses = []
    if not to.palette:
        picture = picture.without_palette()
    if picture.alpha and picture.channels not in to.channels:
        losses.append(f"{to.name} has no alpha, so the picture was laid over black")
        picture = over_black(picture)
    if picture.channels not in to.channels:
        raise FormatError(f"{to.name} cannot hold {picture.channels} channels. Choose another suffix")
    pixels = picture.pixels[..., 0] if picture.pixels.shape[2:] == (1,) else picture.pixels
    if pixels.dtype.name not in to.dtypes:
        losses.append(f"{to.name} cannot hold {pixels.dtype.name}, so the picture was converted to {to.dtypes[-1]}")
        pixels = with_depth(pixels, to.dtypes[-1])
    return picture.with_pixels(pixels), losses
