"""The kinds of file that are looked for in a folder, and how each is known there."""

import contextlib
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from warpcli.io import flows, images, npy, video
from warpcli.io.files import FormatError

_SMALLEST_SIDE = 32  # of a grey picture in a .npy; less is a pose, or a list of them


class Kind(NamedTuple):
    """A folder gives the files of the first tier of suffixes that it has."""

    noun: str
    tiers: Sequence[Collection[str]]
    may_be_video: bool = False
    rare: Collection[str] = ()  # suffixes that a tree's folder gives only if no other folder has a usual one
    akin: Collection[str] = ()  # suffixes that are never taken, but whose files a user would miss
    tests: Mapping[str, Callable[[str], bool]] = {}  # for the suffixes that other things have too

    @property
    def suffixes(self) -> list[str]:
        return [suffix for tier in self.tiers for suffix in tier]

    def admits(self, path: str, suffix: str) -> bool:
        """Whether a file's header allows it to be of this kind."""
        with contextlib.suppress(FormatError, OSError):
            return suffix not in self.tests or (Path(path).is_file() and self.tests[suffix](path))
        return False


def _head(path: str) -> bytes:
    with Path(path).open("rb") as file:
        return file.read(64)


def _is_picture(path: str) -> bool:
    return bool(images.sniff(_head(path)))


def _is_picture_array(path: str) -> bool:
    shape = header.shape if (header := npy.peek(path)) else ()
    if len(shape) == 3:
        return shape[2] in (1, 3, 4) and min(shape[:2]) > 4
    return len(shape) == 2 and min(shape) >= _SMALLEST_SIDE


def _is_flow_array(path: str) -> bool:
    return count_flows(path) > 0


def count_flows(path: str) -> int:
    """How many flows a .npy file holds, or 0 for any other file."""
    from warpcli.io.flows.npy import count

    return count(path)


def _is_flow_png(path: str) -> bool:
    return _head(path)[24:26] in (b"\x10\x02", b"\x10\x06")  # 16 bits, of RGB or RGBA


def _is_flow_tiff(path: str) -> bool:
    from warpcli.io.flows.tiff import is_flow

    return is_flow(path)


_ARRAYS = (".npy", ".pfm")
_PICTURES = [suffix for suffix in (*images.SUFFIXES, *images.RAW_SUFFIXES) if suffix not in _ARRAYS]
_OTHER_PICTURES = (
    *(".apng", ".cin", ".cur", ".dcm", ".dds", ".dib", ".emf", ".eps", ".fit", ".fits", ".gpr", ".hdp", ".hdr"),
    *(".heics", ".icns", ".ico", ".insp", ".j2c", ".j2k", ".jls", ".jp2", ".jpf", ".jpx", ".jxr", ".kra", ".ktx"),
    *(".ktx2", ".mpo", ".ora", ".pam", ".pbm", ".pcx", ".pic", ".pict", ".psb", ".psd", ".qoi", ".ras", ".raw"),
    *(".rgb", ".rgbe", ".sgi", ".svg", ".svgz", ".wbmp", ".wdp", ".wmf", ".xbm", ".xcf", ".xpm"),
)
VIDEOS = {*video.SUFFIXES, ".braw", ".insv", ".r3d"}
# A .npy or a .pfm among other pictures is more likely a camera's pose or a depth map than a frame.
FRAMES = Kind(
    "frame",
    [_PICTURES, _ARRAYS],
    may_be_video=True,
    akin={*_OTHER_PICTURES, *VIDEOS, ""},
    tests={".npy": _is_picture_array, "": _is_picture},
)

# Beside other flows, a PNG is mostly a picture of one, and these hold depth, events or a calibration.
_RARE_FLOWS = [(".h5", ".hdf5"), (".mat",), (".tif", ".tiff"), flows.PICKLES]
_RARE = {suffix for tier in _RARE_FLOWS for suffix in tier}
FLOWS = Kind(
    "flow",
    [[suffix for suffix in flows.SUFFIXES if suffix not in (".png", *_RARE)], [".png"], *_RARE_FLOWS],
    rare=_RARE,
    tests={".npy": _is_flow_array, ".png": _is_flow_png, ".tif": _is_flow_tiff, ".tiff": _is_flow_tiff},
)
GRIDS = Kind("grid", [[".npy"], [".cube"]])
TABLES = Kind("table", [[".csv", ".tsv", ".txt", ".npy"]])
