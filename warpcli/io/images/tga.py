"""TGA."""

from dataclasses import replace
from typing import Any

from PIL.TgaImagePlugin import TgaImageFile

from warpcli.io.images.formats import ImageFormat
from warpcli.io.images.libraries import check_side, pillow_decode, pillow_encode, pillow_open
from warpcli.io.images.metadata import Resolution
from warpcli.io.images.picture import Picture
from warpcli.io.libraries import check_plausible, unsupported

_RUN_RATIO = 128  # the longest run of pixels
_DEPTH, _DESCRIPTOR = 16, 17
_LONGEST_COMMENT, _EXTENSION_BYTES = 255, 495


def decode(data: memoryview, max_pixels: int) -> Picture:
    if data[_DEPTH:_DESCRIPTOR] == b"\x0f":  # the same as 16 bits without alpha, which Pillow knows
        data = memoryview(b"".join([data[:_DEPTH], bytes([16, data[_DESCRIPTOR] & 0xF0]), data[18:]]))
    header = pillow_open(TgaImageFile, data, max_pixels)
    check_plausible("TGA", header.width * header.height * data[_DEPTH] // 8, len(data), _RUN_RATIO)
    if not header.tile:
        raise unsupported("TGA", f"type {data[2]} with {data[_DEPTH]} bits")
    picture = pillow_decode(TgaImageFile, data, max_pixels).with_metadata(
        comment=header.info.get("id_section"), **_extension(data)
    )
    # Some programs do not declare their alpha. Others leave the spare bits at zero, which is not to say clear.
    if (
        picture.channels == 4
        and not data[_DESCRIPTOR] & 0x0F
        and (data[_DEPTH] == 16 or not picture.pixels[..., 3].any())
    ):
        return replace(picture, pixels=picture.colours.copy(), alpha=False)
    return picture


def _extension(data: memoryview) -> dict[str, Any]:
    """The metadata in the area that version 2 adds, which Pillow passes over."""
    start = int.from_bytes(data[-26:-22], "little") if data[-18:] == b"TRUEVISION-XFILE.\0" else 0
    area = bytes(data[start : start + _EXTENSION_BYTES]) if start else b""
    width, height = (int.from_bytes(area[at : at + 2], "little") for at in (474, 476))
    unread = ("the author, date and notes in its extension area",) * bool(area[2:379].strip(b"\0 "))
    return {"resolution": Resolution.of(height, width, per_inch=False), "unread": unread}


def narrowed(to: ImageFormat, picture: Picture) -> ImageFormat:
    return replace(to, keeps=frozenset()) if len(picture.metadata.comment or b"") > _LONGEST_COMMENT else to


def encode(picture: Picture) -> bytes:
    check_side("TGA", picture, 65535)
    return pillow_encode(picture, "TGA", id_section=picture.metadata.comment or b"")
