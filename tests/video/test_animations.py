"""Animated GIF, APNG and WebP."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from tests.helpers import ROOT
from tests.io.photos import PHOTO, TAKEN, exif_block, tags_of
from tests.run.videos import STILL
from tests.video.programs import PICTURES, ffmpeg, ffprobe, picture, times, warnings
from warpcli import io
from warpcli.errors import FileError
from warpcli.io.video import animation

NAMES = ["a.gif", "a.png", "a.webp"]
DURATIONS = [100, 40, 250, 70] * 3


def write_animation(name, clear=False, durations=DURATIONS):
    """A square that moves, so that each frame is stored as a change to the one before."""
    frames = np.full((len(durations), 48, 64, 4), (40, 90, 200, 0 if clear else 255), np.uint8)
    for index, frame in enumerate(frames):
        frame[8:24, 4 * index : 4 * index + 16] = (250, 20 * index, 0, 255)
    first, *others = map(Image.fromarray, frames)
    disposal = {"disposal": 2} if clear and name.endswith("gif") else {}
    first.save(name, save_all=True, append_images=others, duration=durations, lossless=True, **disposal)
    return frames


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("clear", [False, True])
def test_every_frame_comes_out_with_its_duration_and_alpha(cli, name, clear):
    expected = write_animation(name, clear)
    cli("shift", name, *STILL, "-o", "frames/%02d.png")
    found = np.array([io.read_image(path) for path in sorted(Path("frames").glob("*.png"))])
    shown = expected[..., 3] > 0
    assert found.shape == (12, 48, 64, 3 + clear) and np.array_equal(found[shown][:, :3], expected[shown][:, :3])
    assert not clear or np.array_equal(found[..., 3], expected[..., 3])
    assert len(warnings(cli("shift", name, *STILL, "-o", "out.mp4"))) == clear
    assert times("out.mp4") == pytest.approx(np.cumsum([0, *DURATIONS[:-1]]) / 1000)
    assert float(ffprobe("out.mp4")["format"]["duration"]) == pytest.approx(sum(DURATIONS) / 1000, abs=0.002)


@pytest.mark.parametrize("name", NAMES)
def test_frames_can_be_read_in_any_order(cli, name):
    expected = write_animation(name)
    reader = animation.Reader(animation.probe(name, 10**6), 10**6)
    for index in (7, 11, 0, 3):
        assert np.array_equal(reader.read(index).to_ndarray(), expected[index, ..., :3])
    reader.close()


def test_a_frame_of_no_duration_lasts_as_long_as_in_a_browser(cli):
    write_animation("a.gif", durations=[0, 10, 20])
    video = animation.probe("a.gif", 10**6)
    assert np.diff(video.times) * float(video.time_base) == pytest.approx([0.1, 0.1, 0.02])


def test_an_apng_keeps_16_bits(cli):
    ffmpeg(f"{PICTURES} -frames 3 -pix_fmt rgb48be -f apng a.png")
    cli("shift", "a.png", *STILL, "-o", "frames/%d.png")
    assert io.read_image("frames/3.png").tobytes() == ffmpeg("-i a.png -pix_fmt rgb48le -f rawvideo -")[-96 * 64 * 6 :]


@pytest.mark.parametrize("name", NAMES)
def test_cut_and_oversized_animations_are_refused(cli, refused, name):
    write_animation(name)
    with pytest.raises(FileError, match="over the limit of 100"):
        animation.probe(name, 100)
    data = Path(name).read_bytes()
    for kept in (0.5, 0.7, 0.9, 0.99):
        Path(name).write_bytes(data[: int(len(data) * kept)])
        assert name in (error := refused("shift", name, *STILL, "-o", "out.mp4")) and "cut" in error


def test_a_canvas_that_the_file_cannot_fill_is_refused(refused):
    write_animation("a.gif")
    data = Path("a.gif").read_bytes()
    Path("a.gif").write_bytes(data[:6] + (16_000).to_bytes(2, "little") * 2 + data[10:])
    assert "its header claims" in refused("shift", "a.gif", *STILL, "-o", "out.mp4")


@pytest.mark.parametrize("name", ["a.png", "a.webp"])
def test_an_animation_stands_upright_and_its_metadata_is_kept_or_named(cli, name):
    first, second = map(Image.fromarray, (PHOTO, PHOTO[::-1]))
    first.save(name, save_all=True, append_images=[second], exif=exif_block(6), lossless=True)
    assert "left out: the EXIF data" in cli("shift", name, *STILL, "-o", "out.mp4").err
    assert (picture("out.mp4")["width"], picture("out.mp4")["height"]) == (64, 96)
    assert not warnings(cli("shift", name, *STILL, "-o", "%d.png"))
    assert np.array_equal(io.read_image("2.png"), np.rot90(PHOTO[::-1], -1))
    assert (tags_of("2.png")[0]["EXIF:DateTimeOriginal"], Image.open("2.png").getexif()[274]) == (TAKEN, 1)


def test_an_apngs_colour_space_and_text(cli):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"cICP", bytes([9, 16, 0, 1]))
    chunks.add_text("Title", "Dawn")
    first, second = map(Image.fromarray, (PHOTO, PHOTO[::-1]))
    first.save("a.png", save_all=True, append_images=[second], pnginfo=chunks)
    (said,) = warnings(cli("shift", "a.png", *STILL, "-o", "out.mp4"))
    assert "the text (Title)" in said and picture("out.mp4")["color_transfer"] == "smpte2084"
    assert not warnings(cli("shift", "a.png", *STILL, "-o", "%d.png"))
    assert Image.open("2.png").text == {"Title": "Dawn"} and b"cICP\x09\x10" in Path("2.png").read_bytes()


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L"])
def test_an_apng_with_a_narrow_range(cli, mode):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"cICP", bytes([1, 1, 0, 0]))
    first, second = (Image.new("L", (8, 8), level).convert(mode) for level in (16, 235))
    first.save("a.png", save_all=True, append_images=[second], pnginfo=chunks)
    cli("shift", "a.png", *STILL, "-o", "%d.png")
    assert [io.read_image(f"{n}.png")[0, 0, :3].tolist() for n in (1, 2)] == [[0] * 3, [255] * 3]


def test_a_single_picture_is_no_animation_and_costs_no_pyav(cli):
    for name in (*NAMES, "a.jpg"):
        Image.new("RGB", (8, 8)).save(name)
    code = f"""
import sys; sys.path.insert(0, {str(ROOT)!r})
from warpcli.io.video.animation import probe
print([probe(name, 100) for name in {[*NAMES, "a.jpg"]}], "av" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[None, None, None, None] False\n"


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_an_animated_avif_is_its_track_and_not_its_cover(cli, mode):
    first, *others = (Image.new(mode, (16, 16), (level, level, level, 128)) for level in (0, 100, 200))
    first.save("a.avif", save_all=True, append_images=others, duration=40)
    result = cli("shift", "a.avif", *STILL, "-o", "frames")
    assert ["its alpha" in line for line in warnings(result)] == [True] * (mode == "RGBA")
    assert [io.read_image(f"frames/00000{n}.png")[8, 8, 0] for n in (1, 2, 3)] == pytest.approx([0, 100, 200], abs=2)
