import json
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import SAMPLES
from tests.run.videos import frames_of
from warpcli import io, nn
from warpcli.bench import cases, measure, recoding, whole_jobs


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(cases, "_BATCH_PIXELS", {"cpu": 5000, "cuda": 5000})
    monkeypatch.setattr(measure, "_COPY_BYTES", 1 << 20)


def test_every_op_is_timed_beside_its_peers(cli, device):
    results = json.loads(cli("bench", "--size", "96x64", "--device", device, "--json", "--plot", "chart.png").out)
    ops = ("warp", "slice", "shift", "splat", "correlation")
    assert [case["op"] for case in results["cases"]] == [f"{op}{way}" for op in ops for way in ("", " backward")]
    warp = results["cases"][0]
    assert list(warp["seconds"]) == ["warpcli", "torch", *(["cv2.remap"] if device == "cpu" else [])]
    assert warp["bytes"] == 96 * 64 * 4 * (3 + 2 + 3) and io.read_image("chart.png").std() > 0


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "bfloat16"])
def test_the_table(cli, dtype):
    out = cli("bench", "--size", "96x64", "--dtype", dtype, "--channels-last", "--device", "cpu").out
    assert "of copy" in out and ("backward" in out) == ("float" in dtype)


def test_a_gradient_of_zero_is_not_taken_for_a_wrong_one(cli):
    assert "splat backward" in cli("bench", "--op", "splat", "--size", "1x1", "--device", "cpu").out


def test_correlation_takes_floats(cli):
    assert "takes floats" in cli("bench", "--op", "correlation", "--dtype", "uint8", status=2).err


def test_a_wrong_result_is_not_timed(refused, monkeypatch):
    monkeypatch.setattr(nn, "flow_warp", lambda image, flow: image * 1)
    assert "differs from torch's" in refused("bench", "--op", "warp", "--size", "960x64")


@pytest.fixture
def small_jobs(monkeypatch):
    monkeypatch.setattr(whole_jobs, "JOBS", [whole_jobs.JOBS[n]._replace(size=(64, 48)) for n in (0, 3, 4)])
    monkeypatch.setattr(whole_jobs, "_ROUNDS", 1)


def test_whole_jobs_are_timed_beside_their_codecs(cli, small_jobs):
    rows = json.loads(
        cli("bench", "--jobs", "--length", "0.001", "--photos", SAMPLES, "--device", "cpu", "--json").out
    )["jobs"]
    assert [row["job"] for row in rows] == ["warp PNG 64x48", "enhance JPEG 64x48", "warp H.264 64x48"]
    assert all(row["frames"] == 2 and set(row["seconds"]) == {"codecs", "warpcli"} for row in rows)


def test_a_job_that_fails_gives_its_own_error(cli, small_jobs):
    err = cli("bench", "--jobs", "--only", "png", "--length", "0.001", "--device", "cuda:99", status=1).err
    assert err.startswith("error: --device cuda:99")


def test_the_floor_recodes_every_frame(cli, small_jobs):
    _, photos, video = (whole_jobs._write_inputs(job, 5, _new(job.suffix[1:]))[0] for job in whole_jobs.JOBS)
    recoding.recode_video(video, Path("out.mp4"))
    recoding.recode_picture(photos / "00004.jpg", Path("out.jpg"))
    assert len(frames_of("out.mp4")) == 5
    assert np.abs(io.read_image("out.jpg").astype(int) - io.read_image(photos / "00004.jpg")).mean() < 2


def _new(name):
    Path(name).mkdir()
    return Path(name)


@pytest.mark.parametrize("words", ["--jobs --op warp", "--only PNG", "--jobs --only nothing"])
def test_options_for_ops_and_for_jobs_do_not_mix(cli, words):
    assert words.split()[-2] in cli("bench", *words.split(), status=2).err
