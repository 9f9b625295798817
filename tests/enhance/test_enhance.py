from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from recipes.score import score
from tests.enhance.pictures import write_scenes
from tests.helpers import SAMPLES, contents, noise, run_python
from tests.run.videos import frames_of, noise_frame, write_video
from warpcli import io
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
        cli("enhance", *arguments.split(), "--model", "levels")

    def flicker(folder):
        return np.abs(np.diff([io.read_image(Path(folder, name))[40:].mean() for name in contents(folder)][4:])).mean()

    assert flicker("steady") < flicker("each") / 4 and contents("shards") == contents("steady")


def test_the_bundled_hdrnets_on_made_scenes(cli):
    write_scenes("photos", 15)
    scores = {case: rows.mean(0) for name in ("levels", "detail") for case, rows in score(name, "photos").items()}
    assert np.diff(scores["two stops darker"]) >= 6 and scores["as they are"][1] >= 28
    assert np.diff(scores["against the filter"]) >= 5 and scores["against the filter"][1] >= 32


def test_the_bundled_hdrnets_on_photos_that_they_never_saw(data):
    scores = {
        case: rows.mean(0) for name in ("levels", "detail") for case, rows in score(name, str(data / "photos")).items()
    }
    assert np.diff(scores["two stops darker"]) >= 6 and scores["as they are"][1] >= 28
    assert np.diff(scores["against the filter"]) >= 5 and scores["against the filter"][1] >= 32


def test_only_grey_and_rgb_are_enhanced(refused):
    np.save("bands.npy", np.zeros((8, 8, 5), np.uint8))
    for look in ((), ("--like", "bands.npy")):
        assert "bands.npy: has 5 colour channels. It must be grey or RGB" in refused("enhance", "bands.npy", *look)


@pytest.mark.parametrize("strength", ["1e39", "101", "-1", "nan"])
@pytest.mark.parametrize("command", ["enhance photo.png", "slice photo.png grid.npy"])
def test_a_strength_past_all_use_is_bad_usage(cli, command, strength):
    assert "--strength" in cli(*command.split(), "--strength", strength, status=2).err


@pytest.mark.parametrize("name", ["photo.png", "photo.exr", "grey.png", "clear.png"])
def test_compare(cli, device, name):
    image = {"grey": DARK[..., 0], "clear": np.dstack([DARK, PHOTO[..., 0]])}.get(Path(name).stem, DARK)
    io.write_image(name, np.float32(image / 255) if "exr" in name else image)
    for out, options in ((f"after_{name}", []), (f"both_{name}", ["--compare"])):
        cli("enhance", name, "-o", out, "--device", device, *options)
    assert np.array_equal(io.read_image(f"both_{name}"), np.hstack([*map(io.read_image, (name, f"after_{name}"))]))


@pytest.mark.parametrize("width", [64, 63])
def test_compare_on_a_video(cli, device, width):
    write_video("clip.y4m", [noise_frame(size=(48, width))] * 2, "rawvideo")
    cli("enhance", "clip.y4m", "-o", "after.y4m", "--device", device)
    cli("enhance", "clip.y4m", "-o", "both.y4m", "--device", device, "--compare")
    before, after, both = (frames_of(f"{name}.y4m")[0].to_ndarray(format="gray") for name in ("clip", "after", "both"))
    assert both.shape == (48, 2 * width) and psnr(both, np.hstack([before, after])) > (20 if width % 2 else 99)


def test_a_photographers_folder(cli):
    for name in "ab":
        io.write_image(f"{name}.jpg", DARK)
    cli("enhance", "a.jpg", "b.jpg", "-o", "proofs", "--to", "webp", "--quality", 80, "--compare", "--keep-color")
    assert [io.read_image(Path("proofs", name)).shape for name in contents("proofs")] == [(120, 400, 3)] * 2
