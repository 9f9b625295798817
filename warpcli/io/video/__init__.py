"""Video. This module, `whole` and `planes` do without PyAV, so that other jobs do not pay for it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from warpcli.io.images.metadata import Cicp, Metadata, Resolution
from warpcli.io.video.whole import AVI, BARE, ISO, MATROSKA
from warpcli.io.video.whole import check_whole as check_whole

if TYPE_CHECKING:
    from warpcli.io.video.clock import Clock
    from warpcli.io.video.labels import Labels
    from warpcli.io.video.light import Light
    from warpcli.io.video.pipe import Pipe

Y4M = "yuv4mpegpipe"
QUICKTIMES = ("mp4", "mov")
UNTIMED = ("avi", "mxf")  # they have no timestamps, so only PCM that starts with the pictures stays in step
EXACT_CODECS = ("ffv1", "ffvhuff", "png", "qtrle", "utvideo")  # they can keep RGB as it is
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
# MXF is written only where it is asked for by name. The others are also what a source of their kind becomes.
WRITTEN = CONTAINERS | {".mxf": ("mxf", "dnxhr")}
SUFFIXES = (
    *WRITTEN,
    *BARE,
    *(".ts", ".mts", ".m2ts", ".m2t", ".tod", ".mpg", ".mpeg", ".vob"),
    *(".flv", ".f4v", ".wmv", ".asf", ".ogv", ".3gp", ".3g2", ".qt", ".divx", ".ivf", ".nut", ".rm", ".rmvb"),
)
USUAL_RATE = Fraction(25)
ENDLESS = 2**48  # the length of a pipe, whose end is known only when it comes


class Colours(NamedTuple):
    """H.273 codes, and FFmpeg's for the range. The default is limited-range BT.709."""

    matrix: int = 1
    range: int = 1
    primaries: int = 1
    transfer: int = 1

    @property
    def space(self) -> Cicp | None:
        return Cicp.unless_ordinary(self.primaries, self.transfer)


class KeyFrame(NamedTuple):
    """A frame at which decoding can start."""

    pts: int  # when it is shown
    dts: int  # when it is decoded, by which most containers seek
    recording: int = 0  # the recording whose clock gives those two times
    position: int | None = None  # its byte in the file


class Retiming(NamedTuple):
    """What a retimed video shows. Its time 0 is the first picture of `source`."""

    source: "Video"
    speed: Fraction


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
    clock: "Clock"  # from the file's timestamps to `times`
    light: "Light"
    labels: "Labels"
    icc: bytes | None = None
    display_matrix: tuple[int, ...] | None = None
    pixel_aspect: Fraction | None = None
    field_order: int = 0  # FFmpeg's code
    origin: int = 0  # when the first picture or sound starts, which is 0 in an output
    codec: str | None = None  # by FFmpeg's name
    profile: str | None = None  # likewise
    first_packet_bytes: int = 0
    other_tracks: tuple[str, ...] = ()  # "sound", "subtitles" and "attachments", of those that it has
    has_late_tracks: bool = False  # which FFmpeg does not know until it has searched the file
    unkept: tuple[str, ...] = ()  # the names of what it has that no output keeps
    warnings: tuple[str, ...] = ()  # what the user should be told of it, whatever the output
    still: Metadata | None = None  # what an animated GIF, APNG or WebP carries, as a picture's file does
    pipe: "Pipe | None" = None  # what to read, where there is no file
    retiming: Retiming | None = None  # where its frames are not the file's own

    def __len__(self) -> int:
        return len(self.times) - 1

    def retimed(self, rate: Fraction, speed: Fraction, count: int) -> "Video":
        """This video played at a speed, as `count` frames at a constant rate. It can be written, but not read."""
        from warpcli.io.video.clock import Clock

        lead = (self.times[0] - self.origin) * self.time_base / speed  # of the sound
        return replace(
            self,
            times=range(count + 1),
            key_frames=[],
            time_base=1 / rate,
            rate=rate,
            clock=Clock(),
            labels=self.labels.at_rate(self.rate, rate).played(self.times[0] * self.time_base, speed),
            origin=-math.ceil(lead * rate),
            retiming=Retiming(self, speed),
        )

    def losses_as_frames(self) -> list[str]:
        """What the user should be told when its pictures are written to picture files."""
        return [f"{self.path}: picture files have no place for its {in_words(self.extras)}"] if self.extras else []

    @cached_property
    def metadata(self) -> Metadata:
        """What each of its frames carries as a picture."""
        size = Resolution.of(aspect.denominator, aspect.numerator, False) if (aspect := self.upright_aspect) else None
        space = None if self.icc else self.colours.space
        return self.still or Metadata(icc=self.icc, cicp=space, resolution=size, bits=self.bits)

    @property
    def is_animation(self) -> bool:
        return self.still is not None

    @cached_property
    def bits(self) -> int:
        import av

        from warpcli.io.video.layouts import bits_of

        return bits_of(av.VideoFormat(self.pixel_format))

    @cached_property
    def has_one_rate(self) -> bool:
        """Its frames last equally long, but for rounding, which neither adds up nor doubles a frame's length."""
        if isinstance(self.times, range):
            return True
        steps, first = {b - a for a, b in pairwise(self.times)}, self.times[0]
        mean = (self.times[-1] - first) / len(self)
        is_rounded = 1 < min(steps) == max(steps) - 1
        return len(steps) == 1 or (
            is_rounded and all(abs(t - first - n * mean) < mean for n, t in enumerate(self.times))
        )

    @property
    def extras(self) -> list[str]:
        """The names of all that it carries besides its pictures."""
        return [*self.other_tracks, *self.labels.names, *self.light.names, *self.unkept]

    @property
    def upright_aspect(self) -> Fraction | None:
        """The aspect ratio of a pixel, once the picture is turned."""
        return 1 / self.pixel_aspect if self.pixel_aspect and self.orientation >= 5 else self.pixel_aspect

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
    codec: str | None = None  # an encoder, a profile of `codecs.PROFILES`, or "same"
    crf: int | None = None
    pixel_format: str | None = None  # by FFmpeg's name, or "same"

    @property
    def is_master(self) -> bool:
        return self.codec == "same"


def is_endless(count: int) -> bool:
    """Whether so many frames are a pipe's, less any that a range or a pairing leaves out."""
    return count > ENDLESS // 2


def exact_rate(rate: float | Fraction) -> Fraction:
    """A frame rate as people write it: 29.97 is short for 30000/1001."""
    broadcast = Fraction(1000 * round(rate), 1001)
    return broadcast if rate > 20 and abs(float(rate - broadcast)) < 0.005 else Fraction(rate).limit_denominator(1001)


def has_video_magic(head: bytes) -> bool:
    return bool(re.match(b"|".join([ISO, MATROSKA, AVI]), head, re.DOTALL))


def url(path: str | Path) -> str:
    """FFmpeg would take whatever stands before a colon in a name for a protocol."""
    return f"file:{Path(path).absolute()}"


def in_words(names: Sequence[str]) -> str:
    """As in "sound, subtitles and chapters"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
