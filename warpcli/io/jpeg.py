"""JPEG."""

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from warpcli.io import exif
from warpcli.io.libraries import (
    check_plausible,
    check_side,
    decoding,
    inks_to_srgb,
    opencv_decode,
    pillow_encode,
    pillow_open,
)
from warpcli.io.picture import Picture

_QUALITY = 95
_LONGEST_SIDE = 65500
_LARGEST_EXIF_BYTES = 65527
_MOST_PIXELS_PER_BYTE = 512  # a block of 8x8 takes at least a bit


def decode(data: memoryview, max_pixels: int) -> Picture:
    header = pillow_open(JpegImageFile, data, max_pixels)
    check_plausible("JPEG", header.width * header.height, len(data), _MOST_PIXELS_PER_BYTE)
    icc = header.info.get("icc_profile")
    if header.mode == "CMYK":
        with decoding("JPEG"):
            pixels, icc = inks_to_srgb(np.array(header), icc), None
    else:
        pixels = opencv_decode(data, "JPEG")
    return exif.upright(Picture(pixels, icc=icc, exif=header.info.get("exif")))


def encode(picture: Picture) -> bytes:
    check_side("JPEG", picture, _LONGEST_SIDE)
    block = exif.PREFIX + picture.exif if picture.exif and len(picture.exif) <= _LARGEST_EXIF_BYTES else b""
    return pillow_encode(picture, "JPEG", quality=_QUALITY, subsampling=0, icc_profile=picture.icc, exif=block)
