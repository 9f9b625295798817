"""Flows in .npy files. A stack of many is read a flow at a time."""

import math
import os
from pathlib import Path
from typing import IO

import numpy as np

from warpcli.io.files import CHANGED, FormatError, PathLike, naming
from warpcli.io.flows import FlowOptions, arrays
from warpcli.io.npy import Header, dump, load, peek

_LARGE_BYTES = 1 << 26  # a smaller file is read whole at once, which saves parsing its header twice


def decode_flow(data: memoryview, options: FlowOptions, max_pixels: int) -> np.ndarray:
    array = load(data)
    return arrays.arrange(array, arrays.vector_axis(array, options, max_pixels))


def encode_flow(flow: np.ndarray, options: FlowOptions) -> bytes:
    return dump(flow)


def count(path: PathLike) -> int:
    """How many flows a file holds; 0 if it is no .npy of flows."""
    header = peek(path)
    if header and arrays.count(header) > 1:  # a job is planned on this count, so the file must bear it out
        with naming(path), Path(path).open("rb") as file:
            _whole_header(file)
    return arrays.count(header) if header else 0


def refuse_a_stack(path: PathLike, options: FlowOptions, max_pixels: int) -> None:
    """Refuses a stack by its header, before the file is read, since it may not fit in memory."""
    is_large = Path(path).stat().st_size > _LARGE_BYTES
    if is_large and (header := peek(path)):
        arrays.vector_axis(header, options, max_pixels)


def _whole_header(file: IO[bytes]) -> Header:
    header = Header.read(file)
    header.check_body(os.fstat(file.fileno()).st_size - file.tell())
    return header


def read_stacked(path: PathLike, index: int, options: FlowOptions, max_pixels: int) -> np.ndarray:
    with Path(path).open("rb") as file:
        header = _whole_header(file)
        axis, shape = arrays.vector_axis(header, options, max_pixels, stacked=True), header.shape[-3:]
        if index >= arrays.count(header):
            raise FormatError(CHANGED)
        if header.fortran_order:  # each flow is spread over the whole file
            stack = np.memmap(file, header.dtype, "r", file.tell(), (arrays.count(header), *shape), "F")
            return arrays.arrange(np.array(stack[index]), axis)
        size = math.prod(shape)
        values = np.fromfile(file, header.dtype, size, offset=index * size * header.dtype.itemsize)
    return arrays.arrange(values.reshape(shape), axis)
