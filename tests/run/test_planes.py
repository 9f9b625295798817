"""Video in its own format."""

import av
import numpy as np
import pytest

from tests.helpers import SAMPLES, contents, identity_grid, uniform_flow
from tests.run.videos import (
    CENTRES,
    PATCHES,
    STILL,
    frame_from,
    frames_of,
    noise_frame,
    planes_of,
    write_clip,
    write_video,
)
from warpcli import io
from warpcli.flow.metrics import psnr
from warpcli.io.video.frames import ACCURATE
from warpcli.io.video.probe import probe

EXACT = ("--codec", "ffv1", "--pixel-format", "same", "-y", "-o", "out.mkv")


def assert_same_samples(first, second):
    assert frames_of(first)[0].format.name == frames_of(second)[0].format.name
    for ours, theirs in zip(planes_of(first), planes_of(second), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("layout", "size"),
    [
        ("yuv420p", (48, 64)),
        ("yuv420p", (17, 33)),
        ("yuv422p10le", (48, 64)),
        ("yuv444p16le", (9, 20)),
        ("gray12le", (9, 20)),
    ],
)
def test_a_job_that_changes_nothing_gives_the_same_samples(cli, device, layout, size):
    write_video("clip.mkv", [noise_frame(layout, size, seed) for seed in range(3)])
    io.write_flow("still.flo", uniform_flow(*size))
    np.save("grid.npy", identity_grid())
    for command in (
        "shift --by 0,0",
        "enhance --strength 0",
        "warp still.flo",
        "warp still.flo --splat",
        "slice grid.npy",
    ):
        name, *rest = command.split()
        cli(name, "clip.mkv", *rest, *EXACT, "--device", device)
        assert_same_samples("out.mkv", "clip.mkv")


@pytest.mark.parametrize(
    "options", [{"turn": (90,)}, {"turn": (180,)}, {"full": True}, {"layout": "yuv422p", "turn": (90, True)}]
)
def test_so_does_a_turned_video_and_one_of_full_range(cli, options):
    write_clip("clip.mp4", **options)
    cli("shift", "clip.mp4", *STILL, *EXACT)
    assert all(map(np.array_equal, planes_of("out.mkv"), planes_of("clip.mp4")))
    assert frames_of("out.mkv")[0].color_range == frames_of("clip.mp4")[0].color_range


@pytest.mark.parametrize("command", ["shift clip.mkv --by -4,-2", "warp clip.mkv flow.flo"])
@pytest.mark.parametrize(("layout", "black"), [("yuv420p", (16, 128, 128)), ("yuv420p10le", (64, 512, 512))])
def test_whole_blocks_move_as_they_are_and_black_moves_in(cli, command, layout, black):
    write_video("clip.mkv", [noise_frame(layout)])
    io.write_flow("flow.flo", uniform_flow(48, 64, 4, 2))
    cli(*command.split(), *EXACT)
    for before, after, step, level in zip(planes_of("clip.mkv"), planes_of("out.mkv"), (1, 2, 2), black, strict=True):
        expected = np.pad(before[2 // step :, 4 // step :], ((0, 2 // step), (0, 4 // step)), constant_values=level)
        np.testing.assert_array_equal(after, expected)


def write_spot(name, location):
    """A soft spot of colour on grey."""
    y, x = np.mgrid[:24, :32]
    spot = (128 + 60 * np.exp(-((x - 15) ** 2 + (y - 11) ** 2) / 18)).round().astype(np.uint8)
    frame = frame_from([np.full((48, 64), 128, np.uint8), np.full_like(spot, 128), spot], "yuv420p")
    write_video(name, [frame], "libx264", {"qp": "0", "chroma_sample_location": location})


def centre_of_spot(name):
    """Where FFmpeg shows it."""
    rgb = (
        io.read_image(name)
        if name.endswith("png")
        else frames_of(name)[0].to_ndarray(format="rgb24", interpolation=ACCURATE)
    )
    redness = np.maximum(rgb[..., 0].astype(float) - rgb[..., 1] - 4, 0)[4:-4, 4:-4]
    return [4 + (redness * places).sum() / redness.sum() for places in np.mgrid[:40, :56][::-1]]


@pytest.mark.parametrize(
    ("location", "centre"), [("left", (30, 22.5)), ("center", (30.5, 22.5)), ("topleft", (30, 22))]
)
@pytest.mark.parametrize(
    ("command", "moved"),
    [
        ("shift --by 0,0 --crf 0 -o out.mp4", (0, 0)),
        ("shift --by 1,3 --crf 0 -o out.mp4", (1, 3)),
        ("warp flow.flo --crf 0 -o out.mkv", (0.75, -1.5)),
        ("slice grid.npy --crf 0 -o out.mp4", (0, 0)),
        ("shift --by 0,0 --crf 0 --pixel-format yuv444p -o out.mp4", (0, 0)),
        ("shift --by 0,0 --crf 0 --pixel-format yuv422p10le -o out.mp4", (0, 0)),
        ("shift --by 0,0 -o out.y4m", (0, 0)),
        ("shift --by 0,0 -o out.png", (0, 0)),
    ],
)
def test_chroma_stays_where_it_is_sited(cli, location, centre, command, moved):
    write_spot("clip.mp4", location)
    assert probe("clip.mp4", 10**6).chroma_location == location
    assert centre_of_spot("clip.mp4") == pytest.approx(centre, abs=0.05)
    io.write_flow("flow.flo", uniform_flow(48, 64, -0.75, 1.5))
    np.save("grid.npy", 0.9 * identity_grid())
    name, *rest = command.split()
    cli(name, "clip.mp4", *rest)
    assert centre_of_spot(rest[-1]) == pytest.approx(np.add(centre, moved), abs=0.08)


def test_chroma_is_sited_in_a_video_that_is_made_from_frames(cli):
    write_spot("clip.mp4", "center")
    cli("shift", "clip.mp4", *STILL, "-o", "frames")
    cli("shift", "frames", *STILL, "-o", "out.mp4", "--crf", 0)
    assert centre_of_spot("out.mp4") == pytest.approx((30.5, 22.5), abs=0.08)


@pytest.mark.parametrize(("full", "white", "black"), [(False, 940, 64), (True, 1023, 0)])
def test_ten_bit_white_stays_white(cli, full, white, black):
    luma, neutral = np.uint16([[white, black]]).repeat(16, 0).repeat(16, 1), np.full((8, 16), 512, np.uint16)
    write_video("clip.mkv", [frame_from([luma, neutral, neutral], "yuv420p10le")], color_range=1 + full)
    cli("shift", "clip.mkv", *STILL, "-o", "frames")
    assert io.read_image("frames/000001.png")[0, ::31].tolist() == [[65535] * 3, [0] * 3]
    for source, layout, levels in (
        ("frames", "yuv420p10le", [940, 64]),
        ("clip.mkv", "yuv420p", [255, 0] if full else [235, 16]),
    ):
        cli("shift", source, *STILL, "--codec", "ffv1", "--pixel-format", layout, "-o", "out.mkv", "-y")
        assert planes_of("out.mkv")[0][0, ::31].tolist() == levels
    cli("shift", "clip.mkv", *STILL, "--codec", "ffv1", "-o", "rgb.mkv")
    assert planes_of("rgb.mkv")[0][0, ::31].tolist() == [65535, 0]
    cli("shift", "clip.mkv", *STILL, "--codec", "ffv1", "--pixel-format", "gbrp10le", "-o", "rgb10.mkv")
    assert planes_of("rgb10.mkv")[0][0, ::31].tolist() == [1023, 0]
    cli("shift", "rgb10.mkv", *STILL, "-o", "back")
    assert io.read_image("back/000001.png")[0, ::31].tolist() == [[65535] * 3, [0] * 3]


@pytest.mark.parametrize("command", ["enhance", "enhance --model detail", "shift --by 4,0 --by 0,0 --by 0,-2"])
def test_planes_get_the_colours_that_pictures_get(cli, command):
    io.write_image("photo.png", io.read_image(SAMPLES / "frame_a.png") // 2)
    cli("shift", "photo.png", *STILL, "-o", "clip.mp4")
    name, *rest = command.split()
    cli(name, "clip.mp4", *rest, *EXACT)
    cli(name, "clip.mp4", *rest, "-o", "pictures.png")
    cli("shift", "out.mkv", *STILL, "-o", "planes.png")
    planes, pictures, before = map(io.read_image, ("planes.png", "pictures.png", "photo.png"))
    assert psnr(planes, pictures) > 40 > 30 > psnr(before, pictures)
    np.testing.assert_allclose(planes.mean((0, 1)), pictures.mean((0, 1)), atol=1)


@pytest.mark.parametrize(
    ("codec", "layout"),
    [("ffv1", name) for name in ("yuv444p", "yuv411p", "yuva420p", "gbrp12le", "bgra")]
    + [("libx264", "nv12"), ("libx264", "yuvj422p"), ("prores_ks", "yuv422p10le"), ("ffv1", "gbrap10le")],
)
def test_pixel_formats(cli, codec, layout):
    write_clip("clip.mp4")
    assert (
        "warning"
        not in cli("shift", "clip.mp4", *STILL, "--codec", codec, "--pixel-format", layout, "-o", "out.mkv").err
    )
    assert frames_of("out.mkv")[0].format.name == layout.replace("nv12", "yuv420p")
    cli("shift", "out.mkv", *STILL, "-o", "frames", "--frames", 1)
    still = io.read_image("frames/000001.png")
    np.testing.assert_allclose(still[CENTRES][..., :3] / (np.iinfo(still.dtype).max / 255), PATCHES[CENTRES], atol=3)


@pytest.mark.parametrize("layout", ["gray10le", "gray16le", "gbrp10le", "gbrp16le"])
def test_white_stays_white_in_grey_and_rgb(cli, layout):
    io.write_image("white.png", np.full((8, 8, 3), 255, np.uint8))
    cli("shift", "white.png", *STILL, "--codec", "ffv1", "--pixel-format", layout, "-o", "out.mkv")
    assert planes_of("out.mkv")[0].min() == 2 ** int(layout[4:6]) - 1
    cli("shift", "out.mkv", *STILL, "-o", "back.png")
    assert io.read_image("back.png").min() == 65535


@pytest.mark.parametrize(("codec", "layout", "kept"), [("png", "rgba", "bgra"), ("rawvideo", "uyvy422", "yuv422p")])
def test_the_same_samples_in_the_order_that_the_codec_has(cli, codec, layout, kept):
    write_video("clip.mov", [noise_frame().reformat(format=layout)], codec)
    cli("shift", "clip.mov", *STILL, *EXACT)
    before, after = frames_of("clip.mov")[0], frames_of("out.mkv")[0]
    assert after.format.name == kept and np.array_equal(after.to_ndarray(), before.reformat(format=kept).to_ndarray())


@pytest.mark.parametrize("span", ["1", "5-6"])
def test_a_very_short_hevc(cli, span):
    write_clip("clip.mp4")
    cli("shift", "clip.mp4", *STILL, "--codec", "hevc", "--frames", span, "-o", "out.mp4")
    assert [frame.time for frame in frames_of("out.mp4")] == [0, 0.04][: len(span)]


def test_alpha_is_kept_in_a_pixel_format_that_has_it(cli):
    write_video("clip.mkv", [noise_frame("yuva444p10le")])
    cli("enhance", "clip.mkv", "--strength", 0, *EXACT)
    assert_same_samples("out.mkv", "clip.mkv")
    cli("shift", "clip.mkv", "--by", "1,0", *EXACT)
    np.testing.assert_array_equal(planes_of("out.mkv")[3][:, 1:], planes_of("clip.mkv")[3][:, :-1])
    assert "laid over black" in cli("shift", "clip.mkv", *STILL, "-o", "out.mp4").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("clip.mp4 --pixel-format nothing -o a.mp4", "a.mp4: there is no pixel format 'nothing'"),
        ("clip.mp4 --pixel-format rgb24 -o a.mp4", "libx264 cannot hold rgb24. Its formats are yuv420p"),
        ("clip.mp4 --pixel-format rgb24 -o a.y4m", "YUV4MPEG2 cannot hold rgb24"),
        ("clip.mp4 --codec h264 -o a.y4m", "cannot hold libx264"),
        ("odd.png --pixel-format same -o a.mp4", "same needs a video as its source"),
        ("odd.png --pixel-format yuv420p -o a.mp4", "a.mp4: libx264 cannot hold 5x3 as yuv420p"),
    ],
)
def test_a_pixel_format_that_cannot_be(refused, options, message):
    write_clip("clip.mp4")
    io.write_image("odd.png", np.zeros((3, 5, 3), np.uint8))
    assert message in refused("shift", *STILL, *options.split())


def test_max_pixels_holds_for_every_frame(cli, refused):
    with av.open("grows.mkv", "w") as container:
        stream = container.add_stream("mjpeg", 25, width=32, height=32, pix_fmt="yuvj420p")
        for index, side in enumerate((32, 32, 256, 32, 32, 32, 32)):
            coder = av.CodecContext.create("mjpeg", "w")
            coder.width, coder.height, coder.pix_fmt, coder.time_base = side, side, "yuvj420p", stream.time_base or 1
            (packet,) = coder.encode(noise_frame("yuvj420p", (side, side)))
            packet.stream, packet.pts, packet.dts = stream, index, index
            container.mux(packet)
    for options in (["-o", "frames"], ["-o", "more", "--keep-going"]):
        error = cli("shift", "grows.mkv", *STILL, *options, "--max-pixels", 2000, "-j", 4, status=1).err
        assert "grows.mkv: its header claims 256x256 pixels, over the limit of 2,000" in error
        assert list(contents(options[1])) == ["000001.png", "000002.png"]  # a later frame could be taken for another
