"""`fit` and `enhance --like`: grids with places in them, and looks without."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.enhance.pictures import as_bytes, scene
from tests.helpers import SAMPLES, contents, noise
from tests.video.programs import ffmpeg
from warpcli import io
from warpcli.flow.metrics import psnr
from warpcli.ops.bilateral import LUMA

PHOTO = io.read_image(SAMPLES / "frame_a.png")[:120, :200]


def edit(image):
    return (
        (255 * (image / 255) ** np.linspace(0.5, 1.2, image.shape[1])[:, None] * (1, 0.9, 0.8)).round().astype(np.uint8)
    )


@pytest.mark.parametrize("size", [[], ["--size", "5x7x6"]])
def test_a_grid_fitted_to_a_small_pair_serves_the_large_one(cli, size):
    photo = io.read_image(SAMPLES / "frame_a.png")
    small = cv2.resize(photo, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    for name, image in (("photo", photo), ("before", small), ("after", edit(small))):
        io.write_image(f"{name}.png", image)
    assert "PSNR" in cli("fit", "before.png", "after.png", "-o", "grid.npy", *size).err
    cli("slice", "photo.png", "grid.npy")
    assert psnr(io.read_image("photo_sliced.png"), edit(photo)) > 38
    assert not size or np.load("grid.npy").shape == (12, 6, 7, 5)


@pytest.mark.parametrize("image", [PHOTO[..., 0], PHOTO[..., [0, 0, 0]], PHOTO[:1, :1], np.zeros((9, 9, 3), np.uint8)])
def test_fitting_what_leaves_the_grid_open(cli, image):
    io.write_image("before.png", image)
    io.write_image("after.png", 255 - image)
    cli("enhance", "before.png", "--like", "after.png")
    assert psnr(io.read_image("before_enhanced.png"), 255 - image) > 50


def test_an_edit_that_is_cropped_is_refused(refused):
    io.write_image("photo.png", PHOTO)
    io.write_image("edited.png", PHOTO[:50, :50])
    assert "edited.png: is 50x50, but photo.png is 200x120" in refused("enhance", "photo.png", "--like", "edited.png")


def test_like_on_a_small_copy_of_a_local_edit(cli):
    before = as_bytes(scene(0, 384, 512))
    io.write_image("before.png", before)
    io.write_image("small.png", cv2.resize(edit(before), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA))
    cli("enhance", "before.png", "--like", "small.png", "-o", "out.png")
    assert psnr(io.read_image("out.png"), edit(before)) >= 38


def test_like_on_a_real_edit(cli, data):
    after = io.read_image(data / "pairs/parrot_after.png")
    io.write_image("small.png", cv2.resize(after, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA))
    cli("enhance", data / "pairs/parrot_before.png", "--like", "small.png", "-o", "out.png")
    assert psnr(io.read_image("out.png"), after) >= 38


def graded(picture):
    """Curves, more saturation, and warm highlights over cool shadows."""
    curved = (levels := picture / 255) + 0.5 * (levels**2 * (3 - 2 * levels) - levels)
    grey = (curved @ LUMA)[..., None]
    return as_bytes(grey + 1.2 * (curved - grey) + (grey - 0.5) * (0.1, 0.01, -0.1))


def write_pair(seed=0, before="before.png", after="after.png"):
    io.write_image(before, picture := as_bytes(scene(seed)))
    io.write_image(after, graded(picture))
    return picture


@pytest.mark.parametrize("look", ["look.cube", "look.npy"])
def test_a_global_look_serves_another_picture(cli, device, look):
    write_pair()
    other = write_pair(1, "other.png", "wanted.png")
    err = cli("fit", "before.png", "after.png", "--global", "-o", look).err
    assert "PSNR" in err and "warning" not in err
    cli("slice", "other.png", look, "--device", device)
    assert psnr(io.read_image("other_sliced.png"), graded(other)) > 43
    io.write_image("grey.png", other[..., 1])
    cli("slice", "grey.png", look, "--device", device)
    assert psnr(io.read_image("grey_sliced.png"), graded(other[..., [1, 1, 1]])) > 43


def test_ffmpeg_loads_the_cube(cli):
    write_pair()
    other = write_pair(1, "other.png", "wanted.png")
    cli("fit", "before.png", "after.png", "--global")
    ffmpeg("-i other.png -vf lut3d=before_look.cube out.png")
    assert psnr(io.read_image("out.png"), graded(other)) > 43


def test_a_look_from_a_small_lossy_copy_with_a_caption(cli):
    io.write_image("before.png", picture := as_bytes(scene(0, 384, 512)))
    small = cv2.resize(graded(picture), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    io.write_image("after.jpg", cv2.putText(small, "proof", (5, 180), 0, 0.7, (255, 0, 255), 2))
    other = write_pair(1, "other.png", "wanted.png")
    cli("fit", "before.png", "after.jpg", "-o", "look.cube")
    cli("slice", "other.png", "look.cube")
    assert psnr(io.read_image("other_sliced.png"), graded(other)) > 39


def test_many_pairs_make_one_look(cli):
    Path("before").mkdir()
    Path("after").mkdir()
    for seed in range(3):
        write_pair(seed, f"before/{seed}.png", f"after/{seed}.png")
    fit = ("fit", "before", "after", "--global", "--resume", "-o")
    cli(*fit, "looks/all.cube")
    cli(*fit, "looks/last.cube", "--frames", 2)
    cli("fit", "before/2.png", "after/2.png", "-o", "looks/one.cube")
    looks = contents("looks")
    assert len(looks) == 3 and looks["all.cube"] != looks["last.cube"] == looks["one.cube"]
    assert "that an earlier run finished" in cli(*fit, "looks/all.cube").err
    write_pair(7, "before/1.png", "after/1.png")
    cli(*fit, "looks/all.cube")
    assert contents("looks")["all.cube"] != looks["all.cube"]


@pytest.mark.parametrize("image", [PHOTO[..., 0], PHOTO[:1, :1], np.zeros((9, 9, 3), np.uint8)])
@pytest.mark.parametrize("look", ["look.cube", "look.npy"])
def test_a_look_from_few_colours(cli, image, look):
    io.write_image("before.png", image)
    io.write_image("after.png", 255 - image)
    assert "there are few colours here" in cli("fit", "before.png", "after.png", "--global", "-o", look).err
    cli("slice", "before.png", look)
    assert np.abs(io.read_image("before_sliced.png") - np.atleast_3d(255.0 - image)).max() <= 2


def test_a_local_edit_is_said_not_to_fit_a_look(cli):
    io.write_image("before.png", picture := as_bytes(scene()))
    io.write_image("after.png", edit(picture))
    assert "depends on the place" in cli("fit", "before.png", "after.png", "--global").err
    assert "--size" in cli("fit", "before.png", "after.png", "--global", "--size", "4x4x4", status=2).err


def test_another_photo_is_no_edit(cli, refused):
    write_pair()
    write_pair(1, "other.png", "wanted.png")
    said = refused("enhance", "before.png", "--like", "wanted.png")
    assert "wanted.png: is not an edit of before.png" in said and "--like carries" in said and "--global" in said
    assert "is not an edit of" in refused("fit", "before.png", "wanted.png", "--global")
    assert "show different things" in cli("fit", "before.png", "wanted.png").err


def test_what_an_edit_adds_to_a_plain_sky_makes_it_no_other_photo(cli):
    io.write_image(
        "sky.png", as_bytes(sky := np.linspace((0.3, 0.5, 0.8), (0.6, 0.7, 0.9), 96)[:, None].repeat(128, 1))
    )
    spot = cv2.GaussianBlur(cv2.circle(np.zeros((96, 128)), (60, 40), 20, 0.2, -1), (0, 0), 4)[..., None]
    io.write_image("edited.png", as_bytes(sky - spot + 0.05 * noise(sky.shape, float)))
    assert not cli("enhance", "sky.png", "--like", "edited.png", "-q").err


def test_one_doubtful_pair_among_many_is_only_named(cli):
    Path("before").mkdir()
    Path("after").mkdir()
    for seed in range(3):
        write_pair(seed, f"before/{seed}.png", f"after/{seed}.png")
    write_pair(9, "other.png", "after/1.png")
    assert "a pair was left out. after/1.png: is not an edit" in cli("fit", "before", "after", "--global").err
    assert "show different things" in (err := cli("enhance", "before", "--like", "after").err) and "(1.png)" in err


@pytest.mark.parametrize("wild", [1e8, -1e8, 3e38, 1e300, np.inf, np.nan])
@pytest.mark.parametrize("sides", [["before"], ["after"], ["before", "after"]], ids="+".join)
def test_one_wild_pixel_spoils_no_fit(cli, wild, sides):
    clean = {"before": scene().astype(float), "after": graded(255 * scene()) / 255}
    np.save("clean.npy", clean["before"])
    for name, picture in clean.items():
        np.save(
            f"{name}.npy",
            np.where((np.indices(picture.shape[:2]) == 40).all(0)[..., None] & (name in sides), wild, picture),
        )
    for options in ([], ["--global"]):
        assert "warning" not in cli("fit", "before.npy", "after.npy", "-o", "look.npy", "-y", *options).err
        cli("slice", "clean.npy", "look.npy", "-y")
        assert psnr(np.load("clean_sliced.npy").clip(0, 1), clean["after"]) > 40


@pytest.mark.parametrize("scale", [50, 1e8, 1e30])
def test_a_grid_is_fitted_far_above_white(cli, scale):
    np.save("before.npy", picture := scale * scene() ** 3)
    np.save("after.npy", picture * np.float32([0.5, 0.6, 0.7]))
    cli("enhance", "before.npy", "--like", "after.npy")
    np.testing.assert_allclose(np.load("before_enhanced.npy"), np.load("after.npy"), rtol=0.01, atol=1e-3 * scale)
