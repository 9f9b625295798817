"""Outputs that have one frame rate, and --fps."""

from pathlib import Path

import numpy as np
import pytest

from tests.run.videos import STILL
from tests.video.programs import BEEPS, PICTURES, TONE, beeps, ffmpeg, picture, tags, times, tracks, warnings

# Each frame's brightness tells when it starts.
CLOCK = "-f lavfi -i color=s=256x120:r=25:d=2,geq=16+4*N:128:128"


def shown_frames(name):
    luma = np.frombuffer(ffmpeg(f"-i {name} -vsync passthrough -vf extractplanes=y -f rawvideo -"), np.uint8)
    return np.round((luma[:: 256 * 120] - 16.0) / 4).tolist()


@pytest.mark.parametrize("output", ["a.mxf", "a.avi", "a.mp4 --codec mpeg4", "a.mkv --codec mpeg2video"])
def test_a_gap_is_filled_to_stay_in_step_with_the_sound(cli, output):
    ffmpeg(f"{CLOCK} {BEEPS} -t 2 -vf 'select=not(between(n\\,10\\,29))' -vsync passthrough -qp 0 clip.mp4")
    name, *codec = output.split()
    said = " ".join(warnings(cli("shift", "clip.mp4", *STILL, "-o", name, *codec)))
    assert "repeated or dropped" in said and "evened" not in said and "left out" not in said
    assert shown_frames(name) == [*range(10), *[9] * 20, *range(30, 50)]
    assert beeps(name) == pytest.approx([0.4, 1.4], abs=0.03)
    cli("shift", "clip.mp4", *STILL, "-o", f"part_{name}", *codec, "--frames", "9-12")
    assert shown_frames(f"part_{name}") == [8, *[9] * 21, 30, 31]


def test_frames_that_crowd_are_dropped(cli):
    crowded = "setts=ts=TS-clip(N-10\\,0\\,10)*36"  # ten of them last 4 ms each
    ffmpeg(f"{CLOCK} {TONE} -t 2 -c:v ffv1 -bsf:v '{crowded}' -c:a pcm_s16le clip.mkv")
    cli("shift", "clip.mkv", *STILL, "-o", "a.avi")
    shown = shown_frames("a.avi")
    assert len(shown) == 41 and shown[11:] == [*range(20, 50)]


def test_jitter_is_only_evened_out(cli):
    ffmpeg(f"{CLOCK} {TONE} -t 0.4 -c:v ffv1 -bsf:v 'setts=ts=TS+eq(N\\,4)*22' -c:a pcm_s16le clip.mkv")
    (said,) = warnings(cli("shift", "clip.mkv", *STILL, "-o", "a.avi"))
    assert "evened out" in said and shown_frames("a.avi") == [*range(10)]


def test_without_sound_each_frame_is_shown_once(cli):
    ffmpeg(f"{CLOCK} -vf 'select=not(between(n\\,10\\,29))' -vsync passthrough -qp 0 clip.mp4")
    assert "evened out" in cli("shift", "clip.mp4", *STILL, "-o", "a.avi").err
    assert shown_frames("a.avi") == [*range(10), *range(30, 50)]


def test_sound_that_outlasts_an_mxf_is_named(cli):
    ffmpeg(f"{PICTURES}:d=0.2 {TONE}:d=1 -s 256x120 clip.mp4")
    assert "the sound after that was left out" in cli("shift", "clip.mp4", *STILL, "-o", "a.mxf").err


def test_fps_leaves_out_only_what_it_must(cli):
    Path("font.ttf").write_bytes(b"glyphs")
    ffmpeg(f"{PICTURES} {TONE} -t 0.2 -attach font.ttf -metadata:s:t mimetype=font/ttf clip.mkv")
    assert not warnings(cli("shift", "clip.mkv", *STILL, "--fps", 25, "-o", "same.mkv")) and tracks("same.mkv", "audio")
    (said,) = warnings(cli("shift", "clip.mkv", *STILL, "--fps", 50, "-o", "fast.mkv"))
    assert "its sound was left out. warpcli retime" in said and tracks("fast.mkv", "attachment")
    assert times("fast.mkv") == pytest.approx(np.arange(5) / 50) and not tracks("fast.mkv", "audio")


@pytest.mark.parametrize(("fps", "timecode"), [(25, "01:00:00:20"), (60, "01:00:00:48"), ("60000/1001", "01:00:00;48")])
def test_a_drop_frame_timecode_at_a_new_rate(cli, fps, timecode):
    ffmpeg(f"{PICTURES} -r 30000/1001 -frames 3 -timecode '01:00:00;24' clip.mov")
    said = warnings(cli("shift", "clip.mov", *STILL, "--fps", fps, "-o", "out.mov"))
    assert ["became a plain one" in line for line in said] == [True] * (";" not in timecode)
    assert tags(picture("out.mov"))["timecode"] == timecode


def test_gaps_of_one_tick_of_a_coarse_clock_are_no_rounding(cli):
    ffmpeg(f"{CLOCK} -vf 'select=mod(n\\,3)' -vsync passthrough -video_track_timescale 25 -bf 0 clip.mp4")
    assert "evened out" in cli("shift", "clip.mp4", *STILL, "-o", "a.y4m").err


@pytest.mark.parametrize(("rate", "name"), [(240, "a.mkv"), (300, "a.mkv"), (240, "-video_track_timescale 600 a.mov")])
def test_a_steady_rate_on_a_coarse_clock(cli, rate, name):
    ffmpeg(f"{PICTURES} -vf fps={rate} -t 0.1 {name}")
    assert not warnings(cli("shift", name.split()[-1], *STILL, "-o", "b.y4m"))
