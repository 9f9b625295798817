"""PyAV, made to behave alike in its versions and to raise the project's errors."""

import contextlib
import errno
import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from warpcli.errors import FileError
from warpcli.io.files import FormatError, PathLike, naming
from warpcli.io.video import url
from warpcli.io.video.whole import HEAD_BYTES, ISO, is_transport_stream

DAMAGED = "is a damaged or cut video ({}). Copy or export it again"

_SYSTEM_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS, errno.ENOENT)
_AMPLE_PIXELS = 1 << 26  # twice 8K
_ENDLESS_SEARCH = {"analyzeduration": str(2**50), "probesize": str(2**50), "fflags": "+nobuffer"}


@contextlib.contextmanager
def failing_as(path: PathLike, problem: str) -> Iterator[None]:
    """`problem` has a {} for FFmpeg's own words."""
    with naming(path):
        try:
            yield
        except av.FFmpegError as error:
            if error.errno in _SYSTEM_ERRORS:
                raise OSError(error.errno, error.strerror, str(path)) from None
            if error.errno == errno.ENOMEM:
                raise MemoryError from None
            if error.errno == errno.EAGAIN:
                raise FileError(
                    path, "its codec was refused a thread. Raise the limit on threads or on memory"
                ) from None
            raise FormatError(problem.format(error.strerror)) from None


def open_input(path: str, searched: bool = False, **options: str) -> Any:
    """If a broadcast is `searched`, FFmpeg reads on until it knows every track, and then starts again."""
    options |= _ENDLESS_SEARCH if searched else {}
    # Before version 19, a title that is not UTF-8 would stop the file from opening.
    lenient: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
    return av.open(url(path), options=options, container_options=_demuxer_options(path), **lenient)


def _demuxer_options(path: str) -> dict[str, str]:
    """Only the options of this file's demuxer, since PyAV warns of any that are unused."""
    with Path(path).open("rb") as file:
        head = file.read(HEAD_BYTES)
    if re.match(ISO, head, re.DOTALL):
        return {"export_xmp": "1"}
    # A broadcast's tracks stay the same tracks when a second recording numbers them anew.
    return {"merge_pmt_versions": "1"} if is_transport_stream(path, head) else {}


@contextlib.contextmanager
def picture_stream(path: str, max_pixels: int) -> Iterator[Any]:
    """The caller checks each frame against `max_pixels`. FFmpeg gives no reason, so its own limit is set far higher."""
    limit = {"max_pixels": str(min(max(2 * max_pixels, _AMPLE_PIXELS), 2**31 - 1))}
    with failing_as(path, DAMAGED), open_input(path, False, **limit) as container:
        stream = picture_of(container)
        if stream is None or stream.codec_context is None:
            raise FormatError("has no video stream that can be decoded")
        stream.codec_context.options = limit
        yield stream


def packets_of(container: Any, *streams: Any) -> Iterator[Any]:
    """The packets that are not empty. At the file's end, PyAV may trip over a track that FFmpeg met on the way."""
    with contextlib.suppress(IndexError):
        yield from (packet for packet in container.demux(*streams) if packet.size)


def picture_of(container: Any) -> Any:
    covers = av.stream.Disposition.attached_pic
    tracks = (stream for stream in container.streams.video if not stream.disposition & covers)
    return min(tracks, key=is_item, default=None)


def is_item(stream: Any) -> bool:
    """Beside its tracks, an animated AVIF or HEIF has stills for programs that cannot play it."""
    return (
        stream.container.format.name.startswith("mov")
        and stream.frames == 1
        and stream.time_base == 1
        and not stream.duration
    )


def summary(container: Any) -> str:
    """FFmpeg's description of a file. It alone shows a crop for display, and tracks and codecs that start late."""
    with talkative():
        return container.dumps_format()


@contextlib.contextmanager
def talkative() -> Iterator[None]:
    level = av.logging.get_level()
    av.logging.set_level(av.logging.INFO)
    try:
        yield
    finally:
        av.logging.set_level(level)


def fraction(ratio: Any) -> Fraction | None:
    return Fraction(ratio.numerator, ratio.denominator) if ratio and ratio.denominator else None
