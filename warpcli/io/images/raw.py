"""Camera raw, developed by LibRaw as the camera would: its white balance, its exposure, and sRGB."""

import contextlib
import io
import multiprocessing
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import tifffile
from PIL.JpegImagePlugin import JpegImageFile

from warpcli.io.files import check_size
from warpcli.io.images import exif, tiff_tags
from warpcli.io.images.exif import Tag
from warpcli.io.images.metadata import Metadata
from warpcli.io.images.picture import Picture
from warpcli.io.libraries import check_plausible, decoding, extra

_KIND = "camera raw"
_SRGB_CURVE = (2.4, 12.92)
_MOST_PIXELS_PER_BYTE = 512  # a lossy DNG, of a flat picture
_EXPOSURE_TIME, _F_NUMBER, _ISO, _DATE_TAKEN, _FOCAL_LENGTH = 33434, 33437, 34855, 36867, 37386


def decode(data: memoryview, max_pixels: int) -> Picture:
    rawpy = extra("rawpy", "raw")
    if multiprocessing.parent_process():  # OpenMP would wait for threads that did not survive the fork
        extra("threadpoolctl", "raw").threadpool_limits(1, "openmp")
    with decoding(_KIND):
        tags = _tiff_metadata(data)
        with _opened(rawpy, data) as file:
            check_size(file.sizes.width, file.sizes.height, max_pixels)
            check_plausible(_KIND, file.sizes.width * file.sizes.height, len(data), _MOST_PIXELS_PER_BYTE)
            # To brighten each picture by its histogram would make a sequence flicker.
            pixels = file.postprocess(use_camera_wb=True, no_auto_bright=True, gamma=_SRGB_CURVE, output_bps=16)
            tags = tags or _preview_metadata(file) or _exposure(file.other)
    tags = replace(tags, exif=tags.exif and exif.ADOBE_MARK.sub(rb"\1R98", tags.exif))  # it is sRGB now
    picture = Picture(pixels[..., 0] if pixels.shape[2] == 1 else pixels, metadata=tags)
    return exif.upright(picture, 1)  # LibRaw has turned it


@contextlib.contextmanager
def _opened(rawpy: Any, data: memoryview) -> Iterator[Any]:
    """`rawpy.imread` would warn of the fork, and its errors hold bytes."""
    try:
        with rawpy.RawPy() as file:
            file.open_buffer(io.BytesIO(data))
            yield file
    except rawpy.LibRawError as error:
        raise ValueError(*(os.fsdecode(words) for words in error.args)) from None


def _tiff_metadata(data: memoryview) -> Metadata | None:
    """Most raw formats are TIFFs, and so can be held against their length before LibRaw complains on stderr."""
    try:
        file = tifffile.TiffFile(io.BytesIO(data))
    except tifffile.TiffFileError:
        return None
    for page in tiff_tags.pages(file):
        tiff_tags.check_whole(_KIND, page, len(data))
    tags = tiff_tags.read(file, [file.pages.first], only=tiff_tags.OF_THE_SHOT)
    return replace(tags.without_colour_space(), resolution=None) if tags.exif else None


def _preview_metadata(file: Any) -> Metadata | None:
    with contextlib.suppress(Exception):  # it may have no preview, or one that is not a JPEG
        info = JpegImageFile(io.BytesIO(file.extract_thumb().data)).info
        return Metadata(exif=info["exif"], xmp=info.get("xmp"))
    return None


def _exposure(shot: Any) -> Metadata:
    """The little that LibRaw tells."""
    ratios = {_EXPOSURE_TIME: shot.shutter_speed, _F_NUMBER: shot.aperture, _FOCAL_LENGTH: shot.focal_length}
    tags = [Tag.ratio(code, value) for code, value in ratios.items() if 0 < value < 1e6]
    if 0 < shot.iso_speed < 65536:
        tags.append(Tag(_ISO, exif.SHORT, 1, int(shot.iso_speed).to_bytes(2, "little")))
    if shot.timestamp and shot.timestamp.year > 1970:
        tags.append(Tag.text(_DATE_TAKEN, f"{shot.timestamp:%Y:%m:%d %H:%M:%S}".encode()))
    block = exif.block_of([Tag(exif.EXIF_DIRECTORY, exif.LONG, 1, tags)]) if tags else None
    return Metadata(exif=block, unread=("the camera's tags other than the date and the exposure",))
