"""EXIF blocks, and standing a picture upright. A block is patched in place: moving its maker's notes breaks them."""

import contextlib
import re
import struct
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from warpcli.io.images.metadata import Calibration, Metadata, Resolution
from warpcli.io.images.picture import Picture, Pixels

PREFIX = b"Exif\0\0"
ORIENTATION, EXIF_DIRECTORY, GPS_DIRECTORY = 274, 34665, 34853
RESOLUTION_TAGS = _X_RESOLUTION, _Y_RESOLUTION, _RESOLUTION_UNIT = 282, 283, 296
ASCII, SHORT, LONG, RATIONAL = 2, 3, 4, 5
_SIDES = ((256, 257), (_X_RESOLUTION, _Y_RESOLUTION), (40962, 40963))  # the tags that change places in a quarter turn
_XMP_ORIENTATION = re.compile(rb"""(tiff:Orientation\s*(?:=\s*["']|>)\s*)([1-8])""")
# A camera that is set to Adobe RGB stores no profile, but only this value of the interoperability index.
ADOBE_MARK = re.compile(rb"(\x01\0\x02\0\x04\0\0\0|\0\x01\0\x02\0\0\0\x04)R03")
_ADOBE_RGB = Calibration(563 / 256, (0.3127, 0.329, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06))
# orientation: whether x and y are reversed, once 5 to 8 have swapped them
FLIPS = {1: (0, 0), 2: (1, 0), 3: (1, 1), 4: (0, 1), 5: (0, 0), 6: (1, 0), 7: (1, 1), 8: (0, 1)}
_TURNS = range(2, 9)  # the orientations that move a pixel


def upright(picture: Picture, orientation: int | None = None) -> Picture:
    """Turns it by `orientation`, or else as its EXIF or its XMP says, and resets both, so nothing is turned twice."""
    if orientation in (None, 1) and not (picture.metadata.exif or picture.metadata.xmp):
        return picture
    orientation = orientation or asked_turn(picture.metadata)
    layers = tuple(layer._replace(pixels=turn(layer.pixels, orientation)) for layer in picture.layers)
    tags = once_turned(picture.metadata, orientation)
    pixels = turn(picture.pixels, orientation)
    return replace(picture, pixels=pixels, layers=layers, metadata=tags, was_turned=orientation in _TURNS)


def asked_turn(tags: Metadata) -> int:
    in_xmp = _XMP_ORIENTATION.search(tags.xmp or b"")
    return _Block(tags.exif or b"").number(ORIENTATION) or (int(in_xmp[2]) if in_xmp else 1)


def once_turned(tags: Metadata, orientation: int) -> Metadata:
    """A resolution or a colour space that only the EXIF gives is also taken from it."""
    block = _Block(tags.exif or b"")
    size = max(filter(None, [tags.resolution, block.resolution()]), key=lambda size: size.is_chosen, default=None)
    block.reset(swap_sides=5 <= orientation <= 8)
    return replace(
        tags,
        exif=bytes(block.data) or None,
        calibration=_ADOBE_RGB if ADOBE_MARK.search(block.data) and not tags.has_colour_space else tags.calibration,
        xmp=_XMP_ORIENTATION.sub(rb"\g<1>1", tags.xmp) if tags.xmp else None,
        resolution=size._replace(x=size.y, y=size.x) if size and 5 <= orientation <= 8 else size,
    )


def turn(pixels: Pixels, orientation: int) -> Pixels:
    if orientation not in _TURNS:
        return pixels
    swapped, (flip_x, flip_y) = orientation >= 5, FLIPS[orientation]
    view = (pixels.swapaxes(0, 1) if swapped else pixels)[:: -1 if flip_y else 1, :: -1 if flip_x else 1]
    return np.ascontiguousarray(view) if isinstance(view, np.ndarray) else view


class _Block:
    """Damaged metadata is no reason to refuse the pixels, so what cannot be read is taken to be missing."""

    def __init__(self, data: bytes) -> None:
        self.data = bytearray(data.removeprefix(PREFIX))
        self._order = "<" if self.data.startswith(b"II") else ">"
        self._entries: dict[int, int] = {}  # where each tag's entry lies
        self._link = 0  # where the thumbnail's directory is named
        with contextlib.suppress(struct.error):
            self._link = self._list(self._read("I", 4)[0])
            if directory := self.number(EXIF_DIRECTORY):
                self._list(directory)

    def _read(self, layout: str, at: int) -> tuple[int, ...]:
        return struct.unpack_from(self._order + layout, self.data, at)

    def _list(self, directory: int) -> int:
        end = directory + 2 + 12 * self._read("H", directory)[0]
        for entry in range(directory + 2, end, 12):
            self._entries.setdefault(self._read("H10x", entry)[0], entry)
        return end

    def number(self, tag: int) -> int | None:
        if not (entry := self._entries.get(tag)):
            return None
        return self._read("I" if self._read("H", entry + 2)[0] == LONG else "H", entry + 8)[0]

    def resolution(self) -> Resolution | None:
        with contextlib.suppress(KeyError, struct.error, ZeroDivisionError):
            places = (self._read("I", self._entries[tag] + 8)[0] for tag in (_X_RESOLUTION, _Y_RESOLUTION))
            x, y = (Fraction(*self._read("II", place)) for place in places)
            return resolution_in(float(x), float(y), self.number(_RESOLUTION_UNIT) or 2)
        return None

    def remove(self, tag: int) -> None:
        """Removes a tag from the first directory. The entries after it move up, and all else stays in place."""
        if (entry := self._entries.get(tag)) and entry < self._link <= len(self.data) - 4:
            (directory,) = self._read("I", 4)
            struct.pack_into(self._order + "H", self.data, directory, self._read("H", directory)[0] - 1)
            self.data[entry : self._link + 4] = self.data[entry + 12 : self._link + 4] + bytes(12)

    def reset(self, swap_sides: bool) -> None:
        if entry := self._entries.get(ORIENTATION):
            struct.pack_into(self._order + "HIHH", self.data, entry + 2, SHORT, 1, 1, 0)
        for tags in _SIDES if swap_sides else ():
            if self._entries.keys() >= set(tags):
                a, b = (slice(self._entries[tag] + 2, self._entries[tag] + 12) for tag in tags)
                self.data[a], self.data[b] = self.data[b], self.data[a]
        if 0 < self._link <= len(self.data) - 4:
            self.data[self._link : self._link + 4] = bytes(4)  # the thumbnail would show the picture as it was


def resolution_in(x: float, y: float, unit: int) -> Resolution | None:
    """TIFF's units are none, the inch and the centimetre."""
    scale = 2.54 if unit == 3 else 1
    return Resolution.of(x * scale, y * scale, per_inch=unit in (2, 3))


class Tag(NamedTuple):
    code: int
    type: int
    count: int  # type: ignore[assignment]
    value: "bytes | Sequence[Tag]"  # as it is stored, or a directory

    @classmethod
    def text(cls, code: int, text: bytes) -> "Tag":
        return cls(code, ASCII, len(text) + 1, text + b"\0")

    @classmethod
    def ratio(cls, code: int, value: float) -> "Tag":
        return cls(code, RATIONAL, 1, struct.pack("<II", *as_ratio(value)))


def as_ratio(value: float) -> tuple[int, int]:
    return Fraction(value).limit_denominator(min(100_000, int(2**31 / (value + 1)))).as_integer_ratio()


def block_of(tags: Sequence[Tag], order: str = "<") -> bytes:
    """Pillow's writer would guess each tag's type, and put ? for all text that is not ASCII."""
    data = bytearray(b"II*\0\x08\0\0\0" if order == "<" else b"MM\0*\0\0\0\x08")

    def append(directory: Sequence[Tag]) -> None:
        start = len(data)
        data.extend(struct.pack(order + "H", len(directory)) + bytes(12 * len(directory) + 4))
        for index, (code, kind, count, value) in enumerate(sorted(directory, key=lambda tag: tag.code)):
            field = struct.pack(order + "I", len(data))
            if not isinstance(value, bytes):
                append(value)
            elif len(value) > 4:
                data.extend(value + bytes(len(value) % 2))
            else:
                field = value
            struct.pack_into(order + "HHI4s", data, start + 2 + 12 * index, code, kind, count, field)

    append(tags)
    return bytes(data)


def with_resolution(tags: Metadata) -> bytes | None:
    """The EXIF block for a format with no other place for a resolution. One is made if the picture has none."""
    if tags.exif or not (size := tags.resolution):
        return tags.exif
    unit = Tag(_RESOLUTION_UNIT, SHORT, 1, bytes([1 + size.per_inch, 0]))
    return block_of([Tag.ratio(_X_RESOLUTION, size.x), Tag.ratio(_Y_RESOLUTION, size.y), unit])


def orientation_of(data: bytes) -> int:
    return _Block(data).number(ORIENTATION) or 1


def without_orientation(data: bytes) -> bytes:
    block = _Block(data)
    block.remove(ORIENTATION)
    return bytes(block.data)


def lacks_resolution(tags: Metadata) -> bool:
    if not (tags.exif and tags.resolution):
        return False
    own = _Block(tags.exif).resolution()
    return not (own and np.allclose(own, tags.resolution, rtol=1e-3))
