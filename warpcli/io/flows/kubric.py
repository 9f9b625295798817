"""Kubric scales each kind of flow in a scene to fill 16 bits, and keeps the ranges in a file beside the PNGs."""

import json
import math
from pathlib import Path

import numpy as np

from warpcli.errors import FileError
from warpcli.io.files import FormatError, PathLike, listed
from warpcli.io.flows import KUBRIC_RANGES

_LONGEST_FILE = 1 << 20


def ranges_beside(path: PathLike) -> Path:
    return Path(path).with_name(KUBRIC_RANGES)


def to_flow(codes: np.ndarray, path: PathLike, key: str | None) -> np.ndarray:
    """Red is dy, and green dx."""
    low, high = _range(Path(path), key)
    step = (high - low) / 65535
    flow = codes[..., 1::-1] * step + low
    # Kubric rounds down, so what stands still would leave the frame in its first row and column.
    flow[(flow < 0) & (flow > -step)] = 0
    return flow


def _range(path: Path, key: str | None) -> tuple[float, float]:
    file = ranges_beside(path)
    if not file.is_file():
        raise FormatError(f"has no {KUBRIC_RANGES} beside it, which holds the scale of Kubric's flows. Copy it there")
    try:
        with file.open("rb") as stream:
            ranges = dict(json.loads(stream.read(_LONGEST_FILE)))
    except (ValueError, TypeError, RecursionError) as error:
        raise FileError(file, f"is not the JSON that Kubric writes ({error}). Copy it again") from None
    kind = _kind(path.stem.lower(), key, [str(name) for name in ranges if "flow" in str(name)])
    if kind not in ranges:
        raise FileError(
            file, f"has no range for {kind or path.name}. Give --flow-key one of {listed(map(str, ranges))}"
        )
    try:
        low, high = float(ranges[kind]["min"]), float(ranges[kind]["max"])
    except (ValueError, TypeError, LookupError, OverflowError):
        low = high = math.nan
    if not 0 <= high - low < math.inf:
        raise FileError(file, f"its {kind} needs two numbers, a min and a max that is no smaller")
    return low, high


def _kind(stem: str, key: str | None, kinds: list[str]) -> str | None:
    """A file is named after its kind. One that was renamed is of the kind in `key`, or the only one there is."""
    if named := next((kind for kind in ("forward_flow", "backward_flow") if kind in stem), None):
        return named
    return key or max((kind for kind in kinds if kind in stem), key=len, default=kinds[0] if len(kinds) == 1 else None)
