"""What a video's header and its first frame say of it."""

import re
import struct
from contextlib import nullcontext
from typing import Any

import av
from av.stream import Disposition

from warpcli.io.video import USUAL_RATE, Y4M, Colours
from warpcli.io.video.clock import BROADCAST
from warpcli.io.video.frames import INTERLACED, has_clear_entries
from warpcli.io.video.labels import Labels
from warpcli.io.video.light import Light
from warpcli.io.video.planes import SITES
from warpcli.io.video.pyav import fraction, is_item, open_input, picture_of, summary, talkative

# By the names of FFmpeg's side data, none of which PyAV can give to an encoder.
_UNKEPT = {
    "DOVI_METADATA": "Dolby Vision data",
    "DOVI_RPU_BUFFER": "Dolby Vision data",
    "DYNAMIC_HDR_PLUS": "HDR10+ data",
    "DYNAMIC_HDR_VIVID": "HDR Vivid data",
    "AMBIENT_VIEWING_ENVIRONMENT": "HDR viewing environment",
    "SPHERICAL": "spherical projection",
    "STEREO3D": "stereo 3D layout",
    "A53_CC": "closed captions",
}


def describe(path: str, stream: Any, first: av.VideoFrame, packet_bytes: int) -> dict[str, Any]:
    """The fields of a `Video`, but for its times."""
    tracks, codec, side_data = stream.container.streams, stream.codec_context, _side_data(first)
    matrix = side_data.get("DISPLAYMATRIX")
    colours = Colours(first.colorspace, first.color_range, first.color_primaries, first.color_trc)
    if first.format.is_rgb or first.format.has_palette:
        colours = colours._replace(matrix=Colours().matrix, range=Colours().range)
    # FFmpeg takes untagged chroma as centred. But all 4:2:2 video has it on the left, as has all that is deep
    # enough for YUV4MPEG2 to have no tag for it.
    on_the_left = first.format.chroma_height(2) == 2 or stream.container.format.name == Y4M
    told = summary(stream.container)
    others, unkept, has_late_tracks = _other_tracks(path, stream, told)
    unkept = [*_unkept_data(side_data), *unkept]
    unkept += ["display crop"] * ("frame cropping" in told.lower())
    unkept += ["XMP"] * ("xmp" in stream.container.metadata)
    warnings = {
        INTERLACED: first.interlaced_frame or codec.field_order > 1,
        "its alpha is a track of its own, which was left out": any(_is_alpha(track, stream) for track in tracks.video),
    }
    return {
        "path": path,
        "size": (first.width, first.height),
        "pixel_format": "rgba" if has_clear_entries(first) else first.format.name,
        "chroma_location": _chroma_location(first) or ("left" if on_the_left else "center"),
        "time_base": fraction(stream.time_base) or 1 / USUAL_RATE,
        "rate": fraction(stream.guessed_rate) or fraction(stream.average_rate) or USUAL_RATE,
        "colours": colours,
        "icc": side_data.get("ICC_PROFILE"),
        "display_matrix": matrix and struct.unpack("9i", matrix),
        "pixel_aspect": fraction(stream.sample_aspect_ratio) or fraction(codec.sample_aspect_ratio),
        "field_order": codec.field_order,
        "codec": codec.codec.canonical_name,
        "profile": codec.profile,
        "first_packet_bytes": packet_bytes,
        "light": Light.of(side_data),
        "labels": Labels.of(stream),
        "other_tracks": others,
        "has_late_tracks": has_late_tracks,
        "unkept": tuple(dict.fromkeys(unkept)),
        "warnings": tuple(f"{path}: {words}" for words, applies in warnings.items() if applies),
    }


def _side_data(frame: av.VideoFrame) -> dict[str, bytes]:
    """The decoder adds the container's to the stream's own."""
    return {kind.name: bytes(data) for kind, data in frame.side_data.items()}  # type: ignore[attr-defined]


def _unkept_data(side_data: dict[str, bytes]) -> list[str]:
    is_flat = not any(side_data.get("STEREO3D", b"")[:4])  # its first field is the layout, and 0 is one picture
    return [name for kind, name in _UNKEPT.items() if kind in side_data and not (kind == "STEREO3D" and is_flat)]


def _other_tracks(path: str, picture: Any, told: str) -> tuple[tuple[str, ...], list[str], bool]:
    """The kinds of track that an output may keep, the names of those that none keeps, and whether any start late."""
    container = picture.container
    has_more = len(re.findall(r"^ *Stream #\d+:\d+", told, re.MULTILINE)) > len(container.streams)
    has_unheard = any(track.codec_context and not track.codec_context.rate for track in container.streams.audio)
    searched = container.format.name in BROADCAST and (has_more or has_unheard)
    with open_input(path, searched) if searched else nullcontext(container) as whole:
        tracks, unkept = whole.streams, _unkept_tracks(picture_of(whole))
        kinds = {"sound": tracks.audio, "subtitles": tracks.subtitles, "attachments": tracks.attachments}
    unkept += ["tracks that start late"] * (has_more and not searched)
    return tuple(kind for kind, streams in kinds.items() if streams), unkept, searched


def _unkept_tracks(picture: Any) -> list[str]:
    tracks = picture.container.streams
    others = [
        track
        for track in tracks.video
        if not (track.index == picture.index or is_item(track) or _is_alpha(track, picture))
    ]
    # QuickTime has a track for the timecode and one for the chapters, which FFmpeg has read and marked as done with.
    data = [track for track in tracks.data if "timecode" not in track.metadata and track.discard.name != "all"]
    return [
        *("cover art" if track.disposition & Disposition.attached_pic else "other video tracks" for track in others),
        *("data tracks" for track in data if track.name != "dvd_nav_packet"),
    ]


def _is_alpha(track: Any, picture: Any) -> bool:
    """An animated AVIF or HEIF has it as a later, grey track."""
    is_animation = re.search("avis|msf1", picture.container.metadata.get("compatible_brands", ""))
    if not (is_animation and track.index > picture.index and track.codec_context) or is_item(track):
        return False
    return (track.codec_context.pix_fmt or "").startswith("gray")


def _chroma_location(frame: av.VideoFrame) -> str | None:
    """PyAV has no attribute for it, so it is read from what FFmpeg's showinfo filter logs."""
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=1 / USUAL_RATE)
    graph.link_nodes(source, graph.add("showinfo", "checksum=0"), graph.add("buffersink")).configure()
    with talkative(), av.logging.Capture(local=False) as lines:
        graph.push(frame)
        graph.pull()
    found = re.search(r"\bcl:(\w+)", "".join(text for _, _, text in lines))
    return found[1] if found and found[1] in SITES else None
