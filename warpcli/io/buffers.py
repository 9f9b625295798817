"""A file that has been read, for a library that wants to read it itself."""

import io
from typing import IO, Any


def opened(data: memoryview) -> IO[bytes]:
    """Like `io.BytesIO`, but without a copy, which would be as large as the file."""
    return io.BufferedReader(_View(data))


class _View(io.RawIOBase):
    def __init__(self, data: memoryview) -> None:
        self._data, self._position = data, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, len(self._data))[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        part = self._data[self._position :][: len(buffer)]
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)

    def close(self) -> None:
        self._data = memoryview(b"")  # a library's cycles may keep this object until the next collection
        super().close()
