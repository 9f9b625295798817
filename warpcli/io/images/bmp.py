"""BMP."""

import struct

from PIL.BmpImagePlugin import BmpImageFile

from warpcli.io.images.libraries import pillow_decode, pillow_encode
from warpcli.io.images.metadata import INCH_M
from warpcli.io.images.picture import Picture

_INFO = 14  # where the second header starts, from which a profile's place is counted
_DENSITY = slice(38, 46)


def decode(data: memoryview, max_pixels: int) -> Picture:
    picture = pillow_decode(BmpImageFile, data, max_pixels)
    if data[_INFO] >= 124 and data[70:74] == b"DEBM":  # Pillow does not look for a profile
        start, length = struct.unpack_from("<II", data, 126)
        return picture.with_metadata(icc=bytes(data[_INFO + start :][:length]) or None)
    return picture


def encode(picture: Picture) -> bytes:
    if picture.channels < 4:
        data = bytearray(pillow_encode(picture, "BMP"))
    else:
        import cv2  # Pillow writes the fourth byte, but not the header that makes it alpha

        data = bytearray(cv2.imencode(".bmp", cv2.cvtColor(picture.pixels, cv2.COLOR_RGBA2BGRA))[1].data)
    if size := picture.metadata.resolution:
        scale = (1 if size.per_inch else 96 / size.x) / INCH_M
        data[_DENSITY] = struct.pack("<II", *(min(round(side * scale), 2**31 - 1) for side in size[:2]))
    return bytes(data)
