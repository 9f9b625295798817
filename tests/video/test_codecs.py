"""Masters, alpha, HDR and the picture's shape."""

import contextlib
import os
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.helpers import identity_grid, uniform_flow, write_frames
from tests.run.videos import STILL, frames_of, planes_of
from tests.video.programs import PICTURES, TONE, X265, ffmpeg, frames, picture, times, tracks, warnings
from warpcli import io
from warpcli.io.video.codecs import PROFILES
from warpcli.io.video.probe import probe
from warpcli.io.video.writer import Writer

LEFT_CLEAR = "-vf \"format=rgba,geq=r=200:g=90:b=40:a='255*gte(X,W/2)'\""
HDR = "-pix_fmt yuv420p10le -color_primaries bt2020 -color_trc smpte2084 -colorspace bt2020nc"
LIGHT = "max-cll=3000,400:master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
DNX = "-s 256x120 -c:v dnxhd -profile:v"
SOURCES = {
    "baseline.mp4": "-c:v libx264 -profile:v baseline",
    "main.mp4": "-c:v libx264 -profile:v main",
    "high.mkv": "-c:v libx264 -pix_fmt yuvj420p",
    "intra.mov": "-c:v libx264 -pix_fmt yuv422p10le -g 1",
    "lossless.mp4": "-c:v libx264 -qp 0",
    "rgb.mp4": "-c:v libx264rgb",
    "hevc.mp4": f"{X265} -pix_fmt yuv422p10le",
    "vp8.webm": "-c:v libvpx",
    "vp9.webm": "-c:v libvpx-vp9 -pix_fmt yuv444p",
    "av1.mkv": "-c:v libaom-av1 -cpu-used 8 -pix_fmt yuv420p10le",
    "proxy.mov": "-c:v prores_ks -profile:v 0",
    "xq.mov": "-c:v prores_ks -profile:v 5 -pix_fmt yuv444p10le",
    "sq.mov": f"{DNX} dnxhr_sq -pix_fmt yuv422p",
    "hqx.mxf": f"{DNX} dnxhr_hqx -pix_fmt yuv422p10le",
    "444.mov": f"{DNX} dnxhr_444 -pix_fmt gbrp10le",
    "dnxhd.mxf": "-s 1280x720 -c:v dnxhd -b:v 60M -pix_fmt yuv422p",
    "xdcam.mxf": "-c:v mpeg2video -pix_fmt yuv422p",
    "ffv1.mkv": "-c:v ffv1 -pix_fmt yuv422p16le",
    "grey.mkv": "-c:v ffv1 -pix_fmt gray",
    "v210.mov": "-c:v v210",
    "raw.mov": "-c:v rawvideo -pix_fmt uyvy422",
    "cineform.mov": "-c:v cfhd",
    "mjpeg.avi": "-c:v mjpeg -pix_fmt yuvj422p",
    "xvid.avi": "-c:v mpeg4",
    "huffyuv.avi": "-c:v huffyuv",
    "raw.avi": "-c:v rawvideo -pix_fmt bgr24",
    "raw.y4m": "",
}


@pytest.mark.parametrize("name", SOURCES)
def test_the_same_codec_profile_and_pixel_format(cli, name):
    ffmpeg(f"{PICTURES} -frames 3 {SOURCES[name]} {name}")
    out = f"out{Path(name).suffix}"
    err = cli("shift", name, *STILL, "--codec", "same", "-o", out, "-q").err
    assert not err or (name == "xq.mov" and "encoded from 10 bits" in err)
    before, after = ([picture(each).get(key) for key in ("codec_name", "profile", "pix_fmt")] for each in (name, out))
    assert after == before
    top = 2 ** frames_of(name)[0].format.components[0].bits
    errors = [np.mean((a / top - b / top) ** 2) for a, b in zip(planes_of(name), planes_of(out), strict=True)]
    assert np.mean(errors) < 1e-4  # 40 dB


@pytest.mark.parametrize("codec", PROFILES)
def test_a_profile_by_name(cli, codec):
    write_frames("frames", [1], (120, 256))
    assert not warnings(cli("shift", "frames", *STILL, "--codec", codec, "-o", "out.mov"))
    assert picture("out.mov")["profile"] == PROFILES[codec].title


@pytest.mark.parametrize(
    ("codec", "shape", "dtype", "profile"),
    [
        ("prores", (120, 256, 3), np.uint8, "HQ"),
        ("prores", (121, 257, 4), np.uint8, "4444"),
        ("dnxhr", (120, 256, 3), np.uint8, "DNXHR HQ"),
        ("dnxhr", (120, 256, 3), np.uint16, "DNXHR HQX"),
    ],
)
def test_a_codec_without_a_profile_suits_the_frames(cli, codec, shape, dtype, profile):
    io.write_image("a.png", np.full(shape, 100, dtype))
    cli("shift", "a.png", *STILL, "--codec", codec, "-o", "out.mov")
    assert [picture("out.mov")[key] for key in ("profile", "height", "width")] == [profile, *shape[:2]]


def test_a_masters_sound_stays_without_loss(cli):
    ffmpeg(f"{PICTURES} {TONE} -t 0.2 -c:v prores -c:a flac -sample_fmt s32 clip.mkv")
    cli("shift", "clip.mkv", *STILL, "--codec", "same", "-o", "out.mov")
    assert tracks("out.mov", "audio")[0]["codec_name"] == "pcm_s24le"
    assert ffmpeg("-i out.mov -f s32le -") == ffmpeg("-i clip.mkv -f s32le -")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("frames --codec same -o a.mov", "--codec same needs a video as its source"),
        ("theora.ogv --codec same -o a.mkv", "no encoder for the source's codec, theora"),
        ("prores.mov --codec same -o a.mp4", "cannot hold prores. End the name in .mkv or .mov"),
        ("prores.mov --codec vp9 -o a.mov", "cannot hold libvpx-vp9. End the name in .mkv or .webm"),
        ("a.gif --codec same -o a.mkv", "an animation's own codec. Give --codec ffv1"),
        ("ut.mov --codec same -o a.mov", "utvideo can be read from MOV, but not written to it. End the name in .avi"),
        ("prores.mov --codec dnxhr -o a.mov", "DNxHR needs at least 256x120 pixels"),
        ("prores.mov --codec prores_hq --pixel-format yuv420p -o a.mov", "prores_hq cannot hold yuv420p"),
        ("prores.mov --codec same --fps 7 -o a.mxf", "MXF cannot hold 7 frames a second"),
    ],
)
def test_a_codec_that_cannot_be(refused, options, message):
    write_frames("frames", [1])
    sources = ("theora.ogv", "-c:v prores prores.mov", "a.gif", "-c:v utvideo ut.mov")
    ffmpeg(" -frames 2 ".join([PICTURES, *sources]))
    assert message in refused("shift", *options.split(), *STILL)


def assert_left_is_clear(pixels):
    pixels = pixels / np.iinfo(pixels.dtype).max
    assert pixels.shape[2] == 4 and pixels[:, :40, 3].max() < 0.01 and pixels[:, 56:, 3].min() > 0.99
    np.testing.assert_allclose(pixels[32, 72, :3] * 255, [200, 90, 40], atol=4)


def last_frame(name):
    decoder = f"-c:v {'libvpx' if 'vp8' in name else 'libvpx-vp9'}" * name.endswith("webm")
    matrix = "bt709" if picture(name).get("color_space") == "bt709" else "bt601"
    data = ffmpeg(f"{decoder} -i {name} -vf scale=in_color_matrix={matrix} -pix_fmt rgba -f rawvideo -")
    return np.frombuffer(data, np.uint8).reshape(-1, 64, 96, 4)[-1]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("vp9.webm", "-c:v libvpx-vp9 -pix_fmt yuva420p"),
        ("vp8.webm", "-c:v libvpx -pix_fmt yuva420p -auto-alt-ref 0"),
        ("prores.mov", "-c:v prores_ks -profile:v 4 -pix_fmt yuva444p10le"),
        ("qtrle.mov", "-c:v qtrle"),
        ("png.mov", "-c:v png -pix_fmt rgba64be"),
        ("ffv1.mkv", "-c:v ffv1 -pix_fmt yuva420p"),
        ("utvideo.avi", "-c:v utvideo -pix_fmt gbrap"),
    ],
)
def test_alpha_is_kept_or_named(cli, name, options):
    ffmpeg(f"{PICTURES} -frames 3 {LEFT_CLEAR} {options} {name}")
    cli("shift", name, *STILL, "-o", "frames")
    assert_left_is_clear(io.read_image("frames/000003.png"))
    for codec, out in (("same", f"same_{name}"), ("prores", "out.mov"), ("ffv1", "out.mkv")):
        assert "alpha" not in cli("shift", name, *STILL, "--codec", codec, "-o", out).err
        assert_left_is_clear(last_frame(out))
    assert "has no alpha" in cli("shift", name, *STILL, "-o", "out.mp4").err


def write_clear_clip(layout, colours=""):
    """Its left half is clear, but for a ramp at the edge."""
    alpha = "format=rgba,geq=" + (colours or "r='r(X,Y)':g='g(X,Y)':b='b(X,Y)'") + ":a='clip(99*(X-W/2+1),0,255)'"
    ffmpeg(f'{PICTURES} -frames 2 -vf "{alpha}" -c:v ffv1 -pix_fmt {layout} clip.mkv')


@pytest.mark.parametrize("layout", ["yuva420p", "yuva444p10le"])
@pytest.mark.parametrize(
    "command", ["shift --by 2,0", "warp left.flo", "warp left.flo --interpolation nearest", "warp right.flo --splat"]
)
def test_planes_with_alpha_move_without_loss(cli, device, layout, command):
    write_clear_clip(layout)
    io.write_flow("left.flo", uniform_flow(64, 96, -2))
    io.write_flow("right.flo", uniform_flow(64, 96, 2))
    name, *options = command.split()
    assert not cli(name, "clip.mkv", *options, "--codec", "same", "-o", "out.mkv", "--device", device, "-q").err
    blacks = np.array([16, 128, 128, 0] * 2) * (4 if "10" in layout else 1)
    for before, after, black in zip(planes_of("clip.mkv"), planes_of("out.mkv"), blacks, strict=True):
        step = 2 * before.shape[1] // 96
        assert np.array_equal(after[:, step:], before[:, :-step]) and (after[:, :step] == black).all()


def test_the_colour_of_clear_planes_does_not_bleed(cli, device):
    write_clear_clip("yuva444p", "r='255*lt(X,W/2)':g='255*gte(X,W/2)':b=0")
    io.write_flow("half.flo", uniform_flow(64, 96, 0.5))
    cli("warp", "clip.mkv", "half.flo", "--codec", "same", "-o", "out.mkv", "--device", device)
    assert last_frame("out.mkv")[9, 47].tolist() == pytest.approx([0, 255, 0, 50], abs=2)


@pytest.mark.parametrize("command", ["enhance", "slice grid.npy"])
def test_alpha_changes_nothing_of_what_a_grid_does_to_planes(cli, device, command):
    write_clear_clip("yuva420p")
    ffmpeg("-i clip.mkv -c:v ffv1 -pix_fmt yuv420p opaque.mkv")
    np.save("grid.npy", 0.8 * identity_grid())
    name, *options = command.split()
    for source in ("clip.mkv", "opaque.mkv"):
        cli(name, source, *options, "--codec", "same", "-o", f"out_{source}", "--device", device)
    expected = [*planes_of("out_opaque.mkv")[:3], planes_of("clip.mkv")[3]]
    assert all(map(np.array_equal, planes_of("out_clip.mkv"), expected))


def light_of(name):
    found = {}
    for data in [*picture(name).get("side_data_list", []), *frames(name)[0].get("side_data_list", [])]:
        keys = [key for key in data if key.endswith(("_x", "_y", "luminance", "content", "average"))]
        found |= {key: float(Fraction(data[key])) for key in keys}
    return found


def write_hdr(name="hdr10.mp4"):
    ffmpeg(f"{PICTURES} -frames 5 {HDR} {X265}:'{LIGHT}' {name}")
    return light_of(name)


@pytest.mark.parametrize(
    "options",
    [
        "-o a.mp4",
        "-o a.mp4 --codec same",
        "-o a.mkv --codec hevc",
        "-o a.webm --codec av1",
        "-o a.mov --codec prores",
        "-o a.mkv --codec ffv1",
    ],
)
def test_hdr_keeps_its_light_levels_and_mastering_display(cli, options):
    expected, out = write_hdr(), options.split()[1]
    err = cli("shift", "hdr10.mp4", *STILL, *options.split(), "-q").err
    assert all("some players" in line for line in err.splitlines())
    assert (expected["max_content"], expected["max_average"], len(expected)) == (3000, 400, 12)
    assert light_of(out) == pytest.approx(expected, abs=1e-4) and picture(out)["color_transfer"] == "smpte2084"


def test_hdr_that_only_the_container_has(cli):
    expected = write_hdr()
    cli("shift", "hdr10.mp4", *STILL, "--codec", "prores", "-o", "master.mov")
    cli("shift", "master.mov", *STILL, "--codec", "hevc", "-o", "out.mp4")
    ffmpeg("-i out.mp4 -c copy bare.hevc")
    assert light_of("bare.hevc") == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["out.avi", "out.y4m"])
def test_hdr_that_cannot_be_kept_is_named(cli, name):
    write_hdr()
    assert "HDR light levels and HDR mastering display" in cli("shift", "hdr10.mp4", *STILL, "-o", name).err


@pytest.mark.parametrize("suffix", [".mp4", ".mov"])
def test_hevc_is_tagged_for_apples_players(cli, suffix):
    write_frames("frames", [1, 2, 3], (64, 96))
    cli("shift", "frames", *STILL, "--codec", "hevc", "-o", f"out{suffix}")
    assert picture(f"out{suffix}")["codec_tag_string"] == "hvc1"


def shown_shape(name):
    """Width over height, as a player shows it."""
    video = probe(name, 10**6)  # an ffprobe before 6.1 does not know Matroska's rotation
    aspect = Fraction(picture(name).get("sample_aspect_ratio", "1:1").replace(":", "/"))
    return (Fraction(*video.size) * aspect) ** (-1 if video.orientation >= 5 else 1)


@pytest.mark.parametrize("degrees", [0, 90])
def test_a_turned_anamorphic_picture_keeps_its_shape(cli, degrees):
    ffmpeg(f"{PICTURES} -frames 2 -vf scale=256:256,setsar=2 flat.mp4")
    ffmpeg(f"-i flat.mp4 -c copy -metadata:s:v rotate={degrees} clip.mp4")
    expected = Fraction(1, 2) if degrees else 2
    kept = [
        "a.mp4",
        "a.mkv",
        "a.avi",
        "a.y4m",
        "b.mov --codec prores",
        "b.mp4 --codec vp9",
        "b.avi --codec mjpeg",
    ]
    for options in kept:
        assert "aspect" not in cli("shift", "clip.mp4", *STILL, "-o", *options.split()).err
        assert shown_shape(options.split()[0]) == expected, options
    for options in ("c.webm", "c.mkv --codec ffv1", "c.mxf"):
        assert "square pixels" in cli("shift", "clip.mp4", *STILL, "-o", *options.split()).err
    assert "aspect" not in cli("shift", "clip.mp4", *STILL, "-o", "frames").err
    cli("shift", "frames", *STILL, "-o", "back.mp4")
    assert shown_shape("frames/000001.png") == shown_shape("back.mp4") == expected
    assert "the pixel aspect ratio" in cli("shift", "clip.mp4", *STILL, "-o", "plain", "--to", "ppm").err


def test_an_mxf_master_stays_one(cli):
    ffmpeg(f"{PICTURES} -frames 2 -vf scale=256:128 -c:v dnxhd -profile:v dnxhr_sq -pix_fmt yuv422p master.mxf")
    cli("shift", "master.mxf", *STILL, "--codec", "same")
    assert picture("master_shifted.mxf")["profile"] == "DNXHR SQ"


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [("a.ts", "same", 25), ("a.vob", "same", 25), ("a.mpg", "same", 25), ("a.mp4", "mpeg2video", 37)],
)
def test_mpeg_1_and_2_from_any_clock(cli, name, codec, rate):
    ffmpeg(f"{PICTURES} -vf fps={rate} -frames 5 {name}")
    assert not warnings(cli("shift", name, *STILL, "--codec", codec, "-o", "out.mp4"))
    assert picture("out.mp4")["codec_name"] == ("mpeg1video" if name == "a.mpg" else "mpeg2video")
    assert times("out.mp4") == pytest.approx(np.arange(5) / rate, abs=1e-3)


def test_vp9s_alpha_has_no_place_in_mp4(cli):
    ffmpeg(f"{PICTURES} -frames 2 {LEFT_CLEAR} -pix_fmt yuva420p a.webm")
    assert "has no alpha" in cli("shift", "a.webm", *STILL, "--codec", "same", "-o", "out.mp4").err


@pytest.mark.parametrize("clear", [(0, 1), (1,), ()])
def test_a_palettes_alpha_is_kept_or_named(cli, clear):
    for index in range(2):
        image = Image.fromarray(np.tile(np.arange(96) >= 48 * (index in clear), (64, 1)).astype(np.uint8))
        image.putpalette([0, 0, 0, 200, 90, 40])
        image.save(f"{index}.png", transparency=0)
    ffmpeg("-i %d.png -c copy clip.mov")
    said = warnings(cli("shift", "clip.mov", *STILL, "--codec", "ffv1", "-o", "out.mkv"))
    assert ["alpha of later ones" in line for line in said] == [True] * (clear == (1,))
    if 0 in clear:
        assert_left_is_clear(last_frame("out.mkv"))
    else:
        assert picture("out.mkv")["pix_fmt"] == "bgr0"


def test_a_default_mxf_is_not_held_to_what_browsers_play(cli):
    write_frames("frames", [1], (120, 256))
    assert not warnings(cli("shift", "frames", *STILL, "-o", "out.mxf"))


@pytest.mark.skipif(not hasattr(os, "sched_getscheduler") or os.geteuid(), reason="only root on Linux is affected")
def test_av1_does_not_take_real_time_priority(cli, monkeypatch):
    policies, finish = set(), Writer.finish

    def look_and_finish(writer):
        for task in Path("/proc/self/task").iterdir():
            with contextlib.suppress(ProcessLookupError):
                policies.add(os.sched_getscheduler(int(task.name)))
        finish(writer)

    monkeypatch.setattr(Writer, "finish", look_and_finish)
    ffmpeg(f"{PICTURES} {TONE} -t 0.2 a.mkv")
    cli("shift", "a.mkv", *STILL, "-o", "out.mkv", "--codec", "av1")
    assert policies and os.SCHED_FIFO not in policies


def test_av1_at_its_limits(cli, refused):
    ffmpeg(f"{PICTURES} -t 0.2 a.mkv")
    job = ("shift", "a.mkv", *STILL, "--codec", "av1")
    for crf in (0, 18):
        assert "Svt" not in cli(*job, "--crf", crf, "-o", f"{crf}.mkv").err
    assert Path("0.mkv").stat().st_size > Path("18.mkv").stat().st_size
    cli(*job, "--fps", 240, "-o", "fast.mkv")
    assert "up to 240 frames a second, not 241" in refused(*job, "--fps", 241, "-o", "faster.mkv")
