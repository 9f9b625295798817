"""Subtitles are copied, or converted from one kind of text to another."""

from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import av
from av.subtitles.subtitle import SubtitleSet

from warpcli.io.video.carriers import Carrier, Copy, Plan, Window, trim

_TEXT_CODECS = {"mp4": "mov_text", "mov": "mov_text", "matroska": "subrip", "webm": "webvtt"}
_OVERLAP = "this container shows one subtitle at a time, so overlapping ones were joined or cut short. Use .mkv"
_FIELDS_BEFORE_TEXT = 8  # FFmpeg decodes every cue to a line of ASS


def plans(source: Any, container: str) -> Iterator[Plan]:
    """The ways to carry a track, the best first."""
    if container in _TEXT_CODECS:
        yield partial(Copy, source)
        if source.codec_context.codec.text_sub:
            yield partial(Conversion, source, _TEXT_CODECS[container])


class _Cue(NamedTuple):
    text: Any
    start_ms: int
    end_ms: int

    def joined(self, other: "_Cue") -> "_Cue":
        line = self.text[0].ass + rb"\N{\r}" + other.text[0].ass.split(b",", _FIELDS_BEFORE_TEXT)[-1]
        return _Cue(SubtitleSet.create(line, 0, 0), self.start_ms, max(self.end_ms, other.end_ms))


class Conversion(Carrier):
    def __init__(self, source: Any, codec: str, container: Any, window: Window, notes: list[str]) -> None:
        self._decoder, self._container, self._window, self._notes = source.codec_context, container, window, notes
        self._decoder.open(strict=False)
        self.stream = container.add_stream(codec)
        self.stream.time_base = self.stream.codec_context.time_base = Fraction(1, 1000)
        self.stream.codec_context.subtitle_header = self._decoder.subtitle_header
        self._shows_one = codec == "mov_text"
        self._held: _Cue | None = None
        if source.codec_context.codec.canonical_name == "ass":
            notes.append(f"this container has no place for ASS, so the subtitles became {codec}, with plainer styles")

    def put(self, packet: Any) -> None:
        if packet.pts is None or not trim(packet, self._window):
            return
        try:
            text = self._decoder.decode2(packet)
        except av.InvalidDataError:
            if not self.has_failed:
                self._notes.append("subtitles that are damaged, or not in UTF-8, were left out")
            self.has_failed = True
            return
        if text:
            start, duration = (round(1000 * packet.time_base * time) for time in (packet.pts, packet.duration))
            (self._hold if self._shows_one else self._write)(_Cue(text, start, start + duration))

    def _hold(self, cue: _Cue) -> None:
        """A cue waits for the next, which may end it or join it. The muxer would instead put off all that follow."""
        if held := self._held:
            if held.end_ms > cue.start_ms + 1 and _OVERLAP not in self._notes:
                self._notes.append(_OVERLAP)
            if cue.start_ms > held.start_ms:
                self._write(held._replace(end_ms=min(held.end_ms, cue.start_ms)))
            else:
                cue = held.joined(cue)
        self._held = cue

    def _write(self, cue: _Cue) -> None:
        if (packet := self.stream.codec_context.encode_subtitle(cue.text)).size:
            packet.pts = packet.dts = cue.start_ms
            packet.duration, packet.time_base, packet.stream = cue.end_ms - cue.start_ms, Fraction(1, 1000), self.stream
            self._container.mux(packet)

    def finish(self) -> None:
        if self._held:
            self._write(self._held)
