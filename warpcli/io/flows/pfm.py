"""Flows in PFM files."""

import numpy as np

from warpcli.io.files import FormatError
from warpcli.io.flows import FlowOptions
from warpcli.io.images.pfm import decode, encode
from warpcli.io.images.picture import Picture


def decode_flow(data: memoryview, options: FlowOptions, max_pixels: int) -> np.ndarray:
    """The third channel is padding, not validity."""
    if data[:2] == b"Pf":
        raise FormatError("is a PFM of one channel (Pf), so it may be depth or disparity, but not a flow")
    return decode(data, max_pixels).pixels[..., :2]


def encode_flow(flow: np.ndarray, options: FlowOptions) -> bytes:
    return encode(Picture(np.pad(flow, ((0, 0), (0, 0), (0, 1)))))
