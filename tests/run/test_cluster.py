"""Against a real scheduler and its workers, on loopback."""

import contextlib
import json
import os
import signal
import socket
import time
from pathlib import Path

import pytest
from PIL import Image

from tests.helpers import contents, start_python
from tests.run.test_resume import WARP, write_job
from tests.run.videos import write_moving
from tests.scenes import Scene
from warpcli.run import cluster

distributed = pytest.importorskip("distributed")


@pytest.fixture
def dask(cli):
    """Starts a scheduler, and gives its address and a way to start workers."""
    with contextlib.ExitStack() as stack:

        def start(*arguments):
            process = start_python(
                "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
            )
            stack.callback(process.communicate)
            stack.callback(process.kill)
            return process

        def add_workers(count, *options):
            workers = [start("worker", address, "--nthreads", 1, "--no-nanny", *options) for _ in range(count)]
            with distributed.Client(address) as client:
                client.wait_for_workers(count, timeout=120)
            return workers

        scheduler, file = start("scheduler", "--port", 0, "--scheduler-file", "scheduler.json"), Path("scheduler.json")
        while not (file.exists() and file.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        add_workers.scheduler = scheduler
        yield address, add_workers


def start_job(address, outputs, *options):
    """Returns once it has written this many."""
    job = start_python("-m", "warpcli", *WARP, "--scheduler", address, "--device", "cpu", *options)
    while job.poll() is None and len(list(Path("frames_warped").glob("*.png"))) < outputs:
        time.sleep(0.005)
    assert job.poll() is None, job.communicate()
    return job


def test_a_worker_is_killed_midway(cli, dask):
    address, add_workers = dask
    write_job(200, (200, 300))
    cli(*WARP, "-o", "whole", "--device", "cpu")
    victim, _ = add_workers(2)
    job = start_job(address, 20, "--timings", "-")
    os.kill(victim.pid, signal.SIGKILL)
    out, err = job.communicate(timeout=200)
    assert job.returncode == 0 and json.loads(out)["frames"] == 200, err
    assert contents("frames_warped") == contents("whole") and not list(Path().rglob("*.partial"))

    Path("frames/5.png").write_text("broken")
    assert "5.png: is not an image" in cli(*WARP, "--scheduler", address, "--resume", status=1).err


def test_warnings_and_a_video_reach_across_and_a_scheduler_dies(cli, dask):
    address, add_workers = dask
    Path("elsewhere").mkdir()
    with contextlib.chdir("elsewhere"):
        add_workers(1)
    write_job(300, (200, 300))
    Image.new("P", (300, 200)).save("frames/0.gif", save_all=True, append_images=[Image.new("L", (300, 200), 9)])
    Path("frames/0.png").unlink()
    for out in ("first", "second"):
        assert "0.gif: holds several pictures" in cli(*WARP, "--scheduler", address, "--frames", "0-3", "-o", out).err
    write_moving("clip.mp4", "libx264", {"g": "10"})
    cli("enhance", "clip.mp4", "-o", "here/%d.png", "--device", "cpu")
    cli("enhance", "clip.mp4", "-o", "there/%d.png", "--device", "cpu", "--scheduler", address)
    assert contents("there") == contents("here")
    assert "150 frames that an earlier run" in cli("enhance", "clip.mp4", "-o", "there/%d.png", "--resume").err

    job = start_job(address, 5)
    add_workers.scheduler.kill()
    err = job.communicate(timeout=200)[1]
    assert job.returncode == 1 and err.endswith("the scheduler was lost. Start it again, and add --resume\n"), err
    assert "Traceback" not in err


def test_no_workers_and_a_worker_that_cannot_see_the_files(cli, dask, monkeypatch):
    address, add_workers = dask
    write_job(2, (6, 8))
    monkeypatch.setattr(cluster, "_CONNECT_S", 2)
    assert "has no workers" in cli(*WARP, "--scheduler", address, status=1).err
    Path("blind.py").write_text(
        "import os\nos.access = lambda p, *a, access=os.access, **k: 'frames' not in str(p) and access(p, *a, **k)"
    )
    add_workers(1, "--preload", "blind.py")
    error = cli(*WARP, "--scheduler", address, status=1).err
    assert "frames/0.png: worker tcp://127.0.0.1" in error and "cannot see" in error


def test_a_scheduler_that_does_not_answer(refused, monkeypatch):
    write_job(2, (6, 8))
    monkeypatch.setattr(cluster, "_CONNECT_S", 1)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"tcp://127.0.0.1:{mute.getsockname()[1]}"
        assert f"{address}: no Dask scheduler answers" in refused(*WARP, "--scheduler", address)


def test_jobs_that_span_time_give_what_one_machine_gives(cli, dask):
    address, add_workers = dask
    add_workers(2)
    Scene(pan=(2, 1)).write("pan", range(6))
    Scene(pan=(2, 1)).write_flows(6)
    for job in (
        "retime pan --speed 1/3 --device cpu",
        "propagate pan/0003.png pan --at 3 --device cpu",
        "flow chain forward",
    ):
        cli(*job.split(), "-o", f"here/{job[0]}")
        cli(*job.split(), "-o", f"there/{job[0]}", "--scheduler", address)
    assert contents("there") == contents("here")
