"""WebP. It is written without loss."""

import imageio.v3 as iio
from PIL.WebPImagePlugin import WebPImageFile

from warpcli.io.images.libraries import check_side, pillow_decode
from warpcli.io.images.picture import Picture


def decode(data: memoryview, max_pixels: int) -> Picture:
    return pillow_decode(WebPImageFile, data, max_pixels)


def encode(picture: Picture) -> bytes:
    check_side("WebP", picture, 16383)
    metadata = {"icc_profile": picture.icc or b"", "exif": picture.exif or b""}
    # `exact` keeps the colours under transparent pixels; for a lossless file, `quality` is only effort.
    return iio.imwrite(
        "<bytes>",
        picture.pixels,
        plugin="pillow",
        extension=".webp",
        lossless=True,
        exact=True,
        quality=0,
        method=1,
        **metadata,
    )  # type: ignore[call-overload]
