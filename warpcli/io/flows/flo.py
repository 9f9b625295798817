"""Middlebury's .flo."""

import struct

import numpy as np

from warpcli.io.files import FormatError, check_length, check_size
from warpcli.io.flows import FlowOptions

MAGIC = b"PIEH"
_HEADER = struct.Struct("<4sii")
_LONGEST_SIDE = 99999
_UNKNOWN = np.float32(1e10)


def decode_flow(data: memoryview, options: FlowOptions, max_pixels: int) -> np.ndarray:
    check_length(min(len(data), _HEADER.size), _HEADER.size, "a .flo header alone")
    _, width, height = _HEADER.unpack_from(data)
    if not (0 < width <= _LONGEST_SIDE and 0 < height <= _LONGEST_SIDE):
        raise FormatError(f"its header claims {width}x{height} pixels, but a .flo has sides of 1 to {_LONGEST_SIDE}")
    check_length(len(data), _HEADER.size + 8 * width * height, f"a {width}x{height} flow")
    check_size(width, height, max_pixels)
    return np.frombuffer(data, "<f4", offset=_HEADER.size).reshape(height, width, 2)


def encode_flow(flow: np.ndarray, options: FlowOptions) -> bytes:
    height, width, _ = flow.shape
    if max(height, width) > _LONGEST_SIDE:
        raise FormatError(f"a .flo holds no side over {_LONGEST_SIDE} pixels, and this flow is {width}x{height}")
    return _HEADER.pack(MAGIC, width, height) + np.where(np.isnan(flow), _UNKNOWN, flow).astype("<f4").tobytes()
