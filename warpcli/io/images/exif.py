"""Stands a picture upright. The EXIF block is patched in place, since rewriting one breaks its maker's notes."""

import contextlib
import struct
from dataclasses import replace

import numpy as np

from warpcli.io.images.picture import Picture, Pixels

PREFIX = b"Exif\0\0"
_ORIENTATION_TAG = 0x0112
# orientation: whether x and y are reversed, once 5 to 8 have swapped them
FLIPS = {1: (0, 0), 2: (1, 0), 3: (1, 1), 4: (0, 1), 5: (0, 0), 6: (1, 0), 7: (1, 1), 8: (0, 1)}


def upright(picture: Picture) -> Picture:
    if not picture.exif:
        return picture
    block, orientation = bytearray(picture.exif.removeprefix(PREFIX)), 1
    order = "<" if block.startswith(b"II") else ">"
    with contextlib.suppress(struct.error):  # damaged metadata is no reason to refuse the pixels
        (directory,) = struct.unpack_from(order + "I", block, 4)
        (count,) = struct.unpack_from(order + "H", block, directory)
        end = directory + 2 + 12 * count
        for entry in range(directory + 2, end, 12):
            tag, value = struct.unpack_from(order + "H6xH", block, entry)
            if tag == _ORIENTATION_TAG:
                orientation = value
                struct.pack_into(order + "H", block, entry + 8, 1)
        struct.pack_into("I", block, end, 0)  # unlinks the thumbnail, which would show the picture as it was
    return replace(picture, pixels=turn(picture.pixels, orientation), exif=bytes(block))


def turn(pixels: Pixels, orientation: int) -> Pixels:
    if not 2 <= orientation <= 8:
        return pixels
    swapped, (flip_x, flip_y) = orientation >= 5, FLIPS[orientation]
    view = (pixels.swapaxes(0, 1) if swapped else pixels)[:: -1 if flip_y else 1, :: -1 if flip_x else 1]
    return np.ascontiguousarray(view) if isinstance(view, np.ndarray) else view
