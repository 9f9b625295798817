"""Flows in HDF5 files, such as Spring's .flo5, whose dataset is named flow."""

import contextlib
import dataclasses
import io
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from warpcli.io.buffers import opened
from warpcli.io.flows import FlowOptions
from warpcli.io.flows.arrays import blanked, read_named
from warpcli.io.libraries import check_plausible, decoding, extra

_MARKS = ("_FillValue", "missing_value")  # netCDF's attributes for what is unknown


@contextlib.contextmanager
def datasets(data: memoryview, kind: str) -> Iterator[dict[str, Any]]:
    """The arrays that are stored in the file itself. A link could lead to any other file, and none is followed."""
    h5py, found = extra("h5py", "hdf5"), {}

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape and not (item.is_virtual or item.external):
            found[name] = item

    with decoding(kind), h5py.File(opened(data), "r") as file:
        file.visititems(note)
        yield found


def load(dataset: Any, kind: str, file_bytes: int) -> np.ndarray:
    check_plausible(kind, max(dataset.size, math.prod(dataset.chunks or ())) * dataset.dtype.itemsize, file_bytes)
    marks = [mark for name in _MARKS for mark in np.ravel(dataset.attrs.get(name, ()))]
    values = blanked(dataset[()], [*marks, dataset.fillvalue] if dataset.fillvalue else marks)  # 0 is only the default
    scale, offset = dataset.attrs.get("scale_factor", 1), dataset.attrs.get("add_offset", 0)  # netCDF's too
    return values if np.all(scale == 1) and np.all(offset == 0) else values * scale + offset


def decode_flow(data: memoryview, options: FlowOptions, max_pixels: int) -> np.ndarray:
    with datasets(data, "HDF5") as arrays:
        key, usual = options.key and options.key.strip("/"), "flow" if "flow" in arrays else None
        options = dataclasses.replace(options, key=key, format="2hw" if options.format == "2hw" else "hw2")
        return read_named(arrays, lambda name: load(arrays[name], "HDF5", len(data)), options, max_pixels, usual)


def encode_flow(flow: np.ndarray, options: FlowOptions) -> bytes:
    data = io.BytesIO()
    with extra("h5py", "hdf5").File(data, "w") as file:
        file.create_dataset("flow", data=flow, compression="gzip", compression_opts=1, track_times=False)
    return data.getvalue()
