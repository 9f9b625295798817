"""Image files. The content decides how one is read, and the suffix how one is written."""

import importlib
import re
import warnings
from collections.abc import Container
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from warpcli.errors import FileError
from warpcli.io.files import MAX_PIXELS, FormatError, PathLike, naming, read_file, write_file
from warpcli.io.images.picture import DTYPES, Picture, Pixels, over_black, with_depth
from warpcli.warning import warn


@dataclass(frozen=True)
class ImageFormat:
    name: str
    module: str  # has `decode(data, max_pixels)` and `encode(picture)`; imported only when needed
    magic: bytes  # a regular expression
    suffixes: tuple[str, ...]
    dtypes: tuple[str, ...]  # the last one takes whatever the others cannot
    channels: Container[int]
    palette: int = 0  # the most channels that a palette may have
    profile: bool = False  # it holds an ICC profile
    premultiplied: bool | None = False  # None: either

    @property
    def codec(self) -> ModuleType:
        return importlib.import_module(f"warpcli.io.images.{self.module}")


class JpegCodec(Protocol):
    """A GPU's, for the pixels alone. It gives None for what it cannot do, which the CPU then does."""

    def decode(self, data: memoryview, shape: tuple[int, ...]) -> Pixels | None: ...

    def encode(self, pixels: Pixels, quality: int) -> memoryview | None: ...


_INTEGERS = ("uint8", "uint16")
_ANY_CHANNELS = range(1, 1 << 16)
FORMATS = (
    ImageFormat("PNG", "png", rb"\x89PNG\r\n\x1a\n", (".png",), _INTEGERS, (1, 2, 3, 4), palette=4, profile=True),
    ImageFormat("JPEG", "jpeg", rb"\xff\xd8\xff", (".jpg", ".jpeg"), ("uint8",), (1, 3), profile=True),
    ImageFormat("PPM", "pnm", rb"P[36]\s", (".ppm", ".pnm"), _INTEGERS, (1, 3)),
    ImageFormat("PGM", "pnm", rb"P[25]\s", (".pgm",), _INTEGERS, (1,)),
    ImageFormat("TIFF", "tiff", rb"II[*+]\0|MM\0[*+]", (".tif", ".tiff"), DTYPES, _ANY_CHANNELS, 3, True, None),
    ImageFormat("WebP", "webp", rb"RIFF....WEBP", (".webp",), ("uint8",), (3, 4), profile=True),
    ImageFormat("BMP", "bmp", rb"BM.{12}.\0\0\0", (".bmp",), ("uint8",), (1, 3, 4), palette=3),
    ImageFormat("GIF", "gif", rb"GIF8[79]a", (".gif",), ("uint8",), (1, 3), palette=4),
    ImageFormat("EXR", "exr", rb"v/1\x01", (".exr",), ("float16", "float32"), (1, 2, 3, 4), premultiplied=True),
    ImageFormat("PFM", "pfm", rb"P[Ff]\s", (".pfm",), ("float32",), (1, 3)),
    ImageFormat("NumPy", "npy", rb"\x93NUMPY", (".npy",), DTYPES, _ANY_CHANNELS, premultiplied=None),
)
SUFFIXES = {suffix: image_format for image_format in FORMATS for suffix in image_format.suffixes}
JPEG = SUFFIXES[".jpg"]


def read_image(path: PathLike, *, max_pixels: int = MAX_PIXELS) -> np.ndarray:
    """Returns H,W for grey and otherwise H,W,C, upright and in the file's own depth. A palette becomes its colours."""
    return read_picture(path, max_pixels).without_palette().pixels


def write_image(path: PathLike, image: ArrayLike) -> None:
    """Writes H,W or H,W,C. Floats count as 0..1 in an integer format. The file appears whole or not at all."""
    pixels = np.asarray(image)
    if pixels.ndim not in (2, 3) or not pixels.size:
        raise ValueError(f"image has shape {pixels.shape}; expected H,W or H,W,C")
    if (
        pixels.ndim == 3
        and pixels.shape[0] <= 4
        and pixels.shape[2] not in format_for(path).channels
        and pixels.shape[2] > 4
    ):
        raise ValueError(f"image has shape {pixels.shape}; expected H,W or H,W,C, with the channels last")
    if pixels.dtype.name not in DTYPES:
        raise TypeError(f"image has dtype {pixels.dtype}; expected uint8, uint16 or a float")
    data, losses = encode_picture(path, Picture.of(pixels.astype(pixels.dtype.name, copy=False)))
    for loss in losses:
        warnings.warn(f"{path}: {loss}", stacklevel=2)
    write_file(path, data)


def sniff(data: bytes | memoryview) -> ImageFormat | None:
    return next((found for found in FORMATS if re.match(found.magic, data, re.DOTALL)), None)


def read_picture(path: PathLike, max_pixels: int = MAX_PIXELS, jpeg: JpegCodec | None = None) -> Picture:
    data = read_file(path)
    with naming(path):
        if image_format := sniff(data):
            picture = image_format.codec.decode(data, max_pixels, *([jpeg] if image_format is JPEG else []))
            if picture.caveat:
                warn(f"{path}: {picture.caveat}", stacklevel=3)
            return picture
        if data[:4] == b"PIEH":
            raise FormatError("is a flow, not an image. The frame comes first, then the flow")
        names = ", ".join(known.name for known in FORMATS)
        raise FormatError(f"is not an image (it starts with {bytes(data[:8])!r}). The formats are {names}")


def format_for(path: PathLike) -> ImageFormat:
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise FileError(path, f"cannot write an image as '{suffix}'. End the name in one of {' '.join(SUFFIXES)}")
    return SUFFIXES[suffix]


def encode_picture(path: PathLike, picture: Picture, jpeg: JpegCodec | None = None) -> tuple[bytes, list[str]]:
    """The file's bytes, and a sentence for each thing that its format could not hold."""
    image_format = format_for(path)
    with naming(path):
        picture, losses = _fit(picture, image_format)
        return image_format.codec.encode(picture, *([jpeg] if image_format is JPEG else [])), losses


def _fit(picture: Picture, to: ImageFormat) -> tuple[Picture, list[str]]:
    losses = []
    if picture.palette is not None and picture.palette.shape[1] > to.palette:
        picture = picture.without_palette()
    if (
        picture.channels - picture.alpha == 1
        and picture.channels not in to.channels
        and picture.channels + 2 in to.channels
    ):
        picture = replace(
            picture, pixels=np.atleast_3d(picture.pixels)[..., [0, 0, 0, 1][: picture.channels + 2]], icc=None
        )
    if picture.alpha and picture.channels not in to.channels:
        losses.append(f"{to.name} has no alpha, so the picture was laid over black")
        picture = over_black(picture)
    if picture.channels not in to.channels:
        raise FormatError(f"{to.name} cannot hold {picture.channels} channels. Choose another suffix")
    if picture.icc and not to.profile:
        losses.append(f"{to.name} has no place for the ICC profile, so the colours may look different")
    if to.name == "GIF" and (
        picture.channels == 3 or (picture.palette is not None and (picture.palette[:, 3:] % 255).any())
    ):
        losses.append("GIF holds only 256 colours, each opaque or clear, so the picture may have been reduced")
    own = picture.pixels.dtype.name
    dtype = own if own in to.dtypes else to.dtypes[-1]
    if dtype != own:
        clipped = ", clipped to 0..1" if own not in _INTEGERS and dtype in _INTEGERS else ""
        losses.append(f"{to.name} cannot hold {own}, so the picture was converted to {dtype}{clipped}")
    if to.premultiplied is not None and picture.alpha and picture.premultiplied != to.premultiplied:
        picture = picture.with_pixels(with_depth(picture.pixels, np.float32)).with_premultiplied(to.premultiplied)
    pixels = picture.pixels[..., 0] if picture.pixels.shape[2:] == (1,) else picture.pixels
    return picture.with_pixels(with_depth(pixels, dtype)), losses
