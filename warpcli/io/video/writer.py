"""Writes a video, with all that it can keep of the one that it was made from."""

import contextlib
import io
import os
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.codec.context import Flags

from warpcli.errors import FileError
from warpcli.io.video import UNTIMED, Video, in_words, url
from warpcli.io.video.carriers import Window
from warpcli.io.video.labels import Labels, track_names
from warpcli.io.video.losses import EVENED
from warpcli.io.video.output import VideoOutput
from warpcli.io.video.pyav import failing_as, open_input, picture_of
from warpcli.io.video.tracks import Tracks
from warpcli.threads import keeping_priority

CANNOT_ENCODE = "cannot be encoded ({}). Choose another --codec, --pixel-format or suffix"

_PACED = "this format has one frame rate, so frames were repeated or dropped to stay in step with the sound"
_UNTAGGED = 2
_LEAST_DNXHR = (256, 120)
_MOST_DRIFT = Fraction(3, 4)  # in frames. At a half, a little jitter would repeat and drop frames by turns


@contextlib.contextmanager
def writing(output: VideoOutput, file: Path, span: range | None) -> Iterator["Writer"]:
    """`span` is the part of the source that was asked for, as its frames' indices."""
    source, options = output.source, {"fflags": "+bitexact"}
    if output.is_quicktime:
        options["movflags"] = "+faststart" + "+use_metadata_tags" * bool(source and _needs_keys(source.labels, output))
        options["movflags"] += "+write_colr" * (output.colours.matrix != _UNTAGGED)  # though the other tags are unknown
    with failing_as(output.name, CANNOT_ENCODE), contextlib.ExitStack() as stack:
        container = av.open(url(file), "w", output.container, container_options=options)
        stack.callback(_abandon, container)
        source_file = None
        if source and output.keeps_tracks:
            source_file = stack.enter_context(open_input(source.path, source.has_late_tracks))
        writer = Writer(output, container, source_file, span)
        yield writer
        writer.finish()
        container.close()
        writer.check_labels(file)


def _needs_keys(labels: Labels, output: VideoOutput) -> bool:
    """QuickTime has atoms for the common tags. Any other needs a list of keys, which fewer programs read."""
    if "tags" not in labels.names:
        return False
    with av.open(file := io.BytesIO(), "w", output.container) as trial:
        trial.add_mux_stream("mpeg4", width=2, height=2)
        trial.metadata.update(labels.tags)
        trial.start_encoding()
    with av.open(io.BytesIO(file.getvalue()), "r") as written:
        return bool(labels.tags_missing_from(written.metadata))


def _abandon(container: Any) -> None:
    with contextlib.suppress(av.FFmpegError):
        container.close()


class Writer:
    """The streams are made with the first frame, since their options depend on its size and format."""

    def __init__(self, output: VideoOutput, container: Any, source_file: Any, span: range | None) -> None:
        self._output, self._container, self._source_file, self._count = output, container, source_file, 0
        self._timed_by = source = output.source if output.keeps_timestamps else None
        self._time_base = source.time_base if source else 1 / output.rate
        self._durations: dict[int, int] = {}
        self._tracks: Tracks | None = None
        self._stream: Any = None
        self.notes: list[str] = []

        self._window, self._labels, self._first = Window(Fraction(0)), Labels(), 0
        if source := output.source:
            self._window = _window(source, output, span)
            self._labels = _labels(source, output, span, self._window)
            start = 0 if self._timed_by else source.times[span.start if span else 0] * source.time_base
            self._first = round((start - self._window.start) / self._time_base)

    def write(self, frame: av.VideoFrame, source_index: int | None) -> None:
        if not self._count:
            self._start(frame)
        if self._timed_by and source_index is not None:
            self._encode(frame, *self._timed_by.times[source_index : source_index + 2])
            return
        if (showings := self._showings(source_index)) != 1 and _PACED not in self.notes:
            self.notes.append(_PACED)
        for _ in range(showings):
            self._encode(frame, self._count, self._count + 1)

    def _showings(self, index: int | None) -> int:
        """How many frames of a constant rate it takes to reach the end of one of the source's."""
        if not (self._output.follows_clock and (source := self._output.source) and index is not None):
            return 1
        end = (source.times[index + 1] * source.time_base - self._window.start) / self._time_base
        due = end - self._first - self._count
        return 1 if abs(due - 1) < _MOST_DRIFT else max(round(due), int(not self._count))

    def _encode(self, frame: av.VideoFrame, start: int, end: int) -> None:
        coder = self._stream.codec_context
        frame.pts, frame.time_base = self._first + start, self._time_base
        frame.colorspace, frame.color_range = coder.colorspace, coder.color_range  # ProRes takes its tags from these
        frame.color_primaries, frame.color_trc = coder.color_primaries, coder.color_trc
        self._durations[frame.pts] = end - start
        self._count += 1
        with keeping_priority():  # under root, SVT-AV1 opens by putting itself above every other program
            packets = self._stream.encode(frame)
        self._mux(packets)

    def finish(self) -> None:
        if not self._count:
            return
        packets = self._stream.encode(None)
        if self._output.codec.encoder == "libx265" and self._count <= 2:  # it works out their DTS from a third frame
            for packet in packets:
                packet.dts = packet.pts
        self._mux(packets)
        if self._tracks:
            self._tracks.copy_until(None)
        source = self._output.source
        if source and self._output.follows_clock and not (source.has_one_rate or _PACED in self.notes):
            self.notes.append(EVENED)

    def check_labels(self, file: Path) -> None:
        labels, names = self._labels, track_names(self._tracks.kept if self._tracks else ())
        if not (self._count and (labels.tags or labels.picture_tags or labels.names or names)):
            return
        with open_input(str(file), codec_whitelist="none", probesize="32") as written:  # only its header is wanted
            names -= track_names([*written.streams.audio, *written.streams.subtitles])
            lost = [*labels.missing_from(Labels.of(picture_of(written))), *sorted(names)]
        if lost:
            self.notes.append(f"this container has no place for the source's {in_words([*dict.fromkeys(lost)])}")

    def _start(self, frame: av.VideoFrame) -> None:
        output, source = self._output, self._output.source
        self._check_size(frame)
        self._stream = stream = self._add_stream(frame)
        coder = stream.codec_context
        coder.thread_type, coder.framerate = "AUTO", output.rate
        stream.time_base = coder.time_base = self._time_base
        coder.width, coder.height, coder.pix_fmt = frame.width, frame.height, frame.format.name
        coder.colorspace, coder.color_range, coder.color_primaries, coder.color_trc = output.tags(frame.format)
        light = source.light.parameters(coder.name) if source else []
        coder.options = output.codec.options(frame.format.name, output.encoding.crf, light)
        if (planes := output.planes(frame.format)) and planes.steps != (1, 1):
            coder.options |= {"chroma_sample_location": output.chroma_location(frame.format)}
        if coder.name == "libx265" and output.is_quicktime:
            coder.codec_tag = "hvc1"  # Apple's players refuse FFmpeg's hev1
        if source and source.display_matrix and output.holds_rotation:
            stream.set_display_matrix(source.display_matrix)
        if output.pixel_aspect:
            coder.sample_aspect_ratio = output.pixel_aspect
        self._labels.write(self._container, stream)
        if source and output.keeps_tracks:
            self._tracks = Tracks(source, self._source_file, self._container, self._window, output, self.notes)

    def _add_stream(self, frame: av.VideoFrame) -> Any:
        output, encoder = self._output, self._output.codec.encoder
        if encoder == "libsvtav1":
            os.environ.setdefault("SVT_LOG", "0")  # nothing else keeps its settings off stderr
        if output.source and output.source.light.names and output.holds_light:
            with av.open(io.BytesIO(output.source.light.template(encoder)), "r", "matroska") as template:
                stream = self._container.add_stream_from_template(template.streams[0])
            stream.codec_context.flags = av.CodecContext.create(encoder, "w").flags | Flags.global_header
            return stream
        if encoder == "prores" and frame.width % 2:
            encoder = "prores_ks"  # which is slower, but takes any size
        return self._container.add_stream(encoder, output.rate)

    def _check_size(self, frame: av.VideoFrame) -> None:
        output, encoder, size = self._output, self._output.codec.encoder, f"{frame.width}x{frame.height}"
        x, y = planes.steps if (planes := output.planes(frame.format)) else (1, 1)
        if encoder.startswith("libx26") and (frame.width % x or frame.height % y):
            problem = f"{encoder} cannot hold {size} as {frame.format.name}"
            raise FileError(output.name, f"{problem}. Give --pixel-format yuv444p, or --codec vp9 or ffv1")
        if encoder == "dnxhd" and (frame.width < _LEAST_DNXHR[0] or frame.height < _LEAST_DNXHR[1]):
            problem = "DNxHR needs at least {}x{} pixels".format(*_LEAST_DNXHR)
            raise FileError(output.name, f"{problem}, and these frames are {size}. Give --codec prores")

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, 0)
            time = packet.pts * self._time_base
            self._container.mux(packet)
            if self._tracks:
                self._tracks.copy_until(time)


def _window(source: Video, output: VideoOutput, span: range | None) -> Window:
    """A part starts with its first picture. So does the whole, where no timestamps can put sound before that."""
    if span:
        start, stop = (source.times[index] * source.time_base for index in (span.start, span.stop))
        return Window(start, stop - start, stop - start)
    starts_with_picture = output.is_restamped or output.container in UNTIMED
    first = source.times[0] if starts_with_picture else source.origin
    return Window(first * source.time_base, None, (source.times[-1] - first) * source.time_base)


def _labels(source: Video, output: VideoOutput, span: range | None, window: Window) -> Labels:
    skipped = (source.times[span.start] - source.times[0]) * source.time_base if span else 0
    labels = source.labels.advanced(round(skipped * source.rate), source.rate).at_rate(source.rate, output.rate)
    labels = labels.within(window.start, window.length and window.start + window.length)
    return labels.played(window.start, output.rate / source.rate)
