"""Spring's .flo5: an HDF5 file with a dataset named flow."""

import dataclasses
import io
import math

import numpy as np

from warpcli.io.files import FormatError, listed
from warpcli.io.flows import FlowOptions
from warpcli.io.flows.arrays import arrange, vector_axis
from warpcli.io.libraries import check_plausible, decoding, extra


def decode_flow(data: memoryview, options: FlowOptions, max_pixels: int) -> np.ndarray:
    h5py, key = extra("h5py", "hdf5"), options.key or "flow"
    with decoding("HDF5"), h5py.File(io.BytesIO(data), "r") as file:
        dataset = file
        for part in key.strip("/").split("/"):  # step by step, since a link could lead to any other file
            if not isinstance(dataset, h5py.Group) or not isinstance(dataset.get(part, getlink=True), h5py.HardLink):
                raise FormatError(f"has no dataset {key!r} of its own. Give --flow-key one of {listed(file)}")
            dataset = dataset[part]
        if not isinstance(dataset, h5py.Dataset) or dataset.is_virtual or dataset.external:
            raise FormatError(f"its {key!r} is not an array stored in this file. Give --flow-key one that is")
        options = options if options.format == "2hw" else dataclasses.replace(options, format="hw2")
        axis = vector_axis(dataset.shape, dataset.dtype, options, max_pixels)
        claimed = max(dataset.size, math.prod(dataset.chunks or ())) * dataset.dtype.itemsize
        check_plausible("HDF5", claimed, len(data))
        return arrange(dataset[()], axis)


def encode_flow(flow: np.ndarray, options: FlowOptions) -> bytes:
    data = io.BytesIO()
    with extra("h5py", "hdf5").File(data, "w") as file:
        file.create_dataset("flow", data=flow, compression="gzip", compression_opts=1, track_times=False)
    return data.getvalue()
