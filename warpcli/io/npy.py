"""NumPy's .npy. The header is held against the file before any array is made."""

import contextlib
import io
import math
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from warpcli.io.files import FormatError, PathLike, check_length
from warpcli.io.libraries import damaged, decoding

MAGIC = b"\x93NUMPY"
_LONGEST_HEADER = 10000  # NumPy's own limit


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype

    @classmethod
    def read(cls, file: IO[bytes]) -> "Header":
        with decoding(".npy"):
            old = np.lib.format.read_magic(file) == (1, 0)
            length = file.read(2 if old else 4)
            text = io.BytesIO(length + file.read(min(int.from_bytes(length, "little"), _LONGEST_HEADER)))
            header = cls(*(np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(text))
        if not all(type(size) is int and 0 <= size < 2**40 for size in header.shape) or len(header.shape) > 8:
            raise damaged(".npy", f"its header gives a shape of {header.shape}")
        return header

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def check_body(self, length: int) -> None:
        check_length(length, self.nbytes, f"the data of a {self.dtype} array of shape {self.shape}")
        if not self.nbytes:
            raise FormatError(f"holds an empty array, of shape {self.shape}")

    def array(self, body: bytes | bytearray | memoryview) -> np.ndarray:
        if self.dtype.kind not in "biuf":
            held = "pickled objects, which are never loaded" if self.dtype.hasobject else str(self.dtype)
            raise FormatError(f"holds {held}. Save a plain array of numbers")
        self.check_body(len(body))
        values = np.frombuffer(body, self.dtype).reshape(self.shape, order="F" if self.fortran_order else "C")
        return np.require(values, self.dtype.newbyteorder("="), ("A", "W"))


def peek(path: PathLike) -> Header | None:
    """A file's header, if it is a sound one. A pipe can be read only once, and is left alone."""
    with contextlib.suppress(FormatError, OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return Header.read(file)
    return None


def load(data: memoryview) -> np.ndarray:
    if data[: len(MAGIC)] != MAGIC:
        raise FormatError(f"is not a .npy file (it starts with {bytes(data[:8])!r}). Save it with numpy.save")
    start = io.BytesIO(data[: 2 * _LONGEST_HEADER])
    return Header.read(start).array(data[start.tell() :])


def dump(array: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, np.ascontiguousarray(array), allow_pickle=False)
    return file.getvalue()
