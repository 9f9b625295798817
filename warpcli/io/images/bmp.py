"""BMP."""

import struct

from PIL.BmpImagePlugin import BmpImageFile

from warpcli.io.images.libraries import pillow_decode, pillow_encode
from warpcli.io.images.metadata import INCH_M
from warpcli.io.images.picture import Picture

_INFO = 14  # where the second header starts, from which a profile's place is counted
_DENSITY = slice(38, 46)
_SHORT_INFO_BYTES, _LONG_INFO_BYTES = 40, 124  # that header's first version, and its fifth
_BIT_FIELDS = 3  # the "compression" under which masks say where each channel lies
_RGBA_MASKS = (0x00FF0000, 0x0000FF00, 0x000000FF, 0xFF000000)


def decode(data: memoryview, max_pixels: int) -> Picture:
    picture = pillow_decode(BmpImageFile, data, max_pixels)
    if data[_INFO] >= _LONG_INFO_BYTES and data[70:74] == b"DEBM":  # Pillow does not look for a profile
        start, length = struct.unpack_from("<II", data, 126)
        return picture.with_metadata(icc=bytes(data[_INFO + start :][:length]) or None)
    return picture


def encode(picture: Picture) -> bytes:
    data = bytearray(pillow_encode(picture, "BMP"))
    if picture.channels == 4:
        _declare_alpha(data)
    if size := picture.metadata.resolution:
        scale = (1 if size.per_inch else 96 / size.x) / INCH_M
        data[_DENSITY] = struct.pack("<II", *(min(round(side * scale), 2**31 - 1) for side in size[:2]))
    return bytes(data)


def _declare_alpha(data: bytearray) -> None:
    """Pillow writes each pixel's fourth byte, but under a short header, by which readers take it for padding."""
    end = _INFO + _SHORT_INFO_BYTES
    data[end:end] = struct.pack("<4I4s", *_RGBA_MASKS, b"BGRs").ljust(_LONG_INFO_BYTES - _SHORT_INFO_BYTES, b"\0")
    pixels_start = _INFO + _LONG_INFO_BYTES
    struct.pack_into("<I4xII", data, 2, len(data), pixels_start, _LONG_INFO_BYTES)
    struct.pack_into("<I", data, 30, _BIT_FIELDS)
