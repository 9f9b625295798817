import json
from pathlib import Path

import av
import numpy as np
import pytest

from tests.helpers import SAMPLES, contents, noise, uniform_flow, write_flows
from warpcli import io

A, B, TRUTH = SAMPLES / "frame_a.png", SAMPLES / "frame_b.png", SAMPLES / "flow_ab.flo"


def report(cli, *arguments):
    return json.loads(cli("flow", *arguments, "--json").out)


def test_the_colour_wheel(cli):
    io.write_flow("a.flo", [[(2, 0), (0, 2), (-2, 0), (0, -2), (0, 0), (np.nan, 0), (4, 0), (1, -0.0)]])
    cli("flow", "show", "a.flo", "--max-flow", 2)
    expected = [
        (255, 0, 0),
        (255, 229, 0),
        (0, 209, 255),
        (88, 0, 255),
        (255, 255, 255),
        (0, 0, 0),
        (191, 0, 0),
        (255, 127, 127),
    ]
    assert np.array_equal(io.read_image("a_colour.png")[0], expected)


def test_a_sequence_is_shown_on_one_scale(cli):
    write_flows("flows", [1], (64, 96), u=1)
    write_flows("flows", [2], (64, 96), u=2)
    for shard in ("0/2", "1/2"):
        cli("flow", "show", "flows", "--shard", shard)
    assert [io.read_image(f"flows_colour/000{i}.png")[0, 0].tolist() for i in (1, 2)] == [[255, 127, 127], [255, 0, 0]]
    cli("flow", "show", "flows", "--legend", "--arrows", "-o", "flows.mp4")
    with av.open("flows.mp4") as container:
        _, second = (frame.to_ndarray(format="rgb24") for frame in container.decode(video=0))
    assert second[:, :30, 0].min() < 128 and second[-1, -1].min() > 200  # an arrow, and the legend's paper


@pytest.mark.parametrize("vector", [0, np.nan])
def test_showing_nothing(cli, vector):
    io.write_flow("a.flo", uniform_flow(1, 1, vector, vector))
    cli("flow", "show", "a.flo")
    assert io.read_image("a_colour.png").tolist() == [[[255 if vector == 0 else 0] * 3]]
    cli("flow", "show", "a.flo", "--legend", "--arrows", "-y")


def test_convert(cli, refused):
    write_flows("flows", [1, 2], u=300)
    cli("flow", "convert", "flows", "--to", "png")
    cli("flow", "convert", "flows_converted/0002.png", "back.npy")
    assert np.array_equal(np.load("back.npy"), uniform_flow(6, 8, 300))
    assert "a dsec PNG cannot hold" in refused("flow", "convert", "back.npy", "-o", "a.png", "--to-format", "dsec")


def test_info(cli):
    io.write_flow("[b].flo", [[(1, 0), (np.nan, 0), (-3, 4), (0, 0)]])
    expected = {"format": "Middlebury .flo", "width": 4, "height": 1, "u_min": -3, "v_max": 4, "max_length": 5}
    assert report(cli, "info", "[b].flo").items() >= (expected | {"unknown_percent": 25, "leaving_percent": 25}).items()
    assert all(text in cli("flow", "info", "[b].flo").out for text in ("[b].flo", "4x1", "-3.00 to 1.00", "25.00%"))


def test_eval_weighs_every_valid_pixel_alike(cli):
    for folder, vectors in (
        ("ours", [(3, 4), (104, 0), (0, 0), (9, 9)]),
        ("true", [(0, 0), (100, 0), (0, 0), (np.nan, 0)]),
    ):
        Path(folder).mkdir()
        io.write_flow(f"{folder}/1.flo", [vectors[:1]])
        io.write_flow(f"{folder}/2.npy", [vectors[1:]])
    scores = report(cli, "eval", "ours", "true", "-o", "errors")
    angle = np.degrees(np.arctan(5) + np.arctan(104) - np.arctan(100)) / 3
    assert [scores[key] for key in ("epe", "fl_percent", "angle_deg")] == pytest.approx([3, 100 / 3, angle])
    assert io.read_image("errors/2.png").any(2).tolist() == [[True, True, False]]
    assert "3.0000" in cli("flow", "eval", "ours", "true").out.splitlines()[-1]


def test_springs_truth_is_never_rescaled_unasked(cli, refused):
    io.write_image("frame.png", noise((3, 4, 3)))
    io.write_flow("ours.flo", uniform_flow(3, 4, 1))
    io.write_flow("true.flo5", uniform_flow(6, 8, 1))
    assert "add --resize-flow --scale 2" in refused("warp", "frame.png", "true.flo5")
    assert "add --resize-flow --scale 0.5" in refused("flow", "eval", "ours.flo", "true.flo5")
    assert report(cli, "eval", "ours.flo", "true.flo5", "--resize-flow", "--scale", 0.5)["epe"] == 0


def test_occlusion(cli, device):
    io.write_flow("ab.flo", [[(0, 0), (1, 0), (0, 0), (0, 0)]])  # the second pixel moves over the third
    io.write_flow("ba.flo", [[(0, 0), (0, 0), (-1, 0), (0, 0)]])
    cli("flow", "occlusion", "ab.flo", "ba.flo", "--device", device)
    assert io.read_image("ab_occlusion.png").tolist() == [[0, 0, 255, 0]]


@pytest.mark.parametrize(("vector", "leaving"), [((2, 0), np.s_[:, -2:]), ((0, -0.25), np.s_[0])])
def test_a_pixel_that_leaves_the_frame_is_occluded(cli, device, vector, leaving):
    io.write_flow("ab.flo", uniform_flow(3, 5, *vector))
    io.write_flow("ba.flo", -uniform_flow(3, 5, *vector))  # so the two agree everywhere
    cli("flow", "occlusion", "ab.flo", "ba.flo", "--device", device)
    expected = np.zeros((3, 5))
    expected[leaving] = 255
    assert np.array_equal(io.read_image("ab_occlusion.png"), expected)


def test_from_frames_alone_to_a_scored_warp(cli):
    Path("frames").mkdir()
    for number, path in enumerate((A, B, A)):
        Path(f"frames/{number}.png").symlink_to(path)
    cli("flow", "estimate", "frames", "--backward", "back")
    assert (list(contents("frames_flow")), list(contents("back"))) == (["0.flo", "1.flo"], ["1.flo", "2.flo"])
    assert report(cli, "eval", "frames_flow/0.flo", TRUTH)["epe"] < 1
    cli("flow", "occlusion", "frames_flow", "back", "-o", "hidden")
    for arguments in ("frames_flow --occlusion hidden", "back", "frames_flow --splat --occlusion hidden"):
        timings = json.loads(
            cli("warp", "frames", *arguments.split(), "--target", "frames", "--timings", "-", "-y").out
        )
        assert all(frame["psnr_after_db"] > frame["psnr_before_db"] + 3 for frame in timings["per_frame"])


@pytest.mark.parametrize("preset", ["fast", "medium", "best"])
@pytest.mark.parametrize(
    ("shape", "dtype"), [((1, 1), "uint8"), ((7, 900, 3), "uint8"), ((900, 20, 4), "uint16"), ((31, 31), "float32")]
)
def test_tiny_frames(cli, preset, shape, dtype):
    io.write_image("a.tif", noise(shape, dtype))
    cli("flow", "estimate", "a.tif", "a.tif", "--preset", preset)
    np.testing.assert_allclose(io.read_flow("a_flow.flo"), np.zeros((*shape[:2], 2)), atol=0.01)


@pytest.mark.parametrize(("scene", "most"), [("RubberWhale", 0.13), ("Venus", 0.30)])
def test_the_best_preset_on_real_frames(cli, data, scene, most):
    folder = data / "middlebury" / scene
    cli("flow", "estimate", folder / "frame10.png", folder / "frame11.png", "--preset", "best")
    assert report(cli, "eval", "frame10_flow.flo", folder / "flow10.flo")["epe"] <= most


def test_real_scores(cli, data):
    flows = data / "sintel/flow/alley_1"
    scores = report(cli, "eval", flows / "frame_0001.flo", flows / "frame_0002.flo")
    assert [scores[key] for key in ("epe", "fl_percent", "angle_deg")] == pytest.approx(
        [0.39561, 2.3592, 2.1042], abs=1e-4
    )
    truth = data / "kitti/flow_occ/000010_10.png"
    io.write_flow("zero.flo", np.zeros_like(io.read_flow(truth)))
    scores = report(cli, "eval", "zero.flo", truth)
    assert [scores[key] for key in ("epe", "fl_percent", "valid_pixels")] == pytest.approx(
        [9.02845, 74.9651, 111_664], abs=1e-4
    )
    whale = report(cli, "info", data / "middlebury/RubberWhale/flow10.flo")
    assert whale["unknown_percent"] * whale["width"] * whale["height"] / 100 == pytest.approx(3622)
    assert report(cli, "eval", *[data / "odd_flows/no_valid_pixel.png"] * 2)["epe"] is None
