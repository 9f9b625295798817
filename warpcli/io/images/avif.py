"""AVIF. Pillow writes its metadata but only 8 bits, and imagecodecs its depth and colour codes but nothing else."""

import contextlib
import io
import struct
from dataclasses import replace

import imagecodecs
import numpy as np
from PIL import Image
from PIL.AvifImagePlugin import AvifImageFile

from warpcli.io.images import exif, heif, profiles
from warpcli.io.images.formats import HEIF_BITS, SIZE, ImageFormat
from warpcli.io.images.libraries import check_side, pillow_encode, pillow_open, resolution_in_exif
from warpcli.io.images.metadata import Metadata
from warpcli.io.images.picture import Picture, quantise, widened
from warpcli.io.libraries import damaged, decoding

_QUALITY = 90
_SPEED = 9  # of 10. The usual 6 takes nine times as long, for a file that is 7% smaller
_LIKELY_PIXELS_PER_BYTE = 1000  # only a flat picture has more
_LONGEST_SIDE = 16384


def decode(data: memoryview, max_pixels: int) -> Picture:
    header, properties = heif.open_header("AVIF", data, max_pixels)
    with decoding("AVIF"):
        if header.size[0] * header.size[1] > _LIKELY_PIXELS_PER_BYTE * len(data):
            _check_coded_size(data, *header.size)
        # Pillow gives the container's own turn in place of the one in the EXIF, which does not count.
        orientation = pillow_open(AvifImageFile, data, max_pixels).getexif().get(exif.ORIENTATION, 1)
        pixels = widened(imagecodecs.avif_decode(bytes(data), 0, numthreads=1), header.info["bit_depth"])
        pixels = _cropped(pixels, header.size[:: -1 if orientation >= 5 else 1], properties)
    picture = replace(Picture.of(pixels), metadata=heif.metadata_of(header), caveat=heif.caveat_of(header, properties))
    return exif.upright(picture, orientation)


def _check_coded_size(data: memoryview, width: int, height: int) -> None:
    """libavif would enlarge the picture to any size that is claimed. FFmpeg tells each tile's true size."""
    import av

    with av.open(io.BytesIO(data), "r", "mov") as file:
        if sum(tile.width * tile.height for tile in file.streams.video) < width * height:
            raise damaged("AVIF", f"its header claims {width}x{height} pixels, and it holds fewer")


def _cropped(pixels: np.ndarray, size: tuple[int, int], properties: bytes) -> np.ndarray:
    """libheif tells the size of the clean aperture, but no library tells how far it lies from the centre."""
    (height, width), at = pixels.shape[:2], properties.find(b"clap")
    if at < 0 or size == (width, height):
        return pixels
    x, x_unit, y, y_unit = struct.unpack_from(">iIiI", properties, at + 20)
    left, top = (
        max(int(start), 0) for start in ((width - size[0]) / 2 + x / x_unit, (height - size[1]) / 2 + y / y_unit)
    )
    return pixels[top : top + size[1], left : left + size[0]].copy()


def narrowed(to: ImageFormat, picture: Picture) -> ImageFormat:
    """Depth counts for more than metadata only in HDR, where 8 bits would show bands."""
    tags, cicp = picture.metadata, profiles.cicp_of(picture.metadata)
    has_more = tags.exif or tags.xmp or (tags.has_colour_space and not tags.cicp)
    if picture.pixels.dtype != np.uint8 and (not has_more or (cicp and cicp.is_hdr)):
        return replace(to, name="AVIF of 10 bits", keeps=frozenset({"icc", "cicp"}))
    to = resolution_in_exif(to, picture)
    if tags.exif and not _is_passed_on(_exif(tags)):
        to = replace(to, keeps=to.keeps - {"exif"} - SIZE)
    return replace(
        to,
        name="AVIF" if picture.pixels.dtype == np.uint8 else "AVIF with metadata",
        dtypes=("uint8",),
        keeps=to.keeps - {"cicp"},
    )


def _exif(tags: Metadata) -> bytes:
    """Pillow would rewrite a block that has an orientation, and so spoil its text and its maker's notes."""
    return exif.without_orientation(exif.with_resolution(tags) or b"")


def _is_passed_on(block: bytes) -> bool:
    with contextlib.suppress(Exception):  # Pillow raises errors of every type on bad bytes
        (parsed := Image.Exif()).load(block)
        return block[:4] in (b"II*\0", b"MM\0*") and exif.ORIENTATION not in parsed
    return False


def encode(picture: Picture, quality: int | None = None) -> bytes:
    check_side("AVIF", picture, _LONGEST_SIDE)
    tags, quality = picture.metadata, quality or _QUALITY
    if picture.pixels.dtype == np.uint8:
        metadata = {"icc_profile": tags.icc, "exif": _exif(tags), "xmp": tags.xmp}
        sampling = "4:0:0" if picture.channels == 1 else "4:4:4"
        return pillow_encode(
            picture, "AVIF", quality=quality, speed=_SPEED, subsampling=sampling, max_threads=1, **metadata
        )
    primaries, transfer = tags.cicp or (1, 13)
    data = imagecodecs.avif_encode(
        quantise(picture.pixels * np.float32((2**HEIF_BITS - 1) / 65535), np.uint16),
        quality,
        speed=_SPEED,
        bitspersample=HEIF_BITS,
        primaries=primaries,
        transfer=transfer,
        matrix=heif.matrix_for(primaries),
        numthreads=1,
    )
    return bytes(data)
