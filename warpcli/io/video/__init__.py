"""Video. This module and `planes` do without PyAV, so that other jobs do not pay for its import."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from warpcli.io.files import FormatError

if TYPE_CHECKING:
    from warpcli.io.video.pipe import Pipe

Y4M = "yuv4mpegpipe"
# suffix: (FFmpeg's name for the container, the usual encoder)
CONTAINERS = {
    ".mp4": ("mp4", "libx264"),
    ".m4v": ("mp4", "libx264"),
    ".mov": ("mov", "libx264"),
    ".mkv": ("matroska", "libx264"),
    ".webm": ("webm", "libvpx-vp9"),
    ".avi": ("avi", "mpeg4"),
    ".y4m": (Y4M, "rawvideo"),
}
SUFFIXES = (*CONTAINERS, ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".flv", ".wmv", ".mxf", ".ogv", ".3gp")
USUAL_RATE = Fraction(25)
ENDLESS = 2**48  # the length of a pipe, whose end is known only when it comes

_ISO = rb"....(?:ftyp(?!avif|hei[cx]|mif1)|moov|mdat|wide)"
_MATROSKA = b"\x1a\x45\xdf\xa3"
_AVI = rb"RIFF....AVI "


class Colours(NamedTuple):
    """H.273 codes, and FFmpeg's for the range. The default is limited-range BT.709."""

    matrix: int = 1
    range: int = 1
    primaries: int = 1
    transfer: int = 1


class KeyFrame(NamedTuple):
    """A frame at which decoding can start."""

    pts: int  # when it is shown
    dts: int  # when it is decoded, by which most containers seek


@dataclass(frozen=True)
class Video:
    """All that is known of a video but its pixels."""

    path: str
    size: tuple[int, int]  # width and height, as stored
    pixel_format: str  # by FFmpeg's name
    chroma_location: str  # likewise
    times: Sequence[int]  # when each frame starts, and when the last one ends
    key_frames: Sequence["KeyFrame"]  # empty if the frames have no timestamps by which to know them
    time_base: Fraction
    rate: Fraction
    colours: Colours
    display_matrix: tuple[int, ...] | None
    pixel_aspect: Fraction | None
    field_order: int  # FFmpeg's code
    other_tracks: tuple[str, ...]  # "sound" and "subtitles", of those that it has
    pipe: "Pipe | None" = None  # what to read, where there is no file

    def __len__(self) -> int:
        return len(self.times) - 1

    @property
    def orientation(self) -> int:
        """The display matrix as an EXIF orientation, to the nearest quarter turn."""
        a, b, _, c, d, *_ = self.display_matrix or (1, 0, 0, 0, 1)
        if abs(a) >= abs(b):
            return {(False, False): 1, (True, False): 2, (True, True): 3, (False, True): 4}[a < 0, d < 0]
        return {(False, False): 5, (False, True): 6, (True, True): 7, (True, False): 8}[b < 0, c < 0]


@dataclass(frozen=True)
class Encoding:
    fps: Fraction | None = None
    codec: str | None = None
    crf: int | None = None
    pixel_format: str | None = None  # by FFmpeg's name, or "same"


def has_video_magic(head: bytes) -> bool:
    return bool(re.match(b"|".join([_ISO, _MATROSKA, _AVI]), head, re.DOTALL))


def url(path: str | Path) -> str:
    """FFmpeg would take whatever stands before a colon in a name for a protocol."""
    return f"file:{Path(path).absolute()}"


def check_whole(path: str) -> None:
    """FFmpeg ends a cut file early and says nothing, so the container's own lengths are held against the file's."""
    with Path(path).open("rb") as file:
        size, head = os.fstat(file.fileno()).st_size, file.read(512)
        if re.match(_ISO, head, re.DOTALL):
            expected = _end_of_boxes(file, size)
        elif head.startswith(_MATROSKA):
            expected = _end_of_segment(head)
        elif re.match(_AVI, head, re.DOTALL):
            expected = 8 + int.from_bytes(head[4:8], "little") % 0xFFFFFFFF  # all ones: written to a pipe
        else:
            expected = size + -size % 188 if head[:377:188] == b"GGG" else size  # a transport stream's packets
    if size < expected:
        raise FormatError(f"is cut short: {size} bytes, where it declares {expected}. Copy or export it again")


def _end_of_boxes(file: BinaryIO, size: int) -> int:
    end = 0
    while end + 8 <= size:
        file.seek(end)
        header = file.read(16)
        length = int.from_bytes(header[8:] if header[:4] == b"\0\0\0\1" else header[:4])
        if length < 8 or not header[4:8].isalnum():  # it runs to the end, or is a camera's trailer
            break
        end += length
    return end


def _end_of_segment(head: bytes) -> int:
    start = head.find(b"\x18\x53\x80\x67") + 4
    if start < 4 or start >= len(head):
        return 0
    width = 9 - head[start].bit_length()
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(head[start : start + width]) & unknown
    return 0 if length == unknown else start + width + length
