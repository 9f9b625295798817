"""What a picture's file says besides its pixels. Each format keeps some of it, and a warning names the rest."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

INCH_M = 0.0254
_SCREEN_DPI = (72, 96)  # what programs write when nobody has chosen a resolution


class Cicp(NamedTuple):
    """A colour space by H.273's codes, as video, HEIC, AVIF, JPEG XL and PNG name one."""

    primaries: int
    transfer: int

    @classmethod
    def unless_ordinary(cls, primaries: int, transfer: int) -> "Cicp | None":
        """Untagged, sRGB and the television standards before BT.2020 are all shown alike, and so need no tag."""
        primaries = 1 if primaries in (0, 2, 5, 6, 7) else primaries
        is_usual_curve = transfer in (0, 1, 2, 4, 5, 6, 7, 13, 14, 15)
        return None if primaries == 1 and is_usual_curve else cls(primaries, 13 if transfer in (0, 2) else transfer)

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (16, 18)


class Calibration(NamedTuple):
    """A colour space as PNG's gAMA and cHRM give one."""

    gamma: float
    chromaticities: tuple[float, ...]  # x and y of white, red, green and blue


class Resolution(NamedTuple):
    x: float
    y: float
    per_inch: bool = True  # else only their ratio counts

    @classmethod
    def of(cls, x: float, y: float, per_inch: bool = True) -> "Resolution | None":
        return cls(float(x), float(y), per_inch) if 0 < x < 1e7 and 0 < y < 1e7 and (per_inch or x != y) else None

    def as_stored(self) -> "Resolution":
        """Converts to or from PNG and JFIF. FFmpeg and libjpeg take numbers without a unit for a pixel's sides."""
        return self if self.per_inch else self._replace(x=self.y, y=self.x)

    @property
    def is_chosen(self) -> bool:
        return not (self.per_inch and self.x == self.y and round(self.x) in _SCREEN_DPI)

    @property
    def pixel_aspect(self) -> float:
        return self.y / self.x


class Native(NamedTuple):
    """What only one format has a place for."""

    format: str
    what: str  # for a warning; empty if it is not worth one
    value: Any


@dataclass(frozen=True)
class Metadata:
    icc: bytes | None = None
    cicp: Cicp | None = None
    calibration: Calibration | None = None
    exif: bytes | None = None  # from the TIFF header on
    xmp: bytes | None = None
    iptc: bytes | None = None
    comment: bytes | None = None
    resolution: Resolution | None = None
    bits: int | None = None  # of the file's samples, where its format has depths that no dtype has
    natives: tuple[Native, ...] = ()
    unread: tuple[str, ...] = ()  # what the source holds, and no output gets

    @property
    def has_colour_space(self) -> bool:
        return bool(self.icc or self.cicp or self.calibration)

    def without_colour_space(self) -> "Metadata":
        return replace(self, icc=None, cicp=None, calibration=None)

    def native(self, format: str) -> list[Any]:
        return [native.value for native in self.natives if native.format == format]

    def lost(self, format: str, keeps: Collection[str]) -> list[str]:
        """The names of what a format leaves out. `keeps` names the fields that it has a place for."""
        names = {
            "icc": "the ICC profile" if self.icc else self.has_colour_space and "the colour space",
            "exif": self.exif and "the EXIF data",
            "xmp": self.xmp and "the XMP data",
            "iptc": self.iptc and "the IPTC data",
            "comment": self.comment and not self.comment.startswith(b"Lavc") and "the comment",
        }
        if size := self.resolution:
            names["resolution"] = size.per_inch and round(size.x) not in _SCREEN_DPI and "the resolution"
            names["aspect"] = abs(size.pixel_aspect - 1) > 1e-3 and "the pixel aspect ratio"
        lost = [str(name) for field, name in names.items() if name and field not in keeps]
        return list(dict.fromkeys(lost + [own.what for own in self.natives if own.what and own.format != format]))


def left_out(holder: str, lost: list[str], unread: Collection[str]) -> list[str]:
    """The warnings: of what the output has no place for, and of what no output would get."""
    return [
        *([f"{holder} has no place for what was left out: {'; '.join(lost)}"] if lost else []),
        *([f"left out, since no output keeps it: {'; '.join(unread)}"] if unread else []),
    ]
