import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.helpers import SAMPLES, noise, run_python, uniform_flow
from warpcli import io


@pytest.fixture(autouse=True)
def pair(cli):
    io.write_image("frame.png", noise((6, 8, 3)))
    io.write_flow("flow.flo", uniform_flow(6, 8, 2, 0))


def test_the_default_output(cli):
    result = cli("warp", "frame.png", "flow.flo")
    assert np.array_equal(io.read_image("frame_warped.png")[:, :-2], noise((6, 8, 3))[:, 2:])
    assert result.out == ""
    assert all(word in result.err for word in ("frame_warped.png", "cpu", "read", "kernel", "write"))
    assert cli("warp", "frame.png", "flow.flo", "-y", "-q").err == ""


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_grey_alpha_and_depth_come_out_as_they_went_in(cli, channels, dtype):
    image = noise((6, 8, channels), dtype).squeeze()
    image[0, 0] = 0
    io.write_image("frame.png", image)
    cli("warp", "frame.png", "flow.flo", "--scale", 0, "-o", "out.png")
    out = io.read_image("out.png")
    assert out.dtype == dtype and np.array_equal(out, image)


def test_scale_border_and_mask(cli):
    cli("warp", "frame.png", "flow.flo", "--scale", "-0.5", "--border", "edge", "--mask", "mask.png")
    assert np.array_equal(io.read_image("frame_warped.png"), noise((6, 8, 3))[:, [0, 0, 1, 2, 3, 4, 5, 6]])
    assert io.read_image("mask.png").tolist() == [[0] + [255] * 7] * 6


def test_resize_flow(cli, refused):
    io.write_flow("small.flo", uniform_flow(2, 4, 1, 1))
    assert "small.flo: is 4x2, but frame.png is 8x6. Add --resize-flow" in refused("warp", "frame.png", "small.flo")
    cli("warp", "frame.png", "small.flo", "--resize-flow")
    assert np.array_equal(io.read_image("frame_warped.png")[:-3, :-2], noise((6, 8, 3))[3:, 2:])


def test_a_palette_gets_no_invented_labels(cli):
    labels = Image.fromarray(np.uint8([[0, 2]]))
    labels.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    labels.save("labels.png")
    io.write_flow("flow.flo", uniform_flow(1, 2, 0.5))
    cli("warp", "labels.png", "flow.flo")
    out = Image.open("labels_warped.png")
    assert np.array(out).tolist() == [[2, 2]] and out.getpalette() == labels.getpalette()


def test_straight_alpha_leaves_no_dark_fringe(cli):
    io.write_image("frame.png", np.uint8([[(255, 200, 0, 254), (0, 0, 0, 0)]]))
    io.write_flow("flow.flo", uniform_flow(1, 2, 0.5))
    cli("warp", "frame.png", "flow.flo")
    assert io.read_image("frame_warped.png")[0, 0].tolist() == [255, 200, 0, 127]


@pytest.mark.parametrize("interpolation", ["bilinear", "nearest"])
def test_a_splat_and_its_holes(cli, device, interpolation):
    io.write_image("frame.png", np.uint8([[10, 20, 30, 0]]))
    io.write_flow("flow.flo", [[(1, 0), (1, 0), (np.nan, 0), (0, 0)]])
    cli(
        "warp",
        "frame.png",
        "flow.flo",
        "--splat",
        "--mask",
        "m.png",
        "--device",
        device,
        "--interpolation",
        interpolation,
    )
    assert io.read_image("frame_warped.png").tolist() == [[0, 10, 20, 0]]
    assert io.read_image("m.png").tolist() == [[0, 255, 255, 255]]


def test_occluded_pixels_are_blanked_and_not_scored(cli, data):
    frames, mask = data / "sintel/clean/alley_1", data / "sintel/occlusions/alley_1/frame_0002.png"
    arguments = (
        frames / "frame_0003.png",
        data / "sintel/flow/alley_1/frame_0002.flo",
        "--target",
        frames / "frame_0002.png",
    )
    timings = json.loads(cli("warp", *arguments, "--occlusion", mask, "-o", "out.png", "--timings", "-").out)
    assert timings["psnr_after_db"] == pytest.approx(36.96, abs=0.06)
    assert not io.read_image("out.png")[io.read_image(mask) == 255].any()


def test_timings(cli, device):
    timings = json.loads(cli("warp", "frame.png", "flow.flo", "--timings", "-", "--device", device).out)
    assert (timings["version"], timings["command"], timings["frames"]) == (1, "warp", 1)
    assert timings["device"].startswith(device) and (timings["backend"] == "cuda") == (device == "cuda")
    assert list(timings["stages_s"]) == ["compile", "read", "upload", "kernel", "download", "write"]
    assert (timings["stages_s"]["upload"] > 0) == (device == "cuda")
    cli("warp", "frame.png", "flow.flo", "-o", "=1+1.png", "--timings", "t.csv")
    (row,) = csv.DictReader(Path("t.csv").read_text().splitlines())
    assert row["output"] == "./=1+1.png" and float(row["kernel_s"]) > 0


@pytest.mark.filterwarnings("ignore:running the slow torch reference")
def test_timings_name_the_reference(cli, no_kernels):
    timings = json.loads(cli("warp", "frame.png", "flow.flo", "--timings", "-", "--device", "cpu").out)
    assert timings["backend"] == "reference"


def test_swapped_frames_are_pointed_out(cli):
    a, b, flow = SAMPLES / "frame_a.png", SAMPLES / "frame_b.png", SAMPLES / "flow_ab.flo"
    assert "swapped" not in cli("warp", b, flow, "--target", a).err
    assert "swapped" in cli("warp", a, flow, "--target", b).err


@pytest.mark.parametrize(
    ("first", "second", "flow", "before", "after"),
    [
        (*(f"middlebury/RubberWhale/{name}" for name in ("frame10.png", "frame11.png", "flow10.flo")), 28.02, 39.70),
        (*(f"middlebury/Venus/{name}" for name in ("frame10.png", "frame11.png", "flow10.flo")), 20.02, 28.61),
        ("kitti/image_2/000010_10.png", "kitti/image_2/000010_11.png", "kitti/flow_occ/000010_10.png", 16.26, 20.89),
        (
            *(f"tartanair/{name}" for name in ("000380_left.png", "000381_left.png", "000380_000381_flow.npy")),
            16.51,
            28.56,
        ),
        *(
            (
                f"sintel/clean/alley_1/frame_{i:04}.png",
                f"sintel/clean/alley_1/frame_{i + 1:04}.png",
                f"sintel/flow/alley_1/frame_{i:04}.flo",
                *figures,
            )
            for i, figures in enumerate([(21.91, 27.92), (21.53, 27.01), (21.16, 26.11)], 1)
        ),
    ],
)
def test_real_pairs(cli, data, device, first, second, flow, before, after):
    result = cli("warp", data / second, data / flow, "--target", data / first, "--timings", "-", "--device", device)
    timings = json.loads(result.out)
    assert timings["psnr_before_db"] == pytest.approx(before, abs=0.01)
    assert timings["psnr_after_db"] == pytest.approx(after, abs=0.06)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.png flow.flo", "missing.png: no such file"),
        ("frame.png missing.flo", "missing.flo: no such file"),
        ("empty.png flow.flo", "empty.png: is empty"),
        ("text.png flow.flo", "text.png: is not an image"),
        ("frame.png text.png", "text.png: is not a flow"),
        ("flow.flo frame.png", "flow.flo: is a flow, not an image. warp takes the frame first"),
        ("frame.png flow.flo -o text.png", "text.png: already exists. Add -y"),
        ("frame.png flow.flo -y -o ./frame.png", "frame.png: is also an input"),
        ("frame.png flow.flo -o a.png --mask a.png", "a.png: "),
        ("frame.png flow.flo -o a.xyz", "a.xyz: cannot be written as '.xyz'"),
        ("frame.png flow.flo -o text.png/a.png", "text.png"),
        ("frame.png flow.flo --target small.png", "small.png: is 3x2, but frame.png is 8x6"),
        ("frame.png flow.flo --device cuda:99", "--device cpu"),
    ],
)
def test_bad_input(refused, arguments, message):
    Path("empty.png").touch()
    Path("text.png").write_text("<html>404</html>")
    io.write_image("small.png", noise((2, 3, 3)))
    assert message in refused("warp", *arguments.split())


@pytest.mark.parametrize("option", ["--device tpu", "--border wrap", "--scale nan", "--timings t.txt", "--nonsense"])
def test_bad_usage(cli, option):
    assert option.split()[0] in cli("warp", "frame.png", "flow.flo", *option.split(), status=2).err


def test_any_characters_in_names(cli):
    name = os.fsdecode(b"[red]caf\xe9 \x1b.png")
    Path("frame.png").rename(name)
    assert r"[red]caf\udce9 \x1b_warped.png" in cli("warp", name, "flow.flo").err


def test_the_command_does_not_import_torch():
    _, err = run_python("-X", "importtime", "-m", "warpcli", "warp", "frame.png", "flow.flo")
    assert "isal" in err and "torch" not in err
