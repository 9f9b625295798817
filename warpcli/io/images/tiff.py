"""TIFF, through tifffile: OpenCV garbles planar files and premultiplies their alpha."""

import io
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from warpcli.io.files import check_size
from warpcli.io.images import exif, npy, tiff_tags
from warpcli.io.images.formats import ImageFormat
from warpcli.io.images.libraries import inks_to_srgb
from warpcli.io.images.metadata import Metadata
from warpcli.io.images.picture import ONLY_THE_FIRST, Layer, Picture, white, widened, with_depth
from warpcli.io.libraries import check_plausible, damaged, decoding, unsupported

_COLOURS = (PHOTOMETRIC.RGB, PHOTOMETRIC.SEPARATED)
_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE)
_JPEGS = (6, 7)
_RAW = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)


def decode(data: memoryview, max_pixels: int) -> Picture:
    with decoding("TIFF"), tifffile.TiffFile(io.BytesIO(data)) as file:
        pages = list(tiff_tags.pages(file))
        if any(page.photometric in _RAW for page in pages):
            from warpcli.io.images import raw

            return raw.decode(data, max_pixels)
        full = [page for page in pages if not (page.is_reduced or page.is_mask)]
        page = full[0] if full else _only_thumbnails(file, pages)
        _check(page, len(data), max_pixels)
        picture = _read(page, data, tiff_tags.read(file, [pages[0], page]))
        if any(other.is_mask for other in pages):
            picture = picture.with_metadata(unread=(*picture.metadata.unread, "the transparency mask"))
        orientation = page.tags.valueof(exif.ORIENTATION) or pages[0].tags.valueof(exif.ORIENTATION)
    pixels = picture.pixels[..., 0] if picture.channels == 1 else picture.pixels
    picture = replace(picture, pixels=pixels, caveat=ONLY_THE_FIRST if len(full) > 1 else None)
    return exif.upright(picture, int(orientation) if isinstance(orientation, int) else None)


def _only_thumbnails(file: tifffile.TiffFile, pages: list[tifffile.TiffPage]) -> tifffile.TiffPage:
    """The largest page of a file in which all are marked as reduced, as a level that was taken from a pyramid is.

    If more pages should follow, the picture itself has been lost.
    """
    if not pages or tiff_tags.has_lost_pages(file) or (pages[0].subifds and len(pages) == 1):
        raise damaged("TIFF", "its picture is missing")
    return max(pages, key=lambda page: page.size)


def _check(page: tifffile.TiffPage, length: int, max_pixels: int) -> None:
    check_size(page.imagewidth, page.imagelength, max_pixels)
    claimed = page.size * int(np.max(page.bitspersample)) // (24 if _needs_libtiff(page) else 8)  # less its chroma
    is_ycbcr = page.photometric == PHOTOMETRIC.YCBCR and (page.compression in _JPEGS or page.bitspersample == 8)
    if not (page.photometric in (*_COLOURS, *_GREYS) or is_ycbcr) or page.imagedepth > 1:
        raise unsupported("TIFF", "it is not grey, RGB, CMYK, a palette, or YCbCr of 8 bits")
    if page.dtype is None or page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise unsupported("TIFF", f"{page.bitspersample} bits, with compression {int(page.compression)}")
    check_plausible("TIFF", claimed, length, 1 if page.compression == 1 else tiff_tags.BEST_RATIO)
    tiff_tags.check_whole("TIFF", page, length)
    if not all(page.databytecounts):
        raise unsupported("TIFF", "parts of it are empty, so it is sparse or damaged")


def _needs_libtiff(page: tifffile.TiffPage) -> bool:
    """FFmpeg writes a video's frames as YCbCr, which tifffile converts only inside a JPEG."""
    return page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEGS


def _read(page: tifffile.TiffPage, data: memoryview, tags: Metadata) -> Picture:
    if _needs_libtiff(page):
        return Picture(imagecodecs.tiff_decode(bytes(data), page.index, asrgb=True)[..., :3].copy(), metadata=tags)
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # planes, H, W, samples
    pixels = np.ascontiguousarray(np.concatenate(planes, 2) if len(planes) > 1 else planes[0])
    return _interpret(page, npy.as_pixels(pixels), tags)


def _interpret(page: tifffile.TiffPage, pixels: np.ndarray, tags: Metadata) -> Picture:
    bits = int(np.max(page.bitspersample))
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        indices, table = pixels[..., :1] // (255 if bits == 1 else 1), page.colormap.T
        palette = table if bits > 8 else (table >> (8 if table.max() > 255 else 0)).astype(np.uint8)
        if bits <= 8 and pixels.shape[2] == 1:
            return Picture(indices, palette=palette, metadata=tags)
        pixels = np.dstack([palette[indices[..., 0]], pixels[..., 1:]])
    elif pixels.dtype.kind == "u":
        pixels, tags = widened(pixels, bits), replace(tags, bits=bits if 8 < bits < 16 else None)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels[..., 0] = white(pixels.dtype) - pixels[..., 0]
    if page.photometric == PHOTOMETRIC.SEPARATED:
        inks = with_depth(pixels, np.uint8)
        pixels, tags = np.dstack([inks_to_srgb(inks[..., :4], tags.icc), inks[..., 4:]]), tags.without_colour_space()
    colours = 1 if page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE) else 3
    return _with_extras(pixels, colours, page.extrasamples, tags)


def _with_extras(pixels: np.ndarray, colours: int, extras: tuple[int, ...], tags: Metadata) -> Picture:
    """The first sample after the colours may be alpha. It is so in an RGBA file that declares nothing, as OpenCV's."""
    count = pixels.shape[2]
    alpha = count > colours and (extras[0] != EXTRASAMPLE.UNSPECIFIED if extras else count == colours + 1 == 4)
    if colours == 1 and count > 2 and not alpha:  # a stack of features or of bands
        return Picture(pixels, metadata=tags)
    spare = tuple(Layer(f"sample {c + 1}", pixels[..., c].copy()) for c in range(colours + alpha, count))
    premultiplied = alpha and extras[:1] == (EXTRASAMPLE.ASSOCALPHA,)
    return Picture(
        np.ascontiguousarray(pixels[..., : colours + alpha]), alpha, premultiplied, layers=spare, metadata=tags
    )


def narrowed(to: ImageFormat, picture: Picture) -> ImageFormat:
    """Damaged EXIF data would damage the file that it became a part of, so it is first tried on one pixel."""
    try:
        if block := picture.metadata.exif:
            trial = encode(Picture(np.zeros((1, 1), np.uint8), metadata=Metadata(exif=block)))
            tifffile.imread(io.BytesIO(trial))
        return to
    except Exception:  # tifffile raises errors of every type on bad bytes
        return replace(to, keeps=to.keeps - {"exif"})


def encode(picture: Picture) -> bytes:
    colours, palette, samples = picture.channels - picture.alpha, picture.palette, picture.samples
    file, options = tiff_tags.prepare(picture.metadata)
    layout: dict[str, Any] = {"photometric": "rgb" if colours == 3 else "minisblack"}
    if samples.ndim == 3:
        layout["planarconfig"] = "contig"
    if colours in (1, 3) and (picture.alpha or picture.layers):
        alpha = ["assocalpha" if picture.premultiplied else "unassalpha"] * picture.alpha
        layout["extrasamples"] = alpha + ["unspecified"] * len(picture.layers)
    if palette is not None:
        colormap = np.pad(palette.T, ((0, 0), (0, 256 - len(palette)))) * np.uint16(257)
        layout |= {"photometric": "palette", "colormap": colormap}
    predictor = samples.dtype.kind == "u" and palette is None
    coding = {"compression": "zlib", "compressionargs": {"level": 1}, "predictor": predictor, "maxworkers": 1}
    tifffile.imwrite(file, samples, **layout, **coding, **options)  # type: ignore[arg-type]
    return file.getvalue()
