"""Chooses a pixel format among those that an encoder offers. Where it does not say, it is taken to hold any."""

from collections.abc import Sequence

import av

from warpcli.io.video import EXACT_CODECS
from warpcli.io.video.frames import has_alpha, is_grey, planar_name, plane_format
from warpcli.io.video.planes import PlaneFormat

_LOSSLESS = {*EXACT_CODECS, "rawvideo", "libx264rgb"}


def usual(encoder: str, offered: Sequence[str], deep: bool, odd: bool, alpha: bool) -> str:
    """For frames of more than 8 bits or not, with an odd side or not, and with alpha or not."""
    chroma = ("444", "422", "420") if odd else ("420", "422", "444")
    ten_bits, eight_bits = ([f"yuv{sampling}p{depth}" for sampling in chroma] for depth in ("10le", ""))
    wishes = [*ten_bits, *eight_bits] if deep else [*eight_bits, *ten_bits]
    if encoder in _LOSSLESS:
        wishes[:0] = ["gbrp16le", "rgb48be"] * deep + ["rgb24", "bgr0", "gbrp"]
    if alpha and encoder in _LOSSLESS - {"rawvideo"}:
        wishes[:0] = ["gbrap16le", "rgba64be"] * deep + ["rgba", "bgra", "argb", "gbrap"]
    elif alpha and encoder.startswith("prores"):
        wishes.insert(0, "yuva444p10le")
    return next((wish for wish in wishes if wish in offered), (offered or wishes)[0])


def equal_to(own: av.VideoFormat, offered: Sequence[str]) -> str | None:
    """The same pixel format, or else one that holds the same samples in another order."""
    if form := _planes(own):
        choices = [own.name, planar_name(own, form)]
    else:
        alike = (layout for layout in map(av.VideoFormat, offered) if layout.is_rgb)
        choices = [own.name, *(each.name for each in alike if _samples(each) == _samples(own))]
    return next((name for name in choices if name in offered and name != "pal8"), None)


def nearest_to(own: av.VideoFormat, offered: Sequence[str]) -> str:
    """The pixel format that loses the least of another. A palette cannot hold what an op makes of its colours."""
    own = av.VideoFormat("rgb24") if own.has_palette else own

    def distance(name: str) -> tuple[int, ...]:
        layout = av.VideoFormat(name)
        is_unlike = is_yuv(layout) != is_yuv(own) or is_grey(layout) != is_grey(own)
        chroma = abs(layout.chroma_width(4) * layout.chroma_height(4) - own.chroma_width(4) * own.chroma_height(4))
        lost_bits = max(bits_of(own) - bits_of(layout), 0)
        return layout.has_palette, has_alpha(layout) != has_alpha(own), is_unlike, chroma, lost_bits, bits_of(layout)

    return equal_to(own, offered) or min(offered, key=distance, default=own.name)


def bits_of(layout: av.VideoFormat) -> int:
    return max(part.bits for part in layout.components)


def is_yuv(layout: av.VideoFormat) -> bool:
    return _planes(layout) is not None


def _samples(layout: av.VideoFormat) -> tuple[int, bool]:
    return bits_of(layout), has_alpha(layout)


def _planes(layout: av.VideoFormat) -> PlaneFormat | None:
    return plane_format(layout, "left", 1, False)
