"""PPM and PGM, binary or plain, with any maximum value."""

import re

import numpy as np

from warpcli.io.files import check_length, check_size
from warpcli.io.images.metadata import Metadata
from warpcli.io.images.picture import Picture, quantise, white
from warpcli.io.libraries import damaged, decoding

_NUMBER = rb"(?:\s|#[^\r\n]*+)++(\d{1,10})"
_HEADER = re.compile(rb"P([2356])" + 3 * _NUMBER + rb"\s")


def decode(data: memoryview, max_pixels: int) -> Picture:
    header = _HEADER.match(data)
    if not header or not 0 < int(header[4]) < 65536:
        raise damaged("PPM", "its header is not valid")
    kind, width, height, maximum = map(int, header.groups())
    check_size(width, height, max_pixels)
    shape = (height, width, 3) if kind in (3, 6) else (height, width)
    dtype, count = np.dtype("u1" if maximum < 256 else "u2"), int(np.prod(shape))
    body = data[header.end() :]
    if kind >= 5:
        end = header.end() + count * dtype.itemsize
        # Some writers end the file with a newline.
        found = end if bytes(data[end:]).isspace() else len(data)
        check_length(found, end, f"a {width}x{height} image")
        pixels = np.frombuffer(body, dtype.newbyteorder(">"), count).astype(dtype, copy=False).reshape(shape)
    else:
        with decoding("PPM"):
            pixels = np.array([int(word) for word in re.sub(rb"#.*", b"", body).split()], dtype).reshape(shape)
    if maximum != white(dtype):
        pixels = quantise(pixels * (white(dtype) / maximum), dtype)
    return Picture(pixels, metadata=Metadata(bits=maximum.bit_length() if 255 < maximum < 65535 else None))


def encode(picture: Picture) -> bytes:
    pixels = picture.pixels
    header = f"P{5 if picture.channels == 1 else 6}\n{pixels.shape[1]} {pixels.shape[0]}\n{white(pixels.dtype)}\n"
    return header.encode() + pixels.astype(pixels.dtype.newbyteorder(">"), copy=False).tobytes()
