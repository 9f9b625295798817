"""Flow files. The content decides how one is read, and the suffix how one is written."""

import importlib
import re
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from warpcli.io import images
from warpcli.io.files import MAX_PIXELS, FormatError, PathLike, naming, read_file, write_file

# What a file's header does not say: how a PNG is scaled, and the axes of an array of shape 2,N,2.
FlowFormat = Literal["kitti", "hd1k", "dsec", "vkitti2", "hw2", "2hw"]
LARGEST_FLOW = 1e9


class _Container(NamedTuple):
    name: str
    module: str  # has `decode_flow(data, options, max_pixels)` and `encode_flow(flow, options)`
    magic: bytes  # a regular expression

    @property
    def codec(self) -> ModuleType:
        return importlib.import_module(f"warpcli.io.flows.{self.module}")


_CONTAINERS = {
    ".flo": _Container("Middlebury .flo", "flo", rb"PIEH"),
    ".png": _Container("16-bit PNG", "png", images.SUFFIXES[".png"].magic),
    ".pfm": _Container("PFM", "pfm", images.SUFFIXES[".pfm"].magic),
    ".npy": _Container("NumPy .npy", "npy", images.SUFFIXES[".npy"].magic),
    ".npz": _Container("NumPy .npz", "npz", rb"PK(\x03\x04|\x05\x06)"),
    ".flo5": _Container("HDF5 .flo5", "flo5", rb"\x89HDF\r\n\x1a\n"),
    ".exr": _Container("OpenEXR", "exr", images.SUFFIXES[".exr"].magic),
}
SUFFIXES = tuple(_CONTAINERS)


@dataclass(frozen=True)
class FlowOptions:
    """`--flow-format` and `--flow-key`."""

    format: FlowFormat | None = None
    key: str | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, *get_args(FlowFormat)):
            raise ValueError(f"format is {self.format!r}; expected one of {', '.join(get_args(FlowFormat))}")

    def read(self, path: PathLike, max_pixels: int = MAX_PIXELS) -> np.ndarray:
        return mark_unknown(self.read_unmarked(path, max_pixels)[0])

    def read_unmarked(self, path: PathLike, max_pixels: int = MAX_PIXELS) -> tuple[np.ndarray, str]:
        """The flow, in which an unknown vector may still be a huge one, and the name of its format."""
        data = read_file(path)
        with naming(path):
            for container in _CONTAINERS.values():
                if re.match(container.magic, data, re.DOTALL):
                    return _as_float32(container.codec.decode_flow(data, self, max_pixels)), container.name
            if image_format := images.sniff(data):
                raise FormatError(f"is a {image_format.name} image, not a flow. The frame comes first, then the flow")
            raise FormatError(
                f"is not a flow (it starts with {bytes(data[:8])!r}). The formats are {' '.join(SUFFIXES)}"
            )


class FlowFile(NamedTuple):
    """A flow that is to be written."""

    flow: np.ndarray
    options: FlowOptions

    def encode(self, path: PathLike) -> bytes:
        with naming(path):
            if (suffix := Path(path).suffix.lower()) not in _CONTAINERS:
                raise FormatError(f"cannot write a flow as '{suffix}'. End the name in one of {' '.join(SUFFIXES)}")
            return _CONTAINERS[suffix].codec.encode_flow(self.flow, self.options)


def read_flow(
    path: PathLike, *, format: FlowFormat | None = None, key: str | None = None, max_pixels: int = MAX_PIXELS
) -> np.ndarray:
    """Returns float32 H,W,2, in pixels, with NaN in both components of an unknown vector.

    `format` says how a 16-bit PNG is scaled (KITTI's way by default). `key` picks the array in an .npz or a .flo5,
    or the channels in an .exr.
    """
    return FlowOptions(format, key).read(path, max_pixels)


def write_flow(path: PathLike, flow: ArrayLike, *, format: FlowFormat | None = None) -> None:
    """Writes an H,W,2 flow. The file appears whole or not at all, and a vector that it cannot hold is an error."""
    flow = np.array(flow)
    if flow.ndim != 3 or flow.shape[2] != 2 or not flow.size:
        raise ValueError(f"flow has shape {flow.shape}; expected H,W,2")
    write_file(path, FlowFile(mark_unknown(flow), FlowOptions(format)).encode(path))


def _as_float32(flow: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.require(flow, np.float32, ("C", "A", "W"))


def mark_unknown(flow: np.ndarray) -> np.ndarray:
    flow = _as_float32(flow)
    with np.errstate(all="ignore"):
        # The quickest pass over the values that no NaN and no huge one survives.
        if not np.vdot(flow, flow) < LARGEST_FLOW**2 / 2:
            known = np.abs(flow) <= LARGEST_FLOW
            flow[~(known[..., 0] & known[..., 1])] = np.nan
    return flow
