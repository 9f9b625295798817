"""Which of a picture stream's packets can be decoded, and the frames that they give."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, groupby, islice
from typing import Any

import av

from warpcli.io.video import KeyFrame
from warpcli.io.video.clock import BROADCAST, LONGEST_GAP_S, Recording
from warpcli.io.video.pyav import packets_of

# FFmpeg's own decoders ignore the alpha that WebM stores beside these codecs.
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}

Packets = Iterator[Any]


@dataclass
class Break:
    """Where FFmpeg says that packets were lost. It says so too where segments meet, each with a key frame first."""

    position: int
    skips_time: bool = False
    has_key_frame: bool = False


@dataclass
class Mishaps:
    """Where frames may go missing."""

    strays: list[Any] = field(default_factory=list)  # the packets that come too late
    breaks: list[Break] = field(default_factory=list)


def alpha_decoder(stream: Any) -> Any:
    own, decoder = stream.codec_context, av.CodecContext.create(ALPHA_DECODERS[stream.codec_context.name], "r")
    decoder.options = dict(own.options)
    return decoder


def recordings(stream: Any, mishaps: Mishaps, first: int = 0) -> Iterator[tuple[int, Packets]]:
    """Each recording's number and packets, from where the file now stands."""
    name, second = stream.container.format.name, round(1 / stream.time_base)
    number, before, since_loss, longest = first, None, 3, LONGEST_GAP_S * second

    def number_of(packet: Any) -> int:
        nonlocal number, before, since_loss
        since_loss = 0 if packet.is_corrupt else since_loss + 1
        if packet.is_corrupt:
            mishaps.breaks.append(Break(packet.pos or 0))
        if (time := packet.dts) is None:
            return number
        step, before = 0 if before is None else time - before, time
        is_broken = since_loss < 3  # FFmpeg says that packets were lost up to two packets early
        if is_broken:
            mishaps.breaks[-1].skips_time |= 0 < 1.5 * (packet.duration or 0) < step <= longest
            mishaps.breaks[-1].has_key_frame |= packet.is_keyframe
        if 0 <= step <= longest:
            return number
        if name in BROADCAST:
            # Careless muxers step back a little between key frames, and a clock may jump ahead within one recording.
            # But not where packets were lost.
            number += step < (0 if packet.is_keyframe or is_broken else -second / 2)
            number += step > longest and is_broken
        else:
            number += packet.is_keyframe and step < -second / 2
        return number

    packets = packets_of(stream.container, stream)
    if name.startswith("mov"):  # it holds one recording, though its edits step back to their key frames
        return iter([(first, packets)])
    return groupby(_without_strays(packets, mishaps.strays) if name == "mpegts" else packets, number_of)


def decode(
    stream: Any, decoder: Any, known: Sequence[Recording], key: KeyFrame | None = None
) -> Iterator[tuple[int, av.VideoFrame]]:
    """Each frame with its recording's number, from the start of the file, or from a key frame that was sought."""
    earliest: int | None
    for number, packets in recordings(stream, Mishaps(), key.recording if key else 0):
        if key and number == key.recording:
            packets, earliest = _from_key(packets, key), key.pts
        elif number < len(known):
            packets, earliest = islice(packets, known[number].skipped, None), known[number].earliest
        else:
            return
        for packet in _without_leading(packets, earliest):
            yield from ((number, frame) for frame in decoder.decode(packet))
        yield from ((number, frame) for frame in _drain(stream, decoder))


def is_before(packet: Any, time: int | None) -> bool:
    if time is None:
        return False
    if packet.pts is None:  # FFmpeg reads a time before 0 in Matroska as none
        return packet.stream.container.format.name.startswith("matroska")
    return packet.pts < time


def _drain(stream: Any, decoder: Any) -> list[av.VideoFrame]:
    """The frames that are left. H.264 would put out the last one before its thread has marked it as cut short."""
    frames = []
    if decoder.name == "h264" and decoder.is_open:
        empty = av.Packet(b"\0")
        empty.time_base = stream.time_base  # which its frames are given
        decoder.skip_frame = "ALL"  # or a packet with no picture would be an error
        for _ in range(decoder.thread_count):  # each waits for one thread
            frames += decoder.decode(empty)
        decoder.skip_frame = "DEFAULT"
    frames += decoder.decode(None)
    decoder.flush_buffers()
    return frames


def _without_strays(packets: Packets, strays: list[Any]) -> Packets:
    """If a recording numbers its tracks anew, FFmpeg holds the last packet before it until the file ends."""
    position = 0
    for packet in packets:
        if packet.pos is None or packet.pos >= position:
            position = packet.pos or position
            yield packet
        else:
            strays.append(packet)


def _from_key(packets: Packets, key: KeyFrame) -> Packets:
    return dropwhile(lambda packet: not packet.is_keyframe or is_before(packet, key.pts), packets)


def _without_leading(packets: Packets, earliest: int | None) -> Packets:
    """In an open GOP, some packets follow the key frame but are shown before it, and need what came before."""
    for index, packet in enumerate(packets):
        if index and packet.is_keyframe and not is_before(packet, earliest):
            yield packet
            break
        if not is_before(packet, earliest):
            yield packet
    yield from packets
