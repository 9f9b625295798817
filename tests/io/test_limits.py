"""Small files whose headers claim huge sizes."""

import struct
import zipfile
import zlib
from io import BytesIO
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile

from tests.helpers import noise, run_python, uniform_flow
from tests.io.photos import write_dng
from warpcli import io

IMAGES = (".png", ".jpg", ".ppm", ".tif", ".webp", ".bmp", ".gif", ".exr", ".pfm", ".npy")
IMAGES += (".heic", ".avif", ".jxl", ".tga", ".dpx", ".dng")
FLOWS = (".flo", ".npz", ".flo5")

UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
from warpcli import WarpcliError, io
for name in sys.argv[1:]:
    try:
        (io.read_flow if name.startswith("flow") else io.read_image)(name)
    except WarpcliError as error:
        print(error)
"""


def npy_header(side):
    file = BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (side, side, 2)})
    return file.getvalue()


def write_claim(path, side):
    suffix = path.suffix
    if suffix == ".npz":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            return archive.writestr("flow.npy", npy_header(side) + bytes(1000))
    if suffix == ".flo5":
        with h5py.File(path, "w") as file:
            return file.create_dataset("flow", (side, side, 2), "f4", compression="gzip")
    if suffix in (".flo", ".npy"):
        return path.write_bytes(npy_header(side) if suffix == ".npy" else struct.pack("<4sii8x", b"PIEH", side, side))
    if suffix == ".jxl":  # the signature, and then the height and the width in 30 bits each
        size = (3 << 1 | side - 1 << 3 | 3 << 36 | side - 1 << 38 | 3 << 68).to_bytes(9, "little")
        return path.write_bytes(b"\xff\n" + size + bytes(200))
    if suffix == ".dng":
        write_dng(path)
        with tifffile.TiffFile(path, mode="r+") as file:
            return [file.pages[0].pages[0].tags[name].overwrite(side) for name in ("ImageWidth", "ImageLength")]
    io.write_image(
        path, noise((8, 8) if suffix == ".gif" else (8, 8, 3), np.float32 if suffix in (".exr", ".pfm") else np.uint8)
    )
    if suffix == ".tif":
        with tifffile.TiffFile(path, mode="r+") as file:
            return [file.pages[0].tags[name].overwrite(side) for name in ("ImageWidth", "ImageLength", "RowsPerStrip")]
    data = bytearray(path.read_bytes().replace(b"\n8 8\n", b"\n%d %d\n" % (side, side), 1))
    if suffix == ".png":
        struct.pack_into(">II", data, 16, side, side)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    elif suffix == ".jpg":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, side, side)
    elif suffix == ".webp":
        struct.pack_into("<I", data, data.index(b"VP8L") + 9, min(side - 1, 16383) * (1 + (1 << 14)))
    elif suffix == ".bmp":
        struct.pack_into("<ii", data, 18, side, side)
    elif suffix == ".gif":
        data = data.replace(b"\x08\x00\x08\x00", struct.pack("<HH", side, side))
    elif suffix in (".heic", ".avif"):
        struct.pack_into(">II", data, data.index(b"ispe") + 8, side, side)
    elif suffix == ".tga":
        struct.pack_into("<HH", data, 12, side, side)
    elif suffix == ".dpx":
        struct.pack_into("<II", data, 772, side, side)
    elif suffix == ".exr":
        data = data.replace(struct.pack("<4i", 0, 0, 7, 7), struct.pack("<4i", 0, 0, side - 1, side - 1))
    return path.write_bytes(data)


@pytest.mark.parametrize("side", [16000, 60000])
def test_every_format_is_refused_within_two_gigabytes(cli, side):
    paths = [*(Path(f"image{suffix}") for suffix in IMAGES), *(Path(f"flow{suffix}") for suffix in FLOWS)]
    for path in paths:
        write_claim(path, side)
    out, err = run_python("-c", UNDER_A_CAP, *paths, OPENBLAS_NUM_THREADS=1)
    assert [line.partition(": ")[0] for line in out.splitlines()] == list(map(str, paths)) and not err


def test_a_tiny_gif_on_a_huge_canvas_is_refused(cli, refused):
    io.write_image("tiny.gif", noise((8, 8)))
    data = Path("tiny.gif").read_bytes()
    Path("tiny.gif").write_bytes(data[:6] + struct.pack("<HH", 13000, 13000) + data[10:])
    assert "its header claims 169,000,000 bytes of pixels" in refused("shift", "tiny.gif", "--by", "1,0")
    io.write_image("flat.gif", np.zeros((4000, 4000), np.uint8))
    assert io.read_image("flat.gif").shape[:2] == (4000, 4000)


@pytest.mark.parametrize("name", ["flow.flo", "flow.png", "flow.npy", "flow.npz", "flow.flo5", "flow.exr", "flow.pfm"])
def test_max_pixels(cli, refused, name):
    io.write_flow(name, uniform_flow(6, 8))
    assert "8x6 pixels, over the limit of 47. If that is right, raise --max-pixels" in refused(
        "flow", "info", name, "--max-pixels", 47
    )
    cli("flow", "info", name, "--max-pixels", 48)
