"""Subtitles are copied, or converted from one kind of text to another."""

from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import Any

import av

from warpcli.io.video.carriers import Carrier, Copy, Plan, Window, trim

_TEXT_CODECS = {"mp4": "mov_text", "mov": "mov_text", "matroska": "subrip", "webm": "webvtt"}
_OVERLAP = "this container shows one subtitle at a time, so those that overlap were cut short. End the name in .mkv"


def plans(source: Any, container: str) -> Iterator[Plan]:
    """The best first."""
    if container in _TEXT_CODECS:
        yield partial(Copy, source)
        if source.codec_context.codec.text_sub:
            yield partial(Conversion, source, _TEXT_CODECS[container])


class Conversion(Carrier):
    def __init__(self, source: Any, codec: str, container: Any, window: Window, notes: list[str]) -> None:
        self._decoder, self._container, self._window, self._notes = source.codec_context, container, window, notes
        self._decoder.open(strict=False)
        self.stream = container.add_stream(codec)
        self.stream.time_base = self.stream.codec_context.time_base = Fraction(1, 1000)
        self.stream.codec_context.subtitle_header = self._decoder.subtitle_header
        self._shows_one = codec == "mov_text"
        self._held: Any = None
        if source.codec_context.codec.canonical_name == "ass":
            notes.append(f"this container has no place for ASS, so the subtitles became {codec}, with plainer styles")

    def put(self, packet: Any) -> None:
        if packet.pts is None or not trim(packet, self._window):
            return
        try:
            cue = self._decoder.decode2(packet)
        except av.InvalidDataError:
            if not self.has_failed:
                self._notes.append("subtitles that are damaged, or not in UTF-8, were left out")
            self.has_failed = True
            return
        if cue and (text := self.stream.codec_context.encode_subtitle(cue)).size:
            start, duration = (round(1000 * packet.time_base * time) for time in (packet.pts, packet.duration))
            text.pts = text.dts = start
            text.duration, text.time_base, text.stream = duration, Fraction(1, 1000), self.stream
            self._hold(text)

    def _hold(self, text: Any) -> None:
        """A cue waits for the next, which may have to end it. The muxer would instead put off all that follow."""
        if held := self._held:
            text.pts = text.dts = max(text.pts, held.pts + self._shows_one)  # MP4 refuses two that start together
            if self._shows_one and held.pts + held.duration > text.pts:
                self._notes += [_OVERLAP] * (held.pts + held.duration > text.pts + 1 and _OVERLAP not in self._notes)
                held.duration = text.pts - held.pts
            self._container.mux(held)
        self._held = text

    def finish(self) -> None:
        if self._held:
            self._container.mux(self._held)
