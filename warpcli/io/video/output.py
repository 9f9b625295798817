"""What a video that is yet to be written will be: its codec, pixel format, colours and clock."""

import contextlib
import io
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import av
import numpy as np

from warpcli.errors import FileError
from warpcli.io.files import PIPE, listed
from warpcli.io.video import CONTAINERS, USUAL_RATE, Y4M, Colours, Encoding, Video
from warpcli.io.video.frames import FULL_RANGE, has_alpha, is_deep, is_grey, planar_name, plane_format
from warpcli.io.video.planes import PlaneFormat

_LOSSLESS = {"ffv1", "ffvhuff", "png", "rawvideo", "utvideo", "libx264rgb"}
_UNDO_ORIENTATION = {6: 8, 8: 6}  # the others undo themselves
_BT601 = 5
_ASSUMED_MATRICES = (2, 5, 6)  # untagged, and BT.601
_Y4M_FORMATS = [
    *(
        f"yuv{sampling}p{bits}"
        for sampling in ("420", "422", "444")
        for bits in ("", "9le", "10le", "12le", "14le", "16le")
    ),
    *(f"gray{bits}" for bits in ("", "9le", "10le", "12le", "16le")),
    *("yuv411p", "yuva444p"),
]


@dataclass(frozen=True)
class VideoOutput:
    """Making one checks that it can be written."""

    path: str
    encoding: Encoding
    source: Video | None

    def __post_init__(self) -> None:
        with av.open(io.BytesIO(), "w", self.container) as container:
            holds = ["rawvideo"] if self.container == Y4M else container.supported_codecs
        if self.encoder.name not in holds:
            advice = {"matroska": "End the name in .mov or .avi", Y4M: "Leave out --codec"}
            problem = f"this container cannot hold {self.encoder.name}"
            raise FileError(self.name, f"{problem}. {advice.get(self.container, 'End the name in .mkv')}")
        self.layout(deep=False, odd=False)

    @property
    def name(self) -> str:
        return "stdout" if self.path == PIPE else self.path

    @property
    def _kind(self) -> tuple[str, str]:
        return CONTAINERS[".y4m" if self.path == PIPE else Path(self.path).suffix.lower()]

    @cached_property
    def container(self) -> str:
        return self._kind[0]

    @cached_property
    def encoder(self) -> av.Codec:
        name = self.encoding.codec or self._kind[1]
        with contextlib.suppress(ValueError):
            if (codec := av.Codec(name, "w")).type == "video":
                return codec
        raise FileError(self.name, f"there is no video encoder {name!r}. Try --codec h264, hevc, vp9, av1 or ffv1")

    @property
    def _is_old(self) -> bool:
        """It has no tags, so it must be what players assume."""
        return self.container == "avi" or self.encoder.name in ("mpeg4", "mjpeg")

    @cached_property
    def colours(self) -> Colours:
        if self._is_old:
            colours = Colours(_BT601, FULL_RANGE if self.encoder.name == "mjpeg" else 1)
        elif self.container == Y4M and not (self.source and _is_yuv(av.VideoFormat(self.source.pixel_format))):
            colours = Colours(_BT601)  # what FFmpeg will take it for
        else:
            colours = self.source.colours if self.source else Colours()
        return colours._replace(range=FULL_RANGE) if "yuvj" in (self.encoding.pixel_format or "") else colours

    def tags(self, layout: av.VideoFormat) -> Colours:
        """RGB has the full range, and so has grey, unless it is the source's own."""
        is_own = self.source and is_grey(av.VideoFormat(self.source.pixel_format))
        if _is_yuv(layout) and (is_own or not is_grey(layout)):
            return self.colours
        return self.colours._replace(matrix=0 if layout.is_rgb else self.colours.matrix, range=FULL_RANGE)

    def chroma_location(self, layout: av.VideoFormat) -> str:
        """The source's, unless the codec has one of its own, or the chroma has to be resampled anyway."""
        fixed = {"mjpeg": "center", "mpeg1video": "center", "mpeg2video": "left", "mpeg4": "left"}
        source, location = self.source, "left"
        if source and (source.orientation == 1 or self.turn != 1):
            is_alike = av.VideoFormat(source.pixel_format).chroma_height(2) == layout.chroma_height(2)
            location = source.chroma_location if is_alike else location
        if self.container == Y4M and location not in ("left", "center", "topleft"):
            return "left"
        return fixed.get(self.encoder.name, location)

    @property
    def turn(self) -> int:
        """The EXIF orientation that puts an upright frame back as the source stored it, where a tag can undo that."""
        if self.source and self.container in ("mp4", "mov", "matroska", "webm"):
            return _UNDO_ORIENTATION.get(self.source.orientation, self.source.orientation)
        return 1

    @property
    def keeps_timestamps(self) -> bool:
        """Else it has a constant rate."""
        return bool(self.source) and not (self.encoding.fps or self._is_old or self.container == Y4M)

    @property
    def rate(self) -> Fraction:
        return self.encoding.fps or (self.source.rate if self.source else USUAL_RATE)

    @property
    def keeps_sound(self) -> bool:
        return bool(self.source and self.source.other_tracks) and not (self.encoding.fps or self.container == Y4M)

    def losses(self) -> list[str]:
        """A sentence for each thing that is known beforehand to be left out."""
        source, losses = self.source, []
        if source and source.other_tracks and not self.keeps_sound:
            cause = "YUV4MPEG2 holds only pictures" if self.container == Y4M else "--fps changes the video's length"
            verb = "was" if source.other_tracks == ("sound",) else "were"
            losses.append(f"{cause}, so its {' and '.join(source.other_tracks)} {verb} left out")
        if (
            source
            and not (self.keeps_timestamps or self.encoding.fps or source.pipe)
            and np.ptp(np.diff(source.times)) > 1
        ):
            losses.append("this format has one frame rate, so the timestamps were evened out")
        if self.container == Y4M and self.colours.matrix not in _ASSUMED_MATRICES:
            losses.append("YUV4MPEG2 has no place for the source's colour tags, so tell them to the next program")
        return losses

    @property
    def is_for_players(self) -> bool:
        """The user has left the format to warpcli, and so expects it to play anywhere."""
        return not (self.encoding.codec or self.encoding.pixel_format or self.container == Y4M)

    @property
    def holds_yuv(self) -> bool:
        return _is_yuv(self.layout(bool(self.source and is_deep(av.VideoFormat(self.source.pixel_format))), False))

    def planes(self, layout: av.VideoFormat) -> PlaneFormat | None:
        return plane_format(layout, self.chroma_location(layout), self.colours.matrix, self.colours.range == FULL_RANGE)

    def layout(self, deep: bool, odd: bool) -> av.VideoFormat:
        """The pixel format, for frames of more than 8 bits or not, and with an odd side or not."""
        if self._asked:
            return av.VideoFormat(self._asked)
        chroma = ("444", "422", "420") if odd else ("420", "422", "444")
        ten_bits, eight_bits = ([f"yuv{sampling}p{depth}" for sampling in chroma] for depth in ("10le", ""))
        wishes = [*ten_bits, *eight_bits] if deep else [*eight_bits, *ten_bits]
        if self.encoder.name in _LOSSLESS:
            wishes[:0] = ["gbrp16le", "rgb48be"] * deep + ["rgb24", "bgr0", "gbrp"]
        offered = self._offered or wishes
        return av.VideoFormat(next((wish for wish in wishes if wish in offered), offered[0]))

    @cached_property
    def _offered(self) -> list[str]:
        """Empty where the encoder does not say."""
        return _Y4M_FORMATS if self.container == Y4M else [layout.name for layout in self.encoder.video_formats or ()]

    @cached_property
    def _asked(self) -> str | None:
        """The pixel format that the user named, or that YUV4MPEG2 takes from the source."""
        name, own = self.encoding.pixel_format, self.source and self.source.pixel_format.replace("yuvj", "yuv")
        if name is None:
            return self._closest(av.VideoFormat(own)) if self.container == Y4M and own else None
        if name == "same" and not own:
            raise FileError(self.name, "--pixel-format same needs a video as its source. Name one, as in yuv444p")
        try:
            layout = av.VideoFormat(own if own and name == "same" else name)
        except ValueError:
            raise FileError(self.name, f"there is no pixel format {name!r}. Try yuv420p, yuv422p10le or same") from None
        plain = layout.name.replace("yuvj", "yuv")  # the range is a tag of its own
        if name == "same":
            plain = self._closest(layout) or plain
        if self._offered and plain not in self._offered:
            holder = "YUV4MPEG2" if self.container == Y4M else self.encoder.name
            raise FileError(
                self.name, f"{holder} cannot hold {layout.name}. Its formats are {listed(self._offered, 99)}"
            )
        return plain

    def _closest(self, own: av.VideoFormat) -> str | None:
        """The source's pixel format, or else one that holds the same samples in another order."""
        if form := plane_format(own, "left", _BT601, False):
            choices = [own.name, planar_name(own, form)]
        else:
            alike = (layout for layout in map(av.VideoFormat, self._offered) if layout.is_rgb)
            choices = [own.name, *(layout.name for layout in alike if _depth(layout) == _depth(own))]
        return next((name for name in choices if name in self._offered), None)


def _depth(layout: av.VideoFormat) -> tuple[int, bool]:
    return layout.components[0].bits, has_alpha(layout)


def _is_yuv(layout: av.VideoFormat) -> bool:
    return plane_format(layout, "left", _BT601, False) is not None
