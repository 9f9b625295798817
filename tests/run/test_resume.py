"""Nothing is lost: kills, a full disk, resuming and shards."""

import errno
import json
import os
import random
import signal
import time
from pathlib import Path

import pytest

from tests.helpers import contents, noise, start_python, write_frames
from warpcli import io
from warpcli.run import device as auto

WARP = ("warp", "frames", "flow.flo")


def write_job(count, size):
    Path("frames").mkdir()
    for number in range(count):
        io.write_image(f"frames/{number}.png", noise((*size, 3), seed=number))
    io.write_flow("flow.flo", 3 * noise((*size, 2), "float32"))


def redone(cli, *options):
    timings = json.loads(cli(*WARP, "--resume", "--timings", "-", *options).out)
    return [Path(frame["output"]).name for frame in timings["per_frame"]]


def interrupt(how, delay_s):
    """Starts the job, and signals it soon after its first new output."""
    before = len(list(Path("out").glob("*.png")))
    process = start_python("-m", "warpcli", *WARP, "-o", "out", "--mask", "masks", "--resume", "-j", 2)
    while process.poll() is None and len(list(Path("out").glob("*.png"))) == before:
        time.sleep(0.001)
    time.sleep(delay_s)
    process.send_signal(how)
    return process.communicate()[1], process.returncode


def test_twenty_kills_lose_and_damage_nothing(cli):
    write_job(300, (200, 300))
    cli(*WARP, "-o", "whole", "--mask", "whole masks")
    expected, moments, killed = contents("whole"), random.Random(0), 0
    for _ in range(20):
        killed += interrupt(signal.SIGKILL, moments.uniform(0, 0.01))[1] == -signal.SIGKILL
        assert contents("out").items() <= expected.items()
    cli(*WARP, "-o", "out", "--mask", "masks", "--resume")
    assert killed and contents("out") == expected and contents("masks") == contents("whole masks")
    assert not list(Path().rglob("*.partial"))


def test_ctrl_c(cli):
    write_job(300, (200, 300))
    err, status = interrupt(signal.SIGINT, 0)
    assert status == 130 and "--resume" in err and "Traceback" not in err
    assert not list(Path().rglob("*.partial"))


def test_a_full_disk(cli, monkeypatch):
    write_job(6, (6, 8))
    write_bytes, room = Path.write_bytes, iter(range(3))

    def until_full(path, data):
        if path.suffix == ".partial" and path.parent.name == "frames_warped" and next(room, None) is None:
            write_bytes(path, data[:10])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write_bytes(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", until_full)
        assert "frames_warped/3.png: no space left" in cli(*WARP, "-j", 1, "--keep-going", status=1).err
    assert not list(Path().rglob("*.partial")) and redone(cli) == ["3.png", "4.png", "5.png"]


def test_resume_redoes_what_has_changed(cli):
    write_job(4, (6, 8))
    cli(*WARP)
    assert redone(cli) == []
    io.write_image("frames/0.png", noise((6, 8, 3), seed=9))
    Path("frames_warped/1.png").unlink()
    Path("frames_warped/2.png").write_bytes(b"cut")
    assert redone(cli) == ["0.png", "1.png", "2.png"]
    assert len(redone(cli, "--border", "edge")) == 4 and len(redone(cli)) == 4
    cli(*WARP, "-o", "whole")
    assert contents("frames_warped") == contents("whole")


def test_one_file_resumes_too_and_leaves_no_record_beside_it(cli):
    write_frames(".", [1])
    for offset, frames in (("1,0", 1), ("1,0", 0), ("2,0", 1)):
        assert (
            json.loads(cli("shift", "0001.png", "--by", offset, "--resume", "--timings", "-").out)["frames"] == frames
        )
    assert sorted(path.name for path in Path().iterdir()) == ["0001.png", "0001_shifted.png"]


def test_a_mask_is_not_taken_for_a_finished_frame(cli):
    write_job(1, (6, 8))
    cli("warp", "frames/0.png", "flow.flo", "--mask", "m.png")
    cli("warp", "frames/0.png", "flow.flo", "-o", "m.png", "--resume")
    assert Path("m.png").read_bytes() == Path("0_warped.png").read_bytes()


def test_numbered_outputs_inside_the_tree_and_their_timings_resume(cli):
    write_job(2, (6, 8))
    for frames in (2, 0):
        cli(*WARP, "-r", "-o", "frames/out/%04d.png", "--resume", "--timings", "t.json")
        assert json.loads(Path("t.json").read_text())["frames"] == frames


def test_the_score_covers_the_frames_that_were_kept(cli):
    write_job(4, (6, 8))
    scored = (*WARP, "--target", "frames", "--timings", "-", "--resume")
    whole = json.loads(cli(*scored).out)
    Path("frames_warped/1.png").unlink()
    assert json.loads(cli(*scored).out)["psnr_after_db"] == pytest.approx(whole["psnr_after_db"])


def test_auto_keeps_the_first_runs_device(cli, device, monkeypatch):
    write_job(4, (6, 8))
    first = json.loads(cli(*WARP, "--device", device, "--timings", "-").out)["device"]
    Path("frames_warped/1.png").unlink()
    monkeypatch.setattr(auto, "choose", lambda *_: "cuda:99")
    assert json.loads(cli(*WARP, "--resume", "--timings", "-").out)["device"] == first


def test_shards_give_the_same_bytes(cli, device):
    write_job(7, (20, 30))
    cli(*WARP, "-o", "whole", "--device", device, "-j", 1)
    for shard in range(3):
        cli(*WARP, "--shard", f"{shard}/3", "--device", device)
        assert len(contents("frames_warped")) == (3, 5, 7)[shard]
    assert contents("frames_warped") == contents("whole") and redone(cli) == []
    assert "0 frames" in cli(*WARP, "--shard", "8/9").err
    assert "--shard" in cli(*WARP, "--shard", "3/3", status=2).err
