"""Bare streams, rarer containers, and files with something after their end."""

from pathlib import Path

import pytest

from tests.run.videos import STILL
from tests.video.programs import PICTURES, X265, ffmpeg, times, warnings

DV = "-s 720x576 -pix_fmt yuv420p"
KINDS = {"dv": DV, "m2v": "", "h264": "", "hevc": X265, "ivf": "", "nut": "", "rm": "", "qt": "-f mov"}


@pytest.mark.parametrize("suffix", KINDS)
def test_a_bare_stream_or_a_rare_container(cli, suffix):
    ffmpeg(f"{PICTURES} -frames 4 {KINDS[suffix]} a.{suffix}")
    cli("shift", f"a.{suffix}", *STILL)
    assert times("a_shifted.mp4") == pytest.approx([0, 0.04, 0.08, 0.12], abs=1e-3)


@pytest.mark.parametrize("suffix", ["dv", "ivf"])
def test_one_that_is_cut(refused, suffix):
    ffmpeg(f"{PICTURES} -frames 4 {KINDS[suffix]} a.{suffix}")
    Path(f"a.{suffix}").write_bytes(Path(f"a.{suffix}").read_bytes()[:-20])
    assert "is cut short" in refused("shift", f"a.{suffix}", *STILL)


def test_a_bare_stream_does_not_pass_for_a_transport_stream(cli):
    ffmpeg(f"{PICTURES} -frames 4 a.m2v")
    user_data, group = b"\0\0\1\xb2" + b"G" * 999, b"\0\0\1\xb8"
    Path("a.m2v").write_bytes(Path("a.m2v").read_bytes().replace(group, user_data + group, 1))
    assert "4 frames" in cli("shift", "a.m2v", *STILL).err


@pytest.mark.parametrize("suffix", ["ts", "m2ts"])
@pytest.mark.parametrize("zeros", [3, 200, 5000])
def test_zeros_after_a_transport_stream(cli, suffix, zeros):
    ffmpeg(f"{PICTURES} -frames 4 a.{suffix}")
    Path(f"a.{suffix}").write_bytes(Path(f"a.{suffix}").read_bytes() + bytes(zeros))
    assert "4 frames" in cli("shift", f"a.{suffix}", *STILL).err


def test_a_second_flv_that_is_not_read_is_named(cli):
    ffmpeg(f"{PICTURES} -frames 4 a.flv")
    Path("a.flv").write_bytes(Path("a.flv").read_bytes() * 2)
    (said,) = warnings(cli("shift", "a.flv", *STILL))
    assert "another FLV file" in said and len(times("a_shifted.mp4")) == 4
