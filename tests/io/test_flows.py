import struct

import cv2
import h5py
import numpy as np
import OpenEXR
import pytest

from tests.helpers import noise, uniform_flow
from warpcli import WarpcliError, io
from warpcli.io.flows import SUFFIXES

FLOW = (np.arange(30, dtype=np.float32).reshape(3, 5, 2) - 16) / 8


def test_flo_is_what_opencv_reads_and_writes(tmp_path):
    flow, path = noise((3, 5, 2), np.float32), str(tmp_path / "a.flo")
    io.write_flow(path, flow)
    assert np.array_equal(cv2.readOpticalFlow(path), flow)
    cv2.writeOpticalFlow(path, -flow)
    assert np.array_equal(io.read_flow(path), -flow)


def test_flo_marks_unknown_vectors(tmp_path):
    io.write_flow(tmp_path / "a.flo", [[(np.nan, 1), (2, 3), (4, -2e9)]])
    assert np.fromfile(tmp_path / "a.flo", "<f4", offset=12).tolist() == [1e10, 1e10, 2, 3, 1e10, 1e10]
    np.testing.assert_array_equal(io.read_flow(tmp_path / "a.flo"), [[(np.nan, np.nan), (2, 3), (np.nan, np.nan)]])


@pytest.mark.parametrize(
    ("width", "height", "length", "message"),
    [
        (5, 3, 100, "cut short: 100 bytes, where a 5x3 flow takes 132"),
        (5, 3, 140, "too long: 140 bytes, where a 5x3 flow takes 132"),
        (5, 3, 7, "cut short: 7 bytes"),
        (99999, 99999, 20, "cut short: 20 bytes, where a 99999x99999 flow takes"),
        (2**31 - 1, 1, 20, "sides of 1 to 99999"),
        (-1, -1, 20, "sides of 1 to 99999"),
    ],
)
def test_a_flo_of_the_wrong_length(tmp_path, width, height, length, message):
    (tmp_path / "a.flo").write_bytes(struct.pack("<4sii", b"PIEH", width, height).ljust(length, b"\0")[:length])
    with pytest.raises(WarpcliError, match=rf"a\.flo: .*{message}"):
        io.read_flow(tmp_path / "a.flo")


@pytest.mark.parametrize(
    ("suffix", "kind"), [*((suffix, None) for suffix in SUFFIXES), (".png", "dsec"), (".png", "vkitti2")]
)
def test_every_format_keeps_vectors_known_and_unknown(tmp_path, suffix, kind):
    flow, path = FLOW.copy(), tmp_path / f"a{suffix}"
    flow[1, 2] = np.nan
    io.write_flow(path, flow, format=kind)
    first = path.read_bytes()
    back = io.read_flow(path.rename(tmp_path / "the content decides.flo"), format=kind)
    assert back.dtype == np.float32 and back.flags.c_contiguous
    np.testing.assert_allclose(back, flow, rtol=0, atol=1e-4 if kind == "vkitti2" else 0)
    io.write_flow(path, flow, format=kind)
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    ("kind", "code", "vector"),
    [
        (None, (32832, 32704, 1), (1, -1)),
        ("dsec", (32832, 32704, 1), (0.5, -0.5)),
        ("vkitti2", (65535, 0, 65535), (4, -2)),
    ],
)
def test_png_scales(tmp_path, kind, code, vector):
    cv2.imwrite(tmp_path / "a.png", np.full((3, 5, 3), code[::-1], np.uint16))
    np.testing.assert_allclose(io.read_flow(tmp_path / "a.png", format=kind), uniform_flow(3, 5, *vector))


def test_a_png_that_may_have_another_scale_names_the_flag(tmp_path):
    io.write_flow(tmp_path / "a.png", FLOW, format="vkitti2")
    with pytest.warns(UserWarning, match="--flow-format"):
        io.read_flow(tmp_path / "a.png")


@pytest.mark.parametrize(("kind", "u"), [("kitti", 512), ("kitti", -512.01), ("dsec", 256), ("vkitti2", 4.1)])
def test_a_vector_that_a_png_cannot_hold(tmp_path, kind, u):
    with pytest.raises(WarpcliError, match=rf"a\.png: a {kind} PNG cannot hold the vector \({u}, 0\)"):
        io.write_flow(tmp_path / "a.png", uniform_flow(3, 5, u), format=kind)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("scale", "order"), [(b"-1.0", "<"), (b"1", ">")])
def test_pfm_rows_run_upwards(tmp_path, scale, order):
    (tmp_path / "a.pfm").write_bytes(b"PF\n1 2\n" + scale + b"\n" + struct.pack(f"{order}6f", 1, 2, 0, 3, 4, 0))
    assert io.read_flow(tmp_path / "a.pfm").tolist() == [[[3, 4]], [[1, 2]]]


@pytest.mark.parametrize("dtype", ["f2", ">f4", "f8"])
@pytest.mark.parametrize(
    "array", [FLOW, FLOW[None], FLOW.transpose(2, 0, 1), FLOW.transpose(2, 0, 1)[None], np.asfortranarray(FLOW)]
)
def test_numpy_layouts(tmp_path, array, dtype):
    np.save(tmp_path / "a.npy", array.astype(dtype))
    np.savez_compressed(tmp_path / "a.npz", depth=FLOW[..., 0], motion=array.astype(dtype), names=np.array([{}]))
    assert np.array_equal(io.read_flow(tmp_path / "a.npy"), FLOW) and np.array_equal(
        io.read_flow(tmp_path / "a.npz"), FLOW
    )


def test_arrays_that_could_be_read_two_ways(tmp_path):
    square, path = FLOW[:2], tmp_path / "a.npz"
    np.savez(path, square=square, u=FLOW[..., 0], v=FLOW[..., 1])
    with pytest.raises(WarpcliError, match="--flow-key one of square, u,v"):
        io.read_flow(path)
    with pytest.raises(WarpcliError, match="--flow-format hw2 or 2hw"):
        io.read_flow(path, key="square")
    assert np.array_equal(io.read_flow(path, key="u,v"), FLOW)
    assert np.array_equal(io.read_flow(path, key="square", format="2hw"), square.transpose(1, 2, 0))


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("a.png", noise((3, 5, 3)), "8-bit PNG"),
        ("a.png", noise((3, 5), np.uint16), "depth or disparity"),
        ("a.pfm", noise((3, 5), np.float32), "one channel"),
        ("a.npy", noise((3, 5, 3), np.float32), "a flow is floats of H,W,2"),
        ("a.npy", noise((3, 5, 2)), "a flow is floats of H,W,2"),
    ],
)
def test_pictures_are_not_flows(tmp_path, name, array, message):
    io.write_image(tmp_path / name, array)
    with pytest.raises(WarpcliError, match=message):
        io.read_flow(tmp_path / name)


def test_a_flo5_reads_no_other_file(tmp_path):
    io.write_flow(tmp_path / "other.flo5", FLOW)
    with h5py.File(tmp_path / "a.flo5", "w") as file:
        file["flow"] = h5py.ExternalLink(str(tmp_path / "other.flo5"), "flow")
        file.create_dataset("raw", (3, 5, 2), "f4", external=[(str(tmp_path / "other.flo5"), 0, 120)])
    for key in ("flow", "raw"):
        with pytest.raises(WarpcliError, match="--flow-key"):
            io.read_flow(tmp_path / "a.flo5", key=key)


def write_exr(path, channels, dtype=np.float32, **header):
    planes = {name: np.full((3, 5), value, dtype) for name, value in channels.items()}
    OpenEXR.File({"type": OpenEXR.scanlineimage, **header}, planes).write(str(path))
    return path


@pytest.mark.parametrize("names", ["RGBA", [f"ViewLayer.Vector.{letter}" for letter in "XYZW"]])
def test_blenders_vector_pass(tmp_path, names):
    path = write_exr(tmp_path / "a.exr", dict(zip(names, (1, 2, 3, 4), strict=True)))
    with pytest.raises(WarpcliError, match=r"--flow-key one of .*previous, .*next"):
        io.read_flow(path)
    for key, vector in (("previous", [1, -2]), ("next", [-3, 4]), (f"{names[3]},-{names[0]}", [4, -1])):
        assert io.read_flow(path, key=key)[0, 0].tolist() == vector


def test_nukes_y_points_up_and_the_data_window_is_placed(tmp_path):
    windows = {
        "dataWindow": (np.int32([-1, 2]), np.int32([3, 4])),
        "displayWindow": (np.int32([0, 0]), np.int32([5, 3])),
    }
    expected = np.full((4, 6, 2), np.nan)
    expected[2:, :4] = (1, -2)
    np.testing.assert_array_equal(
        io.read_flow(write_exr(tmp_path / "a.exr", {"forward.u": 1, "forward.v": 2}, **windows)), expected
    )


def test_a_kitti_png_with_no_valid_pixel(tmp_path):
    cv2.imwrite(tmp_path / "a.png", np.full((3, 5, 3), (0, 32704, 32832), np.uint16))
    with pytest.warns(UserWarning, match="no usable vector"):
        flow = io.read_flow(tmp_path / "a.png")
    assert flow.shape == (3, 5, 2) and np.isnan(flow).all()


def test_the_flow_among_a_renderers_other_arrays(tmp_path):
    """As Vision Blender saves a frame."""
    pose, index = [("name", "U6"), ("pose", "f8", (4, 4))], [("name", "U6"), ("pass_index", "u2")]
    others = {"intrinsic_mat": np.eye(3), "extrinsic_mat": np.eye(3, 4), "object_poses": np.zeros(2, pose)}
    others |= {"normal_map": noise((3, 5, 3), np.float64), "segmentation_masks": noise((3, 5), np.uint16)}
    others |= {"depth_map": noise((3, 5), np.float64), "segmentation_masks_indexes": np.zeros(2, index)}
    np.savez_compressed(tmp_path / "a.npz", **others, optical_flow=FLOW.astype(np.float64))
    assert np.array_equal(io.read_flow(tmp_path / "a.npz"), FLOW)


def test_a_stereo_render_of_half_floats_in_a_small_data_window(tmp_path):
    values = {"R": 0.125, "G": 0.25, "B": 0.375, "A": 0.5, "Z": 9, "left.R": 1, "left.G": 1, "left.B": 1, "left.A": 1}
    values |= {"forward.left.u": 1, "forward.left.v": 2, "forward.right.u": 3, "forward.right.v": 4}
    values |= {"disparityL.x": 5, "disparityL.y": 6, "whitebarmask.left.mask": 1}
    path = write_exr(
        tmp_path / "a.exr",
        values,
        np.float16,
        multiView=["right", "left"],
        dataWindow=(np.int32([2, 1]), np.int32([6, 3])),
        displayWindow=(np.int32([0, 0]), np.int32([8, 5])),
    )
    with pytest.raises(WarpcliError, match=r"--flow-key one of forward\.left, forward\.right"):
        io.read_flow(path)
    flow, image = np.full((6, 9, 2), np.nan), np.zeros((6, 9, 4))
    flow[1:4, 2:7], image[1:4, 2:7] = (1, -2), (0.25, 0.5, 0.75, 0.5)
    np.testing.assert_array_equal(io.read_flow(path, key="forward.left"), flow)
    np.testing.assert_array_equal(io.read_image(path), image)
