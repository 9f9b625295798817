"""Writes a video, with the timestamps, sound, rotation and colours of the one that it was made from."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from warpcli.errors import FileError
from warpcli.io.video import url
from warpcli.io.video.output import VideoOutput
from warpcli.io.video.pyav import failing_as, open_input
from warpcli.io.video.sound import Sound

CANNOT_ENCODE = "cannot be encoded ({}). Choose another --codec, --pixel-format or suffix"

_USUAL_CRF = 18  # no visible loss with x264, and finer than that with the others
_OPTIONS = {
    "libx264": {"preset": "veryfast"},
    "libx265": {"preset": "veryfast", "x265-params": "log-level=error"},
    "libvpx-vp9": {"b": "0", "cpu-used": "4", "row-mt": "1"},
    "mpeg4": {"qmin": "2", "qmax": "2"},
    "mjpeg": {"qmin": "2", "qmax": "2"},
}
_WITH_CRF = ("libx26", "libvpx", "libsvtav1", "libaom")


@contextlib.contextmanager
def writing(output: VideoOutput, file: Path, span: range | None) -> Iterator["Writer"]:
    """`span` is the part of the source that was asked for, as its frames' indices."""
    options = {"fflags": "+bitexact"} | ({"movflags": "+faststart"} if output.container in ("mp4", "mov") else {})
    with failing_as(output.name, CANNOT_ENCODE), contextlib.ExitStack() as stack:
        container = av.open(url(file), "w", output.container, container_options=options)
        stack.callback(_abandon, container)
        sound = stack.enter_context(open_input(output.source.path)) if output.source and output.keeps_sound else None
        writer = Writer(output, container, sound, span)
        yield writer
        writer.finish()
        container.close()


def _abandon(container: Any) -> None:
    with contextlib.suppress(av.FFmpegError):
        container.close()


class Writer:
    def __init__(self, output: VideoOutput, container: Any, source_file: Any, span: range | None) -> None:
        source, encoding = output.source, output.encoding
        self._output, self._container, self._count = output, container, 0
        self._timed_by = source if output.keeps_timestamps else None
        self._durations: dict[int, int] = {}
        self.notes: list[str] = []

        rate = output.rate
        self._time_base = self._timed_by.time_base if self._timed_by else 1 / rate
        # A part of a video starts at 0. A whole one starts where its source did, and so in step with its sound.
        self._first = 0
        if source and span and self._timed_by:
            self._first = -source.times[span.start]
        elif source and not (span or self._timed_by or encoding.fps or output.container == "avi"):
            self._first = round(source.times[0] * source.time_base * rate)
        self._stream = self._add_stream(rate)

        self._sound = None
        if source and source_file:
            seconds = span and (source.times[span.start] * source.time_base, source.times[span.stop] * source.time_base)
            self._sound = Sound(source_file, container, self.notes, seconds or None)

    def _add_stream(self, rate: Fraction) -> Any:
        source, crf, encoder = self._output.source, self._output.encoding.crf, self._output.encoder.name
        options = dict(_OPTIONS.get(encoder, {}))
        if encoder.startswith(_WITH_CRF):
            options["crf"] = str(_USUAL_CRF if crf is None else crf)
        elif crf is not None:
            self.notes.append(f"{encoder} has no --crf")
        stream = self._container.add_stream(encoder, rate, options)
        stream.codec_context.thread_type = "AUTO"
        stream.time_base = stream.codec_context.time_base = self._time_base
        if source and source.display_matrix:
            stream.set_display_matrix(source.display_matrix)
        if source and source.pixel_aspect:
            stream.codec_context.sample_aspect_ratio = source.pixel_aspect
            if source.pixel_aspect != 1 and encoder.startswith(("libvpx", "libsvtav1")):
                self.notes.append(
                    f"{encoder} has no place for the pixel aspect ratio, so players will show square pixels"
                )
        return stream

    def write(self, frame: av.VideoFrame, source_index: int | None) -> None:
        coder = self._stream.codec_context
        if not self._count:
            self._describe(frame)
        if self._timed_by and source_index is not None:
            start, end = self._timed_by.times[source_index : source_index + 2]
        else:
            start, end = self._count, self._count + 1
        frame.pts, frame.time_base = self._first + start, self._time_base
        frame.colorspace, frame.color_range = coder.colorspace, coder.color_range  # ProRes takes its tags from these
        frame.color_primaries, frame.color_trc = coder.color_primaries, coder.color_trc
        self._durations[frame.pts] = end - start
        self._count += 1
        self._mux(self._stream.encode(frame))

    def _describe(self, frame: av.VideoFrame) -> None:
        coder, output = self._stream.codec_context, self._output
        coder.width, coder.height, coder.pix_fmt = frame.width, frame.height, frame.format.name
        coder.colorspace, coder.color_range, coder.color_primaries, coder.color_trc = output.tags(frame.format)
        planes = output.planes(frame.format)
        if planes and planes.steps != (1, 1):
            coder.options |= {"chroma_sample_location": output.chroma_location(frame.format)}
            if output.encoder.name.startswith("libx26") and (
                frame.width % planes.steps[0] or frame.height % planes.steps[1]
            ):
                problem = f"{output.encoder.name} cannot hold {frame.width}x{frame.height} as {frame.format.name}"
                raise FileError(output.name, f"{problem}. Give --pixel-format yuv444p, or --codec vp9 or ffv1")

    def finish(self) -> None:
        packets = self._stream.encode(None)
        if self._output.encoder.name == "libx265" and self._count <= 2:  # it works out their DTS from a third frame
            for packet in packets:
                packet.dts = packet.pts
        self._mux(packets)
        if self._sound:
            self._sound.copy_until(None)

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, 0)
            time = packet.pts * self._time_base
            self._container.mux(packet)
            if self._sound:
                self._sound.copy_until(time)
