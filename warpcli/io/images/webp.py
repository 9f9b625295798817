"""WebP. It is written without loss, unless a quality is given."""

from PIL.WebPImagePlugin import WebPImageFile

from warpcli.io.images import exif
from warpcli.io.images.formats import ImageFormat
from warpcli.io.images.libraries import check_side, pillow_decode, pillow_encode, resolution_in_exif
from warpcli.io.images.picture import Picture


def decode(data: memoryview, max_pixels: int) -> Picture:
    return pillow_decode(WebPImageFile, data, max_pixels)


def narrowed(to: ImageFormat, picture: Picture) -> ImageFormat:
    return resolution_in_exif(to, picture)


def encode(picture: Picture, quality: int | None = None) -> bytes:
    check_side("WebP", picture, 16383)
    tags = picture.metadata
    metadata = {"icc_profile": tags.icc or b"", "exif": exif.with_resolution(tags) or b"", "xmp": tags.xmp or b""}
    # For a lossless file, `quality` is only effort. `exact` keeps the colours under transparent pixels.
    coding = {"quality": quality, "method": 3} if quality else {"lossless": True, "quality": 0, "method": 1}
    return pillow_encode(picture, "WEBP", exact=True, **coding, **metadata)
