"""Folders as people have them: what is taken, what is named as passed over, and what the outputs are called."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.helpers import contents, made_from, noise, write_flows, write_frames
from tests.io.photos import STILL, write_dng
from warpcli import io
from warpcli.io import omissions
from warpcli.io.video import Video


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("clutter")


def write_photos(*names):
    for number, name in enumerate(names, 1):
        write_frames(Path(name).parent, [number], (16, 16, 3), Path(name).name)


PHONE = ["IMG_0001.HEIC", "IMG_0001.JPG", "IMG_0007.heic", "IMG_E0007.Jpg", "Screenshot #2 (1).PNG"]


@pytest.mark.parametrize("command", [("enhance",), ("shift", *STILL)])
@pytest.mark.parametrize("expanded", [False, True])
def test_a_phones_folder(cli, command, expanded):
    write_photos(*(f"phone/{name}" for name in PHONE))
    touch(*(f"phone/{name}" for name in ("IMG_0001.MOV", "IMG_0009.mp4", "IMG_0007.AAE", "IMG_0001.xmp", "._a.jpg")))
    err = cli(*command, *(Path("phone").glob("[!.]*") if expanded else ["phone"]), "-o", "out", "-q").err
    assert err == "warning: passed over 2 videos: phone/IMG_0001.MOV, phone/IMG_0009.mp4. Give a video by itself\n"
    assert list(contents("out")) == PHONE


def test_one_warning_counts_and_names_what_is_passed_over(cli):
    write_photos("in/1.png", "in/2019/May/2.JPG", "in/.cache/3.png")
    io.write_image("in/depth.pfm", noise((6, 8), np.float32))
    touch("in/a.PSD", "in/b.jp2", "in/c.Mts", "in/notes.txt", "in/Thumbs.db", "in/README", "in/docs/a.json")
    shutil.copy("in/1.png", "in/scan")
    np.save("in/pose.npy", np.eye(4))
    np.save("in/render.npy", noise((6, 8, 3)))
    (line,) = cli("shift", "in", *STILL, "-q").err.splitlines()
    names = "in/2019/May/2.JPG, in/a.PSD, in/b.jp2, in/depth.pfm, in/render.npy, in/scan, in/c.Mts"
    assert line.startswith(f"warning: passed over 6 pictures and 1 video: {names}. Add -r")
    assert "5 pictures and 1 video" in (err := cli("shift", "in", *STILL, "-qry").err) and "-r" not in err.split()
    assert "5 pictures and 1 video" in cli("shift", "in/*", *STILL, "-qy").err
    assert not cli("shift", "in/*.png", *STILL, "-qy").err
    touch(*(f"in/{number}.psd" for number in range(100)))
    assert "105 pictures and 1 video" in (err := cli("shift", "in/*", *STILL, "-qy").err) and "and 97 more" in err


def test_a_huge_subfolder_is_not_counted_to_its_end(cli, monkeypatch):
    monkeypatch.setattr(omissions, "_MOST_IN_A_SUBFOLDER", 2)
    write_photos("in/1.png")
    touch("in/a/1.txt", "in/a/2.txt", "in/a/3.txt", "in/b/1.jpg", "in/b/2.jpg", "in/b/3.jpg")
    assert "passed over at least 2 pictures: in/b/" in cli("shift", "in", *STILL).err


def test_a_jobs_own_files_are_not_passed_over(cli):
    write_frames(".", [1, 2])
    write_frames("truth", [1, 2])
    write_flows(".", [1, 2], name="{}.pfm")
    write_flows("truth", [1, 2], name="{}.flo")
    for _ in range(2):
        assert not cli("warp", ".", ".", "--target", "truth", "-o", "out", "-qy").err
    for _ in range(2):
        assert not cli("shift", "truth", *STILL, "-o", "truth/all.mp4", "-qy").err


def test_flows_among_flows(cli):
    write_flows("flows/a", [1, 2])
    write_frames("flows/a", [1], name="preview.png")
    write_frames("flows/a", [1], name="frame.tif")
    assert not cli("flow", "info", "flows/a").err
    write_flows("flows/a", [3], name="{}.png")
    write_flows("flows/events", [4], name="{}.h5")
    result = cli("flow", "info", "flows", "-r", "--json")
    assert len(json.loads(result.out)) == 2
    assert result.err == "warning: passed over 2 flows: flows/a/3.png, flows/events/4.h5\n"


def test_a_folder_of_videos(refused):
    touch("clips/a.mp4", "clips/b.mp4")
    for sources in (["clips"], ["clips/a.mp4", "clips/b.mp4"]):
        assert "such as clips/a.mp4, but no frames. Give each video by itself" in refused("enhance", *sources)


def test_raw_files_are_frames_and_become_tiffs(cli, refused):
    write_photos("in/IMG_1.JPG", "in/IMG_1.tif")
    Path("in/IMG_1.tif").rename("in/IMG_1.CR2")
    assert "passed over 1 picture: in/IMG_1.CR2" in cli("shift", "in", *STILL, "-o", "out").err
    assert list(made_from("out")) == ["IMG_1.JPG"]
    err = refused("shift", "in/IMG_1.CR2", "in/IMG_1.JPG", *STILL, "--to", "jpg")
    assert "of in/IMG_1.CR2 and in/IMG_1.JPG. Take one kind at a time, as with 'in/*.CR2'" in err
    write_dng("in/IMG_2.DNG")
    cli("shift", "in", *STILL, "-o", "both")
    assert list(made_from("both")) == ["IMG_1.JPG", "IMG_2.tif"]


def test_several_sources(cli, refused):
    write_photos("a/10.png", "b/2.png", "b/c/x.ppm", "b/c/2.png")
    assert not cli("shift", "a/10.png", "b/2.png", "./a/10.png", "b/c/*.ppm", *STILL, "-o", "out", "-q").err
    assert made_from("out") == {"10.png": 1, "2.png": 2, "x.ppm": 3}
    assert "2 frames that an earlier" in cli("shift", "a/10.png", "b/2.png", *STILL, "-o", "out", "--resume").err
    cli("shift", "b/c/x.ppm", "b/c/2.png", *STILL)
    assert made_from("c_shifted") == {"2.png": 4, "x.ppm": 3}
    cli("shift", "a/10.png", "b", *STILL, "-r", "-o", "tree")
    assert made_from("tree") == {"10.png": 1, "b/2.png": 2, "b/c/2.png": 4, "b/c/x.ppm": 3}
    assert "Add -r" in cli("shift", "a/10.png", "b", *STILL, "-o", "flat").err
    assert "Give each folder its own job" in refused("shift", "b/2.png", "b/c/2.png", *STILL)
    assert "gone.png: no such file" in refused("shift", "b/2.png", "gone.png", *STILL)
    assert "holds one frame, but there are 2" in refused("shift", "a/10.png", "b/2.png", *STILL, "-o", "one.png")
    assert "is also an input" in refused("shift", "a/10.png", "b/2.png", *STILL, "-o", "b", "-y")
    assert "pipe" in cli("shift", "a/10.png", "-", *STILL, status=2).err


def test_hashes_stand_for_digits(cli, refused):
    write_frames("in", [9, 10], name="shot#a.{:04}.png")
    write_frames("in", [5], name="shot#a.{:02}.png")
    write_flows("in", [9, 10], name="{}.flo")
    for _ in range(2):
        cli("warp", "in/shot#a.####.png", "in/#.flo", "-o", "in/out.###.ppm", "--mask", "masks #1", "--resume")
    assert [name for name in contents("in") if "out" in name] == ["out.009.ppm", "out.010.ppm"]
    assert list(contents("masks #1")) == ["shot#a.0009.png", "shot#a.0010.png"]
    assert "no file matches" in refused("shift", "in/other.##.png", *STILL)


def test_a_hash_that_is_only_a_sign(cli):
    write_photos("a####.png", "a0001.png", "b#.png")
    for options in ([], ["-o", "take #2.png"], ["-o", "C#.png"], ["-o", "b#.png", "-y"]):
        cli("shift", "a####.png", *STILL, *options)
    found = made_from(".")
    assert found.pop("a0001.png") == 2
    assert found == dict.fromkeys(["a####.png", "a####_shifted.png", "take #2.png", "C#.png", "b#.png"], 1)


def test_the_format_of_pictures_that_are_not_named(cli):
    write_frames("in", [1, 2])
    cli("shift", "in", *STILL, "-o", "clip.mkv", "--codec", "ffv1")
    cli("shift", "in", *STILL, "--to", "tif")
    cli("shift", "clip.mkv", *STILL, "--to", ".PPM")
    cli("shift", "in/0001.png", *STILL, "--to", "bmp")
    assert made_from("in_shifted") == {"0001.tif": 1, "0002.tif": 2}
    assert made_from("clip_shifted") == {"000001.ppm": 1, "000002.ppm": 2}
    assert Image.open("0001_shifted.bmp").format == "BMP"
    assert "--to .tif does not apply" in cli("shift", "in", *STILL, "--to", "tif", "-o", "a/##.png").err
    assert "--to" in cli("shift", "in", *STILL, "--to", "mp4", status=2).err


def test_what_a_video_loses_as_pictures(cli, monkeypatch):
    monkeypatch.setattr(Video, "losses_as_frames", lambda video: [f"{video.path} loses its sound"])
    write_frames("in", [1, 2], (16, 16, 3))
    cli("shift", "in", *STILL, "-o", "clip.mp4")
    assert cli("shift", "clip.mp4", *STILL, "-o", "frames", "-q").err == "warning: clip.mp4 loses its sound\n"
    assert not cli("shift", "clip.mp4", *STILL, "-q").err
    assert not cli("flow", "estimate", "clip.mp4", "--to", "png", "-q").err


def test_quality(cli):
    Path("in").mkdir()
    io.write_image("in/a.png", noise((32, 32, 3)))
    job, sizes = ("shift", "in", *STILL, "--resume"), []
    for options in ([], ["--quality", 30], ["--quality", 95]):
        assert "warning" not in cli(*job, "--to", "jpg", *options).err
        sizes.append(Path("in_shifted/a.jpg").stat().st_size)
    assert sizes[1] < sizes[0] == sizes[2]
    assert "earlier run" in cli(*job, "--to", "jpg", "--quality", 95).err
    for output in ("plain", "a.mp4"):
        assert "--quality is for .jpg" in cli(*job, "--quality", 50, "-o", output).err
    cli(*job, "--quality", 0, status=2)


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp"])
def test_an_animation_is_a_video_where_many_frames_are_wanted(cli, name):
    first, *rest = (Image.new("RGB", (16, 16), (10 * k,) * 3) for k in (1, 2, 3))
    first.save(name, save_all=True, append_images=rest, duration=40, lossless=True)
    for output in ("new", "new", "slash/", "pattern/%06d.png"):
        assert not cli("shift", name, *STILL, "-o", output, "-qy").err
        assert list(made_from(output.split("/")[0]).values()) == [1, 2, 3]
    assert "3 frames" in cli("shift", name, *STILL, "-o", "a.mp4").err
    assert "2 frames" in cli("flow", "estimate", name).err
    assert "2 frames" in cli("warp", name, "a_flow").err
    for options in ([], ["-o", "."], ["-o", "one.png"]):
        assert "only the first" in cli("shift", name, *STILL, *options, "-y").err


@pytest.mark.parametrize(
    ("with_alpha", "ending"),
    [
        ("b", "(day/b.png)"),
        ("bd", "(2 frames: day/b.png, day/d.png)"),
        ("abde", "day/d.png, ...)"),
        ("abcde", "(5 frames)"),
    ],
)
def test_a_loss_names_its_files(cli, with_alpha, ending):
    Path("in/day").mkdir(parents=True)
    for name in "abcde":
        io.write_image(f"in/day/{name}.png", noise((16, 16, 3 + (name in with_alpha))))
    [line] = cli("shift", "in", *STILL, "--to", "jpg", "-r", "-q").err.splitlines()
    assert "alpha" in line and line.endswith(ending)


def test_a_loss_names_a_file_in_a_deep_folder_in_full(cli):
    folder = Path("2026-08 Summer holiday in the mountains", "Day three, the long walk")
    ("in" / folder).mkdir(parents=True)
    for name, channels in (("a.png", 3), ("b.png", 4)):
        io.write_image("in" / folder / name, noise((16, 16, channels)))
    assert cli("shift", "in", *STILL, "--to", "jpg", "-r", "-q").err.endswith(f"({folder.as_posix()}/b.png)\n")
