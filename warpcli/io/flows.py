"""Flow files."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from warpcli.io import flo
from warpcli.io.files import MAX_PIXELS, FormatError, PathLike, naming, read_file, write_file
from warpcli.io.images import sniff

SUFFIXES = (".flo",)
_LARGEST_FLOW = 1e9


def read_flow(path: PathLike, *, max_pixels: int = MAX_PIXELS) -> np.ndarray:
    """Returns float32 H,W,2, in pixels, with NaN in both components of an unknown vector."""
    data = read_file(path)
    with naming(path):
        if data[:4] == flo.MAGIC:
            return _mark_unknown(flo.decode(data, max_pixels))
        if image_format := sniff(data):
            raise FormatError(f"is a {image_format.name} image, not a flow. The frame comes first, then the flow")
        raise FormatError(f"is not a flow file: a .flo starts with 'PIEH', and this with {bytes(data[:4])!r}")


def write_flow(path: PathLike, flow: ArrayLike) -> None:
    """Writes an H,W,2 flow. The file appears whole or not at all."""
    flow = np.array(flow, np.float32)
    if flow.ndim != 3 or flow.shape[2] != 2 or not flow.size:
        raise ValueError(f"flow has shape {flow.shape}; expected H,W,2")
    with naming(path):
        if Path(path).suffix.lower() != ".flo":
            raise FormatError("flows are written as .flo")
        write_file(path, flo.encode(_mark_unknown(flow)))


def _mark_unknown(flow: np.ndarray) -> np.ndarray:
    if not (flow.min() >= -_LARGEST_FLOW and flow.max() <= _LARGEST_FLOW):  # NaN fails both
        known = np.abs(flow) <= _LARGEST_FLOW
        flow[~(known[..., 0] & known[..., 1])] = np.nan
    return flow
