"""Flows in NumPy's .npz. Only the array that is wanted is inflated, and only after its header has been checked."""

import io
import zipfile

import numpy as np

from warpcli.io import npy
from warpcli.io.files import FormatError, check_length, check_size, listed
from warpcli.io.flows import FlowOptions
from warpcli.io.flows.arrays import arrange, fits, vector_axis
from warpcli.io.libraries import decoding


def decode_flow(data: memoryview, options: FlowOptions, max_pixels: int) -> np.ndarray:
    with decoding(".npz"), zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {
            info.filename.removesuffix(".npy"): info for info in archive.infolist() if info.filename.endswith(".npy")
        }
        if any(info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for info in members.values()):
            raise FormatError("is compressed in a way that NumPy does not write. Save it with numpy.savez_compressed")
        headers = {}
        for name, info in members.items():
            with archive.open(info) as file:
                headers[name] = npy.Header.read(file)

        def load(name: str) -> np.ndarray:
            with archive.open(members[name]) as file:
                header = npy.Header.read(file)
                check_length(members[name].file_size - file.tell(), header.nbytes, f"its array of shape {header.shape}")
                return header.array(file.read(header.nbytes + 1))

        names = _choose(headers, options.key)
        shape, _, dtype = headers[names[0]]
        if len(names) == 1:
            axis = vector_axis(shape, dtype, options, max_pixels)
            return arrange(load(names[0]), axis)
        plane = shape[1:] if len(shape) == 3 and shape[0] == 1 else shape
        if len(plane) != 2 or any(headers[name].shape != shape or headers[name].dtype.kind != "f" for name in names):
            raise FormatError(f"its arrays {listed(names)} are not two of floats with one shape, H,W")
        check_size(plane[1], plane[0], max_pixels)
        return np.dstack([load(name).reshape(plane) for name in names])


def _choose(headers: dict[str, npy.Header], key: str | None) -> list[str]:
    """The name of the flow, or those of its two components."""
    if key is not None:
        names = [key] if key in headers else key.split(",")
        if len(names) > 2 or not set(names) <= headers.keys():
            raise FormatError(f"has no array {key!r}. Give --flow-key one of {listed(headers)}")
        return names
    choices = [[name] for name, header in headers.items() if fits(header.shape, header.dtype)]
    choices += [["u", "v"]] if {"u", "v"} <= headers.keys() else []
    if not choices:
        raise FormatError(
            f"has no floats of H,W,2 or 2,H,W among {listed(headers)}. Name two planes with --flow-key U,V"
        )
    if len(choices) > 1:
        raise FormatError(f"holds several flows. Give --flow-key one of {listed(map(','.join, choices))}")
    return choices[0]


def encode_flow(flow: np.ndarray, options: FlowOptions) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:  # a ZipInfo has a fixed date, so the bytes depend on the flow alone
        archive.writestr(zipfile.ZipInfo("flow.npy"), npy.dump(flow), zipfile.ZIP_DEFLATED, compresslevel=1)
    return file.getvalue()
