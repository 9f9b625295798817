"""JPEG."""

import io

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from warpcli.io import exif
from warpcli.io.files import FormatError
from warpcli.io.libraries import damaged, decoding, opencv_decode, pillow_open
from warpcli.io.picture import Picture

_QUALITY = 95
_LONGEST_SIDE = 65500
_LARGEST_EXIF_BYTES = 65527
_MOST_PIXELS_PER_BYTE = 512  # a block of 8x8 takes at least a bit


def decode(data: memoryview, max_pixels: int) -> Picture:
    header = pillow_open(JpegImageFile, data, max_pixels)
    if header.width * header.height > _MOST_PIXELS_PER_BYTE * len(data):
        raise damaged(
            "JPEG", f"its header claims {header.width}x{header.height} pixels, which {len(data)} bytes cannot hold"
        )
    icc = header.info.get("icc_profile")
    if header.mode == "CMYK":
        with decoding("JPEG"):
            pixels, icc = np.array(_to_srgb(header, icc)), None
    else:
        pixels = opencv_decode(data, "JPEG")
    return exif.upright(Picture(pixels, icc=icc, exif=header.info.get("exif")))


def _to_srgb(inks: Image.Image, icc: bytes | None) -> Image.Image:
    from PIL import ImageCms

    try:
        managed = icc and ImageCms.profileToProfile(
            inks, io.BytesIO(icc), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    except ImageCms.PyCMSError:
        managed = None
    return managed or inks.convert("RGB")


def encode(picture: Picture) -> bytes:
    if max(picture.pixels.shape[:2]) > _LONGEST_SIDE:
        raise FormatError(f"JPEG holds no side over {_LONGEST_SIDE} pixels. Write a .png")
    block = exif.PREFIX + picture.exif if picture.exif and len(picture.exif) <= _LARGEST_EXIF_BYTES else b""
    file = io.BytesIO()
    Image.fromarray(picture.pixels).save(
        file, "JPEG", quality=_QUALITY, subsampling=0, icc_profile=picture.icc, exif=block
    )
    return file.getvalue()
