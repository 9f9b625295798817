"""What a name for --codec means: an encoder, its options, and the pixel formats that it may be given."""

import contextlib
from collections.abc import Mapping
from typing import NamedTuple

import av

from warpcli.io.video import Video

_USUAL_CRF = 18  # no visible loss with x264, and finer than that with the others
_MASTER_CRF = 10  # which leaves room for another generation
_WITH_CRF = ("libx26", "libvpx", "libsvtav1", "libaom")
_WITH_QUANTISER = ("mpeg", "msmpeg4", "mjpeg", "wmv", "flv", "h263")
_OPTIONS = {
    "libx264": {"preset": "veryfast"},
    "libx265": {"preset": "veryfast"},
    "libvpx": {"b": "1G", "auto-alt-ref": "0"},  # the rate is only a ceiling; alpha cannot have hidden frames
    "libvpx-vp9": {"b": "0", "cpu-used": "4", "row-mt": "1"},
    # For a rate that their headers have no code for. Players go by the container's.
    **{name: {"strict": "experimental"} for name in ("mpeg1video", "mpeg2video")},
    "ffv1": {"level": "3", "g": "1"},  # as archives ask: every frame stands alone, and has checksums
}
_PARAMETERS = {"libx264": "x264-params", "libx265": "x265-params", "libsvtav1": "svtav1-params"}


class Profile(NamedTuple):
    encoder: str
    title: str  # as FFmpeg's decoder gives it
    option: str
    formats: tuple[str, ...]


_422, _4444 = ("yuv422p10le",), ("yuv444p10le", "yuva444p10le")
# Where no profile is named, the first here that holds the pixel format is taken.
PROFILES = {
    "prores_hq": Profile("prores", "HQ", "3", _422),
    "prores_422": Profile("prores", "Standard", "2", _422),
    "prores_lt": Profile("prores", "LT", "1", _422),
    "prores_proxy": Profile("prores", "Proxy", "0", _422),
    "prores_4444": Profile("prores", "4444", "4", _4444),
    "prores_4444xq": Profile("prores", "XQ", "5", _4444),
    "dnxhr_hq": Profile("dnxhd", "DNXHR HQ", "dnxhr_hq", ("yuv422p",)),
    "dnxhr_sq": Profile("dnxhd", "DNXHR SQ", "dnxhr_sq", ("yuv422p",)),
    "dnxhr_lb": Profile("dnxhd", "DNXHR LB", "dnxhr_lb", ("yuv422p",)),
    "dnxhr_hqx": Profile("dnxhd", "DNXHR HQX", "dnxhr_hqx", _422),
    "dnxhr_444": Profile("dnxhd", "DNXHR 444", "dnxhr_444", ("yuv444p10le", "gbrp10le")),
}
# The older DNxHD has a few fixed sizes. From a frame's width and bytes, to the megabits by which FFmpeg knows its kind.
_DNXHD_RATES = {
    (1920, 188_416): 36,
    (1920, 606_208): 115,
    (1920, 917_504): 175,
    (1920, 1_835_008): 350,
    (1280, 303_104): 60,
    (1280, 458_752): 90,
}
_H264_PROFILES = {"Constrained Baseline": "baseline", "Baseline": "baseline", "Main": "main"}  # the format tells others


class Codec(NamedTuple):
    encoder: str
    formats: tuple[str, ...]  # empty where the encoder does not say
    own_options: Mapping[str, str]
    crf: int = _USUAL_CRF

    @classmethod
    def named(cls, name: str) -> "Codec | None":
        if profile := PROFILES.get(name):
            return cls(profile.encoder, profile.formats, {"profile": profile.option})
        with contextlib.suppress(ValueError):
            if (codec := av.Codec("dnxhd" if name == "dnxhr" else name, "w")).type == "video":
                return cls(codec.name, tuple(layout.name for layout in codec.video_formats or ()), {})
        return None

    @classmethod
    def like(cls, source: Video) -> "Codec | None":
        """The source's codec and profile, at a master's quality."""
        name, title, options = source.codec or "", source.profile or "", {}
        if name == "h264" and av.VideoFormat(source.pixel_format).is_rgb:
            name = "libx264rgb"
        elif name == "h264" and title in _H264_PROFILES:
            options = {"profile": _H264_PROFILES[title]}
        elif name == "h264" and title.endswith("Intra"):
            options = {"g": "1"}
        elif title == "High 4:4:4 Predictive" and "444" not in source.pixel_format:  # so it was chosen to lose nothing
            options = {"crf": "-1", "qp": "0"}
        elif title == "DNXHD" and (megabits := _DNXHD_RATES.get((source.size[0], source.first_packet_bytes))):
            options = {"profile": "dnxhd", "b": f"{megabits}M"}
        name = next((key for key, profile in PROFILES.items() if profile[:2] == (name, title)), name)
        codec = cls.named(name)
        if codec and name == "hevc":  # x265 lists formats with alpha, but PyAV's build refuses them
            codec = codec._replace(formats=tuple(each for each in codec.formats if "yuva" not in each))
        return codec and codec._replace(own_options={**codec.own_options, **options}, crf=_MASTER_CRF)

    @property
    def has_crf(self) -> bool:
        return self.encoder.startswith(_WITH_CRF)

    def options(self, layout: str, crf: int | None, parameters: list[str]) -> dict[str, str]:
        """`parameters` are in the syntax of the encoder's own library."""
        options = dict(_OPTIONS.get(self.encoder, {}))
        if self.has_crf:
            lowest = int(self.encoder == "libsvtav1")  # which takes 0 for its default of 35
            options["crf"] = str(self.crf if crf is None else max(crf, lowest))
        elif self.encoder.startswith(_WITH_QUANTISER):
            options |= {"qmin": "2", "qmax": "2"}
        if fitting := [each for each in PROFILES.values() if each.encoder == self.encoder and layout in each.formats]:
            options["profile"] = fitting[0].option
        if parameters := ["log-level=error"] * (self.encoder == "libx265") + parameters:
            options[_PARAMETERS[self.encoder]] = ":".join(parameters)
        return options | dict(self.own_options)
