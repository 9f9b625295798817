"""Flows in .npy files."""

import numpy as np

from warpcli.io.flows import FlowOptions
from warpcli.io.flows.arrays import arrange, vector_axis
from warpcli.io.npy import dump, load


def decode_flow(data: memoryview, options: FlowOptions, max_pixels: int) -> np.ndarray:
    array = load(data)
    return arrange(array, vector_axis(array.shape, array.dtype, options, max_pixels))


def encode_flow(flow: np.ndarray, options: FlowOptions) -> bytes:
    return dump(flow)
