"""Images in .npy files."""

import numpy as np

from warpcli.io.files import FormatError, check_size
from warpcli.io.images.picture import DTYPES, Picture
from warpcli.io.npy import dump, load


def decode(data: memoryview, max_pixels: int) -> Picture:
    """No channel is taken for alpha: four channels may as well be a feature map."""
    pixels = load(data)
    if pixels.ndim not in (2, 3):
        raise FormatError(f"has shape {pixels.shape}; an image in a .npy is H,W or H,W,C")
    check_size(pixels.shape[1], pixels.shape[0], max_pixels)
    return Picture(as_pixels(pixels))


def as_pixels(values: np.ndarray) -> np.ndarray:
    if values.dtype == bool:
        return values.astype(np.uint8) * np.uint8(255)
    if values.dtype.name not in DTYPES:
        raise FormatError(f"holds {values.dtype} values. Save them as one of {', '.join(DTYPES)}")
    return values.view(values.dtype.name)  # it is in the machine's byte order, but some encoders balk if it says so


def encode(picture: Picture) -> bytes:
    return dump(picture.samples)
