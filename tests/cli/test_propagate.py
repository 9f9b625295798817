import json
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.cli.test_retime import FLOWS, write_clip
from tests.helpers import contents
from tests.run.videos import frames_of
from tests.scenes import Scene, overlap, psnr, read_pictures, write_pictures
from warpcli import io
from warpcli.flow import opencv

PAN = Scene(pan=(2.3, -0.6), size=(144, 208))
_FLOWS = {}


@pytest.fixture
def flows_once(monkeypatch):
    """A pair of frames is searched once, however many jobs follow it."""
    estimate = opencv.estimate

    def remembered(engine, greys, *options):
        key = (*((grey.shape, grey.tobytes()) for grey in greys), *options)
        if key not in _FLOWS:
            _FLOWS[key] = estimate(engine, greys, *options)
        return [flow.copy() for flow in _FLOWS[key]]

    monkeypatch.setattr(opencv, "estimate", remembered)


def box(scene, time, corner=(20, 40), side=72):
    """A place on the background."""
    return Scene(square=scene.pan, start=corner, side=side, size=scene.size).mask(time)


def write_mask(where, name="mask.png"):
    io.write_image(name, where.astype(np.uint8) * 255)


@pytest.mark.parametrize("at", [1, 9, 21])
def test_a_mask_follows_a_pan_both_ways(cli, flows_once, device, at):
    PAN.write("frames", range(21), suffix=".jpg")
    write_mask(box(PAN, at - 1))
    cli("propagate", "mask.png", "frames", "--at", at, "-o", "out", "--device", device)
    assert list(contents("out")) == [f"{k:04}.png" for k in range(1, 22)]
    made = read_pictures("out")
    assert np.array_equal(made[at - 1], io.read_image("mask.png")) and set(np.unique(made)) == {0, 255}
    assert min(overlap(mask > 0, box(PAN, time)) for time, mask in enumerate(made)) >= 0.93


def test_a_mask_follows_its_object(cli, device):
    scene = Scene((-1, 0), (4, 1), side=64, size=(144, 208))
    scene.write("frames", range(21))
    write_mask(scene.mask(0))
    cli("propagate", "mask.png", "frames", "-o", "out", "--device", device)
    assert overlap(read_pictures("out")[-1] > 0, scene.mask(20)) > 0.9


def test_a_plain_surface_keeps_its_mask(cli, device):
    random = np.random.default_rng(0)
    frames = [np.where(box(PAN, time)[..., None], 120, PAN.frame(time)) for time in range(11)]
    write_pictures("frames", [(frame + random.normal(0, 2, frame.shape)).round().astype(np.uint8) for frame in frames])
    write_mask(box(PAN, 0))
    cli("propagate", "mask.png", "frames", "-o", "out", "--preset", "medium", "--device", device)
    assert overlap(read_pictures("out")[-1] > 0, box(PAN, 10)) > 0.9


def test_what_is_hidden_or_has_left_is_not_smeared(cli, device):
    scene = Scene(pan=(3, 0), square=(9, 0), start=(-20, 10), side=24)
    scene.write("frames", range(9))
    scene.write_flows(9)
    write_mask(~scene.mask(0))
    cli("propagate", "mask.png", "frames", *FLOWS, "-o", "out", "--device", device)
    seen = ~scene.mask(0)
    for time, mask in enumerate(read_pictures("out")[1:], 1):
        seen = np.pad(seen, ((0, 0), (3, 0)))[:, :-3] & ~scene.mask(time)
        assert np.array_equal(mask > 0, seen)


def test_labels_keep_their_palette_and_a_painting_does_not_blur(cli, flows_once):
    PAN.write("frames", range(11))
    labels = Image.fromarray((box(PAN, 0) * 7 + box(PAN, 0, (92, 40)) * 2).astype(np.uint8), "P")
    labels.putpalette(bytes(range(24)))
    labels.save("labels.png")
    cli("propagate", "labels.png", "frames", "-o", "labels")
    with Image.open("labels/0008.png") as made:
        assert made.getpalette()[:24] == list(range(24)) and set(np.unique(made)) == {0, 2, 7}
    cli("propagate", "frames/0001.png", "frames", "-o", "painted")
    assert psnr(read_pictures("painted")[-1][:85, 26:], PAN.frame(10)[:85, 26:]) > 34


def test_a_cut_ends_it_and_a_flash_does_not(cli, device):
    frames = [
        Scene(size=PAN.size, seed=4).frame(0),
        *(PAN.frame(time) // 2 for time in range(5)),
        *[Scene(size=PAN.size, seed=5).frame(0)] * 2,
    ]
    frames[3] = frames[3] * 2
    write_pictures("frames", frames)
    write_mask(box(PAN, 0))
    err = cli("propagate", "mask.png", "frames", "--at", 2, "-o", "out", "--device", device).err
    made = read_pictures("out")
    assert [mask.any() for mask in made] == [False, *[True] * 5, False, False]
    assert overlap(made[5] > 0, box(PAN, 4)) > 0.9 and "blank from frames/0007.png" in err


def test_no_flow_is_estimated_beyond_a_cut_or_a_broken_frame(cli, refused, estimates):
    write_pictures("frames", [PAN.frame(0), PAN.frame(1), *map(Scene((1, 0), size=PAN.size, seed=5).frame, range(20))])
    write_mask(box(PAN, 0))
    cli("propagate", "mask.png", "frames", "-j", 1)
    assert len(estimates) == 1
    Path("frames/0005.png").write_bytes(b"broken")
    assert "0005.png" in refused(
        "propagate", "mask.png", "frames", "--at", 3, "--frames", 22, "-j", 1, "-o", "last.png"
    )
    assert len(estimates) == 2


def test_a_blank_frame_is_told(cli):
    write_pictures("frames", [PAN.frame(0), np.full_like(PAN.frame(0), 255), PAN.frame(2)])
    write_mask(box(PAN, 0))
    assert "hides the motion at frames/0002.png" in cli("propagate", "mask.png", "frames").err


def test_over_takes_a_soft_matte_for_opacity(cli):
    write_pictures("frames", [np.zeros((4, 256, 3), np.uint8)] * 2)
    io.write_image("matte.png", np.tile(np.arange(256, dtype=np.uint8), (4, 1)))
    cli("propagate", "matte.png", "frames", "--over")
    row = read_pictures("frames_propagated")[1][0]
    assert row[-1].max() == 128 and np.abs(row - np.linspace(0, row[-1], 256)).max() <= 1.5


def test_over_lays_a_painting_by_its_alpha_and_tints_a_mask(cli, device):
    scene = Scene(pan=(2, 1))
    scene.write("frames", range(3))
    scene.write_flows(3)
    io.write_image("paint.png", box(scene, 0)[..., None] * np.uint8([255, 0, 0, 51]))
    write_mask(box(scene, 0))
    frame, place = scene.frame(2), box(scene, 2)
    for name in ("paint", "mask"):
        cli("propagate", f"{name}.png", "frames", "--over", *FLOWS, "-o", name, "--device", device)
        assert np.array_equal((read_pictures(name)[2] != frame).any(axis=2), place)
    assert np.abs(read_pictures("paint")[2][place] - (0.8 * frame[place] + (51, 0, 0))).max() <= 0.5


def test_a_video_gives_masks_or_a_video_in_order(cli, flows_once, device):
    write_clip("clip.mp4", map(PAN.frame, range(12)), codec="libx264")
    write_mask(box(PAN, 7))
    assert "warning" not in cli("propagate", "mask.png", "clip.mp4", "--at", 8, "--device", device).err
    masks = read_pictures("clip_propagated")
    assert min(contents("clip_propagated")) == "000001.png" and overlap(masks[0] > 0, box(PAN, 0)) > 0.9
    cli("propagate", "mask.png", "clip.mp4", "--at", 8, "-o", "masks.mkv", "--codec", "ffv1", "--device", device)
    shown = [frame.to_ndarray(format="gray") > 128 for frame in frames_of("masks.mkv")]
    assert min(overlap(own, mask > 0) for own, mask in zip(shown, masks, strict=True)) > 0.93
    cli("propagate", "mask.png", "clip.mp4", "--at", 8, "--over", "--device", device)
    assert len(frames_of("clip_propagated.mp4")) == 12


def test_a_layer_with_a_later_frames_name_is_told(cli):
    PAN.write("frames", range(3))
    write_mask(box(PAN, 1), "0002.png")
    job = ("propagate", "0002.png", "frames", "--preset", "fast", "-y")
    assert "For frames/0002.png, add --at 2" in cli(*job).err
    assert "warning" not in cli(*job, "--at", 1).err


def test_lossy_labels_get_a_warning(cli):
    PAN.write("frames", range(2))
    io.write_image("labels.png", labels := box(PAN, 0) * np.uint8(3))
    job = ("propagate", "labels.png", "frames", "-o")
    assert "exact values" in cli(*job, "lossy.mp4").err
    assert "exact values" in cli(*job, "lossy", "--to", "jpg").err
    assert "exact values" in cli(*job, "named.mp4", "--codec", "h264").err
    assert "warning" not in cli(*job, "over.mp4", "--over").err + cli(*job, "exact.mkv", "--codec", "ffv1").err
    assert np.array_equal(frames_of("exact.mkv")[0].to_ndarray(format="rgb24")[..., 0], labels)


def test_ranges_shards_and_resume_give_the_same_files(cli):
    PAN.write("frames", range(9))
    write_mask(box(PAN, 4))
    job = ("propagate", "mask.png", "frames", "--at", 5)
    cli(*job, "-o", "whole")
    for part in ("--frames 1", "--frames 8-9", "--frames 2-7 --shard 1/3"):
        cli(*job, "-o", "parts", *part.split())
    assert json.loads(cli(*job, "-o", "parts", "--resume", "--timings", "-").out)["frames"] == 4
    assert contents("parts") == contents("whole")
    io.write_image("frames/0003.png", PAN.frame(2.5))
    assert "kept" not in cli(*job, "-o", "parts", "--resume", "--frames", 1).err


def test_a_long_way_to_one_frame_needs_no_deep_stack(cli):
    count = sys.getrecursionlimit() + 100
    write_pictures("frames", [np.zeros((4, 6), np.uint8)] * count)
    io.write_flow("zero.flo", np.zeros((4, 6, 2), np.float32))
    write_mask(np.eye(4, 6) > 0)
    cli("propagate", "mask.png", "frames", "--flows", "zero.flo", "zero.flo", "--frames", count, "-o", "last.png")
    assert np.array_equal(io.read_image("last.png"), io.read_image("mask.png"))


def test_bad_input_is_named(cli, refused):
    PAN.write("frames", range(3))
    write_mask(np.ones((5, 6)), "small.png")
    write_mask(box(PAN, 0))
    assert "small.png: is 6x5, but frames/0001.png is 208x144" in refused("propagate", "small.png", "frames")
    assert "has no frame numbered 4. Its numbers run from 1 to 3" in refused(
        "propagate", "mask.png", "frames", "--at", 4
    )
    assert "The layer comes first" in refused("propagate", "frames", "mask.png")
    Path("frames/0002.png").write_bytes(b"broken")
    assert "frames/0002.png" in refused("propagate", "mask.png", "frames", "--frames", 3)


def test_a_palette_whose_first_colour_is_the_mark_is_not_called_gone(cli):
    PAN.write("frames", range(2))
    layer = Image.fromarray((box(PAN, 0, (40, 40), 16) == 0).astype(np.uint8))
    layer.putpalette([255, 0, 0, 0, 0, 0])
    layer.save("mask.png")
    assert "is gone" not in cli("propagate", "mask.png", "frames", "--interpolation", "bilinear").err


@pytest.mark.parametrize("mode", ["L", "P", "RGBA"])
def test_a_layer_that_is_blank_or_mostly_gone_is_told(cli, mode):
    scene = Scene(pan=(4, 0))
    scene.write("frames", range(5))
    scene.write_flows(5)
    write_mask(box(scene, 0, (112, 40), 16))
    Image.open("mask.png").convert(mode).save("mask.png")
    err = cli("propagate", "mask.png", "frames", *FLOWS, "--interpolation", "bilinear").err
    assert "most of the layer is gone" in err and "(0005.png)" in err
    Image.new("RGB", scene.size[::-1]).convert(mode).save("mask.png")
    assert "mask.png is blank" in cli("propagate", "mask.png", "frames", *FLOWS, "-y").err


@pytest.mark.parametrize(("colours", "alphas"), [(3, 0), (3, 1), (1, 1)])
@pytest.mark.parametrize(("dtype", "levels"), [(np.uint8, 2), (np.uint8, 256), (np.uint16, 2048)])
def test_over_takes_a_grey_layer_however_it_was_saved(cli, colours, alphas, dtype, levels):
    write_pictures("frames", [np.full((8, 256, 3), 90, np.uint8)] * 2)
    grey = np.linspace(0, top := np.iinfo(dtype).max, levels).repeat(2048 // levels).reshape(8, 256).astype(dtype)
    for name, layer in (("plain", grey), ("saved", np.dstack([grey] * colours + [np.full_like(grey, top)] * alphas))):
        io.write_image(f"{name}.png", layer)
        cli("propagate", f"{name}.png", "frames", "--over", "-o", name)
    assert contents("saved") == contents("plain")
