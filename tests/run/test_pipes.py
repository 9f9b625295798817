"""YUV4MPEG2 on stdin and stdout."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.helpers import ROOT, contents, write_flows, write_frames
from tests.run.videos import STILL, frames_of, noise_frame, planes_of, write_clip, write_video


@pytest.fixture
def piped(cli):
    """Runs a command with a file as its stdin."""

    def run(name, *arguments, **options):
        kept = os.dup(0)
        with Path(name).open("rb") as file:
            os.dup2(file.fileno(), 0)
        try:
            return cli(*arguments, **options)
        finally:
            os.dup2(kept, 0)
            os.close(kept)

    write_video("clip.y4m", [noise_frame(seed=seed) for seed in range(6)], "rawvideo")
    return run


def start(*arguments):
    command, environment = (
        [sys.executable, "-m", "warpcli", *arguments],
        {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])},
    )
    return subprocess.Popen(command, stdin=-1, stdout=-1, stderr=-1, env=os.environ | environment)


@pytest.mark.parametrize("layout", ["yuv420p", "yuv422p10le", "gray"])
def test_samples_pass_through_a_pipe_as_they_are(cli, layout):
    write_video("clip.y4m", [noise_frame(layout, seed=seed) for seed in range(5)], "rawvideo")
    data = Path("clip.y4m").read_bytes()
    out, err = start("shift", "-", *STILL, "-o", "-").communicate(data)
    assert b"5 frames to stdout" in err and b"warning" not in err and os.listdir() == ["clip.y4m"]  # noqa: PTH208
    assert out.partition(b"\n")[2] == data.partition(b"\n")[2] and out.split()[:4] == data.split()[:4]


def test_frames_come_out_while_the_pipe_is_open_and_ctrl_c_ends_the_wait(cli):
    write_video("clip.y4m", [noise_frame(seed=seed) for seed in range(3)], "rawvideo")
    with start("enhance", "-", "-o", "-") as process:
        process.stdin.write(Path("clip.y4m").read_bytes())
        process.stdin.flush()
        assert process.stdout.read(2 * 48 * 64 * 3 // 2).startswith(b"YUV4MPEG2 W64 H48")
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, b"")


@pytest.mark.parametrize(
    "header", ["F30000:1001 It A32:27 C420paldv", "F25:1 Ib A1:1 C420mpeg2 XCOLORRANGE=FULL", "F1:2 Ip A0:0 C420jpeg"]
)
def test_a_header_comes_out_as_it_went_in(piped, header):
    Path("in").write_bytes(f"YUV4MPEG2 W5 H3 {header}\nFRAME\n".encode() + bytes(range(27)))
    piped("in", "shift", "-", *STILL, "-o", "out.y4m")
    assert Path("out.y4m").read_bytes() == Path("in").read_bytes()


def test_ctrl_c_while_no_one_reads(cli):
    write_clip("clip.mp4", range(0, 8000, 40))
    with start("shift", "clip.mp4", *STILL, "-o", "-") as process:
        process.stdout.read(1)
        time.sleep(0.5)  # for the pipe to fill
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130


def test_a_reader_that_leaves_ends_the_job_quietly(cli):
    write_clip("clip.mp4", range(0, 8000, 40), matrix=2)
    with start("shift", "clip.mp4", *STILL, "-o", "-") as process:
        process.stdout.close()
        assert process.wait(60) == 1 and not process.stderr.read()


@pytest.mark.parametrize(
    "command",
    [
        "enhance {} -o out",
        "enhance {} -o out --frames 3-4",
        "enhance {} -o out --frames 4- --shard 1/2",
        "warp {} flows/0001.flo -o out/%02d.png",
        "warp {} flows -o out",
        "warp {} flows --splat -o out",
        "flow estimate {} -o out --preset fast",
        "shift {} --by 1,0 -o out/video.mkv --frames 2-",
    ],
)
def test_a_pipe_gives_what_its_file_gives(cli, piped, command):
    write_flows("flows", range(1, 6), (48, 64), u=1.5)
    cli(*command.format("clip.y4m").split())
    Path("out").rename("expected")
    piped("clip.y4m", *command.format("-").split())
    assert contents("out") == contents("expected") != {}


def test_a_pipes_outputs_destroy_nothing(piped):
    write_frames("out", [50_000], name="{:06}.png")
    assert "out/050000.png: already exists" in piped("clip.y4m", "shift", "-", *STILL, "-o", "out", status=1).err
    write_flows(".", [1], (48, 64))
    error = piped("clip.y4m", "warp", "-", "0001.flo", "--target", "out/050000.png", "-o", "out", "-y", status=1).err
    assert "out/050000.png: is also an input" in error
    assert "is also an input" in piped("clip.y4m", "shift", "-", *STILL, "-o", "clip.y4m", "-y", status=1).err
    piped("clip.y4m", "shift", "-", *STILL)
    assert len(frames_of("stdin_shifted.mp4")) == 6


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda data: b"", "", "stdin: is empty"),
        (lambda data: b"<html>" * 99, "", "stdin: is not valid YUV4MPEG2"),
        (lambda data: data[: data.index(b"FRAME")], "", "stdin: has no whole frame"),
        (lambda data: data[:-100], "", "stdin: is cut short in frame 6"),
        (lambda data: data[:200], "", "stdin: has no whole frame"),
        (lambda data: data, "--frames 9-", "stdin: ends after 6 frames"),
        (lambda data: data, "--max-pixels 100", "over the limit of 100"),
    ],
)
def test_bad_pipes(piped, change, options, message):
    Path("bad").write_bytes(change(Path("clip.y4m").read_bytes()))
    assert message in piped("bad", "shift", "-", *STILL, "-o", "out.mp4", *options.split(), status=1).err
    assert sorted(path.name for path in Path().iterdir()) == ["bad", "clip.y4m"]


@pytest.mark.parametrize(
    "command",
    [
        "shift clip.y4m --by 0,0 -o - --timings -",
        "warp clip.y4m flow.flo -o - --mask -",
        "flow info flow.flo --json --timings -",
        "flow eval flow.flo flow.flo --json --timings -",
        "flow convert flow.flo -o -",
        "fit a.png b.png -o -",
        "train a b -o -",
        "flow info -",
        "shift - --by 0,0 -o out --resume",
    ],
)
def test_bad_usage_of_the_streams(piped, command):
    result = piped("clip.y4m", *command.split(), status=2)
    assert not result.out and [path.name for path in Path().iterdir()] == ["clip.y4m"]


def test_what_a_y4m_cannot_hold_is_named(cli):
    write_clip("clip.mp4", times=[0, 40, 50, 200], sound="aac", turn=(90,))
    err = cli("shift", "clip.mp4", *STILL, "-o", "out.y4m").err
    assert all(words in err for words in ("sound was left out", "evened out", "colour tags"))
    assert planes_of("out.y4m")[0].shape == (64, 48)
