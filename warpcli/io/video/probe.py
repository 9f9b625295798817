"""Reads all of a video but its pixels, so that a job can be planned and a frame can be sought."""

import re
import struct
from fractions import Fraction
from itertools import islice, pairwise
from typing import Any

import av

from warpcli.io.files import FormatError, check_size
from warpcli.io.video import USUAL_RATE, Y4M, Colours, KeyFrame, Video, check_whole
from warpcli.io.video.planes import SITES
from warpcli.io.video.pyav import DAMAGED, failing_as, fraction, picture_stream

_FRAMES_TRIED = 16  # more than any codec holds back to reorder
_PROGRESSIVE = (0, 1)  # FFmpeg's field orders: unknown, and progressive
_ONE_FOR_ONE = ("h264", "hevc", "av1", "vp9", "mpeg1video", "mpeg2video", "ffv1")  # MPEG-4, for one, has empty frames

Spans = list[tuple[Any, int]]  # for each frame: when it starts, if the file says, and how long it lasts


def probe(path: str, max_pixels: int) -> Video:
    with failing_as(path, DAMAGED):
        check_whole(path)
    with picture_stream(path, max_pixels) as stream:
        check_size(stream.codec_context.width, stream.codec_context.height, max_pixels)
        first, spans, key_frames = _read_packets(stream)
        if first is None:
            raise FormatError("has no frames")
        fields, codec = describe(path, stream, first), stream.codec_context
        # A packet is a frame, unless it holds one field of a frame, or a frame that is never shown.
        indexed = stream.container.format.name.startswith(("mov", "matroska")) and codec.name != "vp8"
        likely = codec.field_order in _PROGRESSIVE and (codec.name in _ONE_FOR_ONE or codec.codec.intra_only)
        # Some files number their packets in the order of decoding, which is not the order of showing.
        starts = _starts(spans)
        doubtful = codec.has_b_frames and _order(spans) == starts
    if doubtful or not indexed:
        opening = _order(_read_frames(path, max_pixels, _FRAMES_TRIED))
        is_confirmed = len(starts) == len(spans) and starts[: len(opening)] == opening
        if not (indexed or (likely and is_confirmed)):
            spans = _read_frames(path, max_pixels, None)
            starts = _starts(spans)
            is_confirmed = _order(spans) == starts
        key_frames = key_frames if is_confirmed else []
    period = 1 / (fields["rate"] * fields["time_base"])
    if len(starts) < len(spans) or not spans:  # a bare stream has a rate, but no timestamps
        times = [round(index * max(period, Fraction(1))) for index in range(len(spans) + 1)]
        return Video(times=times, key_frames=[], **fields)
    times = [*starts, starts[-1] + (max(spans)[1] or max(round(period), 1))]
    ascending = all(a.pts < b.pts for a, b in pairwise(key_frames))
    return Video(times=times, key_frames=key_frames if ascending else [], **fields)


def describe(path: str, stream: Any, first: av.VideoFrame) -> dict[str, Any]:
    """The fields of a `Video` that its header and its first frame give."""
    tracks, matrix = stream.container.streams, first.side_data.get("DISPLAYMATRIX")
    colours = Colours(first.colorspace, first.color_range, first.color_primaries, first.color_trc)
    if first.format.is_rgb or first.format.has_palette:
        colours = colours._replace(matrix=Colours().matrix, range=Colours().range)
    # FFmpeg takes untagged chroma as centred. But all 4:2:2 video has it on the left, as has all that is deep
    # enough for YUV4MPEG2 to have no tag for it.
    on_the_left = first.format.chroma_height(2) == 2 or stream.container.format.name == Y4M
    return {
        "path": path,
        "size": (first.width, first.height),
        "pixel_format": first.format.name,
        "chroma_location": _chroma_location(first) or ("left" if on_the_left else "center"),
        "time_base": fraction(stream.time_base) or 1 / USUAL_RATE,
        "rate": fraction(stream.guessed_rate) or fraction(stream.average_rate) or USUAL_RATE,
        "colours": colours,
        "display_matrix": matrix and struct.unpack("9i", bytes(matrix)),
        "pixel_aspect": fraction(stream.sample_aspect_ratio),
        "field_order": stream.codec_context.field_order,
        "other_tracks": ("sound",) * bool(tracks.audio) + ("subtitles",) * bool(tracks.subtitles),
    }


def _chroma_location(frame: av.VideoFrame) -> str | None:
    """PyAV has no attribute for it, so it is read from what FFmpeg's showinfo filter logs."""
    graph, level = av.filter.Graph(), av.logging.get_level()
    graph.threads = 1
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=1 / USUAL_RATE)
    graph.link_nodes(source, graph.add("showinfo", "checksum=0"), graph.add("buffersink")).configure()
    av.logging.set_level(av.logging.INFO)
    try:
        with av.logging.Capture(local=False) as lines:
            graph.push(frame)
            graph.pull()
    finally:
        av.logging.set_level(level)
    found = re.search(r"\bcl:(\w+)", "".join(text for _, _, text in lines))
    return found[1] if found and found[1] in SITES else None


def _read_packets(stream: Any) -> tuple[av.VideoFrame | None, Spans, list[KeyFrame]]:
    """Decodes only the first frame."""
    first, spans, key_frames = None, [], []
    for packet in stream.container.demux(stream):
        if first is None:
            first = next(iter(packet.decode()), None)
        if packet.size and not packet.is_discard:
            spans.append((packet.pts, packet.duration))
        if packet.size and packet.is_keyframe and packet.pts is not None:
            key_frames.append(KeyFrame(packet.pts, packet.pts if packet.dts is None else packet.dts))
    return first, spans, key_frames


def _read_frames(path: str, max_pixels: int, most: int | None) -> Spans:
    with picture_stream(path, max_pixels) as stream:
        stream.codec_context.thread_type = "AUTO"
        return [(frame.pts, frame.duration) for frame in islice(stream.container.decode(stream), most)]


def _order(spans: Spans) -> list[Any]:
    return [start for start, _ in spans]


def _starts(spans: Spans) -> list[int]:
    return sorted({start for start, _ in spans if start is not None})
