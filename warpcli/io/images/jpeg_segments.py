"""The segments of a JPEG that are not about its pixels."""

import contextlib
import re
import struct
from collections.abc import Iterator
from typing import Any

from PIL.JpegImagePlugin import JpegImageFile

from warpcli.io.images import exif, photoshop
from warpcli.io.images.metadata import Metadata, Native, Resolution

_APP0, _APP1, _APP2, _APP13, _COMMENT = 0xE0, 0xE1, 0xE2, 0xED, 0xFE
_XMP, _MORE_XMP = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
_ICC, _PHOTOSHOP = b"ICC_PROFILE\0", b"Photoshop 3.0\0"
_LONGEST_BYTES = 65533
_PROFILE_PIECE_BYTES = _LONGEST_BYTES - len(_ICC) - 2
ROOM_BYTES = {
    "exif": _LONGEST_BYTES - len(exif.PREFIX),
    "xmp": _LONGEST_BYTES - len(_XMP),
    "iptc": _LONGEST_BYTES - len(_PHOTOSHOP) - 14,
    "icc": 255 * _PROFILE_PIECE_BYTES,
    "comment": _LONGEST_BYTES,
}
# The others are for the pixels, for what `Metadata` has fields for, or for what lies after the picture.
_MAKERS = {f"APP{number}": _APP0 + number for number in (*range(3, 11), 12, 15)}
_HAS_A_CLIP = re.compile(rb"""((?:MotionPhoto|MicroVideo)(?:=["']|>))1""")
_CLIP = re.compile(rb"\0\0\0.ftyp", re.DOTALL)
END = re.compile(b"\xff\xd9")
_SMALL_TRAILER_BYTES = 1024  # many phones append the time and a few settings


def read(header: JpegImageFile, data: memoryview) -> Metadata:
    info, segments = header.info, header.applist
    pieces = sorted(body for _, body in segments if body.startswith(_ICC))
    resources = photoshop.resources(
        b"".join(body[len(_PHOTOSHOP) :] for _, body in segments if body.startswith(_PHOTOSHOP))
    )
    xmp, clips = _HAS_A_CLIP.subn(rb"\g<1>0", info.get("xmp", b""))
    natives = {
        "the extended XMP data": [(_APP1, body) for _, body in segments if body.startswith(_MORE_XMP)],
        "the maker's own data": [(_MAKERS[name], body) for name, body in segments if name in _MAKERS],
    }
    others, trailer = _other_pictures(header), _trailer(header, data)
    has_clip = clips or _CLIP.search(trailer)
    rest_bytes = len(trailer.translate(None, b"\0\xff")) - sum(other["Size"] for other in others)  # less the padding
    is_more = any("Thumbnail" not in other["Attribute"]["MPType"] for other in others)  # a preview does not count
    unread = {
        "the motion photo's clip": has_clip,
        "the HDR gain map" if b"hdrgm" in xmp else "the extra pictures": is_more,
        "the data after the picture": rest_bytes > _SMALL_TRAILER_BYTES and not has_clip,
        "the content credentials": any(name == "APP11" for name, _ in segments),
    }
    unit, (x, y) = info.get("jfif_unit", 0), info.get("jfif_density", (1, 1))
    size = exif.resolution_in(x, y, unit + 1)
    return Metadata(
        icc=b"".join(piece[len(_ICC) + 2 :] for piece in pieces) or None,
        exif=info.get("exif"),
        xmp=xmp or None,
        iptc=resources.get(photoshop.IPTC),
        comment=b"\n".join(body.rstrip(b"\0") for name, body in segments if name == "COM") or None,
        resolution=size and size.as_stored(),
        natives=tuple(Native("JPEG", what, kept) for what, kept in natives.items() if kept),
        unread=(*(what for what, found in unread.items() if found), *photoshop.unread(resources)),
    )


def _other_pictures(header: JpegImageFile) -> list[Any]:
    with contextlib.suppress(Exception):
        return (header._getmp() or {})[0xB002][1:]
    return []


def _trailer(header: JpegImageFile, data: memoryview) -> bytes:
    """What follows the picture. A file that ends as a JPEG does is not searched, unless its XMP lists more."""
    if not header.fp or (END.match(data[-2:]) and b"Container:Directory" not in header.info.get("xmp", b"")):
        return b""
    return bytes(data[end.end() :]) if (end := END.search(data, header.fp.tell())) else b""


def with_segments(data: bytes | memoryview, tags: Metadata) -> bytes | memoryview:
    segments = [bytes([0xFF, marker]) + (2 + len(body)).to_bytes(2) + body for marker, body in _segments(tags)]
    if not (segments or tags.resolution):
        return data
    view = memoryview(data)
    rest = view[4 + int.from_bytes(view[4:6]) if view[3] == _APP0 else 2 :]
    return b"".join([view[:2], _jfif(tags.resolution or Resolution(1, 1, per_inch=False)), *segments, rest])


def _jfif(size: Resolution) -> bytes:
    is_whole = (size.per_inch or size.x % 1 == size.y % 1 == 0) and max(size.x, size.y) < 65535
    scale = 1 if is_whole else 10_000 / max(size.x, size.y)
    x, y = (max(round(side * scale), 1) for side in size._replace(per_inch=size.per_inch and is_whole).as_stored()[:2])
    return b"\xff\xe0\0\x10JFIF\0\1\1" + struct.pack(">?HH2x", size.per_inch and is_whole, x, y)


def _segments(tags: Metadata) -> Iterator[tuple[int, bytes]]:
    if tags.exif:
        yield _APP1, exif.PREFIX + tags.exif
    if tags.xmp:
        yield _APP1, _XMP + tags.xmp
    icc = tags.icc or b""
    starts = range(0, len(icc), _PROFILE_PIECE_BYTES)
    for number, start in enumerate(starts, 1):
        yield _APP2, _ICC + bytes([number, len(starts)]) + icc[start : start + _PROFILE_PIECE_BYTES]
    if tags.iptc:
        yield _APP13, _PHOTOSHOP + photoshop.block_of(tags.iptc)
    for segments in tags.native("JPEG"):
        yield from segments
    if tags.comment:
        yield _COMMENT, tags.comment
