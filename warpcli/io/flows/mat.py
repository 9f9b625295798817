"""Flows in MATLAB's .mat files: versions 5 to 7 through SciPy, and 7.3, which is HDF5."""

import io
import math
import struct
import warnings
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from warpcli.io.files import FormatError
from warpcli.io.flows import FlowOptions, hdf5
from warpcli.io.flows.arrays import Load, read_named
from warpcli.io.libraries import check_plausible, damaged, decoding

_TITLE = b"MATLAB 5.0 MAT-file".ljust(116)  # in place of one with the date, so the bytes depend on the flow alone
_CLASSES = {"double": "f8", "single": "f4", "logical": "?", "cell": "O", "struct": "O", "object": "O"}
_HEADER_BYTES, _LONGEST_HEAD = 128, 4096
_MOST_STRUCT_BYTES, _MOST_FIELDS = 300_000_000, 1000  # a struct is inflated whole, before its fields can be checked
_COMPRESSED, _COMPLEX, _STRUCT, _OPAQUE = 15, 0x800, 2, 17
_ITEM_BYTES = {1: 1, 2: 1, 3: 2, 4: 2, 5: 4, 6: 4, 7: 4, 9: 8, 12: 8, 13: 8}  # by the code of each type of number


class _Variable(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype  # of objects, for whatever holds other arrays


class _Part(NamedTuple):
    """A part of a variable. The first three are its flags, its shape and its name; its values or fields follow."""

    kind: int
    length: int
    content: memoryview
    tagged: memoryview


def decode_flow(data: memoryview, options: FlowOptions, max_pixels: int) -> np.ndarray:
    return (_decode_hdf5 if data[:10] == b"MATLAB 7.3" else _decode_classic)(data, options, max_pixels)


def _read(variables: dict[str, _Variable], load: Load, options: FlowOptions, max_pixels: int) -> np.ndarray:
    arrays = {name: variable for name, variable in variables.items() if not variable.dtype.hasobject}
    if arrays != variables and not any(
        a.dtype.kind == "f" and math.prod(a.shape) > max(a.shape) for a in arrays.values()
    ):
        raise FormatError(
            "has no flow outside its objects, cells and large or nested structs, which are not read. "
            "Save the two planes, as in u = flow.Vx; v = flow.Vy; save('flow.mat', 'u', 'v')"
        )
    return read_named(arrays, load, options, max_pixels)


def _decode_hdf5(data: memoryview, options: FlowOptions, max_pixels: int) -> np.ndarray:
    """MATLAB stores columns first, so HDF5 shows every array transposed.

    A struct is a group. The groups whose names start with # are MATLAB's own.
    """
    with hdf5.datasets(data, ".mat") as found:
        arrays = {name.replace("/", "."): array for name, array in found.items() if name[0] != "#"}
        variables = {
            name: _Variable(array.shape[::-1], np.dtype("O") if "MATLAB_object_decode" in array.attrs else array.dtype)
            for name, array in arrays.items()
        }
        return _read(variables, lambda name: hdf5.load(arrays[name], ".mat", len(data)).T, options, max_pixels)


def _decode_classic(data: memoryview, options: FlowOptions, max_pixels: int) -> np.ndarray:
    """Each variable and each field becomes a file of its own, so that SciPy loads nothing that is not checked."""
    import scipy.io

    def load(name: str) -> np.ndarray:
        check_plausible(".mat", math.prod(variables[name].shape), len(data))  # whole doubles may be stored as bytes
        _check_values(name, files[name], math.prod(variables[name].shape))
        return next(v for v in scipy.io.loadmat(io.BytesIO(files[name])).values() if isinstance(v, np.ndarray))

    with decoding(".mat"), warnings.catch_warnings(action="ignore"):
        files = {name: file.getvalue() for name, file in scipy.io.matlab.varmats_from_mat(io.BytesIO(data))}
        fields = dict(islice(_fields(files), _MOST_FIELDS))
        opened = {name.partition(".")[0] for name in fields}
        files = {name: file for name, file in files.items() if name not in opened} | fields
        variables = {name: _describe(file) for name, file in files.items()}
        return _read(variables, load, options, max_pixels)


def _order(file: bytes) -> str:
    return "<" if file[126:128] == b"IM" else ">"


def _start(file: bytes, length: int = _LONGEST_HEAD) -> memoryview:
    """The first bytes of a file's one variable, inflated."""
    variable = memoryview(file)[_HEADER_BYTES:]
    if struct.unpack_from(f"{_order(file)}I", variable)[0] == _COMPRESSED:
        return memoryview(zlib.decompressobj().decompress(variable[8 : 2 * length], length))
    return variable[:length]


def _parts(file: bytes, length: int = _LONGEST_HEAD) -> Iterator[_Part]:
    rest = _start(file, length)[8:]
    while True:
        kind, length = struct.unpack_from(f"{_order(file)}2I", rest)
        start, length = (4, kind >> 16) if kind >> 16 else (8, length)  # up to four bytes lie within their tag
        end = start + length + -(start + length) % 8
        yield _Part(kind & 0xFFFF, length, rest[start : start + length], rest[:end])
        rest = rest[end:]


def _flags(file: bytes) -> int:
    """The lowest byte is the class."""
    return struct.unpack_from(f"{_order(file)}I", _start(file), 16)[0]


def _describe(file: bytes) -> _Variable:
    import scipy.io

    if _flags(file) & 0xFF == _OPAQUE:  # an object of a modern class has no shape, and SciPy cannot list it
        return _Variable((), np.dtype("O"))
    _, shape, matlab_class = scipy.io.whosmat(io.BytesIO(file))[0]
    return _Variable(shape, _dtype(matlab_class))


def _fields(files: dict[str, bytes]) -> Iterator[tuple[str, bytes]]:
    """The name of each field of the 1x1 structs, and a file that holds that field alone."""
    room = _MOST_STRUCT_BYTES
    for name, file in files.items():
        length = 8 + struct.unpack_from(f"{_order(file)}I", _start(file), 4)[0]
        if _flags(file) & 0xFF == _STRUCT and _describe(file).shape == (1, 1) and length <= room:
            room -= length
            parts = _parts(file, length)
            width, names = (part.content for part in islice(parts, 3, 5))
            (step,) = struct.unpack(f"{_order(file)}i", width)
            for at, field in zip(range(0, len(names), step), parts, strict=False):
                own = bytes(names[at : at + step]).partition(b"\0")[0].decode("latin1")
                if field.length:  # one that was never set has only a tag
                    yield f"{name}.{own}", file[:_HEADER_BYTES] + field.tagged


def _check_values(name: str, file: bytes, count: int) -> None:
    """SciPy would trust the values' length, and crash on a type that it does not know."""
    if _flags(file) & _COMPLEX:
        raise FormatError(f"its {name!r} is complex. Save the real and imaginary parts as u and v")
    flags, _, _, values = islice(_parts(file), 4)
    if len(flags.tagged) != 16 or count * _ITEM_BYTES.get(values.kind, -1) != values.length:
        raise damaged(".mat", f"the values of {name!r} do not fit its shape")


def _dtype(matlab_class: str) -> np.dtype:
    return np.dtype(matlab_class if "int" in matlab_class else _CLASSES.get(matlab_class, "V"))


def encode_flow(flow: np.ndarray, options: FlowOptions) -> bytes:
    import scipy.io

    scipy.io.savemat(file := io.BytesIO(), {"flow": flow})
    return _TITLE + file.getvalue()[len(_TITLE) :]
