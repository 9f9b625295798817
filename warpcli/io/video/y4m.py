"""Writes YUV4MPEG2. FFmpeg's own writer takes the pixel aspect from a field that PyAV cannot set."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np

from warpcli.io.files import blaming
from warpcli.io.video.frames import FULL_RANGE, samples_of
from warpcli.io.video.output import VideoOutput

_SITED_420 = {"center": "420jpeg", "left": "420mpeg2", "topleft": "420paldv"}
_FIELD_ORDERS = {2: "t", 3: "b", 4: "t", 5: "b"}  # by FFmpeg's codes


@contextlib.contextmanager
def writing(output: VideoOutput, file: Path | None) -> Iterator["Writer"]:
    """To stdout if there is no `file`. Nothing is buffered, so that the next program has each frame at once."""
    with open(file or 1, "wb", buffering=0, closefd=bool(file)) as stream:
        yield Writer(output, stream)


class Writer:
    def __init__(self, output: VideoOutput, stream: BinaryIO) -> None:
        self._output, self._stream, self._has_header = output, stream, False
        self.notes: list[str] = []

    def write(self, frame: av.VideoFrame, source_index: int | None) -> None:
        if not self._has_header:
            self._put(self._header(frame).encode())
            self._has_header = True
        self._put(b"FRAME\n")
        for plane in samples_of(frame):
            self._put(np.ascontiguousarray(plane).data.cast("B"))

    def _put(self, data: bytes | memoryview) -> None:
        with blaming(self._output.name):
            while data:
                data = data[self._stream.write(data) :]

    def _header(self, frame: av.VideoFrame) -> str:
        output, source, rate = self._output, self._output.source, self._output.rate
        orientation = source.orientation if source else 1
        aspect = output.pixel_aspect
        fields = _FIELD_ORDERS.get(source.field_order if source and orientation == 1 else 0, "p")
        colours = frame.format.name.removesuffix("le").replace("gray", "mono").removeprefix("yuv").removesuffix("p")
        colours = {"420": _SITED_420.get(output.chroma_location(frame.format)), "a444": "444alpha"}.get(
            colours
        ) or colours
        levels = {1: " XCOLORRANGE=LIMITED", FULL_RANGE: " XCOLORRANGE=FULL"}.get(output.tags(frame.format).range, "")
        return (
            f"YUV4MPEG2 W{frame.width} H{frame.height} F{rate.numerator}:{rate.denominator} I{fields} "
            f"A{f'{aspect.numerator}:{aspect.denominator}' if aspect else '0:0'} C{colours}{levels}\n"
        )
