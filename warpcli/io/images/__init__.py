"""Image files. The content decides how one is read, and the suffix how one is written."""

import warnings
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from warpcli.errors import FileError
from warpcli.io.files import MAX_PIXELS, FormatError, PathLike, naming, read_file, write_file
from warpcli.io.images.fitting import fit
from warpcli.io.images.formats import FORMATS, JPEG, RAW, RAW_SUFFIXES, SUFFIXES, TIFF, ImageFormat, sniff
from warpcli.io.images.picture import DTYPES, Picture, Pixels
from warpcli.warning import warn


class JpegCodec(Protocol):
    """A GPU's, for the pixels alone. It gives None for what it cannot do, which the CPU then does."""

    def decode(self, data: memoryview, shape: tuple[int, ...]) -> Pixels | None: ...

    def encode(self, pixels: Pixels, quality: int) -> memoryview | None: ...


def read_image(path: PathLike, *, max_pixels: int = MAX_PIXELS) -> np.ndarray:
    """Returns H,W for grey and otherwise H,W,C, upright and in the file's own depth.

    Alpha is straight, as `write_image` takes it. A palette becomes its colours.
    """
    return read_picture(path, max_pixels).without_palette().with_premultiplied(False).samples


def write_image(path: PathLike, image: ArrayLike) -> None:
    """Writes H,W or H,W,C. Floats count as 0..1 in an integer format. The file appears whole or not at all."""
    pixels = as_pixels(image)
    if pixels.ndim == 3 and pixels.shape[0] <= 4 < pixels.shape[2] and pixels.shape[2] not in format_for(path).channels:
        raise ValueError(f"image has shape {pixels.shape}; expected H,W or H,W,C, with the channels last")
    data, losses = encode_picture(path, Picture.of(pixels))
    for loss in losses:
        warnings.warn(f"{path}: {loss}", stacklevel=2)
    write_file(path, data)


def as_pixels(image: ArrayLike) -> np.ndarray:
    """A user's image, checked, and in this machine's byte order."""
    pixels = np.asarray(image)
    if pixels.ndim not in (2, 3) or not pixels.size:
        raise ValueError(f"image has shape {pixels.shape}; expected H,W or H,W,C")
    if pixels.dtype.name not in DTYPES:
        raise TypeError(f"image has dtype {pixels.dtype}; expected uint8, uint16 or a float")
    return pixels.astype(pixels.dtype.name, copy=False)


def read_picture(path: PathLike, max_pixels: int = MAX_PIXELS, jpeg: JpegCodec | None = None) -> Picture:
    data = read_file(path)
    image_format = sniff(data)
    # Many a raw file looks like a TIFF of its preview, and some look like nothing.
    if Path(path).suffix.lower() in RAW_SUFFIXES and image_format in (TIFF, None):
        image_format = RAW
    with naming(path):
        if image_format:
            picture = image_format.codec.decode(data, max_pixels, *([jpeg] if image_format is JPEG else []))
            if picture.caveat:
                warn(f"{path}: {picture.caveat}", stacklevel=3)
            return picture
        if data[:4] == b"PIEH":
            raise FormatError("is a flow, not an image. warp takes the frame first, then the flow")
        names = ", ".join(known.name for known in FORMATS)
        raise FormatError(f"is not an image of a supported format (it starts with {bytes(data[:8])!r}): {names}")


def format_for(path: PathLike) -> ImageFormat:
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise FileError(path, f"cannot write an image as '{suffix}'. End the name in one of {' '.join(SUFFIXES)}")
    return SUFFIXES[suffix]


def encode_picture(
    path: PathLike, picture: Picture, jpeg: JpegCodec | None = None, quality: int | None = None
) -> tuple[bytes, list[str]]:
    """The file's bytes, and a sentence for each thing that its format could not hold."""
    image_format = format_for(path)
    if image_format is JPEG and picture.as_jpeg and not quality:
        return picture.as_jpeg, []
    options = [quality] * image_format.lossy + [jpeg] * (image_format is JPEG)
    with naming(path):
        picture, losses = fit(picture, image_format)
        return image_format.codec.encode(picture, *options), losses
