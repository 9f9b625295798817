import json
import signal
import time
from pathlib import Path

import av
import numpy as np
import pytest

from tests.helpers import contents, start_python, write_flows, write_frames
from tests.run.videos import CENTRES, PATCHES, STILL, colours_of, frames_of, sound_of, write_clip
from tests.video.programs import PICTURES, TONE, ffmpeg
from warpcli import io


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm", ".mov"])
def test_variable_timestamps_and_sound_are_kept(cli, suffix):
    write_clip("clip.mp4", times=[0, 40, 50, 200, 233, 390], sound="aac")
    err = cli("shift", "clip.mp4", *STILL, "-o", f"out{suffix}").err
    times = np.array([frame.time for frame in frames_of(f"out{suffix}")])
    np.testing.assert_allclose(times - times[0], [0, 0.04, 0.05, 0.2, 0.233, 0.39], atol=1e-6)
    if suffix == ".webm":
        assert "the sound became libopus" in err and len(sound_of("out.webm")) >= 20
    else:
        assert sound_of(f"out{suffix}") == sound_of("clip.mp4")


@pytest.mark.parametrize(
    ("layout", "matrix", "full", "written"),
    [
        ("yuv420p", 1, False, "yuv420p"),
        ("yuv444p", 6, False, "yuv420p"),
        ("yuv420p", 2, False, "yuv420p"),
        ("yuv420p", 1, True, "yuvj420p"),
        ("yuv420p10le", 9, False, "yuv420p10le"),
    ],
)
def test_colours_and_depth_are_kept(cli, layout, matrix, full, written):
    write_clip("clip.mp4", layout=layout, matrix=matrix, full=full)
    assert ("some players" in cli("shift", "clip.mp4", *STILL).err) == ("10" in layout)
    before, after = frames_of("clip.mp4")[0], frames_of("clip_shifted.mp4")[0]
    assert (after.format.name, after.colorspace) == (written, matrix)
    np.testing.assert_allclose(colours_of(after), colours_of(before), atol=2.5)
    cli("shift", "clip.mp4", *STILL, "-o", "frames")
    still = io.read_image("frames/000001.png")
    assert still.dtype == (np.uint16 if "10" in layout else np.uint8)
    np.testing.assert_allclose(still[CENTRES] / (np.iinfo(still.dtype).max / 255), PATCHES[CENTRES], atol=2.5)


@pytest.mark.parametrize("turn", [(90,), (180,), (-90,), (0, True), (0, False, True), (90, True), (-90, True)])
def test_rotation(cli, turn):
    write_clip("clip.mp4", turn=turn)
    cli("shift", "clip.mp4", *STILL, "-o", "frames/%02d.png")
    upright = np.flip(
        np.rot90(PATCHES, turn[0] // 90), [axis for axis, on in zip((1, 0), turn[1:], strict=False) if on]
    )
    assert np.median(np.abs(io.read_image("frames/01.png") - upright.astype(int)).max(2)) < 3
    assert np.abs(io.read_image("frames/01.png") - upright.astype(int))[::47, ::47].max() < 5
    cli("shift", "clip.mp4", *STILL)
    before, after = frames_of("clip.mp4")[0], frames_of("clip_shifted.mp4")[0]
    assert bytes(after.side_data["DISPLAYMATRIX"]) == bytes(before.side_data["DISPLAYMATRIX"])
    np.testing.assert_allclose(colours_of(after), colours_of(before), atol=2.5)


def test_n_minus_one_flows_give_as_many_frames(cli, refused):
    write_clip("clip.mp4")
    write_flows("flows", range(9), (48, 64))
    timings = json.loads(cli("warp", "clip.mp4", "flows", "--target", "clip.mp4", "--timings", "-").out)
    assert [frame.time for frame in frames_of("clip_warped.mp4")] == pytest.approx(np.arange(9) / 25)
    assert timings["frames"] == 9 and 40 < timings["psnr_after_db"] < 60  # each frame is a level brighter
    Path("flows/0008.flo").unlink()
    assert "flows/0008.flo: is missing. 10 frames and 8 flows" in refused("warp", "clip.mp4", "flows", "-y")


def test_a_videos_backward_flows_pair_with_the_frame_before(cli):
    write_clip("clip.mp4")
    write_flows("flows", range(2, 11), (48, 64))
    assert "clip.mp4 (frame 1) + flows/0002.flo -> out/000002.png" in cli("warp", "clip.mp4", "flows", "-o", "out").err


@pytest.mark.parametrize("options", ["-o out.avi", "-o out.avi --codec mjpeg", "-o out.mp4 --codec mpeg4"])
def test_old_formats_get_the_colours_and_the_rate_that_players_assume(cli, options):
    write_clip("clip.ts", full=True, sound="aac")
    cli("shift", "clip.ts", *STILL, *options.split())
    with av.open(options.split()[1]) as container:
        assert (container.streams.video[0].frames, container.streams.video[0].average_rate) == (10, 25)
        # These codecs lose up to 5 levels here. A wrong range or matrix costs 10 or more.
        np.testing.assert_allclose(colours_of(next(container.decode(video=0))), PATCHES[CENTRES], atol=6)


def test_frames_to_video(cli, refused):
    Path("frames").mkdir()
    for number in range(3):
        io.write_image(f"frames/{number}.png", PATCHES)
    cli("shift", "frames", *STILL, "-o", "out:1.mp4", "--fps", "29.97", "--crf", 10)
    frames = frames_of("file:out:1.mp4")
    assert frames[2].time == pytest.approx(2002 / 30000) and frames[0].colorspace == 1
    np.testing.assert_allclose(colours_of(frames[0]), PATCHES[CENTRES], atol=2)
    cli("shift", "frames", *STILL, "-o", "exact.mkv", "--codec", "ffv1")
    cli("shift", "exact.mkv", *STILL, "-o", "back")
    assert np.array_equal(io.read_image("back/000003.png"), PATCHES)
    cli("shift", "exact.mkv", *STILL, "-o", "again.avi")
    assert len(frames_of("again.avi")) == 3
    for options, message in (
        ("-o a.mp4 --codec nothing", "no video encoder 'nothing'"),
        ("-o a.webm --codec h264", "cannot hold libx264"),
        ("-o a.mp4 --shard 0/2", "cannot be sharded"),
    ):
        assert message in refused("shift", "frames", *STILL, *options.split())


def test_odd_sizes_are_kept_and_mixed_ones_refused(cli, refused):
    write_frames("frames", [1, 2], (17, 33))
    assert "odd size of 33x17" in cli("shift", "frames", *STILL, "-o", "odd.mp4").err
    assert [(frame.width, frame.height) for frame in frames_of("odd.mp4")] == [(33, 17)] * 2
    write_frames("frames", [3], (16, 32))
    assert "frame 3 is 32x16, but the first is 33x17" in refused("shift", "frames", *STILL, "-o", "mixed.mp4")


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("b.mp4", {"movflags": "faststart"}), ("c.mkv", {}), ("d.ts", {})]
)
@pytest.mark.parametrize("kept", [0.02, 0.6, 0.97])
def test_a_cut_video_is_an_error(cli, refused, name, options, kept):
    write_clip(name, range(0, 4000, 40), **options)
    assert "100 frames" in cli("shift", name, *STILL, "-o", "whole.mp4").err
    data = Path(name).read_bytes()
    Path(name).write_bytes(data[: int(len(data) * kept) | 1])
    assert f"{name}: is cut short" in refused("shift", name, *STILL)


def test_a_killed_video_starts_again(cli):
    write_clip("clip.mp4", range(0, 60000, 40), sound="aac")
    cli("shift", "clip.mp4", *STILL, "-o", "whole.mp4")
    process = start_python("-m", "warpcli", "shift", "clip.mp4", *STILL)
    while process.poll() is None and not list(Path().glob(".*.partial")):
        time.sleep(0.001)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    assert not Path("clip_shifted.mp4").exists()
    cli("shift", "clip.mp4", *STILL, "--resume")
    assert Path("clip_shifted.mp4").read_bytes() == Path("whole.mp4").read_bytes() and not list(
        Path().glob(".*.partial")
    )
    assert "1,500 frames that an earlier run finished" in cli("shift", "clip.mp4", *STILL, "--resume").err


def test_a_videos_frames_can_be_sharded(cli):
    write_clip("clip.mp4")
    cli("shift", "clip.mp4", *STILL, "-o", "whole")
    for shard in ("1/2", "0/2"):
        cli("shift", "clip.mp4", *STILL, "-o", "shards", "--shard", shard)
    assert len(contents("whole")) == 10 and contents("shards") == contents("whole")


def test_a_long_clip_keeps_its_frames_and_its_sound(cli):
    ffmpeg(f"{PICTURES}:s=294x240:d=6.72 {TONE}:d=6.72 -c:v libx264 -preset veryfast -ac 2 -ar 44100 clip.mp4")
    check_168_frames_and_their_sound(cli, "clip.mp4")


def test_a_real_clip_keeps_its_frames_and_its_sound(cli, data):
    check_168_frames_and_their_sound(cli, data / "video/with_audio.mp4")


def check_168_frames_and_their_sound(cli, clip):
    cli("shift", clip, "--by", "2,0", "-o", "out.mp4")
    assert [frame.time for frame in frames_of("out.mp4")] == [frame.time for frame in frames_of(clip)]
    assert len(frames_of("out.mp4")) == 168 and sound_of("out.mp4") == sound_of(clip)
