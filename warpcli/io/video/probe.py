"""Reads all of a video but its pixels, so that a job can be planned and a frame can be sought."""

import contextlib
import math
import re
from bisect import bisect_left
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import islice, pairwise
from typing import Any

import av
from av.stream import Discard
from av.video.frame import PictureType

from warpcli.io.files import FormatError, check_size
from warpcli.io.libraries import unsupported
from warpcli.io.video import Y4M, KeyFrame, Video, check_whole
from warpcli.io.video.clock import BROADCAST, LONGEST_GAP_S, Clock, Recording, Spans, close_up
from warpcli.io.video.decoding import ALPHA_DECODERS, Mishaps, Packets, alpha_decoder, decode, is_before, recordings
from warpcli.io.video.describe import describe
from warpcli.io.video.pyav import DAMAGED, failing_as, picture_stream, summary
from warpcli.io.video.whole import cut_short, damage_in_matroska, is_another_flv_after

_FRAMES_TRIED = 16  # more than any codec holds back to reorder
_PROGRESSIVE = (0, 1)  # FFmpeg's field orders: unknown, and progressive
_ONE_FOR_ONE = ("h264", "hevc", "av1", "vp9", "mpeg1video", "mpeg2video", "ffv1")  # MPEG-4, for one, has empty frames


@dataclass
class _Scan:
    """What the packets say, with only the first frame of each recording decoded."""

    recordings: list[Recording] = field(default_factory=list)
    spans: list[Spans] = field(default_factory=list)  # for each recording
    key_frames: list[KeyFrame] = field(default_factory=list)
    mishaps: Mishaps = field(default_factory=Mishaps)
    first_frame: av.VideoFrame | None = None
    first_packet: Any = None
    last_packet: Any = None


def probe(path: str, max_pixels: int) -> Video:
    with failing_as(path, DAMAGED):
        check_whole(path)
    with picture_stream(path, max_pixels) as stream:
        scan, codec, container = _Scan(), stream.codec_context, stream.container.format.name
        if codec.width or codec.height:  # a recording's first key frame may come too late for FFmpeg to know them
            check_size(codec.width, codec.height, max_pixels)
        for track in stream.container.streams.audio:
            track.discard = Discard.all
        try:
            for number, packets in recordings(stream, scan.mishaps):
                _scan_recording(scan, number, packets, codec)
        finally:
            _check_one_codec(stream)
        _check_end(stream.container, scan.last_packet)
        if scan.first_frame is None:
            raise FormatError(DAMAGED.format("no frame can be decoded"))
        check_size(scan.first_frame.width, scan.first_frame.height, max_pixels)
        fields = describe(path, stream, scan.first_frame, scan.first_packet.size)
        if codec.name in ALPHA_DECODERS and "alpha_mode" in map(str.lower, stream.metadata):
            for frame in _alone(scan.first_packet, alpha_decoder(stream)) or ():
                fields["pixel_format"] = frame.format.name
        sounds = [track.start_time * track.time_base for track in stream.container.streams.audio if _has_start(track)]
        damage = _damage(scan, stream, path, fields["rate"])
        spans, can_seek = _confirm(scan, stream, path, max_pixels)
    unit = fields["time_base"]
    gap = LONGEST_GAP_S / unit if container in BROADCAST else None
    times, pieces = close_up(spans, 1 / (fields["rate"] * unit), gap)
    fields["rate"] = _rate(times, unit, fields["rate"])
    clock = Clock(scan.recordings, pieces)
    if clock.jumps:
        count = f"{clock.jumps:,} times" if clock.jumps > 1 else "once"
        fields["warnings"] += (f"{path}: its clock jumps {count}, so the parts were joined end to end",)
    if damage is not None:
        place = _place_of(damage, scan.key_frames, clock, times)
        fields["warnings"] += (f"{path}: is damaged {place}, so frames are missing or spoilt. Copy or export it again",)
    if scan.mishaps.strays:
        fields["warnings"] += (f"{path}: its tracks are numbered anew, and the last frame before that was left out",)
    if container == "flv" and is_another_flv_after(path, scan.last_packet.pos):
        fields["warnings"] += (f"{path}: another FLV file is joined to its end, and was left out. Give each by itself",)
    # Among several recordings a key frame is sought by its byte, and only a broadcast can be entered anywhere.
    can_seek &= len(scan.recordings) == 1 or container in BROADCAST
    can_seek &= all(a < b for a, b in pairwise(clock.closed_up(key.recording, key.pts) for key in scan.key_frames))
    origin = _origin(times[0], [math.floor(start / unit) for start in sounds], gap)
    return Video(times=times, key_frames=scan.key_frames if can_seek else [], clock=clock, origin=origin, **fields)


def _scan_recording(scan: _Scan, number: int, packets: Packets, decoder: Any) -> None:
    """It may start between key frames, or with an open GOP. The decoder tells which frame is the first to be shown."""
    spans: Spans = []
    position, skipped, key, first = None, 0, None, None
    for packet in packets:
        scan.last_packet, position = packet, packet.pos if position is None else position
        if key is None and not _can_start(packet, decoder, is_first=not skipped):
            skipped += 1
            continue
        key = packet if key is None else key
        if first is None:
            with contextlib.suppress(*[av.InvalidDataError] * is_before(packet, key.pts)):
                first = next(iter(decoder.decode(packet)), None)
        if not (packet.is_discard or (packet.pts is None and is_before(packet, key.pts))):
            spans.append((packet.pts, packet.duration))
        if packet.is_keyframe and packet.pts is not None and (packet.pos is not None or not number):
            dts = packet.pts if packet.dts is None else packet.dts
            scan.key_frames.append(KeyFrame(packet.pts, dts, number, packet.pos))
    first = first or next(iter(decoder.decode(None)), None)
    decoder.flush_buffers()
    earliest = None
    if first is None:
        spans = []
    elif key and key.pts is not None and first.pts is not None:
        earliest = min(key.pts, first.pts)
        if not key.is_discard:  # else the container has already said which frames are shown
            spans = [span for span in spans if span[0] is None or span[0] >= first.pts]
    scan.recordings.append(Recording(position or 0, skipped, earliest))
    scan.spans.append(spans)
    if scan.first_frame is None:
        scan.first_frame, scan.first_packet = first, key


def _can_start(packet: Any, decoder: Any, is_first: bool) -> bool:
    if not packet.is_keyframe:  # not every container marks them
        frames = _alone(packet, decoder) if is_first else None
        return any(frame.pict_type == PictureType.I and not frame.is_corrupt for frame in frames or ())
    # Where FFmpeg has met no header yet, a broadcast's key frame may lack one too.
    is_doubtful = packet.stream.container.format.name in BROADCAST and not decoder.width
    return not is_doubtful or _alone(packet, decoder) is not None


def _alone(packet: Any, decoder: Any) -> list[av.VideoFrame] | None:
    """What a packet gives without any other, or None if it cannot be decoded so."""
    try:
        return [*decoder.decode(packet), *decoder.decode(None)]
    except av.FFmpegError:
        return None
    finally:
        decoder.flush_buffers()


def _check_one_codec(stream: Any) -> None:
    first = stream.codec_context.codec.canonical_name
    if stream.container.format.name == "mpegts":
        last = re.search(rf"Stream #0:{stream.index}\b.*?: Video: (\w+)", summary(stream.container))
        if last and last[1] != first:
            raise unsupported("video", f"its codec changes between {first} and {last[1]}")


def _check_end(container: Any, last: Any) -> None:
    """FFmpeg marks a packet that the file's end cuts, but drops such a frame of YUV4MPEG2, and fills one of DV."""
    name = container.format.name
    if last and (last.pos + last.size != container.size if name in (Y4M, "dv") else last.is_corrupt):
        raise cut_short("it ends in the middle of a frame")


def _damage(scan: _Scan, stream: Any, path: str, rate: Fraction) -> int | None:
    """The byte near which FFmpeg first skipped frames that it could not find."""
    if losses := [each.position for each in scan.mishaps.breaks if each.skips_time and not each.has_key_frame]:
        return losses[0]
    length = (stream.container.duration or math.inf) / av.time_base
    may_lack_frames = sum(map(len, scan.spans)) + 1 < length * rate  # the search is slower than the rest of a probe
    return damage_in_matroska(path) if may_lack_frames and stream.container.format.name.startswith("matroska") else None


def _place_of(byte: int, key_frames: list[KeyFrame], clock: Clock, times: list[int]) -> str:
    """Says where a byte lies in the video, for a message, by the last key frame up to it."""
    key = next((key for key in reversed(key_frames) if (key.position or 0) <= byte), None)
    return f"after frame {bisect_left(times, clock.closed_up(key.recording, key.pts)) + 1:,}" if key else "at its start"


def _confirm(scan: _Scan, stream: Any, path: str, max_pixels: int) -> tuple[list[Spans], bool]:
    """The frames of each recording, and whether a decoded frame can be known by its timestamp."""
    codec, spans = stream.codec_context, scan.spans
    # A packet is a frame, unless it holds one field of a frame, or a frame that is never shown.
    indexed = stream.container.format.name.startswith(("mov", "matroska")) and codec.name != "vp8"
    likely = codec.field_order in _PROGRESSIVE and (codec.name in _ONE_FOR_ONE or codec.codec.intra_only)
    stamps = [set(_order(each)) for each in spans]
    has_all = not any(None in each for each in stamps)
    indexed, is_stamped = indexed and has_all, has_all and sum(map(len, stamps)) == sum(map(len, spans))
    # Some files number their packets in the order of decoding, which is not the order of showing.
    if indexed and not (codec.has_b_frames and _is_in_order(spans[0])):
        return spans, is_stamped
    opening = _read_frames(path, max_pixels, scan.recordings, _FRAMES_TRIED)
    pairs = zip(spans, opening, strict=True)
    is_confirmed = is_stamped and all(_starts(each)[: len(shown)] == _order(shown) for each, shown in pairs)
    if indexed or (likely and is_confirmed):
        return spans, is_confirmed
    spans = _read_frames(path, max_pixels, scan.recordings, None)
    return spans, all(map(_is_in_order, spans))


def _read_frames(path: str, max_pixels: int, known: list[Recording], most: int | None) -> list[Spans]:
    spans: list[Spans] = [[] for _ in known]
    with picture_stream(path, max_pixels) as stream:
        stream.codec_context.thread_type = "AUTO"
        for number, frame in islice(decode(stream, stream.codec_context, known), most):
            spans[number].append((frame.pts, frame.duration))
    return spans


def _order(spans: Spans) -> list[int | None]:
    return [start for start, _ in spans]


def _starts(spans: Spans) -> list[int]:
    return sorted({start for start, _ in spans if start is not None})


def _is_in_order(spans: Spans) -> bool:
    return all(a is not None and b is not None and a < b for (a, _), (b, _) in pairwise(spans))


def _rate(times: list[int], unit: Fraction, guessed: Fraction) -> Fraction:
    """FFmpeg's guess may be far off where only some frames have timestamps."""
    step = times[1] - times[0]
    is_far_off = not 0.9 < guessed * step * unit < 1.1
    return 1 / (step * unit) if is_far_off and all(b - a == step for a, b in pairwise(times)) else guessed


def _has_start(track: Any) -> bool:
    return track.start_time is not None and bool(track.time_base)


def _origin(picture: int, sounds: list[int], longest_gap: Fraction | None) -> int:
    """A broadcast's clock starts anywhere. In other files, sound from before 0 is not meant to be heard."""
    if longest_gap:
        return min([picture, *(sound for sound in sounds if picture - sound <= longest_gap)])
    return min(picture, max(min(sounds, default=picture), 0))
