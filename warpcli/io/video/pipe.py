"""YUV4MPEG2 on stdin. It is read forward only, and its length is known only at its end."""

import os
import tempfile
from collections.abc import Iterator
from itertools import chain
from typing import Any

import av

from warpcli.errors import EndOfPipe, FileError
from warpcli.io.files import FormatError, blaming, check_size
from warpcli.io.video import ENDLESS, Y4M, Video
from warpcli.io.video.clock import Clock
from warpcli.io.video.describe import describe
from warpcli.io.video.pyav import failing_as

_NAME = "stdin"
_NOT_Y4M = "is not valid YUV4MPEG2 ({}). Give FFmpeg -f yuv4mpegpipe"
_PIECE_BYTES = 1 << 20


class _Bytes:
    """Counts what FFmpeg reads, since it drops a last frame that is cut short and says nothing."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self.count = descriptor, 0

    def read(self, size: int) -> bytes:
        data = os.read(self._descriptor, size)  # `sys.stdin` has a lock that a waiting thread would hold at exit
        self.count += len(data)
        return data


class Pipe:
    def __init__(self, max_pixels: int, *, counted: bool) -> None:
        """A pipe that must be `counted` is first copied whole to a temporary file."""
        if os.isatty(0):
            raise FileError(_NAME, "is a terminal. Pipe YUV4MPEG2 into it, as from ffmpeg -f yuv4mpegpipe -")
        self._max_pixels, self._next, descriptor, length = max_pixels, 0, 0, ENDLESS
        with failing_as(_NAME, _NOT_Y4M):
            if counted:
                self._copy = _copy_stdin()
                descriptor = self._copy.fileno()
                length = sum(1 for _ in self._demux(descriptor))
                os.lseek(descriptor, 0, os.SEEK_SET)
            packets = self._demux(descriptor)
            if (first := next(packets, None)) is None:
                raise FormatError("has no whole frame")
            self._packets = chain([first], packets)
            fields = describe(_NAME, first.stream, first.decode()[0], first.size)
        self.video = Video(times=range(length + 1), key_frames=[], clock=Clock(), pipe=self, **fields)

    def read(self, index: int) -> av.VideoFrame:
        assert index >= self._next
        with failing_as(_NAME, _NOT_Y4M):
            for packet in self._packets:
                self._next += 1
                if self._next > index:
                    return packet.decode()[0]
        raise EndOfPipe(_NAME, f"ends after {self._next:,} frames")

    def close(self) -> None:
        pass

    def _demux(self, descriptor: int) -> Iterator[Any]:
        source, end, count = _Bytes(descriptor), 0, 0
        try:
            container = av.open(source, "r", Y4M, buffer_size=_PIECE_BYTES)  # type: ignore[call-overload]
        except av.FFmpegError:
            if source.count:
                raise
            raise FormatError("is empty. Check the program that should have filled it") from None
        stream = container.streams.video[0]
        check_size(stream.codec_context.width, stream.codec_context.height, self._max_pixels)
        for packet in container.demux(stream):
            if packet.size:
                end, count = (packet.pos or 0) + packet.size, count + 1
                yield packet
        if count and source.count > end:
            raise FormatError(f"is cut short in frame {count + 1:,}. Check the program that fills it")


def _copy_stdin() -> Any:
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    with blaming(tempfile.gettempdir()):
        while data := os.read(0, _PIECE_BYTES):
            copy.write(data)
        copy.seek(0)
    return copy
