"""GIF."""

import numpy as np
from PIL.GifImagePlugin import GifImageFile

from warpcli.io.images.libraries import check_side, pillow_decode, pillow_encode
from warpcli.io.images.picture import Picture


def decode(data: memoryview, max_pixels: int) -> Picture:
    return pillow_decode(GifImageFile, data, max_pixels)


def encode(picture: Picture) -> bytes:
    check_side("GIF", picture, 65535)
    clear = np.flatnonzero(picture.palette[:, 3:] == 0) if picture.palette is not None else np.empty(0)
    # Optimising would renumber the palette, whose indices may be labels.
    return pillow_encode(picture, "GIF", optimize=False, **({"transparency": int(clear[0])} if len(clear) else {}))
