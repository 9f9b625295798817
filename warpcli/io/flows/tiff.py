"""Flows in TIFFs: two channels of floats, as samples, planes or pages. An ST-map may have more, and 16 bits."""

import io
import math
from typing import Any

import numpy as np
import tifffile

from warpcli.io.buffers import opened
from warpcli.io.files import FormatError, PathLike, check_size
from warpcli.io.flows import FlowOptions, arrays, stmap
from warpcli.io.images import tiff_tags
from warpcli.io.libraries import check_plausible, decoding, ends_early


def decode_flow(data: memoryview, options: FlowOptions, max_pixels: int) -> np.ndarray:
    with decoding("TIFF"), opened(data) as stream, tifffile.TiffFile(stream) as file:
        first = file.series[0]
        _check_whole(file, len(data))
        # tifffile's own `nodata` is 0 where there is no tag.
        marks = [tag.value.replace(",", ".") for tag in file.pages.first.tags.getall("GDAL_NODATA") or ()]
        if options.format == "stmap":
            samples = _read_stmap(first, len(data), max_pixels)
            return arrays.blanked(stmap.to_flow(samples), marks, samples[..., :2])
        if _is_two_planes(file.series):
            check_size(first.shape[1], first.shape[0], max_pixels)
            return arrays.blanked(np.dstack([_load(series, len(data)) for series in file.series]), marks)
        if not arrays.count(first):
            raise FormatError(
                f"is a TIFF image ({first.dtype} of shape {first.shape}), not a flow of two channels of floats. "
                "warp takes the frame first, then the flow; for an ST-map, give --flow-format stmap"
            )
        if first.axes in ("YXS", "SYX") and first.shape[first.axes.index("S")] == 2:  # the file says which axis it is
            options = FlowOptions("hw2" if first.axes == "YXS" else "2hw")
        axis = arrays.vector_axis(first, options, max_pixels)
        return arrays.blanked(arrays.arrange(_load(first, len(data)), axis), marks)


def is_flow(path: PathLike) -> bool:
    """Whether its header describes one flow."""
    with decoding("TIFF"), tifffile.TiffFile(path) as file:
        return arrays.count(file.series[0]) == 1 or _is_two_planes(file.series)


def _is_two_planes(series: list[Any]) -> bool:
    return len(series) == 2 and all(s.ndim == 2 and s.shape == series[0].shape and s.dtype.kind == "f" for s in series)


def _check_whole(file: tifffile.TiffFile, length: int) -> None:
    """tifffile makes do with the pages that a cut file has left, and fills what they lack with zeros."""
    pages: list[Any] = list(file.pages)
    for page in pages:
        tiff_tags.check_whole("TIFF", page, length)
    if tiff_tags.has_lost_pages(file) or not all(all(page.databytecounts) for page in pages):
        raise ends_early("TIFF", length)


def _load(series: Any, length: int) -> np.ndarray:
    page = series.keyframe
    claimed = max(series.size, math.prod(page.chunks)) * series.dtype.itemsize
    check_plausible("TIFF", claimed, length, 1 if page.compression == 1 else tiff_tags.BEST_RATIO)
    return series.asarray(maxworkers=1).reshape(series.shape)


def _read_stmap(series: Any, length: int, max_pixels: int) -> np.ndarray:
    shape, dtype = series.shape, series.dtype
    axis = 0 if series.axes == "SYX" or shape[-1] > 4 else 2
    if len(shape) != 3 or not 2 <= shape[axis] <= 4 or not (dtype.kind == "f" or dtype == np.uint16):
        raise FormatError(f"holds {dtype} of shape {shape}; an ST-map has red and green, as floats or in 16 bits")
    height, width = shape[:2] if axis else shape[1:]
    check_size(width, height, max_pixels)
    return arrays.arrange(_load(series, length), axis)


def encode_flow(flow: np.ndarray, options: FlowOptions) -> bytes:
    pixels, photometric = (stmap.from_flow(flow), "rgb") if options.format == "stmap" else (flow, "minisblack")
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, photometric=photometric, planarconfig="contig")
    return file.getvalue()
