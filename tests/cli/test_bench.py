import json

import pytest

from warpcli import io, nn
from warpcli.bench import cases, measure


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
