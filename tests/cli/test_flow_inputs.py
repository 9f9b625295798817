"""Commands on flows that are stacked, padded, in other units or of no use."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import contents, made_from, noise, uniform_flow, write_flows, write_frames
from tests.io.test_flow_layouts import write_kubric
from warpcli import io, ops

IMAGE, FLOW = noise((12, 18, 3)), uniform_flow(12, 18, 3, -2)


@pytest.fixture(autouse=True)
def photo(cli):
    io.write_image("photo.png", IMAGE)


def write_stack(count, name="stack.npy", size=(6, 8)):
    """Flow k moves by k pixels."""
    np.save(name, np.stack([uniform_flow(*size, k) for k in range(1, count + 1)]).astype(np.float16))


def test_a_stack_is_a_sequence_for_every_command(cli):
    write_stack(3)
    cli("flow", "convert", "stack.npy", "-j", 2)
    assert {name: io.read_flow(f"stack_converted/{name}")[0, 0, 0] for name in contents("stack_converted")} == {
        "000001.flo": 1,
        "000002.flo": 2,
        "000003.flo": 3,
    }
    rows = json.loads(cli("flow", "info", "stack.npy", "--json", "--frames", "2-").out)
    assert [(row["file"], row["frame"], row["u_max"]) for row in rows] == [("stack.npy", 2, 2), ("stack.npy", 3, 3)]
    assert "stack.npy (frame 3)" in cli("flow", "info", "stack.npy").out
    for pair in (("stack.npy", "stack_converted"), ("stack_converted", "stack.npy"), ("stack.npy", "stack.npy")):
        assert json.loads(cli("flow", "eval", *pair, "--json").out)["epe"] == 0
    cli("flow", "show", "stack.npy", "-o", "shown/##.png")
    cli("flow", "occlusion", "stack.npy", "stack.npy")
    assert list(contents("shown")) == ["01.png", "02.png", "03.png"] and len(contents("stack_occlusion")) == 3
    assert "3 frames to shown.mp4" in cli("flow", "show", "stack.npy", "-o", "shown.mp4").err


@pytest.mark.parametrize(("frames", "expected"), [([0, 1, 2], {0: 0, 1: 1, 2: 2}), ([0, 1, 2, 3], {0: 1, 1: 2, 2: 3})])
def test_a_stack_pairs_by_its_count_alone(cli, frames, expected):
    write_frames("frames", frames, name="{:06}.png")
    Path("flows").mkdir()
    write_stack(3, "flows/all.npy")
    assert "warning" not in cli("warp", "frames", "flows").err
    assert made_from("frames_warped") == {f"{name:06}.png": source for name, source in expected.items()}
    cli("shift", "frames", "--by", "0,0", "-o", "clip.mkv", "--codec", "ffv1")
    cli("warp", "clip.mkv", "flows/all.npy", "-o", "from_video")
    assert list(made_from("from_video").items()) == [(f"{k + 1:06}.png", source) for k, source in expected.items()]


def test_a_stack_is_sharded_and_resumed(cli, refused):
    write_stack(5, size=(12, 18))
    job = ("warp", "photo.png", "stack.npy", "-o", "out")
    cli(*job, "--shard", "1/2")
    assert list(contents("out")) == ["000002.png", "000004.png"]
    assert "2 frames that an earlier run finished" in cli(*job, "--resume", "-j", 2).err
    for k in range(1, 6):
        assert np.array_equal(io.read_image(f"out/{k:06}.png"), ops.flow_warp(IMAGE, uniform_flow(12, 18, k)))
    write_frames("frames", [1, 2], (12, 18))
    assert "2 frames and 5 flows fit no pairing" in refused("warp", "frames", "stack.npy")
    os.truncate("stack.npy", 2000)
    assert "stack.npy: is cut short" in refused(*job, "-y")


def test_a_factor_for_each_axis(cli):
    np.save("screen.npy", FLOW / (18, 12))
    cli("warp", "photo.png", "screen.npy", "--scale", "18,12", "-o", "out.png")
    assert np.array_equal(io.read_image("out.png"), ops.flow_warp(IMAGE, FLOW))
    cli("warp", "photo.png", "screen.npy", "--scale", "-2", "-o", "same.png")
    assert "earlier run" in cli("warp", "photo.png", "screen.npy", "--scale", "-2,-2", "-o", "same.png", "--resume").err
    for text in ("1,2,3", "1,", "nan", "2,inf"):
        assert "--scale" in cli("warp", "photo.png", "screen.npy", "--scale", text, status=2).err


@pytest.mark.parametrize(("crop", "pad"), [("centre", ((2, 2), (2, 3))), ("top-left", ((0, 4), (0, 5)))])
def test_a_padded_flow(cli, refused, crop, pad):
    flow = noise((12, 18, 2), np.float32)
    io.write_flow("true.flo", flow)
    io.write_flow("padded.flo", np.pad(flow, (*pad, (0, 0)), constant_values=9))
    assert "--crop-flow centre or top-left" in refused("warp", "photo.png", "padded.flo")
    cli("warp", "photo.png", "padded.flo", "--crop-flow", crop, "--scale", 2)
    assert np.array_equal(io.read_image("photo_warped.png"), ops.flow_warp(IMAGE, 2 * flow))
    assert json.loads(cli("flow", "eval", "padded.flo", "true.flo", "--crop-flow", crop, "--json").out)["epe"] == 0
    assert "only makes a flow smaller" in refused("flow", "eval", "true.flo", "padded.flo", "--crop-flow", crop)
    for size in ((6, 9), (24, 36), (12, 400)):
        io.write_flow("other.flo", uniform_flow(*size))
        assert "--crop-flow" not in refused("warp", "photo.png", "other.flo", "-y")


@pytest.mark.parametrize("name", ["a.flo", "a.npy", "a.tif"])
@pytest.mark.parametrize(("u", "cause"), [(np.nan, "all are unknown"), (18, "none lands in the frame")])
def test_a_flow_with_no_usable_vector(cli, name, u, cause):
    io.write_flow(name, uniform_flow(12, 18, u))
    for options in ([], ["--splat"]):
        err = cli("warp", "photo.png", name, "-yq", *options).err
        assert f"{name} has no usable vector: {cause}" in err and "--flow-format" not in err
        assert not io.read_image("photo_warped.png").any()
    assert (f"{name} has no usable" in cli("flow", "show", name).err) == np.isnan(u)


@pytest.mark.parametrize("u", [np.nan, 18])
def test_a_png_with_no_usable_vector_gets_one_warning(cli, u):
    io.write_flow("a.png", uniform_flow(12, 18, u))
    warp = ("warp", "photo.png", "a.png", "-y")
    for job in (warp, (*warp, "--splat"), (*warp, "--scale", 2), ("flow", "show", "a.png"), ("flow", "info", "a.png")):
        (line,) = cli(*job, "-q").err.splitlines()
        assert "a.png: " in line and "no usable vector" in line and "--flow-format" in line


def test_it_is_the_scaled_flow_that_must_be_usable(cli):
    io.write_flow("a.flo", 100 * FLOW)
    assert not cli("warp", "photo.png", "a.flo", "--scale", 0.01, "-q").err
    io.write_flow("a.flo", FLOW)
    assert "no usable vector" in cli("warp", "photo.png", "a.flo", "--scale", 100, "-yq").err


def test_kubrics_ranges_are_an_input(cli, refused):
    write_frames("scene", [0], (5, 7, 4), "rgba_{:05}.png")
    io.write_image("scene/depth_00000.tiff", noise((5, 7), np.float32))
    write_kubric(Path("scene"), forward_flow=(-4, 4))
    job = ("warp", "scene/rgba_*.png", "scene", "-o", "out", "--resume")
    assert "warning" not in cli(*job).err
    assert "earlier run" in cli(*job).err
    Path("scene/data_ranges.json").write_text('{"forward_flow": {"min": -2, "max": 2}}')
    assert "earlier run" not in cli(*job).err
    assert "is also an input" in refused(*job, "-y", "--timings", "scene/data_ranges.json")


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        (("backward_flow_{}.png", "forward_flow_{}.png"), "forward_flow_*.png"),
        (("{}.flo", "{}_b.flo"), "[0-9].flo"),
    ],
)
def test_a_folder_with_two_kinds_of_flow(cli, refused, names, pattern):
    write_frames("frames", [0, 1, 2], (6, 8, 3))
    for name in names:
        write_flows("flows", [0, 1, 2], name=name, u=1)
    error = refused("warp", "frames", "flows")
    assert "flows: holds 2 kinds of flow" in error and f"'flows/{pattern}'" in error
    cli("warp", "frames", f"flows/{pattern}")


def test_a_folder_with_two_kinds_of_frame(refused):
    write_flows("flows", [0, 1])
    for name in ("normal_{}.png", "rgba_{}.png"):
        write_frames("scene", [0, 1, 2], name=name)
    assert "such as 'scene/rgba_*.png'" in refused("warp", "scene", "flows")


def test_stmaps_are_converted_both_ways(cli, refused):
    io.write_flow("a.flo", FLOW)
    assert not cli("flow", "convert", "a.flo", "--to", ".exr", "--to-format", "stmap", "-q").err
    cli(
        "warp",
        "photo.png",
        "a_converted.exr",
        "--flow-format",
        "stmap",
        "--interpolation",
        "nearest",
        "--border",
        "edge",
    )
    assert np.array_equal(io.read_image("photo_warped.png"), ops.flow_warp(IMAGE, FLOW, border="edge"))
    assert not cli("flow", "convert", "a_converted.exr", "b.npy", "--flow-format", "stmap", "-q").err
    np.testing.assert_allclose(np.load("b.npy"), FLOW, atol=1e-5)
    assert "plain flows" in cli("flow", "convert", "a.flo", "c.npy", "--to-format", "stmap").err
    assert "--to-format" in refused("flow", "convert", "a.flo", "c.png", "--to-format", "kubric")


def test_an_stmap_blanks_no_edge_by_rounding(cli):
    for name in ("a.exr", "a.png"):
        io.write_flow(name, uniform_flow(12, 18), format="stmap")
        cli("warp", "photo.png", name, "--flow-format", "stmap", "-y")
        assert np.array_equal(io.read_image("photo_warped.png"), IMAGE)


@pytest.mark.parametrize("suffix", [".h5", ".HDF5", ".mat", ".tif"])
def test_a_folder_of_rarer_flows(cli, suffix):
    write_flows("flows", [1, 2], name="{}" + suffix, u=1)
    write_frames("flows", [1, 2])  # pictures of them
    result = cli("flow", "info", "flows", "--json")
    assert [row["file"] for row in json.loads(result.out)] == [f"flows/{k}{suffix}" for k in (1, 2)] and not result.err


def test_a_folder_of_pickles(refused):
    Path("flows").mkdir()
    Path("flows/1.pth").write_bytes(b"\x80\x02cos\nabort\n)R.")
    assert "flows/1.pth: is a pickle" in refused("flow", "info", "flows")
