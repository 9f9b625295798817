"""HEIC. It is written as phones write it: 4:2:0, in 8 or 10 bits."""

import io
from typing import Any

import numpy as np
import pillow_heif

from warpcli.io.files import FormatError
from warpcli.io.images import exif, heif
from warpcli.io.images.formats import ImageFormat
from warpcli.io.images.libraries import check_side, resolution_in_exif
from warpcli.io.images.picture import Picture, widened
from warpcli.io.libraries import decoding

_QUALITY = 80  # about as fine as a JPEG of 95 with the same chroma
_PRESET = "ultrafast"  # at this quality the slower ones are no better
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_LONGEST_SIDE = 16384
_LARGEST_SINGLE_PIXELS = 8192 * 4320  # HEVC's highest level. A larger picture is cut into tiles
_TILE_SIDE = 2048


def decode(data: memoryview, max_pixels: int) -> Picture:
    file, properties = heif.open_header("HEIC", data, max_pixels)
    with decoding("HEIC"):
        pixels = widened(np.array(file), file.info["bit_depth"])
    picture = Picture(
        pixels,
        file.has_alpha,
        file.premultiplied_alpha,
        metadata=heif.metadata_of(file),
        caveat=heif.caveat_of(file, properties),
    )
    return exif.upright(picture, 1)  # the container has its own turn, which the decoder has made


def narrowed(to: ImageFormat, picture: Picture) -> ImageFormat:
    return resolution_in_exif(to, picture)


def encode(picture: Picture, quality: int | None = None) -> bytes:
    check_side("HEIC", picture, _LONGEST_SIDE)
    tags, pixels, file = picture.metadata, np.ascontiguousarray(picture.pixels), io.BytesIO()
    options: dict[str, Any] = dict(*tags.native("HEIC"), icc_profile=tags.icc, xmp=tags.xmp)
    if block := exif.with_resolution(tags):
        options["exif"] = exif.PREFIX + block
    if tags.cicp:
        options |= {
            "color_primaries": tags.cicp.primaries,
            "transfer_characteristics": tags.cicp.transfer,
            "matrix_coefficients": heif.matrix_for(tags.cicp.primaries),
            "full_range_flag": 1,
            "icc_profile": None,  # readers would take it in place of the codes
        }
    if tags.resolution and tags.resolution.pixel_aspect != 1:
        options["pixel_aspect_ratio"] = exif.as_ratio(tags.resolution.pixel_aspect)
    if pixels.shape[0] * pixels.shape[1] > _LARGEST_SINGLE_PIXELS:
        options["tile_size"] = _TILE_SIDE
    mode = _MODES[picture.channels] + ";16" * (pixels.itemsize == 2)
    try:
        pillow_heif.encode(
            mode,
            pixels.shape[1::-1],
            pixels.data.cast("B"),
            file,
            quality=quality or _QUALITY,
            enc_params={"preset": _PRESET},
            **options,
        )
    except (RuntimeError, ValueError) as error:
        raise FormatError(f"cannot be encoded as HEIC ({' '.join(str(error).split())}). Write a .png") from None
    return file.getvalue()
