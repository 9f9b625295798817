"""`.cube` files as other programs write them, through `slice`."""

from pathlib import Path

import numpy as np
import pytest

from tests.helpers import contents, identity_grid, noise
from tests.run.videos import frames_of, noise_frame, write_video
from tests.video.programs import ffmpeg
from warpcli import io
from warpcli.flow.metrics import psnr

IMAGE = noise((24, 32, 3))
CORNERS = np.indices((2, 2, 2)).reshape(3, -1)[::-1].T


def rows(table):
    return "".join(" ".join(map(str, row)) + "\n" for row in np.asarray(table, float))


SWAP = "LUT_3D_SIZE 2\n" + rows(CORNERS[:, [1, 2, 0]])


def sliced(cli, lut, *options, image=IMAGE, name="look.cube"):
    Path(name).write_bytes(lut if isinstance(lut, bytes) else lut.encode())
    np.save("image.npy", image)
    err = cli("slice", "image.npy", name, "-y", "-q", *options).err
    return err or np.load("image_sliced.npy")


@pytest.mark.parametrize(
    "lut",
    [
        SWAP,
        SWAP.rstrip(),
        f'# Made by a grader\nTITLE "Teal # 2 & café"\n\nDOMAIN_MIN 0 0 0\nDOMAIN_MAX 1.0 1.0 1.0\n\n{SWAP}\n# end\n',
        SWAP.replace("2\n", "2\nLUT_3D_INPUT_RANGE 0.0 1.0\n#LUT data points\n", 1),
        SWAP.replace("\n", "\r\n"),
        SWAP.replace("\n", "\r"),
        SWAP.replace(" ", "\t").replace("\n", "  # a remark\n  "),
        SWAP.lower().replace("1.0", "+1e0").replace("0.0", ".0"),
        SWAP.encode("utf-8-sig"),
        SWAP.encode("utf-16"),
        f'TITLE "Été…"\n{SWAP}'.encode("cp1252"),
    ],
    ids=range(11),
)
def test_the_same_lut_however_it_is_written(cli, lut):
    assert np.array_equal(sliced(cli, lut, name="Look.CUBE"), IMAGE[..., [1, 2, 0]])


def test_curves_domains_and_a_shaper(cli, device):
    image, on = noise((8, 8, 3), np.float32) * 3 - 0.5, {"image": noise((8, 8, 3), np.float32) * 3 - 0.5}
    curves = "LUT_1D_SIZE 2\n" + rows([[0, 1, 0], [1, 0, 0.5]])
    for lut, expected in {
        curves: image.clip(0, 1) * (1, -1, 0.5) + (0, 1, 0),
        f"DOMAIN_MIN 0 -1 0\nDOMAIN_MAX 2 1 4\n{SWAP}": ((image + np.array([0, 1, 0])) / (2, 2, 4)).clip(0, 1)[
            ..., [1, 2, 0]
        ],
        f"LUT_3D_INPUT_RANGE -1 3\n{SWAP}": (image[..., [1, 2, 0]] + 1) / 4,
        "LUT_1D_SIZE 2\nLUT_1D_INPUT_RANGE -1 3\n"
        + SWAP.replace("2\n", "2\nLUT_3D_INPUT_RANGE 0 2\n0 0 0\n1 1 1\n", 1): (image[..., [1, 2, 0]] + 1) / 8,
    }.items():
        np.testing.assert_allclose(sliced(cli, lut, "--device", device, **on), expected, atol=1e-6)


@pytest.mark.parametrize(("size", "name"), [("LUT_3D_SIZE 5", "lut3d"), ("LUT_1D_SIZE 125", "lut1d")])
def test_it_gives_what_ffmpeg_gives(cli, device, size, name):
    io.write_image("image.png", IMAGE)
    ours = sliced(cli, f"{size}\n" + rows(noise((125, 3), float)), "--device", device)
    ffmpeg(f"-i image.png -vf {name}=look.cube theirs.png")
    assert np.abs(ours.astype(int) - io.read_image("theirs.png")).max() <= 1


@pytest.mark.parametrize(
    ("lut", "cause"),
    [
        (SWAP[:-12], "is cut short: it has 7 rows, where its size takes 8"),
        (SWAP[:-4], "line 9 is '1.0 1.0'; it takes 3 finite numbers"),
        (SWAP + "0 0 0\n", "is too long: it has 9 rows"),
        (SWAP.replace("0.0", "nan", 1), "line 2 is 'nan 0.0 0.0'"),
        (SWAP.replace("0.0", "1e39", 1), "line 2"),
        (SWAP.replace(".", ","), "with no commas"),
        (SWAP.replace("2", "99999", 1), "has a LUT_3D_SIZE of 99999; it is a whole number from 2 to 256"),
        (SWAP.replace("2", "1", 1), "from 2 to 256"),
        (SWAP.replace("2", "two", 1), "line 1 is 'LUT_3D_SIZE two'"),
        (f"LUT_3D_SIZE 3\n{SWAP}", "gives LUT_3D_SIZE a second value"),
        (f"DOMAIN_MIN 1 0 0\n{SWAP}", "which does not rise"),
        (f"DOMAIN_MAX 1\n{SWAP}", "it takes 3 finite numbers"),
        (f"LUT_2D_SIZE 4\n{SWAP}", "neither a keyword of a .cube nor a row"),
        (rows(CORNERS), "has neither LUT_3D_SIZE nor LUT_1D_SIZE"),
        ("\x89PNG\r\n\x1a\n\0\0", "is not text"),
        ("", "is empty"),
    ],
    ids=range(16),
)
def test_a_bad_one_is_refused_with_the_cause(refused, lut, cause):
    Path("look.cube").write_text(lut)
    io.write_image("image.png", IMAGE)
    assert "look.cube: " in (said := refused("slice", "image.png", "look.cube")) and cause in said


def test_what_does_not_apply_is_named(cli):
    assert "LUT_IN_VIDEO_RANGE is not followed" in sliced(cli, f"LUT_IN_VIDEO_RANGE\n{SWAP}")
    assert "white in a .cube is 1" in sliced(cli, SWAP.replace("1.0", "1023"))
    for words in (
        "slice image.npy a.cube look.cube",
        "slice look.cube image.npy",
        "enhance image.npy --model look.cube",
    ):
        assert "look.cube" in cli(*words.split(), status=2).err.partition("as in")[2]
    io.write_image("b.png", IMAGE)
    assert (
        "b.png: is a picture. After the pictures comes a look" in cli("slice", "image.npy", "b.png", "-y", status=1).err
    )
    assert "are for a grid" in cli("slice", "image.npy", "look.cube", "--no-offset", status=2).err


def test_strength_blends_a_lut_or_a_grid_with_the_source(cli, device):
    image, options = noise((8, 8, 3), np.float32), ("--strength", 0.25, "--device", device)
    expected = 0.75 * image + 0.25 * image[..., [1, 2, 0]]
    np.testing.assert_allclose(sliced(cli, SWAP, *options, image=image), expected, atol=1e-6)
    maps = identity_grid().reshape(3, 4, 8, 4, 5)[[1, 2, 0]]
    for grid, flags in ((maps, []), (maps[:, :3], ["--no-offset"])):
        np.save("grid.npy", grid.reshape(-1, 8, 4, 5))
        cli("slice", "image.npy", "grid.npy", "-y", *options, *flags)
        np.testing.assert_allclose(np.load("image_sliced.npy"), expected, atol=1e-6)


def test_many_photos_with_alpha_side_by_side(cli):
    Path("look.cube").write_text(SWAP)
    for name in "ab":
        io.write_image(f"{name}.png", clear := noise((6, 8, 4)))
    cli("slice", "a.png", "b.png", "look.cube", "-o", "out", "--compare")
    assert list(contents("out")) == ["a.png", "b.png"]
    assert np.array_equal(io.read_image("out/b.png"), np.hstack([clear, clear[..., [1, 2, 0, 3]]]))


def test_a_video_as_planes_gets_what_its_pictures_get(cli, device):
    Path("look.cube").write_text(SWAP)
    write_video("clip.y4m", [noise_frame("yuv444p")], "rawvideo")
    cli("shift", "clip.y4m", "--by", "0,0", "-o", "%d.png")
    cli("slice", "clip.y4m", "look.cube", "-o", "out.y4m", "--device", device)
    assert psnr(frames_of("out.y4m")[0].to_ndarray(format="rgb24"), io.read_image("1.png")[..., [1, 2, 0]]) > 45
