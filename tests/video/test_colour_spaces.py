"""Colour spaces that cross between pictures and video."""

from pathlib import Path

import av
import imagecodecs
import numpy as np
import pytest
from PIL import Image

from tests.io.photos import ADOBE_RGB, STILL, exif_block, tags_of
from tests.video.programs import ffmpeg, picture, warnings
from warpcli import io
from warpcli.io.video.codecs import PROFILES

GREEN = np.full((16, 16, 3), (120, 160, 70), np.uint8)


def write_hdr(transfer):
    tags = f"-color_primaries bt2020 -colorspace bt2020nc -color_trc {transfer}"
    ffmpeg(f"-f lavfi -i color=0xa06030:s=96x64 -frames 2 -pix_fmt yuv420p10le {tags} hdr.mp4")


def shown(name):
    return np.frombuffer(
        ffmpeg(f"-i {name} -sws_flags accurate_rnd+full_chroma_int -f rawvideo -pix_fmt rgb24 -"), np.uint8
    )


@pytest.mark.parametrize("suffix", ["png", "tif", "jxl", "heic", "avif"])
@pytest.mark.parametrize(("transfer", "code"), [("smpte2084", 16), ("arib-std-b67", 18)])
def test_hdr_goes_to_pictures_and_comes_back(cli, suffix, transfer, code):
    write_hdr(transfer)
    assert not warnings(cli("shift", "hdr.mp4", *STILL, "-o", "frames", "--to", suffix))
    if suffix in ("png", "heic", "avif"):
        (tags,) = tags_of(f"frames/000001.{suffix}")
        assert [value for name, value in tags.items() if name.endswith(":TransferCharacteristics")] == [code]
    cli("shift", "frames", *STILL, "-o", "back.mp4")
    names = ("color_transfer", "color_primaries", "color_space", "pix_fmt")
    assert [picture("back.mp4")[name] for name in names] == [picture("hdr.mp4")[name] for name in names]
    assert np.abs(shown("back.mp4") - shown("hdr.mp4").astype(int)).max() <= 1


@pytest.mark.parametrize(
    ("output", "words"), [("a.avi", "HDR or wide gamut"), ("a.y4m", "colour tags"), ("%d.ppm", "the colour space")]
)
def test_an_output_that_cannot_be_tagged_is_named(cli, output, words):
    write_hdr("smpte2084")
    assert words in cli("shift", "hdr.mp4", *STILL, "-o", output).err


@pytest.mark.parametrize("source", ["frames", "animated.png"])
def test_pictures_with_a_profile_are_converted(cli, source):
    Path("frames").mkdir()
    image = Image.fromarray(GREEN)
    image.save("frames/1.png", icc_profile=ADOBE_RGB)
    image.save("animated.png", icc_profile=ADOBE_RGB, save_all=True, append_images=[Image.fromarray(GREEN + 1)])
    assert not warnings(cli("shift", source, *STILL, "-o", "out.mp4"))
    # By Adobe RGB's and sRGB's matrices and curves.
    assert picture("out.mp4")["color_primaries"] == "bt709"
    np.testing.assert_allclose(shown("out.mp4")[:3], (99, 161, 60), atol=2)


def test_srgb_is_left_alone_and_what_a_video_lacks_is_named(cli):
    Image.fromarray(GREEN).save("a.png", icc_profile=imagecodecs.cms_profile("srgb"), exif=exif_block())
    found = warnings(cli("shift", "a.png", *STILL, "-o", "out.mkv", "--codec", "ffv1"))
    assert found == ["warning: a video has no place for what was left out: the EXIF data"]
    assert np.array_equal(shown("out.mkv"), GREEN.ravel())
    Image.fromarray(GREEN).save("a.png", icc_profile=b"not a profile")
    assert "the ICC profile" in cli("shift", "a.png", *STILL, "-o", "out.mp4").err


def test_a_mask_is_not_given_the_pictures_space(cli):
    write_hdr("smpte2084")
    cli("shift", "hdr.mp4", *STILL, "-o", "frames")
    io.write_flow("zero.flo", np.zeros((64, 96, 2)))
    cli("warp", "frames", "zero.flo", "-o", "out.mp4", "--mask", "mask.mp4")
    assert [picture(name)["color_transfer"] for name in ("out.mp4", "mask.mp4")] == ["smpte2084", "bt709"]


TAGGED = {
    "full.mp4": "bt709:out_range=pc -color_range pc -colorspace bt709",
    "untagged.mp4": "bt601",
    "601.mp4": "bt601 -colorspace smpte170m -color_primaries smpte170m -color_trc smpte170m",
    "709.mp4": "bt709 -colorspace bt709",
    "2020.mp4": "bt2020 -colorspace bt2020nc -color_primaries bt2020 -color_trc arib-std-b67",
}
CODECS = {
    ".mov": [*PROFILES, "prores", "h264", "hevc", "v210", "cfhd", "mpeg2video", "mpeg4", "mjpeg"],
    ".mkv": ["prores", "vp8", "vp9", "av1", "ffv1", "ffv1 --pixel-format same", "mpeg1video"],
    ".mxf": ["dnxhr", "prores", "mpeg2video", "h264"],
    ".avi": ["mpeg4", "rawvideo"],
}


@pytest.mark.parametrize("name", TAGGED)
def test_a_colour_reads_back_the_same_from_every_codec(cli, name):
    flat = "-f lavfi -i color=0xc83c28:s=256x120,format=rgb24 -frames 1 -pix_fmt yuv420p"
    ffmpeg(f"{flat} -vf scale=out_color_matrix={TAGGED[name]} {name}")
    for suffix, codec in ((suffix, codec) for suffix, codecs in CODECS.items() for codec in codecs):
        cli("shift", name, *STILL, "-y", "-o", f"out{suffix}", "--codec", *codec.split())
        with av.open(f"out{suffix}") as file:  # by the tags that its decoder reports
            colour = next(file.decode(video=0)).to_ndarray(format="rgb48le")[60, 100] / 257
        assert colour == pytest.approx((200, 60, 40), abs=3), (suffix, codec)
