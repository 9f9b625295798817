"""PFM. Its rows run from the bottom up."""

import re

import numpy as np

from warpcli.io.files import check_length, check_size
from warpcli.io.images.picture import Picture
from warpcli.io.libraries import damaged

_HEADER = re.compile(rb"P([Ff])\s++(\d{1,10})\s++(\d{1,10})\s++([-+]?)[\d.]++(?:[eE][-+]?\d++)?(\r\n|[ \t]*+\n|\s)")


def decode(data: memoryview, max_pixels: int) -> Picture:
    header = _HEADER.match(data)
    if not header:
        raise damaged("PFM", "its header is not valid")
    width, height, channels = int(header[2]), int(header[3]), 3 if header[1] == b"F" else 1
    check_size(width, height, max_pixels)
    check_length(len(data), header.end() + 4 * width * height * channels, f"a {width}x{height} PFM")
    rows = np.frombuffer(data, "<f4" if header[4] == b"-" else ">f4", offset=header.end()).reshape(height, width, -1)
    return Picture((rows if channels == 3 else rows[..., 0])[::-1].astype(np.float32))


def encode(picture: Picture) -> bytes:
    height, width = picture.pixels.shape[:2]
    header = f"P{'F' if picture.channels == 3 else 'f'}\n{width} {height}\n-1.0\n"
    return header.encode() + picture.pixels[::-1].astype("<f4").tobytes()
