"""What each container and encoder can hold. FFmpeg drops the rest, or reads it back as something else."""

import io
from fractions import Fraction

import av

from warpcli.io.video import WRITTEN, Y4M, Colours
from warpcli.io.video.frames import FULL_RANGE

BT601 = 5
MATROSKAS = ("matroska", "webm")
MXF_RATES = (*map(Fraction, (24, 25, 30, 48, 50, 60)), *(Fraction(1000 * rate, 1001) for rate in (24, 30, 48, 60)))
FASTEST_AV1 = 240  # frames a second, in SVT-AV1
ONE_RATE_ENCODERS = ("mpeg1video", "mpeg2video", "mpeg4", "mjpeg", "dvvideo")

# FFmpeg's list of what a container holds is empty for some, and too long for QuickTime.
_HOLDS_ONLY = {Y4M: ("rawvideo",), "mxf": ("dnxhd", "prores", "prores_ks", "mpeg2video", "libx264", "ffv1")}
_NOT_IN_MOV = ("libvpx", "libvpx-vp9", "libsvtav1")
# The decoders of these report one matrix, whatever the container says.
_ONLY_MATRIX = {"dnxhd": 1, "libvpx": BT601}
_WITH_RANGE = ("libx26", "libvpx-vp9", "libsvtav1", "libaom", "mjpeg")  # in their own streams
_WITH_MATROSKAS_RANGE = ("ffv1", "ffvhuff", "huffyuv", "rawvideo")  # their decoders leave it as the container says


def holds(container: str, encoder: str) -> bool:
    if container in _HOLDS_ONLY:
        return encoder in _HOLDS_ONLY[container]
    with av.open(io.BytesIO(), "w", container) as file:
        return encoder in file.supported_codecs and not (container == "mov" and encoder in _NOT_IN_MOV)


def refusal(container: str, encoder: str) -> str:
    """Why it does not hold the encoder, and what would."""
    others = [suffix for suffix in (".mkv", ".mov", ".webm", ".avi") if holds(WRITTEN[suffix][0], encoder)][:2]
    advice = f"End the name in {' or '.join(others)}" if others else "Choose another --codec"
    if container == "mov" and encoder not in _NOT_IN_MOV and holds("avi", encoder):  # some programs borrow AVI's tag
        return f"{encoder} can be read from MOV, but not written to it. {advice}"
    return f"this container cannot hold {encoder}. {'Leave out --codec' if container == Y4M else advice}"


def signalled(colours: Colours, container: str, encoder: str) -> Colours:
    """The colours, with the matrix and the range that readers of the file will assume. Its samples must match them."""
    holds_range = container == Y4M or encoder.startswith(_WITH_RANGE)
    holds_range |= container in MATROSKAS and encoder in _WITH_MATROSKAS_RANGE
    levels = 1 if colours.range == FULL_RANGE and not holds_range else colours.range
    return colours._replace(matrix=_ONLY_MATRIX.get(encoder, colours.matrix), range=levels)
