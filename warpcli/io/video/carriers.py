"""What takes one track's packets into an output. Their timestamps already count from the window's start."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import av

from warpcli.io.video import QUICKTIMES, Retiming


class Window(NamedTuple):
    """The part of the source that an output shows, in the source's seconds."""

    start: Fraction
    length: Fraction | None = None  # None for the whole, which is not trimmed
    pictures_end: Fraction = Fraction(0)  # from `start`
    speed: Fraction = Fraction(1)  # at which the output plays it

    def in_source(self, retiming: Retiming) -> "Window":
        """The same part of the video that this one was retimed from."""
        source, speed = retiming
        start = source.times[0] * source.time_base + self.start * speed
        return Window(start, self.length and self.length * speed, self.pictures_end * speed, speed)


class Carrier:
    stream: Any  # in the output
    has_failed = False

    def put(self, packet: Any) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        pass


Plan = Callable[[Any, Window, list[str]], Carrier]  # from an output container; it adds what it changes to the notes


class Copy(Carrier):
    def __init__(self, source: Any, container: Any, window: Window, notes: list[str]) -> None:
        self.stream = container.add_stream_from_template(source)
        self._container, self._window, self._notes, self._is_sound = container, window, notes, source.type == "audio"
        self._start: Fraction | None = None
        self._end = Fraction(0)
        if window.speed != 1 and source.codec_context.codec.canonical_name == "dvd_subtitle":
            notes.append("DVD subtitles hold their own lengths, so they start in step but last as long as they did")

    def put(self, packet: Any) -> None:
        if packet.pts is None:
            packet.pts = packet.dts = round(self._end / packet.time_base)
        if not (self._is_heard(packet) if self._is_sound else trim(packet, self._window)):
            return
        if self._start is not None and start_of(packet) <= self._start:  # a muxer refuses a step back
            step = self._container.format.name in QUICKTIMES
            packet.pts = packet.dts = round(self._start / packet.time_base) + step
        self._start, self._end, packet.stream = start_of(packet), end_of(packet), self.stream
        try:
            self._container.mux(packet)
        except (av.InvalidDataError, av.ArgumentError, av.PatchWelcomeError):
            if not self.has_failed:
                self._notes.append(f"damaged parts of the {'sound' if self._is_sound else 'subtitles'} were left out")
            self.has_failed = True

    def _is_heard(self, packet: Any) -> bool:
        # These two can hide the part of a packet that lies before the start.
        straddles = self._container.format.name in QUICKTIMES and end_of(packet) > 0
        return packet.pts >= 0 or straddles or not self._window.length


def trim(packet: Any, window: Window) -> bool:
    """Cuts a subtitle's time to the window, plays it at that speed, and tells whether any is left."""
    if packet.pts < 0 and end_of(packet) <= 0:
        return False
    end = min(end_of(packet), window.length or end_of(packet))
    packet.pts = packet.dts = round(max(packet.pts, 0) / window.speed)
    # One that lasts no time would be shown until the next.
    packet.duration = max(round(end / window.speed / packet.time_base) - packet.pts, bool(packet.duration))
    return True


def start_of(packet: Any) -> Fraction:
    return packet.pts * packet.time_base


def end_of(packet: Any) -> Fraction:
    return (packet.pts + (packet.duration or 0)) * packet.time_base
