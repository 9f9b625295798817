"""GIF."""

import numpy as np
from PIL.GifImagePlugin import GifImageFile

from warpcli.io.images.libraries import check_side, pillow_decode, pillow_encode, pillow_open
from warpcli.io.images.picture import Picture
from warpcli.io.libraries import check_plausible

_LZW_RATIO = 2731  # the best that there can be: 4,096 pixels in a code of 12 bits
_ROOMY_PIXELS = 1 << 22  # a small picture may lie on a canvas of up to this size, which takes no bytes


def decode(data: memoryview, max_pixels: int) -> Picture:
    width, height = pillow_open(GifImageFile, data, max_pixels).size
    if width * height > _ROOMY_PIXELS:
        check_plausible("GIF", width * height, len(data), _LZW_RATIO)
    return pillow_decode(GifImageFile, data, max_pixels)


def encode(picture: Picture) -> bytes:
    check_side("GIF", picture, 65535)
    clear = np.flatnonzero(picture.palette[:, 3:] == 0) if picture.palette is not None else np.empty(0)
    options = {"transparency": int(clear[0])} if len(clear) else {}
    # Optimising would renumber the palette, whose indices may be labels.
    return pillow_encode(picture, "GIF", optimize=False, comment=picture.metadata.comment, **options)
