import json
import subprocess
import sys
import weakref
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from tests.helpers import ROOT, contents, noise
from tests.run.videos import frames_of, planes_of, write_video
from tests.scenes import Scene, psnr, read_pictures, write_pictures
from warpcli import io
from warpcli.clips.steps import Steps
from warpcli.io.images import encode_picture, read_picture
from warpcli.io.images.picture import Layer, Picture
from warpcli.io.video.frames import samples_of

PAN = Scene(pan=(3, -1))
FLOWS = ("--flows", "forward", "backward")


def write_clip(name, pictures, layout="yuv420p", **options):
    """At 25 frames a second, unless it has `times`."""
    write_video(name, [av.VideoFrame.from_ndarray(p, "rgb24").reformat(format=layout) for p in pictures], **options)


def assert_shows(pictures, scene, times, least=40):
    """What comes in at the edge is in neither frame."""
    scores = [
        psnr(picture[4:-4, 4:-4], scene.frame(time)[4:-4, 4:-4]) for picture, time in zip(pictures, times, strict=True)
    ]
    assert min(scores) > least, scores


@pytest.mark.parametrize(("speed", "count"), [("0.5", 7), ("1/3", 10), ("0.4", 8), ("1.5", 3), ("1", 4), ("5", 1)])
def test_the_frames_between_are_the_true_ones(cli, device, speed, count):
    PAN.write("frames", range(4), first=7)
    cli("retime", "frames", "--speed", speed, "--device", device)
    assert list(contents("frames_retimed")) == [f"{k + 1:06}.png" for k in range(count)]
    made, times = read_pictures("frames_retimed"), [k * Fraction(speed) for k in range(count)]
    assert_shows(made, PAN, map(float, times))
    assert all(np.array_equal(own, PAN.frame(int(t))) for own, t in zip(made, times, strict=True) if t.denominator == 1)


def test_each_pair_is_estimated_once(cli, estimates):
    PAN.write("frames", range(4))
    cli("retime", "frames", "--speed", "0.05", "-j", 3, "--device", "cpu")
    assert len(estimates) == 3


@pytest.mark.parametrize(("pan", "square"), [((0, 0), (12, 4)), ((8, 0), (0, 0)), ((-4, 0), (44, 0))])
def test_nothing_shows_through_what_hides_it(cli, device, pan, square):
    scene = Scene(pan, square, side=24)
    scene.write("frames", range(2))
    scene.write_flows(2)
    cli("retime", "frames", "--speed", "0.25", *FLOWS, "--device", device)
    for k, made in enumerate(read_pictures("frames_retimed")):
        assert np.mean(np.abs(made.astype(int) - scene.frame(k / 4)).max(axis=2) > 3) < 0.002


def test_estimated_flows_keep_the_edges_of_a_moving_thing(cli, device):
    scene = Scene((-2, 0), (10, 4), size=(128, 192), side=48)
    scene.write("frames", range(2))
    cli("retime", "frames", "--speed", "0.5", "--preset", "best", "--device", device)
    made, truth = read_pictures("frames_retimed")[1], scene.frame(0.5)
    rim = cv2.morphologyEx(scene.mask(0.5).astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((13, 13))) > 0
    faded = scene.frame(0) / 2 + scene.frame(1) / 2
    assert psnr(made[rim], truth[rim]) > psnr(faded[rim], truth[rim]) + 6 and psnr(made[~rim], truth[~rim]) > 45


def test_without_a_compiler_it_is_the_same(cli, request):
    PAN.write("frames", range(2))
    PAN.write_flows(2)
    cli("retime", "frames", "--speed", "0.5", *FLOWS, "-o", "built")
    request.getfixturevalue("no_kernels")
    cli("retime", "frames", "--speed", "0.5", *FLOWS, "-o", "plain")
    assert psnr(read_pictures("built")[1], read_pictures("plain")[1]) > 60


def test_flows_may_be_small_unknown_in_places_or_one_for_each_frame(cli):
    PAN.write("frames", range(3))
    for folder, sign in (("forward", 1), ("backward", -1)):
        Path(folder).mkdir()
        small = sign * PAN.flow(0)[::2, ::2] / 2
        small[20:23, 20:23] = np.nan if sign == 1 else small[0, 0]
        for number in (1, 2, 3):
            io.write_flow(f"{folder}/{number:04}.flo", small)
    assert "--resize-flow" in cli("retime", "frames", "--speed", "0.5", *FLOWS, "-o", "no", status=1).err
    assert "warning" not in cli("retime", "frames", "--speed", "0.5", *FLOWS, "--resize-flow").err
    assert_shows(read_pictures("frames_retimed"), PAN, np.arange(5) / 2)


def test_a_lamp_in_linear_light_hides_no_cut(cli):
    frames = [(scene.frame(0) / np.float32(255)) ** 2.2 for scene in (PAN, Scene(seed=5))]
    frames[0][:12, :12] = frames[1][40:52, 60:72] = 500
    write_pictures("frames", frames, suffix=".pfm")
    cli("retime", "frames", "--speed", "0.5")
    assert np.array_equal(read_pictures("frames_retimed")[1], frames[0])


def test_old_frames_that_continue_the_new_ones_are_named(cli, refused):
    PAN.write("frames", range(2))
    assert "warning" not in cli("retime", "frames", "--speed", "1/4", "-o", "out").err
    assert "out/000004.png and any after it" in cli("retime", "frames", "--speed", "1/2", "-o", "out", "-y").err
    for source in ("frames", "frames/*.png", "frames/%04d.png"):
        assert "holds the source" in refused("retime", source, "--speed", "1/2", "-o", "./frames/")


@pytest.mark.parametrize(("name", "mixes"), [("%04d.png", True), ("%d.jpg", True), ("slow_%04d.png", False)])
def test_a_pattern_that_joins_the_source_is_told(cli, name, mixes):
    PAN.write("frames", range(2), first=1001)
    assert ("will mix" in cli("retime", "frames", "--speed", "1/2", "-o", f"frames/{name}").err) == mixes


def test_across_a_cut_the_nearer_frame_is_shown(cli, device):
    frames = [PAN.frame(0), PAN.frame(1), Scene(seed=5).frame(0)]
    write_pictures("frames", frames)
    cli("retime", "frames", "--speed", "1/3", "--device", device)
    made = read_pictures("frames_retimed")
    assert np.array_equal(made[3:], [frames[1], frames[1], frames[2], frames[2]])
    assert_shows(made[:3], PAN, np.arange(3) / 3)


def test_a_fast_pan_and_a_flash_are_no_cuts(cli, device):
    fast = Scene(pan=(80, 0), size=(128, 192))
    fast.write("in/pan", range(2))
    write_pictures("in/flash", [PAN.frame(0) // 2, PAN.frame(1)])
    cli("retime", "in", "-r", "--speed", "0.5", "-o", "out", "--device", device)
    assert_shows(read_pictures("out/pan")[1:2], fast, [0.5], least=35)
    assert psnr(read_pictures("out/flash")[1][4:-4, 4:-4], 0.75 * PAN.frame(0.5)[4:-4, 4:-4]) > 35


@pytest.mark.parametrize(
    ("shown", "smooth"),
    [
        ([0, 0, 2, 2, 4, 4], [0, 1, 2, 3, 4, 4]),
        ([0, 1, 2, 3, 3, 5, 6], [0, 1, 2, 3, 4, 5, 6]),
        ([0, 0, 0, 0, 4, 5], [0, 1, 2, 3, 4, 5]),
        ([0, 1, 1, 1, 1, 1, 2, 2, 4], [0, 1, 1, 1, 1, 1, 2, 3, 4]),
    ],
)
def test_smooth_moves_through_repeats_but_keeps_a_still(cli, device, shown, smooth):
    PAN.write("frames", shown)
    cli("retime", "frames", "--repeats", "smooth", "-o", "smooth", "--device", device)
    assert_shows(read_pictures("smooth"), PAN, smooth)
    cli("retime", "frames", "--speed", "0.5", "-o", "kept", "--device", device)
    assert_shows(read_pictures("kept"), PAN, np.interp(np.arange(2 * len(shown) - 1) / 2, range(len(shown)), shown))


def test_a_repeat_costs_no_flow(cli, estimates):
    write_clip("twos.mp4", [PAN.frame(k // 2) for k in range(24)], codec="libx264")
    cli("retime", "twos.mp4", "--repeats", "smooth", "--speed", "0.25", "--device", "cpu")
    assert len(estimates) == 11


@pytest.mark.parametrize("layout", ["yuv420p", "yuv422p10le", "yuva420p", "gray", "bgr0"])
def test_a_video_gets_another_rate_in_its_own_planes(cli, device, layout):
    write_clip("in.mkv", map(PAN.frame, range(4)), layout)
    write_clip("true.mkv", map(PAN.frame, np.arange(8) / 2), layout)
    cli("retime", "in.mkv", "--fps", 50, "--codec", "same", "-o", "out.mkv", "--device", device)
    made, given, true = map(frames_of, ("out.mkv", "in.mkv", "true.mkv"))
    assert [frame.time for frame in made] == [k / 50 for k in range(8)] and made[0].format.name == layout
    made, given, true = ([np.concatenate([*map(np.ravel, samples_of(f))]) for f in own] for own in (made, given, true))
    assert np.array_equal([*made[::2], made[7]], [*given, given[3]])
    unit = 4 if "10" in layout else 1
    assert all(psnr(made[k] / unit, true[k] / unit) > 40 for k in (1, 3, 5))


@pytest.mark.parametrize(
    ("options", "count", "rate"), [("--speed 0.5", 24, 25), ("--fps 10", 5, 10), ("--fps 50 --speed 2", 12, 50)]
)
def test_a_videos_length_and_rate(cli, options, count, rate):
    write_clip("in.mp4", map(PAN.frame, range(12)), codec="libx264")
    cli("retime", "in.mp4", *options.split())
    assert [frame.time for frame in frames_of("in_retimed.mp4")] == pytest.approx([k / rate for k in range(count)])


def test_a_variable_rate_moves_evenly_and_a_pause_is_held(cli):
    times = [0, 40, 101, 120, 240, 280]
    write_clip("in.mkv", [PAN.frame(time / 40) for time in times], "bgr0", times=times)
    cli("retime", "in.mkv", "--fps", 50, "-o", "out")
    made = read_pictures("out")
    assert_shows(made[:15], PAN, np.arange(15) / 2, least=38)
    assert np.array_equal(made[5], PAN.frame(101 / 40))  # it is within a millisecond

    write_clip("pause.mkv", map(PAN.frame, range(5)), "bgr0", times=[0, 40, 80, 2000, 2040])
    cli("retime", "pause.mkv", "--fps", 50, "-o", "paused")
    assert all(np.array_equal(frame, PAN.frame(2)) for frame in read_pictures("paused")[4:98])


@pytest.mark.parametrize("repeats", ["keep", "smooth"])
def test_a_pipe_gives_what_its_file_gives(cli, repeats):
    write_clip("in.y4m", map(PAN.frame, [0, 0, 2, 3, 3]), codec="wrapped_avframe")
    options = ["--fps", "60", "--repeats", repeats, "--device", "cpu"]
    cli("retime", "in.y4m", *options, "-o", "out.y4m")
    command = [sys.executable, "-m", "warpcli", "retime", "-", *options, "-o", "-"]
    piped = subprocess.run(command, input=Path("in.y4m").read_bytes(), capture_output=True, check=True, cwd=ROOT)
    assert piped.stdout == Path("out.y4m").read_bytes() and len(planes_of("out.y4m")) == 3 * 12


def test_the_colour_of_a_clear_pixel_never_shows(cli, device):
    scene = Scene(square=(5, 3))

    def sprite(time):
        return np.where(scene.mask(time)[..., None], np.uint8([0, 0, 0, 255]), np.uint8([0, 255, 0, 0]))

    write_pictures("frames", [sprite(0), sprite(1)])
    cli("retime", "frames", "--speed", "0.5", "--device", device)
    made = read_pictures("frames_retimed")[1]
    assert made[made[..., 3] > 0, 1].max() == 0
    assert np.abs(made[..., 3] / 255 - (scene.mask(0.45) * 0.5 + scene.mask(0.55) * 0.5)).sum() < 20


def test_frames_that_were_saved_in_different_forms_are_blended(cli):
    grey = [PAN.frame(time)[..., 0] for time in (0, 0.5, 1)]
    write_pictures("frames", [grey[0], np.dstack([grey[2]] * 3 + [np.full_like(grey[2], 255)]) * np.uint16(257)])
    cli("retime", "frames", "--speed", "0.5")
    made = read_pictures("frames_retimed")[1]
    assert made.shape[2] == 4 and psnr(made[4:-4, 4:-4, 1] / 257, grey[1][4:-4, 4:-4]) > 40


def test_a_renders_layers_move_too_and_its_ids_are_not_blended(cli, device):
    scene = Scene(square=(8, 0))
    scene.write_flows(2)
    Path("frames").mkdir()
    for time in (0, 1):
        ids, depth = (
            np.where(scene.mask(time), 70000, 3).astype("u4"),
            np.where(scene.mask(time), 2, np.inf).astype("f4"),
        )
        layers = (Layer("Z", depth, 0), Layer("id", ids, 0, is_label=True))
        picture = Picture(scene.frame(time) / np.float32(255), layers=layers)
        Path(f"frames/{time + 1:04}.exr").write_bytes(encode_picture("a.exr", picture)[0])
    cli("retime", "frames", "--speed", "0.5", *FLOWS, "--device", device)
    made = {layer.name: layer.pixels for layer in read_picture("frames_retimed/000002.exr", 10**6).layers}
    assert np.array_equal(made["id"], np.where(scene.mask(0.5), 70000, 3))
    np.testing.assert_allclose(made["Z"], np.where(scene.mask(0.5), 2, np.inf), rtol=1e-6)


def test_a_jpeg_that_is_kept_is_not_encoded_again(cli):
    PAN.write("frames", range(2), suffix=".jpg")
    cli("retime", "frames", "--speed", "0.5")
    assert list(contents("frames_retimed").values())[::2] == list(contents("frames").values())


def test_a_jpeg_whose_exif_says_upright_is_copied(cli):
    Path("frames").mkdir()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 1
    for time in (0, 1):
        Image.fromarray(PAN.frame(time)).save(f"frames/{time}.jpg", exif=exif, quality=80)
    cli("retime", "frames", "--speed", "0.5")
    assert Path("frames_retimed/000001.jpg").read_bytes() == Path("frames/0.jpg").read_bytes()


def test_jpegs_that_lie_on_their_side_are_all_stood_upright(cli, device):
    Path("frames").mkdir()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for time in (0, 1):
        Image.fromarray(np.rot90(PAN.frame(time))).save(f"frames/{time}.jpg", exif=exif, quality=95)
    cli("retime", "frames", "--speed", "0.5", "--device", device)
    stored = [np.array(Image.open(path)) for path in sorted(Path("frames_retimed").glob("*.jpg"))]
    assert_shows(stored, PAN, [0, 0.5, 1], least=24)


@pytest.mark.parametrize("command", ["retime --speed 0.4 --repeats smooth", "propagate frames/0030.png --at 30"])
def test_few_steps_are_alive_however_long_the_clip(cli, monkeypatch, command):
    Scene(pan=(1, 0), size=(24, 32)).write("frames", range(80))
    alive, counts, make = weakref.WeakSet(), [], Steps.make

    def counted(*arguments):
        alive.add(step := make(*arguments))
        counts.append(len(alive))
        return step

    monkeypatch.setattr(Steps, "make", counted)
    cli(*command.split(), "frames", "-j", 2, "--preset", "fast", "--device", "cpu")
    assert len(counts) == 79 and max(counts) < 20


@pytest.mark.parametrize("repeats", ["keep", "smooth"])
def test_ranges_and_shards_give_the_same_files(cli, device, repeats):
    write_clip("in.mp4", map(PAN.frame, [0, 0, 2, 3, 4, 4, 4, 7, 8]), codec="libx264")
    job = ("retime", "in.mp4", "--fps", 60, "--repeats", repeats, "--device", device)
    cli(*job, "-o", "whole")
    for part in ("--shard 0/2", "--shard 1/2 --frames 1-10", "--frames 11- --resume"):
        cli(*job, "-o", "parts", *part.split())
    assert contents("parts") == contents("whole")


def test_resume_redoes_the_frames_on_both_sides_of_a_changed_one(cli):
    PAN.write("frames", range(4))
    job = ("retime", "frames", "--resume", "--timings", "-", "--speed")
    cli(*job, "0.5")
    io.write_image("frames/0003.png", PAN.frame(2.25))
    redone = [Path(row["output"]).stem for row in json.loads(cli(*job, "0.5").out)["per_frame"]]
    assert redone == ["000004", "000005", "000006"]
    assert json.loads(cli(*job, "1").out)["frames"] == 4


def test_resume_tells_one_range_of_a_video_from_another(cli):
    PAN.write("frames", range(3))
    job = ("retime", "frames", "--speed", "0.25", "-o", "out.mp4", "--resume", "--frames")
    cli(*job, "2-3")
    assert "kept" in cli(*job, "2-3").err
    cli(*job, "2-4")
    assert len(frames_of("out.mp4")) == 3


def test_fps_alone_only_sets_the_rate_of_a_video_of_files(cli):
    PAN.write("frames", range(3))
    assert "files have no clock" in cli("retime", "frames", "--fps", 50, "-o", "out.mp4").err
    assert [frame.time for frame in frames_of("out.mp4")] == [0, 0.02, 0.04]


@pytest.mark.parametrize("size", [(1, 1), (2, 300), (5, 3)], ids=str)
def test_tiny_frames(cli, device, size):
    write_pictures("frames", [np.full(size, level, np.uint8) for level in (100, 120)])
    cli("retime", "frames", "--speed", "0.5", "--device", device)
    assert np.array_equal(read_pictures("frames_retimed")[1], np.full(size, 110))


@pytest.mark.parametrize(
    "options", ["", "--speed 0", "--speed -1", "--speed nan", "--speed 1/0", "--speed 1001", "--speed 1 --resize-flow"]
)
def test_bad_usage(cli, options):
    PAN.write("frames", range(2))
    cli("retime", "frames", *options.split(), status=2)
    assert not Path("frames_retimed").exists()


def test_bad_input_is_named(cli, refused):
    PAN.write("frames", range(4))
    PAN.write_flows(4)
    assert "frames/0001.png: is a single frame" in refused("retime", "frames/0001.png", "--speed", "0.5")
    Path("backward/0003.flo").unlink()
    assert "backward/0003.flo: is missing" in refused("retime", "frames", "--speed", "0.5", *FLOWS)
    io.write_image("frames/0002.png", noise((5, 6, 3)))
    assert (
        "frames/0002.png: is 6x5, but frames/0001.png is 128x96"
        in cli("retime", "frames", "--speed", "0.5", status=1).err
    )
    Path("frames/0002.png").unlink()
    assert "frames/0002.png: is missing" in refused("retime", "frames", "--speed", "0.5", "-o", "other")


def test_ctrl_c_says_that_no_video_was_written(cli, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    PAN.write("frames", range(2))
    monkeypatch.setattr(Steps, "make", interrupted)
    err = cli("retime", "frames", "--speed", "0.5", "-j", 1, "-o", "out.mp4", status=130).err
    assert "out.mp4 was not written" in err and not Path("out.mp4").exists()
