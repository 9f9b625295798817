"""The chunks of a PNG that are not about its pixels."""

import contextlib
import struct
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from isal import isal_zlib

from warpcli.io.files import listed
from warpcli.io.images import photoshop
from warpcli.io.images.metadata import INCH_M, Calibration, Cicp, Metadata, Native, Resolution

_TEXTS = (b"tEXt", b"zTXt", b"iTXt")
_COLOURS = (b"gAMA", b"cHRM", b"sRGB")
_SCALES = (b"sCAL", b"pCAL")
_LIGHT_LEVELS = (b"cLLI", b"mDCV", b"cLLi", b"mDCv")
_NOT_MISSED = (b"tRNS", b"acTL", b"fcTL", b"bKGD", b"tIME", b"sBIT", b"hIST", b"sPLT", b"iDOT")
_UNREAD = {b"caBX": "the content credentials", b"gmAP": "the HDR gain map", b"gdAT": "the HDR gain map"}
_XMP, _COMMENT = b"XML:com.adobe.xmp", b"Comment"
_HEX = b"Raw profile type "  # how ImageMagick, GIMP and ExifTool store what PNG has no chunk for
_HEX_FIELDS = {b"exif": "exif", b"APP1": "exif", b"xmp": "xmp", b"iptc": "iptc", b"8bim": "iptc"}
_OF_THE_WRITER = (b"Software", b"date:")  # kept in a PNG, but their loss is not worth a warning
_SRGB = Calibration(2.2, (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06))
_LARGEST_INFLATED_BYTES = 1 << 24

Chunk = tuple[bytes, bytes]


def read(chunks: Iterable[Chunk]) -> Metadata:
    """Text, and chunks that nobody knows but are marked as safe to copy, are carried. The rest are named."""
    fields: dict[str, Any] = {}
    own: dict[str, list[Chunk]] = {}  # by what a warning calls them
    keys, unread = [], []
    for kind, body in chunks:
        key = body.partition(b"\0")[0]
        with contextlib.suppress(ValueError, struct.error, isal_zlib.error):  # type: ignore[arg-type]
            if known := _fields(kind, key, body, fields):
                fields |= known
            elif kind in _TEXTS:
                keys += [] if key.startswith(_OF_THE_WRITER) else [key.decode("latin-1")]
                own.setdefault("text", []).append((kind, body))
            elif kind in _COLOURS:
                own.setdefault("", []).append((kind, body))
            elif kind in _LIGHT_LEVELS:
                own.setdefault("the HDR light levels", []).append((kind, body))
            elif kind[3:].islower() or kind in _SCALES:
                own.setdefault(f"the {kind.decode()} chunk", []).append((kind, body))
            elif kind not in _NOT_MISSED:
                unread.append(_UNREAD.get(kind, f"the {kind.decode()} chunk"))
    names = {"text": f"the text ({listed(dict.fromkeys(keys), 6)})" if keys else ""}
    natives = tuple(Native("PNG", names.get(what, what), kept) for what, kept in own.items())
    calibration = None if fields.get("icc") or "cicp" in fields else _calibration(dict(own.get("", ())))
    return Metadata(**fields, calibration=calibration, natives=natives, unread=tuple(dict.fromkeys(unread)))


def _fields(kind: bytes, key: bytes, body: bytes, known: dict[str, Any]) -> dict[str, Any]:
    """The fields of `Metadata` that a chunk gives. Of two texts for one field, the second is carried as it is."""
    if kind == b"iCCP":
        return {"icc": _inflate(body[len(key) + 2 :]) or None}
    if kind == b"cICP":
        return {"cicp": Cicp.unless_ordinary(*struct.unpack_from("BB", body))}
    if kind == b"eXIf":
        return {"exif": body}
    if kind == b"pHYs":
        x, y, per_metre = struct.unpack(">II?", body)
        dpi = (_whole(x * INCH_M), _whole(y * INCH_M)) if per_metre else (x, y)
        size = Resolution.of(dpi[0], dpi[1], per_metre)
        return {"resolution": size and size.as_stored()}
    field = {_XMP: "xmp", _COMMENT: "comment"}.get(key) or (key.startswith(_HEX) and _HEX_FIELDS.get(key[len(_HEX) :]))
    if kind not in _TEXTS or not field or field in known:
        return {}
    value = _text(kind, body[len(key) + 1 :])
    if key.startswith(_HEX):
        value = bytes.fromhex(value.strip().split(b"\n", 2)[-1].decode())  # after its name and its length
    if value.startswith(b"8BIM"):
        value = photoshop.resources(value).get(photoshop.IPTC, b"")
    # Old text is Latin-1, but XMP is UTF-8 wherever it stands.
    return (
        {field: value.decode("latin-1").encode() if field == "comment" and kind != b"iTXt" else value} if value else {}
    )


def _whole(dpi: float) -> float:
    """Undoes the rounding to whole dots per metre, which turns 300 dpi into 299.9994."""
    return round(dpi) if abs(dpi - round(dpi)) < INCH_M else dpi


def _text(kind: bytes, rest: bytes) -> bytes:
    if kind == b"iTXt":
        text = rest[2:].split(b"\0", 2)[-1]  # after the language and the translated key
        return _inflate(text) if rest[:1] == b"\1" else text
    return _inflate(rest[1:]) if kind == b"zTXt" else rest


def _inflate(data: bytes) -> bytes:
    return isal_zlib.decompressobj().decompress(data, _LARGEST_INFLATED_BYTES)


def _calibration(chunks: dict[bytes, bytes]) -> Calibration | None:
    """None where it is near enough to sRGB."""
    if b"sRGB" in chunks or not chunks:
        return None
    exponent, points = int.from_bytes(chunks.get(b"gAMA", b"")), chunks.get(b"cHRM", b"")
    gamma = 1e5 / exponent if exponent else _SRGB.gamma
    places = tuple(n / 1e5 for n in struct.unpack(">8I", points)) if len(points) == 32 else _SRGB.chromaticities
    is_usual = 1.9 < gamma < 2.45 and np.allclose(places, _SRGB.chromaticities, atol=0.01)
    return None if is_usual else Calibration(gamma, places)


def write(tags: Metadata) -> Iterator[Chunk]:
    if tags.cicp:
        yield b"cICP", bytes([*tags.cicp, 0, 1])  # RGB, with the full range
    if tags.icc:
        yield b"iCCP", b"ICC profile\0\0" + isal_zlib.compress(tags.icc)
    if size := tags.resolution and tags.resolution.as_stored():
        scale = 1 / INCH_M if size.per_inch else 1 if size.x % 1 == size.y % 1 == 0 else 1e5 / max(size.x, size.y)
        yield b"pHYs", struct.pack(">II?", round(size.x * scale), round(size.y * scale), size.per_inch)
    if tags.exif:
        yield b"eXIf", tags.exif
    if tags.xmp:
        yield b"iTXt", _XMP + bytes(5) + tags.xmp
    if text := tags.comment:  # it is bytes, and only UTF-8 may stand in the newer chunk
        is_utf8 = text.decode(errors="replace").encode() == text
        yield (b"iTXt", _COMMENT + bytes(5) + text) if is_utf8 else (b"tEXt", _COMMENT + bytes(1) + text)
    if tags.iptc:
        block = photoshop.block_of(tags.iptc)
        yield (
            b"zTXt",
            _HEX
            + b"iptc\0\0"
            + isal_zlib.compress(f"\niptc\n{len(block):8}\n{block.hex('|', -36)}\n".replace("|", "\n").encode()),
        )
    for chunks in tags.native("PNG"):
        yield from chunks
