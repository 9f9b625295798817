"""JPEG XL. It is written without loss, unless a quality is given."""

import contextlib
from dataclasses import replace
from functools import lru_cache
from typing import Any

import imagecodecs
import numpy as np

from warpcli.io.files import FormatError, check_size
from warpcli.io.images import exif, oiio, profiles
from warpcli.io.images.boxes import boxes
from warpcli.io.images.formats import ImageFormat
from warpcli.io.images.libraries import resolution_in_exif
from warpcli.io.images.metadata import Cicp, Metadata
from warpcli.io.images.picture import ONLY_THE_FIRST, Picture, widened
from warpcli.io.libraries import decoding

_KIND = "JPEG XL", ".jxl"
_CONTAINER = b"\0\0\0\x0cJXL \r\n\x87\n" + b"\0\0\0\x14ftypjxl \0\0\0\0jxl "
_LARGEST_BOX_BYTES = 1 << 24
_SHORTEST_BYTES = 128  # the library takes a shorter file for no JPEG XL
_HEAD_BYTES = 40
_RATIOS = (None, (1, 1), (6, 5), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_LINEAR = 8
_EFFORT = 3  # of 10; the usual 7 takes five times as long


def decode(data: memoryview, max_pixels: int) -> Picture:
    with decoding(_KIND[0]):
        found = _boxes(data)
    header = _Header(found.get(b"jxlc") or found.get(b"jxlp", b"")[4:] or bytes(data[:_HEAD_BYTES]))
    check_size(*header.size, max_pixels)
    with _opened(data, max_pixels) as file:
        spec = file.spec()
        if header.is_animated:  # OpenImageIO would give its last frame
            pixels = widened(imagecodecs.jpegxl_decode(bytes(data), 0), header.bits)
        else:
            pixels = oiio.pixels_of(_KIND[0], file)
    codes, icc = spec.getattribute("CICP"), spec.getattribute("ICCProfile")
    cicp = Cicp.unless_ordinary(*codes[:2]) if codes else None
    block = found.get(b"Exif", b"")
    tags = Metadata(
        icc=None if codes or icc is None else bytes(icc),
        cicp=cicp,
        exif=block[4 + int.from_bytes(block[:4]) :] or None,
        xmp=found.get(b"xml "),
        bits=header.bits if 8 < header.bits < 16 else None,
        unread=("the gain map",) * (b"jhgm" in found),
    )
    is_coarse = cicp and cicp.transfer == _LINEAR and pixels.dtype == np.uint8
    caveat = "is decoded to 8 bits of linear light, so its shadows may show bands" if is_coarse else None
    caveat = ONLY_THE_FIRST if header.is_animated else caveat
    return exif.upright(replace(Picture.of(pixels), metadata=tags, caveat=caveat), 1)  # the decoder has turned it


def _opened(data: bytes | memoryview, max_pixels: int) -> contextlib.AbstractContextManager[Any]:
    padded = data if len(data) >= _SHORTEST_BYTES else _with_boxes(bytes(data), {b"free": bytes(_SHORTEST_BYTES)})
    return oiio.opened(*_KIND, padded, max_pixels)


def _boxes(data: memoryview) -> dict[bytes, bytes]:
    """By type, the first box: whole if it is EXIF or XMP, which the library does not hand over, and else its start."""
    found: dict[bytes, bytes] = {}
    for kind, body in boxes(_KIND[0], data) if data[:12] == _CONTAINER[:12] else ():
        inner = bytes(body[:4]) if kind == b"brob" else kind
        if inner in (b"Exif", b"xml ") and inner not in found:
            whole = body if inner == kind else imagecodecs.brotli_decode(bytes(body[4:]), out=_LARGEST_BOX_BYTES)
            found[inner] = bytes(whole)
        found.setdefault(inner, bytes(body[:_HEAD_BYTES]))
    return found


class _Header:
    """The library decodes the whole picture before it tells its size, and never tells of an animation or the depth."""

    def __init__(self, stream: bytes) -> None:
        self._unread = int.from_bytes(stream[2:], "little")
        self.size, self.is_animated, self.bits = self._size(), False, 8
        if self._take(1):  # all is as by default
            return
        if self._take(1):  # there are extra fields
            self._take(3)  # the orientation
            if self._take(1):
                self._size()  # for display
            if self._take(1):
                self._skip_preview()
            self.is_animated = bool(self._take(1))
        if self.is_animated:
            for lengths in ((0, 0, 10, 30), (0, 0, 8, 10), (0, 3, 16, 32)):  # its rate as a fraction, and its loops
                self._take(lengths[self._take(2)])
            self._take(1)  # whether it has timecodes
        self.bits = 32 if self._take(1) else (8, 10, 12, 0)[self._take(2)] or 1 + self._take(6)  # floats, or integers

    def _take(self, count: int) -> int:
        self._unread, value = divmod(self._unread, 1 << count)
        return value

    def _size(self) -> tuple[int, int]:
        def side() -> int:
            return 8 * (1 + self._take(5)) if in_eighths else 1 + self._take((9, 13, 18, 30)[self._take(2)])

        in_eighths = self._take(1)
        height, ratio = side(), _RATIOS[self._take(3)]
        return height * ratio[0] // ratio[1] if ratio else side(), height

    def _skip_preview(self) -> None:
        lengths = (0, 0, 5, 9) if self._take(1) else (6, 8, 10, 12)
        self._take(lengths[self._take(2)])
        if not self._take(3):  # no ratio, so a width
            self._take(lengths[self._take(2)])


def narrowed(to: ImageFormat, picture: Picture) -> ImageFormat:
    """libjxl takes only a profile that is sound, and made for as many colours."""
    to, icc = resolution_in_exif(to, picture), picture.metadata.icc
    is_grey = picture.channels == 1 and picture.palette is None
    if (space := profiles.cicp_of(picture.metadata)) and _codes(space) and not is_grey:
        return replace(to, keeps=to.keeps | {"cicp"})
    return replace(to, keeps=to.keeps - {"icc"}) if icc and not _takes(icc, is_grey) else to


@lru_cache(16)
def _takes(profile: bytes, grey: bool) -> bool:
    with contextlib.suppress(FormatError):
        trial = Picture(np.zeros((1, 1) if grey else (1, 1, 3), np.uint8), metadata=Metadata(icc=profile))
        return profiles.suits(profile, grey) and bool(encode(trial))
    return False


def encode(picture: Picture, quality: int | None = None) -> bytes:
    tags = picture.metadata
    attributes: dict[str, Any] = {
        "compression": ("string", f"jpegxl:{quality or 100}"),
        "jpegxl:effort": ("int", _EFFORT),
    }
    if codes := tags.cicp and _codes(tags.cicp):
        attributes["CICP"] = "int[4]", codes
    elif tags.icc:
        attributes["ICCProfile"] = f"uint8[{len(tags.icc)}]", np.frombuffer(tags.icc, np.uint8)
    stream = oiio.encode(*_KIND, picture.pixels, attributes | {"jpegxl:use_boxes": ("int", 0)})
    block = exif.with_resolution(tags)
    return _with_boxes(stream, {b"Exif": block and bytes(4) + block, b"xml ": tags.xmp})


def _with_boxes(file: bytes, more: dict[bytes, bytes | None]) -> bytes:
    if not any(more.values()):
        return file
    if not file.startswith(_CONTAINER[:12]):  # it is a bare stream
        file, more = _CONTAINER, more | {b"jxlc": file}
    return b"".join([file, *((8 + len(body)).to_bytes(4) + kind + body for kind, body in more.items() if body)])


def _codes(space: Cicp) -> tuple[int, int, int, int] | None:
    """The codes for libjxl, or None for a space that it does not know. It has one code for all television's curves."""
    transfer = 1 if space.transfer in (4, 5, 6, 7, 14, 15) else space.transfer
    is_known = space.primaries in (1, 9, 11, 12) and transfer in (1, _LINEAR, 13, 16, 17, 18)
    return (space.primaries, transfer, 0, 1) if is_known else None


def profile_for(space: Cicp) -> bytes | None:
    """libjxl's profile has the codes in a tag, and for HDR a tone curve with which older programs show it well."""
    if not (codes := _codes(space)):
        return None
    tagged = oiio.encode(*_KIND, np.zeros((1, 1, 3), np.uint8), {"CICP": ("int[4]", codes)})
    with _opened(tagged, 1) as file:
        return bytes(file.spec().getattribute("ICCProfile"))
