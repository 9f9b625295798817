"""Flow files. The content decides how one is read, and the suffix how one is written."""

import importlib
import re
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from warpcli.conventions import LARGEST_FLOW
from warpcli.io import images
from warpcli.io.files import MAX_PIXELS, FormatError, PathLike, naming, read_file, write_file
from warpcli.strips import strips
from warpcli.warning import warn

# What a file's header does not say: how a PNG is laid out, that a picture is an ST-map, and the axes of a 2,N,2 array.
FlowFormat = Literal["kitti", "hd1k", "dsec", "vkitti2", "kubric", "tartanair2", "stmap", "hw2", "2hw"]
KUBRIC_RANGES = "data_ranges.json"
PICKLES = (".pt", ".pth", ".pkl", ".pickle")
NOT_KITTI = (
    "a PNG flow that is read as KITTI's has no usable vector. "
    "If it is another kind, give --flow-format dsec, kubric, stmap, tartanair2 or vkitti2"
)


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
    ".flo5": _Container("HDF5 .flo5", "hdf5", rb"\x89HDF\r\n\x1a\n"),
    ".exr": _Container("OpenEXR", "exr", images.SUFFIXES[".exr"].magic),
    ".mat": _Container("MATLAB .mat", "mat", rb"MATLAB [57]\."),
    ".tif": _Container("TIFF", "tiff", images.SUFFIXES[".tif"].magic),
}
_CONTAINERS |= {".tiff": _CONTAINERS[".tif"], ".h5": _CONTAINERS[".flo5"], ".hdf5": _CONTAINERS[".flo5"]}
SUFFIXES = tuple(_CONTAINERS)
STMAP_SUFFIXES = (".exr", ".tif", ".tiff", ".png")
# torch.save writes a zip that starts with a pickle, and once wrote the pickle alone.
_PICKLE = re.compile(rb"PK\x03\x04.{26}[^/]{0,255}/data\.pkl|\x80[\x02-\x05]", re.DOTALL)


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

    def read_stacked(self, path: PathLike, index: int, max_pixels: int = MAX_PIXELS) -> tuple[np.ndarray, str]:
        """Like `read_unmarked`, for one flow of a .npy that holds many."""
        container = _CONTAINERS[".npy"]
        with naming(path):
            return _as_float32(container.codec.read_stacked(path, index, self, max_pixels)), container.name

    def read_unmarked(self, path: PathLike, max_pixels: int = MAX_PIXELS) -> tuple[np.ndarray, str]:
        """The flow, in which an unknown vector may still be a huge one, and the name of its format."""
        with naming(path):
            if Path(path).suffix.lower() == ".npy":
                _CONTAINERS[".npy"].codec.refuse_a_stack(path, self, max_pixels)
            data = read_file(path)
            if _PICKLE.match(data):
                raise FormatError(
                    "is a pickle, as torch.save writes, and is never loaded, since it could run code. "
                    "Save the flow with numpy.save('flow.npy', flow.detach().cpu().numpy())"
                )
            for container in _CONTAINERS.values():
                if re.match(container.magic, data, re.DOTALL):
                    if self.format == "stmap" and container.module not in ("exr", "tiff", "png", "flo"):
                        warn(f"an ST-map is an .exr, a .tif or a .png, so {container.name} is read as a plain flow")
                    place = [path] if container.module == "png" else []  # its scale may lie in a file beside it
                    flow = container.codec.decode_flow(data, self, max_pixels, *place)
                    del data  # before the flow is copied
                    return _as_float32(flow), container.name
            if data[:19] == b"# Created by Octave":
                raise FormatError("is in Octave's text format. Save it with save -v7")
            if image_format := images.sniff(data):
                raise FormatError(
                    f"is a {image_format.name} image, not a flow. warp takes the frame first, then the flow"
                )
            if Path(path).suffix.lower() == ".mat":
                raise FormatError("is not a MATLAB file of version 5 to 7.3. Save it with save -v7")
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

    `format` says how a 16-bit PNG is laid out (KITTI's way by default), or that a picture is an ST-map. `key` picks
    the array in an .npz, .mat or HDF5 file, or the channels in an .exr.
    """
    return FlowOptions(format, key).read(path, max_pixels)


def write_flow(path: PathLike, flow: ArrayLike, *, format: FlowFormat | None = None) -> None:
    """Writes an H,W,2 flow. The file appears whole or not at all, and a vector that it cannot hold is an error."""
    write_file(path, FlowFile(as_flow(flow), FlowOptions(format)).encode(path))


def as_flow(flow: ArrayLike) -> np.ndarray:
    """A checked copy of a user's flow, as float32 with NaN where it is unknown."""
    flow = np.array(flow)
    if flow.ndim != 3 or flow.shape[2] != 2 or not flow.size:
        raise ValueError(f"flow has shape {flow.shape}; expected H,W,2")
    return mark_unknown(flow)


def _as_float32(flow: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.require(flow, np.float32, ("C", "A", "W"))


def lands_anywhere(flow: np.ndarray) -> bool:
    """Whether any vector is known and ends in the frame. In an ordinary flow, the first that is tried does."""
    height, width, _ = flow.shape
    u, v = flow[height // 2, width // 2].tolist()
    if 0 <= width // 2 + u < width and 0 <= height // 2 + v < height:
        return True
    for step in (16, 1):
        x, y, some = np.arange(0, width, step), np.arange(0, height, step)[:, None], flow[::step, ::step]
        us, vs = some[..., 0], some[..., 1]
        if ((us >= -x) & (us < width - x) & (vs >= -y) & (vs < height - y)).any():
            return True
    return False


def mark_unknown(flow: np.ndarray) -> np.ndarray:
    flow = _as_float32(flow)
    with np.errstate(all="ignore"):
        # The sum of squares is the quickest test for any NaN or huge value.
        if not np.vdot(flow, flow) < LARGEST_FLOW**2 / 2:
            for rows in strips(flow):
                known = np.abs(flow[rows]) <= LARGEST_FLOW
                flow[rows][~(known[..., 0] & known[..., 1])] = np.nan
    return flow
