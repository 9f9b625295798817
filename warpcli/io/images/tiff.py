"""TIFF, through tifffile: OpenCV garbles planar files and premultiplies their alpha."""

import io
import logging
from dataclasses import replace

import imageio.v3 as iio
import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from warpcli.io.files import FormatError, check_size
from warpcli.io.images import npy
from warpcli.io.images.exif import turn
from warpcli.io.images.libraries import inks_to_srgb
from warpcli.io.images.picture import ONLY_THE_FIRST, Picture, quantise, white, with_depth
from warpcli.io.libraries import check_plausible, damaged, decoding

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # what it logs, it also raises

_BEST_RATIO = 40_000  # Zstandard's
_COLOURS = {PHOTOMETRIC.RGB: 3, PHOTOMETRIC.YCBCR: 3, PHOTOMETRIC.SEPARATED: 4}
_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE)


def decode(data: memoryview, max_pixels: int) -> Picture:
    with decoding("TIFF"), tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages.first
        check_size(page.imagewidth, page.imagelength, max_pixels)
        check_plausible(
            "TIFF",
            page.size * int(np.max(page.bitspersample)) // 8,
            len(data),
            1 if page.compression == 1 else _BEST_RATIO,
        )
        if any(
            start + count > len(data) or not count
            for start, count in zip(page.dataoffsets, page.databytecounts, strict=True)
        ):
            raise damaged("TIFF", f"it ends early, after {len(data)} bytes")
        is_jpeg = page.compression in (6, 7)
        if (
            page.photometric not in (*_COLOURS, *_GREYS)
            or (page.photometric == PHOTOMETRIC.YCBCR and not is_jpeg)
            or page.imagedepth > 1
        ):
            raise FormatError("is a TIFF that is not grey, RGB, CMYK or a palette. Export it as one of those")
        pixels = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # planes, H, W, samples
        picture = _interpret(
            page, npy.as_pixels(np.ascontiguousarray(np.concatenate(pixels, 2) if len(pixels) > 1 else pixels[0]))
        )
        pixels = picture.pixels[..., 0] if picture.channels == 1 else picture.pixels
        frames = sum(not other.is_reduced for other in file.pages[:100])  # type: ignore[union-attr]
        return replace(
            picture, pixels=turn(pixels, int(page.tags.valueof(274, 1))), caveat=ONLY_THE_FIRST if frames > 1 else None
        )


def _interpret(page: tifffile.TiffPage, pixels: np.ndarray) -> Picture:
    bits, icc = int(np.max(page.bitspersample)), page.iccprofile
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        indices, colours = pixels[..., :1] // (255 if bits == 1 else 1), page.colormap.T
        if bits > 8:
            return Picture(colours[indices[..., 0]], icc=icc)
        return Picture(indices, palette=(colours >> (8 if colours.max() > 255 else 0)).astype(np.uint8), icc=icc)
    if pixels.dtype.kind == "u" and 1 < bits < 8 * pixels.itemsize:
        pixels = quantise(pixels * np.float32(white(pixels.dtype) / (2**bits - 1)), pixels.dtype)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels[..., 0] = white(pixels.dtype) - pixels[..., 0]
    extras = page.extrasamples
    if page.photometric == PHOTOMETRIC.SEPARATED:
        pixels, icc = (
            np.dstack(
                [inks_to_srgb(with_depth(pixels[..., :4], np.uint8), icc), with_depth(pixels[..., 4:], np.uint8)]
            ),
            None,
        )
    one_more = pixels.shape[2] == min(_COLOURS.get(PHOTOMETRIC(page.photometric), 1), 3) + 1
    alpha = one_more and (pixels.shape[2] == 4 if not extras else extras[0] != EXTRASAMPLE.UNSPECIFIED)
    return Picture(pixels, alpha=alpha, premultiplied=alpha and EXTRASAMPLE.ASSOCALPHA in extras, icc=icc)


def encode(picture: Picture) -> bytes:
    colours, palette = picture.channels - picture.alpha, picture.palette
    options = {
        "photometric": "rgb" if colours == 3 else "minisblack",
        "planarconfig": "contig" if picture.channels > 1 else None,
    }
    more: dict[str, object] = {}
    if picture.alpha and colours in (1, 3):
        more["extrasamples"] = ["assocalpha" if picture.premultiplied else "unassalpha"]
    if palette is not None:
        options["photometric"], more["colormap"] = (
            "palette",
            np.pad(palette.T, ((0, 0), (0, 256 - len(palette)))) * np.uint16(257),
        )
    compression = {
        "compression": "zlib",
        "compressionargs": {"level": 1},
        "predictor": picture.pixels.dtype.kind == "u" and palette is None,
    }
    return iio.imwrite(
        "<bytes>",
        picture.pixels,
        plugin="tifffile",
        extension=".tif",
        iccprofile=picture.icc,
        metadata=None,
        maxworkers=1,
        **options,
        **more,
        **compression,
    )  # type: ignore[call-overload]
