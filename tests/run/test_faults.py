"""Rival jobs, worker processes, and a system that says no."""

import fcntl
import os
import signal
import stat
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import cv2
import imagecodecs
import pytest
from PIL import Image

from tests.helpers import SAMPLES, contents, made_from, run_python, start_python, write_frames
from tests.run.test_resume import WARP, litter, start_midway, write_job
from tests.run.videos import STILL, write_clip
from warpcli import io
from warpcli.cli import summary
from warpcli.io.files import make_folders


def test_a_second_job_on_the_same_files_is_refused_and_others_share_the_folder(cli, refused):
    write_job(400, (200, 300))
    with start_midway("--shard", "0/2") as first:
        os.killpg(first.pid, signal.SIGSTOP)
        try:
            Path("link").symlink_to("out")
            for rival in (
                "-o out",
                "-o link/%d.png --frames 398",
                "-o other --mask masks",
                "-o new/../out --shard 2/4",
            ):
                assert (
                    "another job is writing this file" in cli(*WARP, "--scale", 2, *rival.split(), "-y", status=1).err
                )
            assert "another job" in cli("shift", "frames/0.png", *STILL, "-o", "out/398.png", "-y", status=1).err
            cli(*WARP, "-o", "out", "--mask", "masks", "--shard", "1/2")
            cli("shift", "frames", *STILL, "-o", "out/still_%d.png", "--frames", "0-1")
        finally:
            os.killpg(first.pid, signal.SIGCONT)
        assert first.wait(120) == 0
    cli(*WARP, "-o", "whole")
    assert contents("whole").items() < contents("out").items() and not litter()


def test_a_workers_warnings_and_errors_reach_the_user(cli):
    write_frames("frames", range(1, 9))
    Image.new("P", (8, 6)).save("frames/0009.gif", save_all=True, append_images=[Image.new("L", (8, 6), 9)])
    for number in (3, 6):
        Path(f"frames/000{number}.png").write_text("broken")
    shift = ("-m", "warpcli", "shift", "frames", *STILL, "-j", 2)
    err = run_python(*shift, "-o", "a", status=1)[1]
    assert err.startswith("error: frames/0003.png: is not an image") and err.count("\n") == 1
    err = run_python(*shift, "-o", "b/%d.jpg", "--keep-going", status=1)[1]
    assert "warning: frames/0009.gif: holds several pictures" in err and "2 of 9 frames failed" in err
    assert err.index("0003.png") < err.index("0006.png") and len(contents("b")) == 7 and not litter()


@pytest.mark.parametrize(("name", "mode"), [("out.png", 0o600), ("out.png", 0o444), ("out.mp4", 0o660)])
def test_a_file_that_is_replaced_keeps_its_permissions(cli, name, mode):
    write_frames(".", [1])
    Path(name).touch()
    Path(name).chmod(mode)
    cli("shift", "0001.png", *STILL, "-o", name, "-y")
    assert Path(name).stat().st_size and stat.S_IMODE(Path(name).stat().st_mode) == mode


@pytest.mark.parametrize("module", ["typer", "numpy", "isal"])
def test_a_very_early_ctrl_c(cli, module):
    write_frames(".", [1])
    hook = f"lambda event, args: event == 'import' and args[0].startswith({module!r}) and os.kill(os.getpid(), 2)"
    program = f"import os, sys, warpcli.cli as c; sys.addaudithook({hook}); c.main()"
    assert run_python("-c", program, "shift", "0001.png", *STILL, status=130) == ("", "")


@pytest.mark.parametrize("source", ["frames", "clip.mp4"])
def test_far_too_many_at_a_time(cli, source):
    write_frames("frames", range(200), (48, 64, 3))
    write_clip("clip.mp4", range(0, 8000, 40))
    run_python("-m", "warpcli", "enhance", source, "-o", "out", "-j", 192)
    assert len(contents("out")) == 200


@pytest.mark.parametrize("granted", [0, 1])
def test_no_more_threads(cli, monkeypatch, granted):
    write_clip("clip.mp4")
    cli("enhance", "clip.mp4", "-o", "expected")
    start, left = threading.Thread.start, iter(range(granted))

    def start_if_granted(thread):
        if next(left, None) is None:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_if_granted)
    cli("enhance", "clip.mp4", "-o", "out", "-j", 4)
    cli("warp", SAMPLES / "frame_b.png", SAMPLES / "flow_ab.flo", "-j", 4)
    assert contents("out") == contents("expected")


def test_no_more_processes(cli):
    write_frames("frames", range(1, 9))
    program = "import os, warpcli.cli as c\ndef fork(): raise BlockingIOError(11, 'no')\nos.fork = fork; c.main()"
    run_python("-c", program, "shift", "frames", *STILL, "-j", 2)
    assert list(made_from("frames_shifted").values()) == list(range(1, 9))


@pytest.mark.parametrize("library", ["opencv", "the decoder"])
def test_a_library_runs_out_of_memory(cli, refused, monkeypatch, library):
    write_job(1, (6, 8))
    io.write_flow("flow.flo", [[(1, 1)]])
    Image.new("1", (8, 6)).save("frames/0.png")
    resize = cv2.resize
    if library == "opencv":
        monkeypatch.setattr(cv2, "resize", lambda *_, **__: resize(io.read_flow("flow.flo"), (2**29, 2**29)))
    else:
        monkeypatch.setattr(imagecodecs, "png_decode", lambda *_, **__: bytearray(2**60))
    assert "out of memory" in refused(*WARP, "--resize-flow")


@pytest.mark.parametrize("closing", ["2>&-", ">&- 2>&- <&-"])
def test_a_closed_stderr(cli, closing):
    write_frames("frames", [1, 2, 3])
    for name, status in (("frames", 0), ("missing", 1), ("--nonsense", 2)):
        command = ["sh", "-c", f'"$@" {closing}', "sh", sys.executable, "-m", "warpcli", "shift", name, *STILL]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        result = subprocess.run(command, capture_output=True, env=environment, check=False)
        assert (result.returncode, result.stdout) == (status, b"")
    assert list(made_from("frames_shifted").values()) == [1, 2, 3]


def test_a_stderr_that_no_one_reads(cli):
    write_frames("frames", [1, 2, 3])
    with start_python("-m", "warpcli", "shift", "frames", *STILL) as process:
        process.stderr.close()
        assert process.wait(60) == 0


def test_a_tree_of_1100_levels(cli, request):
    request.addfinalizer(partial(sys.setrecursionlimit, sys.getrecursionlimit()))
    sys.setrecursionlimit(1000)  # Python's default, which torch.compile raises for the rest of a process
    levels = "d/" * 1100
    try:
        make_folders(f"in/{levels}")
        write_frames(f"in/{levels}", [1])
        for options in ([], ["--resume"]):
            cli("shift", "in", "-r", *STILL, "-o", "out", *options)
        assert io.read_image(f"out/{levels}0001.png").max() == 10
        if sys.version_info < (3, 12):
            assert "too deep" in cli("shift", "in/**/*.png", *STILL, status=1).err
    finally:
        subprocess.run(["rm", "-rf", "in", "in_shifted", "out"], check=True)  # pytest's own clearing would recurse


def test_a_folder_that_another_program_has_locked(cli):
    write_frames("frames", [1])
    Path("out").mkdir()
    fcntl.flock(folder := os.open("out", os.O_RDONLY), fcntl.LOCK_EX)
    cli("shift", "frames", *STILL, "-o", "out")
    os.close(folder)
    assert made_from("out") == {"0001.png": 1}


def test_ctrl_c_that_the_shell_ignores_stays_ignored(cli):
    write_frames(".", [1])
    hook = "lambda event, args: event == 'import' and args[0] in ('numpy', 'isal') and os.kill(os.getpid(), 2)"
    program = f"import os, signal, sys, warpcli.cli as c; signal.signal(2, signal.SIG_IGN); sys.addaudithook({hook})"
    run_python("-c", f"{program}; c.main()", "shift", "0001.png", *STILL)
    assert Path("0001_shifted.png").exists()


def test_a_failed_frame_keeps_no_buffer(cli, monkeypatch):
    write_frames("frames", [1])
    Path("frames/0001.png").write_bytes(Path("frames/0001.png").read_bytes()[:-20])
    monkeypatch.setattr(summary, "show", lambda report, _: errors.append(report.outcomes[0].error))
    errors = []
    cli("shift", "frames", *STILL, "--keep-going", status=1)
    assert "0001.png: is a damaged" in str(errors[0]) and not (errors[0].__traceback__ or errors[0].__context__)
