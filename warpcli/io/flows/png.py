"""Flows in 16-bit PNGs. KITTI has u in red, v in green, and in blue whether they are known; others differ from it."""

import numpy as np

from warpcli.io.files import FormatError, PathLike
from warpcli.io.flows import NOT_KITTI, FlowOptions, kubric, lands_anywhere, stmap
from warpcli.io.images import png
from warpcli.io.images.picture import Picture
from warpcli.strips import strips
from warpcli.warning import warn

_TARTANAIR_UNKNOWN = 200  # its mask's code for a vector that the file does not hold


def _scale(options: FlowOptions, width: int, height: int) -> tuple[float, np.ndarray]:
    """The code of no motion, and the pixels in one step of it along each axis."""
    if options.format == "vkitti2":
        return 65535 / 2, 2 * np.array([width - 1, height - 1]) / 65535
    return 32768, np.full(2, 1 / 128 if options.format == "dsec" else 1 / 64)


def decode_flow(data: memoryview, options: FlowOptions, max_pixels: int, path: PathLike) -> np.ndarray:
    codes = png.decode(data, max_pixels).pixels
    if codes.dtype != np.uint16:
        raise FormatError(
            "is an 8-bit PNG: an image or a picture of a flow, not a flow. warp takes the frame first, then the flow"
        )
    if options.format == "stmap" and codes.shape[2:] in ((3,), (4,)):
        return stmap.to_flow(codes)
    if codes.shape[2:] != (3,):
        hint = ". For an ST-map, give --flow-format stmap" if codes.shape[2:] == (4,) else ""
        raise FormatError(
            f"is a 16-bit PNG without three channels, so it may be depth or disparity, but not a flow{hint}"
        )
    bluest = codes[..., 2].max()
    # Kubric leaves blue empty, which tells its flows from any that were put beside them.
    if options.format == "kubric" or (options.format is None and not bluest and kubric.ranges_beside(path).is_file()):
        return kubric.to_flow(codes, path, options.key)

    zero, step = _scale(options, codes.shape[1], codes.shape[0])
    is_tartanair = options.format == "tartanair2"
    has_mask = bluest or options.format != "dsec" or not codes.any()  # a prediction for DSEC has none
    flow = np.empty((*codes.shape[:2], 2), np.float32)
    for rows in strips(codes):
        own = codes[rows]
        flow[rows] = (own[..., np.s_[:0:-1] if is_tartanair else np.s_[:2]] - np.float32(zero)) * np.float32(step)
        if has_mask:
            flow[rows][own[..., 0] != 0 if is_tartanair else own[..., 2] == 0] = np.nan
    if options.format in (None, "kitti") and not lands_anywhere(flow):
        warn(NOT_KITTI)
    elif options.format is None and bluest > 1:
        warn("a PNG flow is read as KITTI's, but its blue channel is not 0 or 1. Check --flow-format")
    return flow


def encode_flow(flow: np.ndarray, options: FlowOptions) -> bytes:
    if options.format == "kubric":
        raise FormatError("cannot be written as Kubric's, whose scale is a whole scene's. Give --to-format kitti")
    codes = _stmap_codes(flow) if options.format == "stmap" else _vector_codes(flow, options)
    return png.encode(Picture(codes.astype(np.uint16)))


def _vector_codes(flow: np.ndarray, options: FlowOptions) -> np.ndarray:
    zero, step = _scale(options, flow.shape[1], flow.shape[0])
    known = ~np.isnan(flow[..., :1])
    with np.errstate(divide="ignore", invalid="ignore"):
        codes = np.where(known, np.rint(np.where(flow == 0, 0, flow / step) + zero), 0)
    if len(beyond := np.argwhere((codes < 0) | (codes > 65535))):
        y, x, axis = beyond[0]
        raise FormatError(
            f"a {options.format or 'kitti'} PNG cannot hold {_vector_at(flow, y, x)}: "
            f"its {'uv'[axis]} runs from {-zero * step[axis]:g} to {(65535 - zero) * step[axis]:g}. Write a .flo"
        )
    if options.format == "tartanair2":
        return np.dstack([~known * _TARTANAIR_UNKNOWN, codes[..., ::-1]])
    return np.dstack([codes, known * (65535 if options.format == "vkitti2" else 1)])


def _stmap_codes(flow: np.ndarray) -> np.ndarray:
    codes = np.rint(stmap.from_flow(flow) * np.float64(65535))
    if len(beyond := np.argwhere(~((codes >= 0) & (codes <= 65535)))):
        raise FormatError(
            f"an ST-map in a PNG cannot hold {_vector_at(flow, *beyond[0][:2])}, "
            "which is unknown or leaves the frame. Write an .exr or a .tif"
        )
    return codes


def _vector_at(flow: np.ndarray, y: int, x: int) -> str:
    return f"the vector ({flow[y, x, 0]:g}, {flow[y, x, 1]:g}) at x={x}, y={y}"
