"""Carries a video's sound over to the one that is made from it."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av

_USUAL_CODECS = {"webm": "libopus", "avi": "pcm_s16le"}
_LEAD_S = 2  # a container may store sound this far from the pictures that it goes with

Span = tuple[Fraction, Fraction]  # in seconds


class Sound:
    """Copies a video's audio streams packet by packet, or encodes them anew where the container cannot hold them."""

    def __init__(self, source: Any, container: Any, notes: list[str], span: Span | None) -> None:
        """With a `span`, only that part is kept, and it is moved to start at 0."""
        self._container, self._copied, self._encoded = container, {}, {}
        for stream in source.streams.audio:
            if stream.codec_context is None:
                notes.append("a sound track in an unknown format was left out")
            elif _holds(container, stream.codec_context.codec):
                self._copied[stream.index] = container.add_stream_from_template(stream)
                self._copied[stream.index].metadata.update(stream.metadata)
            else:
                codec = _USUAL_CODECS.get(container.format.name, "aac")
                rate = 48000 if codec == "libopus" else min(stream.codec_context.rate, 96000)
                layout = av.AudioLayout(f"{stream.codec_context.layout.nb_channels}c")
                self._encoded[stream.index] = container.add_stream(codec, rate, layout=layout)
                notes.append(f"the container is no place for {stream.codec_context.name}, so the sound became {codec}")
        if source.streams.subtitles:
            notes.append("the subtitles were left out")
        kept = [source.streams[index] for index in (*self._copied, *self._encoded)]
        self._packets = source.demux(*kept) if kept else iter(())
        if span and kept:
            source.seek(max(int((span[0] - _LEAD_S) * av.time_base), 0))
            # These two can hide the part of a packet that lies before the start.
            self._packets = _within(self._packets, span, kept, straddling=container.format.name in ("mp4", "mov"))

    def copy_until(self, time: Fraction | None) -> None:
        for packet in self._packets:
            index, reached = packet.stream.index, packet.pts is not None and time is not None and _start(packet) > time
            if stream := self._encoded.get(index):
                for frame in packet.decode():
                    self._container.mux(stream.encode(frame))
            elif packet.size:
                packet.stream = self._copied[index]
                self._container.mux(packet)
            if reached:
                return
        for stream in self._encoded.values() if time is None else ():
            self._container.mux(stream.encode(None))


def _within(packets: Iterator[Any], span: Span, streams: list[Any], straddling: bool) -> Iterator[Any]:
    unfinished = {stream.index for stream in streams}
    for packet in packets:
        if packet.pts is None:
            continue
        start, shift = _start(packet), round(span[0] / _unit(packet))
        if start >= span[1]:
            unfinished.discard(packet.stream.index)
            if not unfinished:
                return
        elif packet.pts >= shift or (straddling and packet.pts + (packet.duration or 0) > shift):
            packet.pts = packet.dts = packet.pts - shift
            yield packet


def _start(packet: Any) -> Fraction:
    return packet.pts * _unit(packet)


def _unit(packet: Any) -> Fraction:
    return Fraction(packet.time_base.numerator, packet.time_base.denominator)


def _holds(container: Any, codec: av.Codec) -> bool:
    """MP4 can hold PCM too, but no browser plays it; and AVI, which has no timestamps, keeps only PCM in step."""
    if container.format.name == "avi":
        return False
    browser_refuses = container.format.name == "mp4" and codec.name.startswith("pcm")
    return codec.name in container.supported_codecs and not browser_refuses
