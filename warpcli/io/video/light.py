"""An HDR video's light levels and mastering display, from FFmpeg's side data to its encoders and muxers."""

import struct
from typing import NamedTuple

# For each encoder that can put them in its stream: its names for the light levels and for the display.
_PARAMETERS = {
    "libx264": ("cll", "mastering-display"),
    "libx265": ("max-cll", "master-display"),
    "libsvtav1": ("content-light", "mastering-display"),
}
# For each encoder whose stream PyAV can make from a template.
FOURCCS = {
    "libx264": b"H264",
    "libx265": b"hvc1",
    "libvpx-vp9": b"VP90",
    "prores": b"apch",
    "dnxhd": b"AVdh",
    "ffv1": b"FFV1",
}
_DISPLAY_IDS = ("55d3", "55d4", "55d5", "55d6", "55d1", "55d2", "55d7", "55d8", "55d9", "55da")  # Matroska's


class Light(NamedTuple):
    levels: tuple[int, ...] = ()  # MaxCLL and MaxFALL, in nits
    display: tuple[float, ...] = ()  # x and y of green, blue, red and white; then the most and the least nits

    @classmethod
    def of(cls, side_data: dict[str, bytes]) -> "Light":
        light = cls()
        if data := side_data.get("CONTENT_LIGHT_LEVEL"):
            light = light._replace(levels=struct.unpack_from("2I", data))
        if data := side_data.get("MASTERING_DISPLAY_METADATA"):
            terms = struct.unpack_from("20i", data)  # fractions: red, green, blue, white, the least and the most
            values = [above / (below or 1) for above, below in zip(terms[::2], terms[1::2], strict=True)]
            light = light._replace(display=(*values[2:6], *values[:2], *values[6:8], values[9], values[8]))
        return light

    @property
    def names(self) -> list[str]:
        """The names of what it has, for a message."""
        return ["HDR light levels"] * bool(self.levels) + ["HDR mastering display"] * bool(self.display)

    def parameters(self, encoder: str) -> list[str]:
        """Empty for an encoder that cannot put them in its stream."""
        if encoder not in _PARAMETERS:
            return []
        levels, display = _PARAMETERS[encoder]
        numbers = [f"{value:.5f}" for value in self.display]
        if encoder != "libsvtav1":  # these take them in the units of H.265
            numbers = [str(round(value * (50_000 if n < 8 else 10_000))) for n, value in enumerate(self.display)]
        return [
            *([f"{levels}={self.levels[0]},{self.levels[1]}"] if self.levels else []),
            *([f"{display}=" + "G({},{})B({},{})R({},{})WP({},{})L({},{})".format(*numbers)] if numbers else []),
        ]

    def template(self, encoder: str) -> bytes:
        """A Matroska file of one empty track. PyAV can give this data to a muxer only by copying a track's header."""
        levels = [_element(name, value.to_bytes(4)) for name, value in zip(("55bc", "55bd"), self.levels, strict=False)]
        display = [_element(name, struct.pack(">d", x)) for name, x in zip(_DISPLAY_IDS, self.display, strict=False)]
        size = _element("b0", b"\2"), _element("ba", b"\2")
        video = _element("e0", *size, _element("55b0", *levels, _element("55d0", *display)))
        codec = _element("86", b"V_MS/VFW/FOURCC"), _element("63a2", bytes(16), FOURCCS[encoder], bytes(20))
        track = _element("ae", _element("d7", b"\1"), _element("83", b"\1"), *codec, video)
        segment = _element("18538067", _element("1654ae6b", track), _element("1f43b675", _element("e7", b"\0")))
        return _element("1a45dfa3", _element("4282", b"matroska")) + segment


def _element(name: str, *parts: bytes) -> bytes:
    content = b"".join(parts)
    return bytes.fromhex(name) + (0x4000 | len(content)).to_bytes(2) + content
