"""Which files are found, which flow goes with which frame, and what the outputs are called."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import contents, made_from, uniform_flow, write_flows, write_frames
from warpcli import io


@pytest.mark.parametrize(
    ("frames", "flows", "options", "expected", "warning"),
    [
        ([1, 2, 3], [1, 2, 3], "", {1: 1, 2: 2, 3: 3}, None),
        ([1, 2, 3], [1, 2], "", {1: 2, 2: 3}, None),
        ([1, 2, 3], [2, 3], "", {2: 1, 3: 2}, None),
        ([1, 2], [1], "", {1: 2}, None),
        ([0, 5, 10], [0, 5], "", {0: 5, 5: 10}, None),
        ([1, 2, 7, 8], [1, 2, 7, 8], "", {1: 1, 2: 2, 7: 7, 8: 8}, None),
        ([2, 3, 4], [1, 2, 3], "", {2: 2, 3: 3, 4: 4}, "an end frame may be missing"),
        ([1, 2, 3], [0, 1], "", {1: 2, 2: 3}, "an end frame may be missing"),
        ([1, 2, 3], [1, 2], "--pair same", {1: 1, 2: 2}, None),
        ([1, 2, 3], [2, 3], "--pair same", {2: 2, 3: 3}, None),
        ([1, 2, 3], [1, 2], "--pair previous", {2: 1, 3: 2}, None),
        ([1, 2, 3], [2, 3], "--pair next", {1: 2, 2: 3}, None),
        ([1, 2, 3], [1, 2, 3], "--pair next", {1: 2, 2: 3}, "0003.flo is not used"),
        ([1, 2, 9], [1, 2, 3], "--pair same", {1: 1, 2: 2, 9: 9}, None),
    ],
)
def test_pairing(cli, frames, flows, options, expected, warning):
    write_frames("frames", frames)
    write_flows("flows", flows)
    err = cli("warp", "frames", "flows", *options.split()).err
    assert made_from("frames_warped") == {f"{name:04}.png": source for name, source in expected.items()}
    assert warning in err if warning else "warning" not in err


@pytest.mark.parametrize(
    ("frames", "flows", "missing"),
    [
        ([1, 2, 4, 5], [1, 2, 3, 4], "frames/0003.png"),
        ([1, 3], [1, 2], "frames/0002.png"),
        ([1, 2, 3, 4], [1, 2, 4], "flows/0003.flo"),
        ([1, 2, 3], [1, 3], "flows/0002.flo"),
        ([1, 2, 4, 5], [1, 2, 4], "frames/0003.png"),
        ([1, 2, 3, 4, 5], [1, 2, 3], "flows/0004.flo"),
        ([1, 2, 3, 4, 5], [1], "flows/0002.flo"),
        ([1, 2], [1, 2, 3], "frames/0003.png"),
        ([0, 5, 15, 20], [0, 5, 10, 15], "frames/0010.png"),
    ],
)
def test_a_missing_file_is_named(refused, frames, flows, missing):
    write_frames("frames", frames)
    write_flows("flows", flows)
    assert f"{missing}: is missing" in refused("warp", "frames", "flows")
    assert not Path("frames_warped").exists()


def test_a_missing_file_is_named_without_numbers(refused):
    for name in "abc":
        write_frames("frames", [1], name=f"{name}.png")
    for name in "ac":
        write_flows("flows", [1], name=f"{name}.flo")
    assert "flows/b.flo: is missing" in refused("warp", "frames", "flows")


def test_the_names_that_datasets_use(cli):
    write_frames("tartan", [8, 9], name="{:06}_left.png")
    write_flows("tartan", [8], name="{:06}_000009_flow.npy")
    assert "tartan/000009_left.png + tartan/000008_000009_flow.npy" in cli("warp", "tartan", "tartan").err
    for ending in ("10", "11"):
        write_frames("kitti", [4, 5], name=f"{{:06}}_{ending}.png")
    write_flows("occ", [4, 5], name="{:06}_10.png")
    assert "warning" not in cli("warp", "kitti/*_11.png", "occ", "--target", "kitti/*_10.png").err
    assert "both the source and its target" in cli("warp", "kitti/*_11.png", "occ", "--target", "kitti", "-y").err
    assert "do not count up" in cli("flow", "estimate", "kitti").err


def test_a_single_file_serves_all(cli):
    write_frames("frames", [1, 5, 6])
    write_flows("flows", [7, 8])
    cli("warp", "frames", "flows/0007.flo", "-o", "a")
    cli("warp", "frames/0005.png", "flows", "-o", "b")
    assert made_from("a") == {"0001.png": 1, "0005.png": 5, "0006.png": 6}
    assert made_from("b") == {"0007.png": 5, "0008.png": 5}


def test_natural_order_odd_names_and_clutter(cli):
    name = os.fsdecode(b"[red]\xff 50% {}_v2.PNG")
    write_frames("in [a]", [9, 10], name=name)
    write_frames("in [a]", [11], shape=(6, 8), name=name)
    write_flows("flows", [9, 10], name="f{}.FLO")
    for clutter in ("in [a]/._x.png", "in [a]/.hidden.png", "in [a]/Thumbs.db", "in [a]/poses.npy", "flows/f9.png"):
        Path(clutter).write_text("clutter")
    assert "[red]\\udcff 50% 10_v2.PNG + flows/f9.FLO" in cli("warp", "in [a]", "flows", "-o", "out").err
    assert made_from("out") == {name.format(9): 10, name.format(10): 11}


def test_globs_and_patterns(cli, refused):
    write_frames("all", [1, 2, 3], name="left_{:02}.png")
    write_frames("all", [4], name="right_{:02}.png")
    write_flows("all", [1, 2])
    cli("warp", "all/left_*.png", "all/%04d.flo", "-o", "a/w%03d.ppm", "--mask", "masks")
    cli("warp", "all/left_%02d.png", "all")
    assert made_from("a") == {"w001.ppm": 2, "w002.ppm": 3}
    assert list(contents("masks")) == list(contents("all_warped")) == ["left_01.png", "left_02.png"]
    assert "all/x*.png: no file matches" in refused("warp", "all/x*.png", "all")
    Path("all/left_03.png").rename("all/left_04.png")
    assert "all/left_03.png: is missing" in refused("shift", "all/left_%02d.png", "--by", "1,0")


def test_a_tree_is_mirrored_and_each_folder_is_a_sequence(cli, refused):
    for scene, numbers, size in (("a", [1, 2, 3], (6, 8)), ("b/c", [7, 8], (3, 5))):
        write_frames(f"clean/{scene}", numbers, size)
        write_flows(f"flow/{scene}", numbers[:-1], size)
    Path("clean/b/loop").symlink_to("..")
    assert "Add -r" in refused("warp", "clean", "flow")
    for options in ([], ["--resume"]):  # the second time, the output lies inside the tree
        cli("warp", "clean", "flow", "-r", "-o", "clean/out", *options)
        assert made_from("clean/out") == {"a/0001.png": 2, "a/0002.png": 3, "b/c/0007.png": 8}
    write_frames("clean/d", [1, 2])
    assert "flow/d: has no flows" in refused("warp", "clean", "flow", "-r")


def test_resume_is_offered_where_a_run_left_records(cli, refused):
    write_frames("frames", [1, 2])
    write_frames("others", [1])
    shift = ("shift", "frames", "--by", "1,0", "-o")
    cli(*shift, "out", "--frames", "1")
    assert "or --resume" in refused(*shift, "out") and "--resume" not in refused(*shift, "others")


def test_outputs_that_would_destroy_something(cli, refused):
    write_frames("frames", [1, 2])
    shift = ("shift", "frames", "--by", "1,0")
    Path("link").symlink_to("frames")
    assert "link/0001.png: is also an input" in refused(*shift, "-y", "-o", "link")
    assert "holds one frame, but there are 2 outputs" in refused(*shift, "-o", "one.png")
    write_flows("flows", [1])
    assert "frames/0001.png: is also an input" in refused("warp", "frames", "flows", "-y", "-o", "frames")
    Path("mine.json").write_text("{}")
    assert "mine.json: already exists" in refused(*shift, "--resume", "--timings", "mine.json")
    write_frames("out", [2])
    assert "out/0002.png: already exists" in refused(*shift, "-o", "out")
    assert "out/0002.png: already exists" in refused(*shift, "-o", "out", "--resume")
    write_frames("frames", [1], name="{:04}.jpg")
    io.write_flow("flow.flo", uniform_flow(6, 8))
    assert "two outputs, of frames/0001.jpg and frames/0001.png" in refused("warp", "frames", "flow.flo", "--mask", "m")


@pytest.mark.parametrize("overwrite", ["", "-y", "--resume"])
@pytest.mark.parametrize(
    "command",
    [
        "shift frames --by 5,0 -o new/../frames",
        "shift frames --by 5,0 -o new/deeper/../../link/",
        "shift frames --by 5,0 -o new/../frames/%04d.png",
        "shift frames --by 5,0 -o dangling/../frames",
        "shift frames/0001.png --by 5,0 -o new/../frames/0001.png",
        "shift . -r --by 5,0 -o new/..",
        "warp frames flows -o new --mask new/../frames",
        "warp frames flows -o new --mask dangling/../link",
        "flow convert flows -o new/../flows",
        "train frames frames -o new/../frames/0001.png",
    ],
)
def test_no_spelling_of_a_path_overwrites_an_input(refused, command, overwrite):
    write_frames("frames", [1, 2])
    write_flows("flows", [1, 2])
    Path("link").symlink_to("frames")
    Path("dangling").symlink_to("new")
    error = refused(*command.split(), *overwrite.split())
    assert "is also an input" in error or "is named for two outputs" in error
    assert not Path("new").exists()


def test_an_output_behind_a_missing_folder_is_not_overwritten_unasked(cli, refused):
    write_frames("frames", [1])
    write_frames("out", [1])
    assert "already exists" in refused("shift", "frames", "--by", "1,0", "-o", "new/../out")
    cli("shift", "frames/0001.png", "--by", "1,0", "-o", "new/../out")
    assert list(contents("out")) == ["0001.png", "0001_shifted.png"]


def test_targets_are_matched_by_name_or_else_by_order(cli, refused):
    write_frames("frames", [1, 2, 3])
    write_flows("flows", [1, 2])
    for folder, names in (("named", ["0000", "0001", "0002"]), ("ordered", ["x", "a", "b"])):
        for number, name in list(enumerate(names, 1))[folder == "ordered" :]:
            write_frames(folder, [number], name=f"{name}.png")
        timings = json.loads(cli("warp", "frames", "flows", "-y", "--target", folder, "--timings", "-").out)
        assert [frame["psnr_after_db"] for frame in timings["per_frame"]] == [100, 100]
    Path("named/0002.png").rename("named/0003.png")
    assert "named/0002.png: is missing" in refused("warp", "frames", "flows", "-y", "--target", "named")


def test_names_that_only_partly_match(cli, refused):
    write_frames("frames", [1, 2, 3])
    write_frames("later", [2, 3, 4])
    write_flows("flows", [1, 2, 3])
    assert "later/0001.png: is missing" in refused("enhance", "frames", "--like", "later")
    assert "only some of their names match" in cli("warp", "frames", "flows", "--target", "later").err
    for folder, numbers in (("ours/a", [1, 2]), ("ours/b", [1]), ("true/a", [5]), ("true/b", [5, 6])):
        write_flows(folder, numbers)
    assert "folder by folder" in refused("flow", "eval", "ours", "true", "-r")


def test_a_bad_frame_stops_the_job_unless_it_is_to_keep_going(cli):
    write_frames("frames", range(1, 21))
    Path("frames/0002.png").write_text("broken")
    assert "frames/0002.png: is not an image" in cli("shift", "frames", "--by", "1,0", "-j", 1, "-o", "a", status=1).err
    assert "0020.png" not in contents("a")
    err = cli("shift", "frames", "--by", "1,0", "--keep-going", "-o", "b", status=1).err
    assert "frames/0002.png: is not an image" in err and "1 of 20 frames failed" in err and len(contents("b")) == 19


def test_sintel(cli, data, device):
    clean = data / "sintel/clean"
    result = cli("warp", clean, data / "sintel/flow", "-r", "--target", clean, "--timings", "-", "--device", device)
    scores = [(frame["psnr_before_db"], frame["psnr_after_db"]) for frame in json.loads(result.out)["per_frame"]]
    np.testing.assert_allclose(scores, [(21.91, 27.92), (21.53, 27.01), (21.16, 26.11)], atol=0.02)
    assert "pace" in result.err and "\x1b" not in result.err
