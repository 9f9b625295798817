from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from recipes.score import score
from tests.helpers import SAMPLES, contents, noise, run_python
from warpcli import io
from warpcli.enhance.grids import WINDOW_FRAMES, steady
from warpcli.flow.metrics import psnr

PHOTO = io.read_image(SAMPLES / "frame_a.png")[:120, :200]
DARK = PHOTO // 4


def test_a_dark_photo_is_brightened_without_torch(cli):
    io.write_image("photo.png", DARK)
    _, imports = run_python("-X", "importtime", "-m", "warpcli", "enhance", "photo.png")
    assert "safetensors" in imports and "torch" not in imports
    assert io.read_image("photo_enhanced.png").mean() > 2 * DARK.mean()


def test_strength(cli):
    io.write_image("photo.png", DARK.astype(np.uint16) * 257)
    outs = []
    for strength in (0, 0.25, 0.5):
        cli("enhance", "photo.png", "--strength", strength, "-y")
        outs.append(io.read_image("photo_enhanced.png").astype(float))
    assert np.array_equal(outs[0], DARK * 257.0) and np.median(np.abs(outs[1] - (outs[0] + outs[2]) / 2)) <= 1
    io.write_image("photo.jpg", DARK)
    cli("enhance", "photo.jpg", "--strength", 0)
    assert Path("photo_enhanced.jpg").read_bytes() == Path("photo.jpg").read_bytes()


@pytest.mark.parametrize("channels", [[1], [1, 3], [0, 1, 2, 3]])
def test_grey_and_alpha(cli, device, channels):
    image = np.dstack([DARK, noise(DARK.shape[:2])])[..., channels]
    io.write_image("photo.png", image)
    cli("enhance", "photo.png", "--device", device)
    out = np.atleast_3d(io.read_image("photo_enhanced.png"))
    assert out.shape == image.shape and out[..., 0].mean() > 2 * image[..., 0].mean()
    assert 3 not in channels or np.array_equal(out[..., -1], image[..., -1])


def test_metadata_is_kept_and_the_photo_stands_upright(cli):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "Maker"
    Image.fromarray(DARK).save("photo.jpg", exif=exif, icc_profile=b"a profile")
    cli("enhance", "photo.jpg")
    out = Image.open("photo_enhanced.jpg")
    assert (out.size, out.info["icc_profile"], dict(out.getexif())) == (
        (120, 200),
        b"a profile",
        {0x0112: 1, 0x010F: "Maker"},
    )


def test_a_grid_is_smoothed_within_a_shot_and_reset_at_a_cut():
    grids = [np.float32([index % 2]) for index in range(60)]
    thumbnails = np.float32([np.full((8, 8, 3), 0.5 + 0.02 * (index % 2)) for index in range(60)])
    windows = [slice(max(end - WINDOW_FRAMES, 0), end) for end in range(1, 61)]
    seen = [steady(grids[window], thumbnails[window])[0] for window in windows]
    assert seen[:3] == pytest.approx([0, 1 / 2, 1 / 3]) and seen[20] == pytest.approx(0.85 * seen[19])
    assert np.abs(np.diff(seen[10:])).max() < 0.1
    assert steady([*grids[:5], np.float32([7])], np.float32([*thumbnails[:5], thumbnails[5] / 4])) == 7


def test_a_video_is_steadier_than_its_frames_and_its_shards_agree(cli):
    Path("frames").mkdir()
    for index in range(12):  # a lamp blinks in one corner of a dark scene
        io.write_image(
            f"frames/{index:02}.png", cv2.circle(DARK.copy(), (15, 15), 12, (255,) * 3, -1) if index % 2 else DARK
        )
    cli("shift", "frames", "--by", "0,0", "-o", "clip.mkv", "--codec", "ffv1")
    for arguments in (
        "frames -o each",
        "clip.mkv -o steady",
        "clip.mkv -o shards --shard 0/2",
        "clip.mkv -o shards --shard 1/2",
    ):
        cli("enhance", *arguments.split())

    def flicker(folder):
        return np.abs(np.diff([io.read_image(Path(folder, name))[40:].mean() for name in contents(folder)][4:])).mean()

    assert flicker("steady") < flicker("each") / 4 and contents("shards") == contents("steady")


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


def test_like_on_a_real_edit(cli, data):
    after = io.read_image(data / "pairs/parrot_after.png")
    io.write_image("small.png", cv2.resize(after, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA))
    cli("enhance", data / "pairs/parrot_before.png", "--like", "small.png", "-o", "out.png")
    assert psnr(io.read_image("out.png"), after) >= 38


def test_the_bundled_models_on_photos_that_they_never_saw(data):
    scores = {
        case: rows.mean(0) for name in ("auto", "detail") for case, rows in score(name, str(data / "photos")).items()
    }
    assert np.diff(scores["two stops darker"]) >= 6 and scores["as they are"][1] >= 28
    assert np.diff(scores["against the filter"]) >= 5 and scores["against the filter"][1] >= 32


def test_only_grey_and_rgb_are_enhanced(refused):
    np.save("bands.npy", np.zeros((8, 8, 5), np.uint8))
    for look in ((), ("--like", "bands.npy")):
        assert "bands.npy: has 5 colour channels. It must be grey or RGB" in refused("enhance", "bands.npy", *look)
