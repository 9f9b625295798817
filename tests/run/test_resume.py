"""Nothing is lost: kills, a full disk, resuming and shards."""

import contextlib
import errno
import json
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest

from tests.helpers import contents, noise, run_python, start_python, write_frames
from tests.run.videos import noise_frame, write_video
from warpcli import io
from warpcli.enhance.model_files import BUNDLED
from warpcli.run import auto
from warpcli.run.resume import Journal

WARP = ("warp", "frames", "flow.flo")


def write_job(count, size):
    Path("frames").mkdir()
    for number in range(count):
        io.write_image(f"frames/{number}.png", noise((*size, 3), seed=number))
    io.write_flow("flow.flo", 3 * noise((*size, 2), "float32"))


def redone(cli, *options):
    timings = json.loads(cli(*WARP, "--resume", "--timings", "-", *options).out)
    return [Path(frame["output"]).name for frame in timings["per_frame"]]


def start_midway(*options):
    """Starts the job in two processes, and returns once it has a new output."""
    before = len(list(Path("out").glob("*.png")))
    process = start_python("-m", "warpcli", *WARP, "-o", "out", "--mask", "masks", "--resume", "-j", 2, *options)
    while process.poll() is None and len(list(Path("out").glob("*.png"))) == before:
        time.sleep(0.001)
    return process


def workers_of(process):
    return [int(pid) for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()]


def litter():
    return [*Path().rglob("*.partial"), *Path().rglob("*.claim")]


def test_thirty_kills_lose_and_damage_nothing_and_leave_no_worker(cli):
    write_job(600, (100, 150))
    cli(*WARP, "-o", "whole", "--mask", "whole masks")
    expected, chance, killed = contents("whole"), random.Random(0), 0
    for turn in range(30):
        process = start_midway()
        time.sleep(chance.uniform(0, 0.005))
        workers = workers_of(process) if process.poll() is None else []
        victim = chance.choice(workers) if workers and turn % 3 == 0 else process.pid
        with contextlib.suppress(ProcessLookupError):
            os.kill(victim, signal.SIGKILL)
        err = process.communicate(timeout=60)[1]  # a worker that lived on would hold the pipe open
        killed += len(workers) == 2 and process.returncode != 0
        assert process.returncode != 1 or ("was killed (Killed)" in err and "Traceback" not in err), err
        assert contents("out").items() <= expected.items()
    cli(*WARP, "-o", "out", "--mask", "masks", "--resume")
    assert killed and contents("out") == expected and contents("masks") == contents("whole masks")
    assert not litter()


@pytest.mark.parametrize("times", [1, 40])
def test_ctrl_c(cli, times):
    write_job(300, (200, 300))
    process = start_midway()
    for _ in range(times):
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        time.sleep(0.0005)
    err = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "Traceback" not in err and "Exception" not in err
    assert times > 1 or ("--resume" in err and not litter())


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


@pytest.mark.parametrize("kept", [0, 1, 30, 120])
def test_a_record_that_a_full_disk_cut_does_not_block_the_job(cli, refused, kept):
    write_job(3, (6, 8))
    cli(*WARP, "-j", 1)
    (records,) = Path("frames_warped").glob(".warpcli-resume-*")
    records.write_bytes(records.read_bytes()[: records.read_bytes().rindex(b"\n") + 1 + kept])
    assert redone(cli) == ["2.png"] and redone(cli) == []


def test_no_output_stands_without_its_whole_record(cli):
    write_job(20, (2, 2))
    limited = "import resource as r, warpcli.cli as c; r.setrlimit(r.RLIMIT_FSIZE, (1000, 1000)); c.main()"
    cli(*WARP, "-o", "compiled")
    # Without -B, the limit would cut short any bytecode that Python wrote.
    assert "file too large" in run_python("-B", "-c", limited, *WARP, "-j", 1, status=1)[1]
    (records,) = Path("frames_warped").glob(".warpcli-resume-*")
    made = len(contents("frames_warped"))
    assert 0 < made == records.read_text().count("}}") and len(redone(cli)) == 20 - made


@pytest.mark.parametrize(
    "command",
    [
        "shift frames --by 1,0 -o frames/shifted_%d.png",
        "shift frames/*.png --by 1,0 -o frames/shifted_%d.png",
        "shift . -r --by 1,0 -o shifted_%d.png",
        "warp frames flow.flo -o out --mask frames/mask_%d.png",
        "flow estimate frames -o frames/flow_%d.png",
        "flow convert . -o . --to npy",
    ],
)
def test_outputs_that_lie_beside_their_inputs_resume(cli, command):
    write_job(3, (6, 8))
    first = json.loads(cli(*command.split(), "--timings", "-").out)["per_frame"]
    whole = contents(".")
    Path(first[-1]["output"]).unlink()
    assert json.loads(cli(*command.split(), "--resume", "--timings", "-").out)["frames"] == 1
    os.utime(first[0]["source"], ns=(0, 0))
    cli(*command.split(), "-y")
    assert contents(".") == whole


def test_what_an_earlier_job_made_is_still_an_input(cli, refused):
    write_job(2, (6, 8))
    cli(*WARP)
    assert "is also an input" in refused("shift", "frames_warped", "--by", "1,0", "-y", "-o", "frames_warped/%d.png")
    write_frames("frames_warped", [1], name="cover.png")
    assert "is also an input" in refused("shift", "frames_warped", "--by", "1,0", "-y", "-o", "frames_warped/%d.png")
    for again in (["-y"], ["--resume"]):  # the same options do not make it the same job
        error = refused("warp", "frames_warped", "flow.flo", "-o", "frames_warped/%d.png", *again)
        assert "is also an input" in error
    assert "3 frames" in cli("shift", "frames_warped", "--by", "1,0", "-o", "frames_warped/again_%d.png").err


@pytest.mark.parametrize(
    "command", ["warp frames shared.flo", "enhance frames --model shared.st", "shift shared.mkv --by 1,0"]
)
def test_a_shared_input_that_is_replaced_midway_leaves_nothing_stale(cli, monkeypatch, command):
    write_job(4, (6, 8))
    for name, model, seed in (("shared", "auto", 1), ("other", "detail", 2)):
        io.write_flow(f"{name}.flo", noise((6, 8, 2), "float32", seed))
        shutil.copy(BUNDLED[model], f"{name}.st")
        write_video(f"{name}.mkv", [noise_frame(seed=seed + 10 * index) for index in range(4)])
    append = Journal.append

    def append_and_replace(*arguments):
        append(*arguments)
        for other in Path().glob("other.*"):
            other.replace(other.with_stem("shared"))

    monkeypatch.setattr(Journal, "append", append_and_replace)
    assert "changed while the job ran" in cli(*command.split(), "-o", "out", "-j", 1).err
    stale = contents("out")
    cli(*command.split(), "-o", "out", "--resume")
    cli(*command.split(), "-o", "fresh")
    assert contents("out") == contents("fresh") and not contents("out").items() & stale.items()
