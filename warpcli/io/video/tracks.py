"""Carries a video's sound, subtitles and attachments over to the one that is made from it."""

import io
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, islice
from typing import Any

import av

from warpcli.io.video import Video, sound, subtitles
from warpcli.io.video.carriers import Carrier, Plan, Window, end_of, start_of
from warpcli.io.video.clock import LONGEST_GAP_S
from warpcli.io.video.labels import tags_of
from warpcli.io.video.output import VideoOutput
from warpcli.io.video.pyav import packets_of

_LEAD_S = 2  # a container may store sound this far from the pictures that it goes with
_JITTER_S = Fraction(1, 20)  # a track's clock may stray this far without having jumped
_TRIAL_PACKETS = 4
_MOST_PACKETS_AHEAD = 2000  # a track may be declared, and yet start late or never
# These languages have two codes, of which FFmpeg's QuickTime writer knows one.
_MOV_LANGUAGES = {"fre": "fra", "deu": "ger", "nld": "dut", "zho": "chi", "ell": "gre", "isl": "ice", "fas": "per"}


class Tracks:
    """Each track is copied if the container can hold it, else converted, and else named in `notes`."""

    def __init__(
        self, video: Video, source: Any, container: Any, window: Window, output: VideoOutput, notes: list[str]
    ) -> None:
        if retiming := video.retiming:
            video, window = retiming.source, window.in_source(retiming)
        self._speed = window.speed
        self._carriers: dict[int, Carrier] = {}
        self.kept: list[Any] = []  # of the source's tracks
        timed = () if output.is_restamped else (*source.streams.audio, *source.streams.subtitles)
        if len(streams := [stream for stream in timed if stream.codec_context]) < len(timed):
            notes.append("a track of sound or subtitles in an unknown format was left out")
        packets = _packets(video, source, streams, window)
        opening = _opening(packets, {stream.index for stream in streams if stream.type == "audio"})
        self._packets = chain(opening, packets)
        for stream in streams:
            name, own = container.format.name, (packet for packet in opening if packet.stream.index == stream.index)
            if stream.type == "audio":
                plans, tried = (
                    sound.plans(stream, name, output.encoding.is_master, video, window.speed),
                    list(islice(own, _TRIAL_PACKETS)),
                )
            else:
                plans, tried = subtitles.plans(stream, name), []
            if plan := next((plan for plan in plans if _works(plan, name, window, tried)), None):
                self._add(stream, plan(container, window, notes))
            elif stream.type == "audio" and not sound.can_decode(stream, video):
                means = "or copied here" if window.speed == 1 else "as stretching needs"
                notes.append(f"the {stream.name} sound cannot be decoded, {means}, so that track was left out")
            else:
                kind = "sound" if stream.type == "audio" else "subtitles"
                notes.append(f"this container has no place for {stream.name} {kind}, so that track was left out")
        for stream in source.streams.attachments:
            if container.format.name == "matroska" and stream.name and stream.mimetype:
                container.add_stream_from_template(stream)
            else:
                notes.append(f"this container has no place for the attachment {stream.name}. End the name in .mkv")

    def _add(self, source: Any, carrier: Carrier) -> None:
        self._carriers[source.index] = carrier
        self.kept.append(source)
        carrier.stream.metadata.update(tags_of(source))
        if carrier.stream.container.format.name == "mov" and source.language in _MOV_LANGUAGES:
            carrier.stream.metadata["language"] = _MOV_LANGUAGES[source.language]
        carrier.stream.disposition = source.disposition.value

    def copy_until(self, time: Fraction | None) -> None:
        """Carries the packets up to a time in the output, or to the end for None."""
        for packet in self._packets:
            if carrier := self._carriers.get(packet.stream.index):
                is_reached = time is not None and packet.pts is not None and start_of(packet) > time * self._speed
                carrier.put(packet)
                if is_reached:
                    return
        for carrier in self._carriers.values() if time is None else ():
            carrier.finish()


def _works(plan: Plan, container: str, window: Window, packets: list[Any]) -> bool:
    """Only a trial tells: a muxer may know a codec, and yet refuse its rate, its channels or its first packet."""
    try:
        # MXF cannot be written without pictures, and is given only PCM.
        with av.open(io.BytesIO(), "w", "mov" if container == "mxf" else container) as trial:
            carrier = plan(trial, window._replace(pictures_end=Fraction(0)), [])  # so that nothing is padded
            trial.start_encoding()
            for packet in packets:
                carrier.put(_copy(packet))
            carrier.finish()
    except (av.FFmpegError, ValueError):
        return False
    return not carrier.has_failed


def _copy(packet: Any) -> Any:
    copy = av.Packet(packet.size)
    copy.update(packet)
    copy.pts, copy.dts, copy.duration, copy.time_base = packet.pts, packet.dts, packet.duration, packet.time_base
    copy.is_keyframe = packet.is_keyframe
    return copy


def _opening(packets: Iterator[Any], indices: set[int]) -> list[Any]:
    """Enough packets for a trial of each of these streams."""
    opening, counts = [], dict.fromkeys(indices, 0)
    for packet in islice(packets, _MOST_PACKETS_AHEAD if indices else 0):
        opening.append(packet)
        if packet.stream.index in counts:
            counts[packet.stream.index] += 1
        if min(counts.values()) >= _TRIAL_PACKETS:
            break
    return opening


def _packets(video: Video, source: Any, streams: list[Any], window: Window) -> Iterator[Any]:
    """The packets from a little before the window to its end, with times that count from its start."""
    if not streams:
        return
    # A subtitle may have been showing for any length of time.
    if window.length and window.start > _LEAD_S and not (video.clock.jumps or source.streams.subtitles):
        source.seek(int((window.start - _LEAD_S) * av.time_base))
    packets = packets_of(source, *streams)
    shifts = {stream.index: -round(window.start / stream.time_base) for stream in streams}
    unfinished = set(shifts)
    for packet in _closed_up(video, packets) if video.clock.jumps else packets:
        if packet.pts is None:
            yield packet
            continue
        packet.pts = packet.dts = packet.pts + shifts[packet.stream.index]
        if window.length and start_of(packet) >= window.length:
            unfinished.discard(packet.stream.index)
            if not unfinished or start_of(packet) > window.length + LONGEST_GAP_S:
                return
        elif end_of(packet) > -_LEAD_S:
            yield packet


def _closed_up(video: Video, packets: Iterable[Any]) -> Iterator[Any]:
    """Moves each packet as its pictures were moved, and drops those that lie between two pieces."""
    pieces, followers = video.clock.pieces, defaultdict[int, _Follower](lambda: _Follower(video))
    for packet in packets:
        if packet.pts is None:
            continue
        recording = followers[packet.stream.index].recording_of(packet)
        start, end = start_of(packet) / video.time_base, end_of(packet) / video.time_base
        piece = video.clock.piece_at(recording, end)
        is_inside = (end >= piece.start or piece == pieces[0]) and (start < piece.end or piece == pieces[-1])
        if piece.recording == recording and is_inside:
            packet.pts += round(piece.shift * video.time_base / packet.time_base)
            yield packet


class _Follower:
    """Tells which recording a track is in. It passes from one to the next a little before or after the pictures do."""

    def __init__(self, video: Video) -> None:
        self._positions = [recording.position for recording in video.clock.recordings]
        self._starts = {piece.recording: piece.start * video.time_base for piece in reversed(video.clock.pieces)}
        self._ends = {piece.recording: piece.end * video.time_base for piece in video.clock.pieces}
        self._recording, self._position = 0, 0
        self._time: Fraction | None = None

    def recording_of(self, packet: Any) -> int:
        start, own = start_of(packet), self._recording
        self._position = packet.pos or self._position
        step, self._time = None if self._time is None else start - self._time, end_of(packet)
        by_position = bisect_right(self._positions, self._position) - 1
        if by_position > own:
            if step is None or abs(step) > _JITTER_S or start > self._ends.get(own, start) + _LEAD_S:
                self._recording = by_position
        elif step is not None and not -_JITTER_S <= step <= LONGEST_GAP_S and own + 1 in self._starts:
            self._recording += abs(start - self._starts[own + 1]) < _LEAD_S
        return self._recording
