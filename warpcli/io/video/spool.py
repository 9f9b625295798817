"""Frames that wait for their turn in a temporary file, since there may be more than memory holds."""

import contextlib
import os
import tempfile
from typing import IO, NamedTuple

import av
import numpy as np

from warpcli.io.files import blaming


class Ticket(NamedTuple):
    """Where a frame lies, and what it takes to read it."""

    position: int
    width: int
    height: int
    pixel_format: str
    plane_bytes: list[int]


class Spool:
    """It keeps only a frame's samples. The file is made for the first, and is gone even if the job is killed."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None

    def put(self, frame: av.VideoFrame) -> Ticket:
        with blaming(tempfile.gettempdir()):
            self._file = file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            position, sizes = file.seek(0, os.SEEK_END), [file.write(plane) for plane in frame.planes]
            file.flush()
        return Ticket(position, frame.width, frame.height, frame.format.name, sizes)

    def get(self, ticket: Ticket) -> av.VideoFrame:
        assert self._file
        frame = av.VideoFrame(ticket.width, ticket.height, ticket.pixel_format)
        with blaming(tempfile.gettempdir()):
            self._file.seek(ticket.position)
            for plane, size in zip(frame.planes, ticket.plane_bytes, strict=True):
                rows = np.frombuffer(plane, np.uint8)  # type: ignore[call-overload]
                stored = np.frombuffer(self._file.read(size), np.uint8)
                if len(rows) != size:  # its rows are padded otherwise
                    rows, stored = rows.reshape(plane.height, -1), stored.reshape(plane.height, -1)
                length = min(rows.shape[-1], stored.shape[-1])
                rows[..., :length] = stored[..., :length]
        return frame

    def close(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):  # it would try again to write what a full disk refused
                self._file.close()
