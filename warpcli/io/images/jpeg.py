"""JPEG. Pillow reads the header, and simplejpeg does the pixels: Pillow's encoder holds the interpreter lock."""

import re
from collections.abc import Iterator

import numpy as np
import simplejpeg
from PIL.JpegImagePlugin import JpegImageFile

from warpcli.io.files import FormatError
from warpcli.io.images import JpegCodec, exif
from warpcli.io.images.libraries import check_side, inks_to_srgb, opencv_decode, pillow_open
from warpcli.io.images.picture import Picture, Pixels
from warpcli.io.libraries import check_plausible, damaged, decoding

_LOST_DATA = re.compile("premature end|bad (Huffman|arithmetic) code|instead of RST", re.IGNORECASE)
_QUALITY = 95
_LONGEST_SIDE = 65500
_LARGEST_EXIF_BYTES = 65527
_PROFILE_PIECE_BYTES = 65519
_MOST_PIXELS_PER_BYTE = 512  # a block of 8x8 takes at least a bit
_APP0, _APP1, _APP2 = b"\xff\xe0", b"\xff\xe1", b"\xff\xe2"


def decode(data: memoryview, max_pixels: int, gpu: JpegCodec | None = None) -> Picture:
    header = pillow_open(JpegImageFile, data, max_pixels)
    check_plausible("JPEG", header.width * header.height, len(data), _MOST_PIXELS_PER_BYTE)
    icc, caveat, grey = header.info.get("icc_profile"), None, header.mode == "L"
    pixels: Pixels = None
    if header.mode == "CMYK":
        with decoding("JPEG"):
            pixels, icc = inks_to_srgb(np.array(header), icc), None
    elif gpu and _is_plain_and_sound(data):
        pixels = gpu.decode(data, (header.height, header.width, 3)[: 2 if grey else 3])
    if pixels is None:
        pixels, caveat = _decode_checked(data, grey)
    return exif.upright(Picture(pixels, icc=icc, exif=header.info.get("exif"), caveat=caveat))


def _is_plain_and_sound(data: memoryview) -> bool:
    """A GPU decodes damaged data without a word. So libjpeg first reads every code, for a picture of an eighth."""
    try:
        simplejpeg.decode_jpeg(data, "GRAY", min_width=1, min_height=1, strict=True)
        return simplejpeg.decode_jpeg_header(data)[2] in ("YCbCr", "Gray")
    except ValueError:
        return False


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


def encode(picture: Picture, gpu: JpegCodec | None = None) -> bytes | memoryview:
    if picture.as_jpeg:
        return picture.as_jpeg
    check_side("JPEG", picture, _LONGEST_SIDE)
    data = gpu and gpu.encode(picture.pixels, _QUALITY)
    if not data:
        colours, sampling = ("GRAY", "Gray") if picture.channels == 1 else ("RGB", "444")
        data = simplejpeg.encode_jpeg(np.ascontiguousarray(picture.colours), _QUALITY, colours, sampling)
    segments = [marker + (2 + len(body)).to_bytes(2) + body for marker, body in _metadata(picture)]
    if not segments:
        return data
    view = memoryview(data)
    start = 4 + int.from_bytes(view[4:6]) if view[2:4] == _APP0 else 2  # JFIF's segment must stay the first
    return b"".join([view[:start], *segments, view[start:]])


def _metadata(picture: Picture) -> Iterator[tuple[bytes, bytes]]:
    if picture.exif and len(picture.exif) <= _LARGEST_EXIF_BYTES:
        yield _APP1, exif.PREFIX + picture.exif
    icc = picture.icc or b""
    starts = range(0, len(icc), _PROFILE_PIECE_BYTES)
    if len(starts) > 255:
        raise FormatError(f"JPEG cannot hold an ICC profile of {len(icc):,} bytes. Write a .png")
    for number, start in enumerate(starts, 1):
        yield _APP2, b"ICC_PROFILE\0" + bytes([number, len(starts)]) + icc[start : start + _PROFILE_PIECE_BYTES]
