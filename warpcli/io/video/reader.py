"""Reads a video: first all but its pixels, so that a job can be planned, and then its frames in order."""

import contextlib
import itertools
import struct
from collections.abc import Generator, Iterator
from fractions import Fraction
from typing import Any

import av
import numpy as np

from warpcli.io.exif import turn
from warpcli.io.files import FormatError, check_size
from warpcli.io.picture import Picture
from warpcli.io.video import USUAL_RATE, Clip, Colours, check_whole
from warpcli.io.video.pyav import ACCURATE, failing_as, fraction, open_input

_DAMAGED = "is a damaged or cut video ({}). Copy or export it again"


@contextlib.contextmanager
def _picture_stream(path: str) -> Iterator[Any]:
    with failing_as(path, _DAMAGED), open_input(path) as container:
        covers = av.stream.Disposition.attached_pic
        stream = next((stream for stream in container.streams.video if not stream.disposition & covers), None)
        if stream is None or stream.codec_context is None:
            raise FormatError("has no video stream that can be decoded")
        yield stream


def probe(path: str, max_pixels: int) -> Clip:
    with failing_as(path, _DAMAGED):
        check_whole(path)
    with _picture_stream(path) as stream:
        check_size(stream.codec_context.width, stream.codec_context.height, max_pixels)
        first = next(stream.container.decode(stream), None)
        if first is None:
            raise FormatError("has no frames")
    with _picture_stream(path) as stream:
        time_base = fraction(stream.time_base) or 1 / USUAL_RATE
        rate = fraction(stream.guessed_rate) or fraction(stream.average_rate) or USUAL_RATE
        times = _times(stream, 1 / (rate * time_base))
        pixel_aspect = fraction(stream.sample_aspect_ratio)
    matrix = first.side_data.get("DISPLAYMATRIX")
    colours = Colours(first.colorspace, first.color_range, first.color_primaries, first.color_trc)
    if first.format.is_rgb or first.format.has_palette:
        colours = colours._replace(matrix=Colours().matrix, range=Colours().range)
    return Clip(path, times, time_base, rate, colours, matrix and struct.unpack("9i", bytes(matrix)), pixel_aspect)


def _times(stream: Any, period: Fraction) -> tuple[int, ...]:
    if stream.container.format.name.startswith(("mov", "matroska")) and stream.codec_context.name != "vp8":
        # There a packet is a frame, so nothing need be decoded.
        shown = (packet for packet in stream.container.demux(stream) if packet.size and not packet.is_discard)
    else:
        stream.codec_context.thread_type = "AUTO"
        shown = stream.container.decode(stream)
    spans = [(item.pts, item.duration) for item in shown]
    starts = sorted({start for start, _ in spans if start is not None})
    if len(starts) < len(spans) or not spans:  # a bare stream has a rate, but no timestamps
        return tuple(round(index * max(period, Fraction(1))) for index in range(len(spans) + 1))
    return (*starts, starts[-1] + (max(spans)[1] or max(round(period), 1)))


def decode(clip: Clip) -> Generator[av.VideoFrame]:
    """Each frame as it is stored. `to_picture` is left to the caller, which can run it on other threads."""
    with _picture_stream(clip.path) as stream:
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.options = {"err_detect": "crccheck+explode"}
        frames = itertools.chain(stream.container.decode(stream), [None])
        for index, frame in zip(range(len(clip.times) - 1), frames, strict=False):
            if frame is None or frame.is_corrupt:
                raise FormatError(_DAMAGED.format(f"frame {index + 1} of {len(clip.times) - 1} cannot be decoded"))
            yield frame


def to_picture(clip: Clip, frame: av.VideoFrame) -> Picture:
    """Upright RGB(A), in 16 bits where the video has more than 8."""
    components = frame.format.components
    alpha, deep = any(part.is_alpha for part in components) and not frame.format.has_palette, components[0].bits > 8
    layout = (("rgb24", "rgb48le"), ("rgba", "rgba64le"))[alpha][deep]
    with failing_as(clip.path, "has colours that cannot be converted to RGB ({})"):
        rgb = frame.reformat(format=layout, src_color_range=frame.color_range, interpolation=ACCURATE, threads=1)
    return Picture(turn(np.asarray(rgb.to_ndarray()), clip.orientation), alpha=alpha)
