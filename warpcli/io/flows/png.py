"""Flows in 16-bit PNGs: u in red, v in green, and in blue whether they are known. Datasets differ in the scale."""

import numpy as np

from warpcli.io.files import FormatError
from warpcli.io.flows import FlowOptions
from warpcli.io.images import png
from warpcli.io.images.picture import Picture
from warpcli.warning import warn


def _scale(options: FlowOptions, width: int, height: int) -> tuple[float, np.ndarray]:
    """The code of no motion, and the pixels in one step of it along each axis."""
    if options.format == "vkitti2":
        return 65535 / 2, 2 * np.array([width - 1, height - 1]) / 65535
    return 32768, np.full(2, 1 / 128 if options.format == "dsec" else 1 / 64)


def decode_flow(data: memoryview, options: FlowOptions, max_pixels: int) -> np.ndarray:
    codes = png.decode(data, max_pixels).pixels
    if codes.dtype != np.uint16:
        raise FormatError(
            "is an 8-bit PNG: an image or a picture of a flow, not a flow. The frame comes first, then the flow"
        )
    if codes.shape[2:] != (3,):
        raise FormatError("is a 16-bit PNG without three channels, so it may be depth or disparity, but not a flow")
    if options.format is None and codes[..., 2].max() > 1:
        warn("a PNG flow is read as KITTI's, but its blue channel is not 0 or 1. Check --flow-format")
    zero, step = _scale(options, codes.shape[1], codes.shape[0])
    flow = (codes[..., :2] - np.float32(zero)) * step.astype(np.float32)
    flow[codes[..., 2] == 0] = np.nan
    return flow


def encode_flow(flow: np.ndarray, options: FlowOptions) -> bytes:
    zero, step = _scale(options, flow.shape[1], flow.shape[0])
    known = ~np.isnan(flow[..., :1])
    with np.errstate(divide="ignore", invalid="ignore"):
        codes = np.where(known, np.rint(np.where(flow == 0, 0, flow / step) + zero), 0)
    if len(beyond := np.argwhere((codes < 0) | (codes > 65535))):
        y, x, axis = beyond[0]
        vector = f"({flow[y, x, 0]:g}, {flow[y, x, 1]:g})"
        raise FormatError(
            f"a {options.format or 'kitti'} PNG cannot hold the vector {vector} at x={x}, y={y}: "
            f"its {'uv'[axis]} runs from {-zero * step[axis]:g} to {(65535 - zero) * step[axis]:g}. Write a .flo"
        )
    return png.encode(
        Picture(np.dstack([codes, known * (65535 if options.format == "vkitti2" else 1)]).astype(np.uint16))
    )
