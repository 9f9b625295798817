"""Flows as datasets, networks and compositors store them. Each file is made as its own program makes it."""

import json
import pickle
import struct
import tracemalloc

import cv2
import h5py
import numpy as np
import OpenEXR
import pytest
import scipy.io
import tifffile
import torch

from tests.helpers import noise
from warpcli import WarpcliError, io
from warpcli.io.flows import FlowOptions, lands_anywhere

FLOW = (np.arange(70, dtype=np.float32).reshape(5, 7, 2) % 23 - 11) / 8
U, V, PLANES = FLOW[..., 0], FLOW[..., 1], FLOW.transpose(2, 0, 1)
ZEROS = np.zeros_like(U)
RED, GREEN = (np.arange(7) + U + 0.5) / 7, 1 - (np.arange(5)[:, None] + V + 0.5) / 5

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_png(name, red, green, blue):
    cv2.imwrite(name, np.dstack([blue, green, red]).round().astype(np.uint16))


def write_kubric(folder, **ranges):
    for kind, (low, high) in ranges.items():
        write_png(folder / f"{kind}_00000.png", *((c - low) * 65535 / (high - low) for c in (V, U)), ZEROS)
    ranges = {kind: {"min": low, "max": high} for kind, (low, high) in ranges.items()}
    (folder / "data_ranges.json").write_text(json.dumps(ranges, indent=4))


def write_mat73(name, **arrays):
    with h5py.File(name, "w", userblock_size=512) as file:
        file["#refs#/a"] = np.ones((2, 3, 3))
        for key, array in arrays.items():
            fields = {f"{key}/{own}": a for own, a in array.items()} if isinstance(array, dict) else {key: array}
            for path, values in fields.items():
                file.create_dataset(path, data=values.T, compression="gzip")
    with open(name, "r+b") as file:  # noqa: PTH123
        file.write(b"MATLAB 7.3 MAT-file, Platform: GLNXA64".ljust(124) + b"\0\2IM")


def test_kubric_has_a_range_for_each_kind(tmp_path):
    write_kubric(tmp_path, forward_flow=(-4, 4), backward_flow=(-2, 9), flow=(-3, 3))
    for kind in ("forward_flow", "backward_flow", "flow"):
        np.testing.assert_allclose(io.read_flow(f"{kind}_00000.png"), FLOW, atol=1e-4)
    np.testing.assert_allclose(io.read_flow("backward_flow_00000.png", key="forward_flow"), FLOW, atol=1e-4)
    (tmp_path / "backward_flow_00000.png").rename("0.png")
    with pytest.raises(WarpcliError, match="--flow-key one of forward_flow, backward_flow, flow"):
        io.read_flow("0.png")
    np.testing.assert_allclose(io.read_flow("0.png", format="kubric", key="backward_flow"), FLOW, atol=1e-4)
    io.write_flow("forward_flow_as_kitti.png", FLOW)
    assert np.array_equal(io.read_flow("forward_flow_as_kitti.png"), FLOW)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "has no data_ranges.json beside it"),
        ('{"forward_flow": {"min": -4, "ma', "data_ranges.json: is not the JSON"),
        ("[1, 2]", "data_ranges.json: is not the JSON"),
        ('{"backward_flow": {"min": -4, "max": 4}}', "has no range for forward_flow"),
        ('{"forward_flow": {"min": 4, "max": -4}}', "needs two numbers"),
        ('{"forward_flow": {"min": NaN, "max": 4}}', "needs two numbers"),
        ('{"forward_flow": 4}', "needs two numbers"),
    ],
)
def test_kubric_without_its_range(tmp_path, text, message):
    write_kubric(tmp_path, forward_flow=(-4, 4))
    (tmp_path / "data_ranges.json").write_text(text) if text else (tmp_path / "data_ranges.json").unlink()
    with pytest.raises(WarpcliError, match=message):
        io.read_flow("forward_flow_00000.png", format="kubric")


def test_what_stands_still_in_kubric_stays_in_the_frame(tmp_path):
    write_kubric(tmp_path, forward_flow=(-4, 4))
    write_png("forward_flow_00000.png", ZEROS + 32767, ZEROS + 32767, ZEROS)
    assert not io.read_flow("forward_flow_00000.png").any()


def test_an_array_is_no_stmap():
    np.save("a.npy", FLOW)
    with pytest.warns(UserWarning, match="read as a plain flow"):
        assert np.array_equal(io.read_flow("a.npy", format="stmap"), FLOW)


def test_tartanair2_has_u_in_blue_and_a_mask_in_red():
    mask, expected = ZEROS.copy(), FLOW.copy()
    mask[1, 2], expected[1, 2] = 100, np.nan
    write_png("a.png", mask, V * 64 + 32768, U * 64 + 32768)
    np.testing.assert_array_equal(io.read_flow("a.png", format="tartanair2"), expected)
    io.write_flow("b.png", expected, format="tartanair2")
    np.testing.assert_array_equal(io.read_flow("b.png", format="tartanair2"), expected)
    with pytest.warns(UserWarning, match="no usable vector.*--flow-format"):
        io.read_flow("a.png")


def test_a_dsec_prediction_has_no_mask():
    write_png("a.png", U * 128 + 32768, V * 128 + 32768, ZEROS)
    assert np.array_equal(io.read_flow("a.png", format="dsec"), FLOW)
    with pytest.warns(UserWarning, match="no usable vector.*--flow-format dsec"):
        io.read_flow("a.png")
    io.write_flow("unknown.png", FLOW * np.nan, format="dsec")
    assert np.isnan(io.read_flow("unknown.png", format="dsec")).all()


def write_exr(name, **planes):
    OpenEXR.File({}, {key: np.ascontiguousarray(p, np.float32) for key, p in planes.items()}).write(name)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.exr", lambda name: write_exr(name, R=RED, G=GREEN, B=ZEROS + 1, A=ZEROS)),
        ("a.exr", lambda name: write_exr(name, **{"forward.u": RED, "forward.v": GREEN})),
        ("a.tif", lambda name: tifffile.imwrite(name, np.dstack([RED, GREEN, ZEROS]).astype("f4"), photometric="rgb")),
        ("a.tif", lambda name: tifffile.imwrite(name, [RED, GREEN, ZEROS], photometric="rgb", planarconfig=2)),
    ],
)
def test_an_stmap_of_floats(name, write):
    write(name)
    np.testing.assert_allclose(io.read_flow(name, format="stmap"), FLOW, atol=1e-5)
    io.write_flow(f"b{name}", FLOW, format="stmap")
    np.testing.assert_allclose(io.read_image(f"b{name}"), np.dstack([RED, GREEN, ZEROS]), atol=1e-6)
    with pytest.raises(WarpcliError, match="--flow-format stmap"):
        io.read_flow(f"b{name}")


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_an_stmap_of_16_bits(name):
    inside = FLOW / 4
    codes = np.rint(
        np.dstack([np.arange(7) + U / 4 + 0.5, 4.5 - np.arange(5)[:, None] - V / 4, ZEROS]) * 65535 / (7, 5, 1)
    )
    write_png(name, *np.moveaxis(codes, 2, 0))
    np.testing.assert_allclose(io.read_flow(name, format="stmap"), inside, atol=1e-4)
    io.write_flow("b.png", inside, format="stmap")
    np.testing.assert_allclose(io.read_image("b.png"), codes, atol=1)
    with pytest.raises(WarpcliError, match=r"leaves the frame\. Write an \.exr"):
        io.write_flow("c.png", FLOW, format="stmap")


WRITERS = {
    "v5.mat": lambda name, **arrays: scipy.io.savemat(name, arrays),
    "v7.mat": lambda name, **arrays: scipy.io.savemat(name, arrays, do_compression=True),
    "v73.mat": write_mat73,
    "a.npz": np.savez,
    "a.h5": lambda name, **arrays: [file := h5py.File(name, "w"), file.update(arrays), file.close()],
}


@pytest.mark.parametrize("name", WRITERS)
def test_named_arrays_are_chosen_alike(name):
    for arrays in ({"uv": FLOW.astype("f8")}, {"f": PLANES}, {"u": U, "v": V}, {"vx": U, "vy": V}):
        WRITERS[name](name, **arrays, depth=U, count=np.ones((5, 7, 2), np.int32))
        assert np.array_equal(io.read_flow(name), FLOW)
    with pytest.raises(WarpcliError, match="--max-pixels"):
        io.read_flow(name, max_pixels=34)
    WRITERS[name](name, back=-FLOW, forth=FLOW)
    with pytest.raises(WarpcliError, match="--flow-key one of back, forth"):
        io.read_flow(name)
    assert np.array_equal(io.read_flow(name, key="forth"), FLOW)
    WRITERS[name](name, flows=np.stack([FLOW] * 3))
    with pytest.raises(WarpcliError, match="is a stack of 3 flows"):
        io.read_flow(name)


def test_a_mat_of_other_values(tmp_path):
    scipy.io.savemat("complex.mat", {"flow": FLOW * 1j})
    with pytest.raises(WarpcliError, match="is complex"):
        io.read_flow("complex.mat")
    io.write_flow("a.mat", FLOW)
    sound = (tmp_path / "a.mat").read_bytes()
    for tag in ((200, FLOW.nbytes), (7, 2**31)):
        (tmp_path / "a.mat").write_bytes(sound.replace(struct.pack("<2I", 7, FLOW.nbytes), struct.pack("<2I", *tag)))
        with pytest.raises(WarpcliError, match="do not fit its shape"):
            io.read_flow("a.mat")


@pytest.mark.parametrize("name", list(WRITERS)[:3])
def test_the_fields_of_a_struct(name):
    WRITERS[name](name, flow={"Magnitude": ZEROS, "Vx": U, "Vy": V}, options={"levels": np.ones((1, 1))})
    assert np.array_equal(io.read_flow(name), FLOW)
    assert np.array_equal(io.read_flow(name, key="flow.Vy,flow.Vx"), FLOW[..., ::-1])
    WRITERS[name](name, back={"u": -U, "v": -V}, forth={"Vx": U, "Vy": V})
    with pytest.raises(WarpcliError, match=r"one of back\.u,back\.v, forth\.Vx,forth\.Vy"):
        io.read_flow(name)
    assert np.array_equal(io.read_flow(name, key="forth"), FLOW)


def test_what_a_mat_hides_gets_one_message(tmp_path, monkeypatch):
    cell = np.empty((1, 1), object)
    cell[0, 0] = FLOW
    for number, held in enumerate([cell, {"inner": {"Vx": U, "Vy": V}}, np.array([(U, V)] * 2, "O,O"), {"f": FLOW}]):
        scipy.io.savemat(f"{number}.mat", {"flow": held, "rate": 25.0})
    monkeypatch.setattr("warpcli.io.flows.mat._MOST_STRUCT_BYTES", FLOW.nbytes)
    # An opticalFlow has flags, three names and a reference, but no shape.
    opaque = struct.pack("<4I", 6, 8, 17, 0) + b"\1\0\4\0flow\1\0\4\0MCOS\1\0\0\0\v\0\0\0opticalFlow" + bytes(5)
    opaque = struct.pack("<2I", 14, len(opaque)) + opaque
    io.write_flow("beside.mat", FLOW)
    plain = (tmp_path / "beside.mat").read_bytes()
    (tmp_path / "4.mat").write_bytes(plain[:128] + opaque)
    for number in range(5):
        for key in (None, "flow"):
            with pytest.raises(WarpcliError, match=r"not read\. Save the two planes"):
                io.read_flow(f"{number}.mat", key=key)
    (tmp_path / "beside.mat").write_bytes(plain.replace(b"flow", b"both") + opaque)
    assert np.array_equal(io.read_flow("beside.mat"), FLOW)


def test_a_damaged_field_never_reaches_scipy(tmp_path):
    scipy.io.savemat("a.mat", {"flow": {"Vx": U, "Vy": V}})
    sound = (tmp_path / "a.mat").read_bytes()
    (tmp_path / "a.mat").write_bytes(sound.replace(struct.pack("<2I", 7, U.nbytes), struct.pack("<2I", 200, U.nbytes)))
    with pytest.raises(WarpcliError, match=r"'flow\.Vx' do not fit its shape"):
        io.read_flow("a.mat")


@pytest.mark.parametrize("mark", [-9999, -99.9, 1e8])
def test_a_files_own_mark_for_the_unknown(mark):
    marked, expected = FLOW.copy(), FLOW.copy()
    marked[1, 2], marked[3, 4, 1], expected[1, 2], expected[3, 4] = mark, mark, np.nan, np.nan
    tifffile.imwrite("a.tif", marked, planarconfig="contig", extratags=[(42113, "s", 0, str(mark), True)])
    with h5py.File("a.h5", "w") as file:
        file.update(filled=marked, missing=marked)
        file["filled"].attrs.update(_FillValue=[mark], missing_value="none")
        file["missing"].attrs["missing_value"] = mark
        file.create_dataset("own", data=marked, fillvalue=mark)
    for name, key in (("a.tif", None), ("a.h5", "filled"), ("a.h5", "missing"), ("a.h5", "own")):
        np.testing.assert_array_equal(io.read_flow(name, key=key), expected)


def test_an_stmaps_mark_for_the_unknown():
    codes = np.full((5, 7, 3), (9, 9, 0), np.uint16)
    codes[1, 2] = 0
    tifffile.imwrite("a.tif", codes, extratags=[(42113, "s", 0, "0", True)])
    assert np.argwhere(np.isnan(io.read_flow("a.tif", format="stmap")[..., 0])).tolist() == [[1, 2]]


def write_pages(name, **options):
    with tifffile.TiffWriter(name) as file:
        file.write(U, **options)
        file.write(V, **options)


TIFFS = [
    lambda name: tifffile.imwrite(name, FLOW),
    lambda name: tifffile.imwrite(name, FLOW, planarconfig="contig", compression="zlib", metadata=None),
    lambda name: tifffile.imwrite(name, PLANES.astype(">f8"), planarconfig="separate", bigtiff=True),
    lambda name: tifffile.imwrite(name, PLANES.astype("f2")),
    lambda name: tifffile.imwrite(name, PLANES, imagej=True),
    write_pages,
    lambda name: write_pages(name, metadata=None),
]


@pytest.mark.parametrize("write", TIFFS)
def test_a_tiff_of_floats(write):
    write("a.tif")
    assert np.array_equal(io.read_flow("a.tif"), FLOW)
    with pytest.raises(WarpcliError, match="--max-pixels"):
        io.read_flow("a.tif", max_pixels=34)


@pytest.mark.parametrize("write", [*TIFFS, *(lambda name, w=w: w(name, flow=FLOW) for w in list(WRITERS.values())[:3])])
def test_a_cut_file_never_gives_another_flow(tmp_path, write, capfd):
    write("whole.mat")
    whole, refusals = (tmp_path / "whole.mat").read_bytes(), 0
    for length in (lengths := range(1, len(whole), len(whole) // 60)):
        (tmp_path / "cut").write_bytes(whole[:length])
        try:
            assert np.array_equal(io.read_flow("cut"), FLOW)  # only padding was lost
        except WarpcliError as error:
            refusals += str(error).startswith("cut: ") and "\n" not in str(error)
    assert refusals >= len(lengths) - 3 and not capfd.readouterr().err


def test_headers_that_claim_more_than_the_file_holds(tmp_path):
    io.write_flow("a.mat", FLOW)
    small = (tmp_path / "a.mat").read_bytes()
    (tmp_path / "a.mat").write_bytes(small.replace(struct.pack("<3i", 5, 7, 2), struct.pack("<3i", 16000, 16000, 2)))
    tifffile.imwrite("a.tif", FLOW, planarconfig="contig", metadata=None)
    with tifffile.TiffFile("a.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages.first.tags[tag].overwrite(16000)
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("motion", (16000, 16000, 2), "f4")
    for name in ("a.mat", "a.tif", "a.h5"):
        with pytest.raises(WarpcliError, match=r"claims .* bytes of pixels"):
            io.read_flow(name)


@pytest.mark.parametrize(
    "save", [torch.save, lambda *a: torch.save(*a, _use_new_zipfile_serialization=False), pickle.dump]
)
def test_a_pickle_is_never_loaded(tmp_path, save):
    with (tmp_path / "a.pt").open("wb") as file:
        save(torch.from_numpy(FLOW), file)
    with pytest.raises(WarpcliError, match=r"a\.pt: is a pickle, as torch\.save writes.*numpy\.save"):
        io.read_flow("a.pt")


@pytest.mark.parametrize(
    "arrange",
    [np.asarray, np.asfortranarray, lambda s: s.transpose(0, 3, 1, 2).copy()[:, None], lambda s: s.astype(">f8")],
)
def test_a_stack_is_read_a_flow_at_a_time(arrange):
    stack = noise((200, 30, 40, 2), np.float32)
    np.save("a.npy", arrange(stack))
    FlowOptions().read_stacked("a.npy", 0)
    tracemalloc.start()
    flow, _ = FlowOptions().read_stacked("a.npy", 123)
    peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    assert np.array_equal(flow, stack[123]) and peak < stack.nbytes / 10
    with pytest.raises(WarpcliError, match=r"a\.npy: is a stack of 200 flows"):
        io.read_flow("a.npy")


def test_one_usable_vector_is_found_wherever_it_is():
    flow = np.full((40, 50, 2), np.nan, np.float32)
    for vector, lands in (((0, 0), True), ((-3, 32.5), True), ((-3.1, 0), False), ((0, 33), False), ((1e10, 0), False)):
        flow[7, 3] = vector
        assert lands_anywhere(flow) == lands


@pytest.mark.parametrize("name", ["a.npz", "v5.mat", "a.h5"])
@pytest.mark.parametrize("dtype", [bool, np.float32])
def test_a_mask_of_valid_vectors_counts_unless_a_key_picks_the_flow(name, dtype):
    WRITERS[name](name, flow=FLOW, valid=(U > 0).astype(dtype))
    np.testing.assert_array_equal(io.read_flow(name), np.where(U[..., None] > 0, FLOW, np.nan))
    np.testing.assert_array_equal(io.read_flow(name, key="flow"), FLOW)


def test_netcdfs_scale_and_offset():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("flow", data=4 * FLOW - 4).attrs.update(scale_factor=0.25, add_offset=1)
    np.testing.assert_array_equal(io.read_flow("a.h5"), FLOW)


@pytest.mark.parametrize(
    ("name", "arrays"),
    [("v5.mat", {"flow": np.stack([FLOW] * 3, 3)}), ("a.npz", dict.fromkeys("uv", np.stack([U] * 3)))],
)
def test_a_stack_among_named_arrays_is_called_one(name, arrays):
    WRITERS[name](name, **arrays)
    with pytest.raises(WarpcliError, match=r"stack.* a \.npy of N,H,W,2"):
        io.read_flow(name)


def test_a_mat_file_of_version_4():
    scipy.io.savemat("a.mat", {"u": U, "v": V}, format="4")
    with pytest.raises(WarpcliError, match="save -v7"):
        io.read_flow("a.mat")
