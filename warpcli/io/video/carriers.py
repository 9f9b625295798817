"""What takes one track's packets into an output. Their timestamps are already by the output's clock."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import av

from warpcli.io.video import QUICKTIMES


class Window(NamedTuple):
    """The part of the source that an output shows, in seconds."""

    start: Fraction
    length: Fraction | None = None  # None for the whole, which is not trimmed
    pictures_end: Fraction = Fraction(0)  # by the output's clock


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
    """Cuts a subtitle's time to the window, and tells whether any is left."""
    if packet.pts < 0 and end_of(packet) <= 0:
        return False
    end = min(end_of(packet), window.length or end_of(packet))
    packet.pts = packet.dts = max(packet.pts, 0)
    packet.duration = round(end / packet.time_base) - packet.pts
    return True


def start_of(packet: Any) -> Fraction:
    return packet.pts * packet.time_base


def end_of(packet: Any) -> Fraction:
    return (packet.pts + (packet.duration or 0)) * packet.time_base
