"""JPEG."""

import re

import numpy as np
import simplejpeg
from PIL.JpegImagePlugin import JpegImageFile

from warpcli.io import exif
from warpcli.io.libraries import (
    check_plausible,
    check_side,
    damaged,
    decoding,
    inks_to_srgb,
    opencv_decode,
    pillow_encode,
    pillow_open,
)
from warpcli.io.picture import Picture

_LOST_DATA = re.compile("premature end|bad (Huffman|arithmetic) code|instead of RST", re.IGNORECASE)
_QUALITY = 95
_LONGEST_SIDE = 65500
_LARGEST_EXIF_BYTES = 65527
_MOST_PIXELS_PER_BYTE = 512  # a block of 8x8 takes at least a bit


def decode(data: memoryview, max_pixels: int) -> Picture:
    header = pillow_open(JpegImageFile, data, max_pixels)
    check_plausible("JPEG", header.width * header.height, len(data), _MOST_PIXELS_PER_BYTE)
    icc, caveat = header.info.get("icc_profile"), None
    if header.mode == "CMYK":
        with decoding("JPEG"):
            pixels, icc = inks_to_srgb(np.array(header), icc), None
    else:
        pixels, caveat = _decode_checked(data, grey=header.mode == "L")
    return exif.upright(Picture(pixels, icc=icc, exif=header.info.get("exif"), caveat=caveat))


def _decode_checked(data: memoryview, grey: bool) -> tuple[np.ndarray, str | None]:
    """Where data is missing from the middle, libjpeg only warns, and OpenCV and Pillow then return grey."""
    caveat = None
    for strict in (True, False):
        try:
            pixels = simplejpeg.decode_jpeg(data, "GRAY" if grey else "RGB", strict=strict)
            return pixels[..., 0] if grey else pixels, caveat
        except ValueError as error:
            if _LOST_DATA.search(str(error)):
                raise damaged("JPEG", error) from None
            caveat = f"may be damaged ({error})" if "Corrupt" in str(error) else caveat  # or a camera only padded it
    return opencv_decode(data, "JPEG"), caveat  # it also takes the rare subsamplings


def encode(picture: Picture) -> bytes:
    check_side("JPEG", picture, _LONGEST_SIDE)
    block = exif.PREFIX + picture.exif if picture.exif and len(picture.exif) <= _LARGEST_EXIF_BYTES else b""
    return pillow_encode(picture, "JPEG", quality=_QUALITY, subsampling=0, icc_profile=picture.icc, exif=block)
