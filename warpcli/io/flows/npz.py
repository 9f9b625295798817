"""Flows in NumPy's .npz. Only the array that is wanted is inflated, and only after its header has been checked."""

import io
import shutil
import zipfile

import numpy as np

from warpcli.io import npy
from warpcli.io.buffers import opened
from warpcli.io.files import FormatError, check_length
from warpcli.io.flows import FlowOptions
from warpcli.io.flows.arrays import read_named
from warpcli.io.libraries import decoding


def decode_flow(data: memoryview, options: FlowOptions, max_pixels: int) -> np.ndarray:
    with decoding(".npz"), zipfile.ZipFile(opened(data)) as archive:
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
                shutil.copyfileobj(file, body := io.BytesIO())  # one read would hold several copies
                return header.array(body.getbuffer())

        return read_named(headers, load, options, max_pixels)


def encode_flow(flow: np.ndarray, options: FlowOptions) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:  # a ZipInfo has a fixed date, so the bytes depend on the flow alone
        archive.writestr(zipfile.ZipInfo("flow.npy"), npy.dump(flow), zipfile.ZIP_DEFLATED, compresslevel=1)
    return file.getvalue()
