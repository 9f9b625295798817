"""What a video that is yet to be written will be: its codec, pixel format, colours and clock."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import av

from warpcli.errors import FileError
from warpcli.io.files import PIPE, listed
from warpcli.io.images.metadata import Metadata
from warpcli.io.images.profiles import cicp_of
from warpcli.io.video import QUICKTIMES, UNTIMED, USUAL_RATE, WRITTEN, Y4M, Colours, Encoding, Video
from warpcli.io.video.codecs import PROFILES, Codec
from warpcli.io.video.frames import FULL_RANGE, has_alpha, is_deep, is_grey, plane_format
from warpcli.io.video.holding import (
    BT601,
    FASTEST_AV1,
    MATROSKAS,
    MXF_RATES,
    ONE_RATE_ENCODERS,
    holds,
    refusal,
    signalled,
)
from warpcli.io.video.layouts import equal_to, is_yuv, nearest_to, usual
from warpcli.io.video.light import FOURCCS
from warpcli.io.video.planes import PlaneFormat

_UNDO_ORIENTATION = {6: 8, 8: 6}  # the others undo themselves
_LINEAR, _BT2020 = 8, 9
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
    still: Metadata = Metadata()  # of the first picture, where it is made from picture files or an animation

    def __post_init__(self) -> None:
        if not holds(self.container, self.codec.encoder):
            raise FileError(self.name, refusal(self.container, self.codec.encoder))
        if self.container == "mxf" and self.rate not in MXF_RATES:
            problem = f"MXF cannot hold {float(self.rate):g} frames a second"
            raise FileError(self.name, f"{problem}. End the name in .mov, or give --fps")
        if self.codec.encoder == "libsvtav1" and self.rate > FASTEST_AV1:
            problem = f"AV1 is encoded at up to {FASTEST_AV1} frames a second, not {float(self.rate):g}"
            raise FileError(self.name, f"{problem}. Give --fps, or --codec hevc or vp9")
        self.layout(deep=False, odd=False, alpha=False)

    @property
    def name(self) -> str:
        return "stdout" if self.path == PIPE else self.path

    @property
    def _kind(self) -> tuple[str, str]:
        return WRITTEN[".y4m" if self.path == PIPE else Path(self.path).suffix.lower()]

    @cached_property
    def container(self) -> str:
        return self._kind[0]

    @property
    def is_quicktime(self) -> bool:
        return self.container in QUICKTIMES

    @cached_property
    def codec(self) -> Codec:
        if not self.encoding.is_master:
            if codec := Codec.named(name := self.encoding.codec or self._kind[1]):
                return codec
            advice = "Try --codec h264, hevc, vp9, av1, prores, dnxhr, ffv1 or same"
            raise FileError(self.name, f"there is no video encoder {name!r}. {advice}")
        if self.source and self.source.is_animation:
            raise FileError(
                self.name, "a video cannot have an animation's own codec. Give --codec ffv1 to lose nothing"
            )
        if not (self.source and self.source.codec):
            raise FileError(self.name, "--codec same needs a video as its source. Name one, as in prores or ffv1")
        if codec := Codec.like(self.source):
            return codec
        problem = f"there is no encoder for the source's codec, {self.source.codec}"
        raise FileError(self.name, f"{problem}. Name another, as in --codec prores or ffv1")

    @property
    def is_old(self) -> bool:
        """Whether it has no colour tags, so that its colours must be what players assume."""
        return self.container == "avi" or self.codec.encoder in ("mpeg4", "mjpeg")

    @cached_property
    def colours(self) -> Colours:
        if self.is_old:
            colours = Colours(BT601, FULL_RANGE if self.codec.encoder == "mjpeg" else 1)
        else:
            colours = self.source.colours if self.source and not self.is_of_pictures else self._colours_of_stills()
        if self.container == Y4M and not (self.source and is_yuv(av.VideoFormat(self.source.pixel_format))):
            colours = colours._replace(matrix=BT601, range=1)  # what FFmpeg will take it for
        if "yuvj" in (self.encoding.pixel_format or ""):
            colours = colours._replace(range=FULL_RANGE)
        return signalled(colours, self.container, self.codec.encoder)

    def _colours_of_stills(self) -> Colours:
        """Players ignore a tag for linear light, and 8 bits cannot hold it, so such pictures are converted."""
        if not (space := cicp_of(self.still)) or space.transfer == _LINEAR:
            return Colours()
        return Colours(_BT2020 if space.primaries == _BT2020 else 1, 1, *space)

    @property
    def is_of_pictures(self) -> bool:
        """Its frames come with colour spaces of their own, and not as the source video has tagged them all."""
        return not self.source or self.source.is_animation

    def tags(self, layout: av.VideoFormat) -> Colours:
        """RGB has the full range, and so has grey, unless it is the source's own."""
        is_own = self.source and is_grey(av.VideoFormat(self.source.pixel_format))
        if is_yuv(layout) and (is_own or not is_grey(layout)):
            return self.colours
        return self.colours._replace(matrix=0 if layout.is_rgb else self.colours.matrix, range=FULL_RANGE)

    def chroma_location(self, layout: av.VideoFormat) -> str:
        """The source's location, unless the codec has one of its own, or the chroma has to be resampled anyway."""
        fixed = {"mjpeg": "center", "mpeg1video": "center", "mpeg2video": "left", "mpeg4": "left"}
        source, location = self.source, "left"
        if source and (source.orientation == 1 or self.turn != 1):
            is_alike = av.VideoFormat(source.pixel_format).chroma_height(2) == layout.chroma_height(2)
            location = source.chroma_location if is_alike else location
        if self.container == Y4M and location not in ("left", "center", "topleft"):
            return "left"
        return fixed.get(self.codec.encoder, location)

    @property
    def holds_rotation(self) -> bool:
        return self.is_quicktime or self.container in MATROSKAS

    @property
    def turn(self) -> int:
        """The EXIF orientation that puts an upright frame back as the source stored it, where a tag can undo that."""
        if self.source and self.holds_rotation:
            return _UNDO_ORIENTATION.get(self.source.orientation, self.source.orientation)
        return 1

    @property
    def pixel_aspect(self) -> Fraction | None:
        if self.source is None or self.is_of_pictures:
            size = self.still.resolution
            return Fraction(size.pixel_aspect).limit_denominator(1000) or None if size and size.x != size.y else None
        return self.source.pixel_aspect if self.holds_rotation else self.source.upright_aspect

    @cached_property
    def is_restamped(self) -> bool:
        """--fps gives the frames other times than their own."""
        fps, source = self.encoding.fps, self.source
        return bool(fps) and not (source and fps == source.rate and source.has_one_rate)

    @property
    def keeps_timestamps(self) -> bool:
        """Whether each frame keeps its time in the source. If not, the output has a constant rate."""
        has_one_rate = self.container in (Y4M, *UNTIMED) or self.codec.encoder in ONE_RATE_ENCODERS
        return bool(self.source) and not (self.is_restamped or has_one_rate)

    @property
    def follows_clock(self) -> bool:
        """At a constant rate, frames are repeated or dropped to stay in step with the sound."""
        has_sound = self.source is not None and self.keeps_tracks and "sound" in self.source.other_tracks
        return has_sound and not (self.keeps_timestamps or self.is_restamped)

    @property
    def rate(self) -> Fraction:
        return self.encoding.fps or (self.source.rate if self.source else USUAL_RATE)

    @property
    def keeps_tracks(self) -> bool:
        return bool(self.source and self.source.other_tracks) and self.container != Y4M

    @property
    def holds_light(self) -> bool:
        """Whether HDR's light levels can go in the container, where most players look for them."""
        return self.holds_rotation and self.codec.encoder in FOURCCS

    @property
    def is_for_players(self) -> bool:
        """The user has left the format to warpcli, and so expects it to play anywhere."""
        return not (self.encoding.codec or self.encoding.pixel_format or self.container in (Y4M, "mxf"))

    @property
    def holds_yuv(self) -> bool:
        own = av.VideoFormat(self.source.pixel_format if self.source else "rgb24")
        return is_yuv(self.layout(is_deep(own), False, has_alpha(own)))

    def planes(self, layout: av.VideoFormat) -> PlaneFormat | None:
        return plane_format(layout, self.chroma_location(layout), self.colours.matrix, self.colours.range == FULL_RANGE)

    def layout(self, deep: bool, odd: bool, alpha: bool) -> av.VideoFormat:
        """The pixel format, for frames of more than 8 bits or not, with an odd side or not, and with alpha or not."""
        name = self._asked or usual(self.codec.encoder, self._offered, deep, odd, alpha)
        is_bitmap = (self.container, self.codec.encoder, name) == ("avi", "rawvideo", "rgb24")  # which has blue first
        return av.VideoFormat("bgr24" if is_bitmap else name)

    @cached_property
    def _offered(self) -> list[str]:
        """Empty where the encoder does not say."""
        if self.codec.encoder.startswith("libvpx") and self.container not in MATROSKAS:  # which store its alpha
            return [name for name in self.codec.formats if not has_alpha(av.VideoFormat(name))]
        return _Y4M_FORMATS if self.container == Y4M else list(self.codec.formats)

    @cached_property
    def _asked(self) -> str | None:
        """The pixel format that the user named, or that YUV4MPEG2 or --codec same takes from the source."""
        name, own = self.encoding.pixel_format, self.source and self.source.pixel_format.replace("yuvj", "yuv")
        if name is None and own and self.encoding.is_master:
            return nearest_to(av.VideoFormat(own), self._offered)
        if name is None:
            return equal_to(av.VideoFormat(own), self._offered) if self.container == Y4M and own else None
        if name == "same" and not own:
            raise FileError(self.name, "--pixel-format same needs a video as its source. Name one, as in yuv444p")
        try:
            layout = av.VideoFormat(own if own and name == "same" else name)
        except ValueError:
            raise FileError(self.name, f"there is no pixel format {name!r}. Try yuv420p, yuv422p10le or same") from None
        plain = layout.name.replace("yuvj", "yuv")  # the range is a tag of its own
        if name == "same":
            plain = equal_to(layout, self._offered) or plain
        if self._offered and plain not in self._offered:
            holder = self.encoding.codec if self.encoding.codec in PROFILES else self.codec.encoder
            holder = "YUV4MPEG2" if self.container == Y4M else holder
            raise FileError(
                self.name, f"{holder} cannot hold {layout.name}. Its formats are {listed(self._offered, 99)}"
            )
        return plain
