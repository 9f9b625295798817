import csv
import json
import math
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import SAMPLES, contents, uniform_flow, write_flows
from warpcli import io, strips

UNKNOWN = (np.nan, np.nan)
TREE = ("ours", "true", "-r", "--mask", "masks")
# Of the job that `tree` writes.
TOTALS = {
    "epe": (2 * 1 + 2 + 4 * 6) / 7,
    "epe_mean_over_frames": (1 + 2 + 6) / 3,
    "epe_matched": (1 + 2 + 6) / 3,
    "epe_unmatched": (1 + 3 * 6) / 4,
    "over_3px_percent": 400 / 7,
    "density_percent": 700 / 8,
    "frames": 3,
}


def scores(cli, *arguments):
    return json.loads(cli("flow", "eval", *arguments, "--json").out)


def holds(found, expected):
    return {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.fixture
def tree(cli):
    """Two sequences whose truth stands still. Only the first pixel of each frame is matched."""
    for name, errors in {"alley/1": [1, 1], "alley/2": [2, np.nan], "cave/1": [6, 6, 6, 6]}.items():
        for top in ("ours", "true", "masks"):
            Path(top, name).parent.mkdir(parents=True, exist_ok=True)
        io.write_flow(f"ours/{name}.flo", [[(error, 0) for error in errors]])
        io.write_flow(f"true/{name}.flo", uniform_flow(1, len(errors)))
        io.write_image(f"masks/{name}.png", np.uint8([[0] + [255] * (len(errors) - 1)]))


def test_speed_bands_shares_and_density(cli):
    # The true lengths are 0, 9.5, 10, 40 and 40.5, and the errors 1, 3, 5, 6 and 0.5.
    io.write_flow("true.flo", [[(0, 0), (9.5, 0), (6, 8), (0, -40), (40.5, 0), (1, 1), UNKNOWN]])
    io.write_flow("ours.flo", [[(0, 1), (12.5, 0), (3, 4), (0, -46), (40, 0), UNKNOWN, (1, 1)]])
    expected = {
        "epe": 3.1,
        "epe_s0_10": 2,
        "epe_s10_40": 5.5,
        "epe_s40_plus": 0.5,
        "s10_40_pixels": 2,
        "over_1px_percent": 60,
        "over_3px_percent": 40,
        "over_5px_percent": 20,
        "density_percent": 500 / 6,
        "truth_pixels": 6,
    }
    found = scores(cli, "ours.flo", "true.flo")
    assert holds(found, expected) and holds(found["per_frame"][0], expected) and "epe_matched" not in found
    lines = [line.split() for line in cli("flow", "eval", "ours.flo", "true.flo").out.splitlines()]
    assert ["EPE", "3.1000"] in lines and ["s10-40", "5.500"] in lines and ["density", "83.33%"] in lines


def test_an_empty_estimate_has_no_score_but_counts_against_density(cli):
    write_flows("true", [1, 2])
    write_flows("ours", [1], u=2)
    write_flows("ours", [2], u=np.nan)
    found = scores(cli, "ours", "true")
    assert holds(found, {"epe": 2, "epe_mean_over_frames": 2, "density_percent": 50, "epe_s40_plus": None})
    assert holds(found["per_frame"][1], {"epe": None, "density_percent": 0})


@pytest.mark.parametrize(
    ("mask", "matched", "unmatched"),
    [
        (np.uint8([[0, 100, 255]]), 1.5, 6),
        (np.uint8([[0, 1, 1]]), 1, 4),
        (np.uint16([[(0, 0, 65535), (0, 0, 0), (0, 0, 0)]]), 4, 1),
        (np.uint8([[0, 0, 0]]), 3, None),
        (np.uint8([[(255, 255, 255, alpha) for alpha in (0, 0, 255)]]), 1.5, 6),
        (np.uint8([[(0, 0, 0, alpha) for alpha in (0, 0, 255)]]), 1.5, 6),
        (np.uint8([[(level, level, level, level) for level in (0, 0, 1)]]), 1.5, 6),
        (np.uint8([[(level, level, level, 255 - level) for level in (0, 0, 255)]]), 1.5, 6),
        (np.uint8([[(0, 0, 0, 255)] * 3]), 3, None),
    ],
)
def test_white_is_unmatched(cli, mask, matched, unmatched):
    io.write_flow("ours.flo", [[(1, 0), (2, 0), (6, 0)]])
    io.write_flow("true.flo", uniform_flow(1, 3))
    io.write_image("mask.png", mask)
    found = scores(cli, "ours.flo", "true.flo", "--mask", "mask.png")
    assert holds(found, {"epe": 3, "epe_matched": matched, "epe_unmatched": unmatched})


def test_one_truth_or_mask_for_many_is_told(cli):
    write_flows("true", [1, 2])
    write_flows("ours", [1, 2])
    io.write_image("mask.png", np.eye(6, 8, dtype=np.uint8))
    assert "0001.flo is one file, so it serves for every" in cli("flow", "eval", "ours", "true/0001.flo").err
    assert "mask.png is one file" in cli("flow", "eval", "ours", "true", "--mask", "mask.png").err
    assert "warning" not in cli("flow", "eval", "ours/0001.flo", "true/0001.flo", "--mask", "mask.png").err


@pytest.mark.parametrize("name", ["{:04}.flo", "ours_{}.flo"])
def test_a_sequence_is_never_scored_against_another(cli, refused, name):
    for u, (true, ours, renamed) in enumerate(zip("abc", "bcd", "xyz", strict=True)):
        write_flows(f"true/{true}/flow", [1, 2], u=u)
        write_flows(f"ours/{ours}/flow", [1, 2], name=name)
        write_flows(f"others/{ours}/guess", [1, 2], name=name)
        write_flows(f"renamed/{renamed}", [1, 2], name=name, u=u)
    assert "true: has no sequence to go with ours/d/flow" in refused("flow", "eval", "ours", "true", "-r")
    assert "with others/d/guess" in refused("flow", "eval", "others/*/guess/*.flo", "true/*/flow/*.flo")
    assert holds(scores(cli, "renamed", "true", "-r"), {"frames": 6, "epe": 0})


def test_a_photo_in_place_of_a_mask_is_told(cli):
    photo, flow = SAMPLES / "frame_a.png", SAMPLES / "flow_ab.flo"
    for command in (("flow", "eval", flow, flow, "--mask"), ("warp", photo, flow, "--occlusion")):
        assert "the mask is mostly grey or coloured" in cli(*command, photo).err


def test_masks_go_with_the_truth(cli, refused):
    write_flows("true", [1, 2, 3])
    write_flows("ours", [2, 3])
    write_flows("renamed", [7, 8, 9])
    Path("masks").mkdir()
    for number in range(10):  # each has as many white pixels as its number
        io.write_image(f"masks/{number:04}.png", np.uint8(np.arange(48).reshape(6, 8) < number))

    def used(*arguments):
        return [frame["unmatched_pixels"] for frame in scores(cli, *arguments)["per_frame"]]

    assert used("renamed", "true", "--mask", "masks") == [1, 2, 3]
    assert used("renamed", "true", "--mask", "masks/000[456].png") == [4, 5, 6]
    assert used("renamed", "true", "--mask", "masks/0005.png") == [5, 5, 5]
    assert used("renamed", "true/0002.flo", "--mask", "masks") == [2, 2, 2]
    Path("masks/0001.png").unlink()
    assert used("ours", "true", "--mask", "masks") == [2, 3]
    assert "masks/0001.png: is missing" in refused("flow", "eval", "renamed", "true", "--mask", "masks")
    io.write_image("small.png", np.zeros((2, 2), np.uint8))
    error = refused("flow", "eval", "renamed/0007.flo", "true/0001.flo", "--mask", "small.png")
    assert "small.png: is 2x2, but true/0001.flo is 8x6" in error


def test_each_sequence_has_a_row(cli, tree):
    found = scores(cli, *TREE)
    alley, cave = found["per_sequence"]
    assert holds(found, TOTALS)
    assert holds(alley, {"sequence": "alley", "epe": 4 / 3, "epe_mean_over_frames": 1.5, "density_percent": 75})
    assert holds(cave, {"sequence": "cave", "epe": 6, "unmatched_pixels": 3, "frames": 1})
    lines = cli("flow", "eval", *TREE).out.splitlines()
    assert [line.split()[:3] for line in lines[-3:]] == [
        ["alley", "1.3333", "1.5000"],
        ["cave", "6.0000", "6.0000"],
        ["all", "4.0000", "3.0000"],
    ]
    assert max(map(len, lines)) <= 80


def test_a_range_and_a_shard_total_their_own_frames(cli, tree):
    assert holds(scores(cli, *TREE, "--frames", 1), {"epe": 26 / 6, "epe_mean_over_frames": 3.5, "frames": 2})
    assert holds(scores(cli, *TREE, "--shard", "1/2"), {"epe": 2, "density_percent": 50, "frames": 1})
    assert holds(scores(cli, *TREE, "--shard", "3/4"), {"epe": None, "epe_matched": None, "frames": 0})


def test_totals_include_what_resume_keeps(cli, tree):
    whole = scores(cli, *TREE)
    scores(cli, *TREE, "-o", "errors", "--shard", "0/2")
    assert scores(cli, *TREE, "-o", "errors", "--resume") == whole | {"per_frame": whole["per_frame"][1:2]}
    assert scores(cli, *TREE, "-o", "errors", "--resume") == whole | {"per_frame": []}
    second = scores(cli, *TREE, "-o", "errors", "--resume", "--frames", 1, "--shard", "1/2")
    assert second["per_sequence"] == whole["per_sequence"][1:]
    io.write_image("masks/cave/1.png", np.uint8([[0, 0, 0, 0]]))
    assert scores(cli, *TREE, "-o", "errors", "--resume")["unmatched_pixels"] == 1


def test_a_frame_whose_record_lacks_a_score_is_scored_again(cli, tree):
    job = ("ours", "true", "-r", "-o", "errors", "--resume")
    whole, pictures = scores(cli, *job), contents("errors")
    (journal,) = Path("errors").glob(".warpcli-resume-*")
    records = [json.loads(line) for line in journal.read_text().split("\n")[1:]]
    for record in records:
        if record["output"] == "cave/1.png":
            record["metrics"] = {name: record["metrics"][name] for name in list(record["metrics"])[:4]}
    journal.write_text("".join(f"\n{json.dumps(record)}" for record in records))
    assert scores(cli, *job, "--timings", "t.json") == whole | {"per_frame": whole["per_frame"][2:]}
    assert holds(json.loads(Path("t.json").read_text()), {"epe": 3, "over_5px_percent": 100 / 3})
    assert contents("errors") == pictures and scores(cli, *job)["per_frame"] == []


def test_timings_have_every_score(cli, tree):
    cli("flow", "eval", *TREE, "--timings", "t.csv")
    rows = list(csv.DictReader(Path("t.csv").read_text().splitlines()))
    assert list(rows[0])[8:12] == ["epe", "fl_percent", "angle_deg", "valid_pixels"]
    assert [row["epe_unmatched"] for row in rows] == ["1.0", "", "6.0"]


def test_strips_leave_no_trace(cli, monkeypatch):
    random = np.random.default_rng(0)
    ours, true = random.normal(0, 20, (2, 11, 9, 2))
    true[:2], ours[5, 3] = np.nan, np.nan
    io.write_flow("ours.flo", ours)
    io.write_flow("true.png", true)
    io.write_image("mask.png", random.integers(2, size=(11, 9), dtype=np.uint8))

    def results(folder):
        cli("flow", "show", "true.png", "-o", f"{folder}/colour.png")
        found = scores(cli, "ours.flo", "true.png", "--mask", "mask.png", "-o", f"{folder}/errors.png")
        return {name: value for name, value in found.items() if not name.startswith("per_")}, contents(folder)

    at_once, pictures = results("whole")
    monkeypatch.setattr(strips, "_PIXELS", 18)
    assert results("strips") == (pytest.approx(at_once, rel=1e-12), pictures)


def test_sintels_own_mask(cli, data):
    ours, true = (data / f"sintel/flow/alley_1/frame_000{number}.flo" for number in (1, 2))
    masks = data / "sintel/occlusions/alley_1"
    flows = [io.read_flow(path).reshape(-1, 2).tolist() for path in (ours, true)]
    errors = np.array(list(map(math.dist, *flows)))
    occluded, is_slow = io.read_image(masks / "frame_0002.png").ravel() == 255, np.hypot(*np.transpose(flows[1])) < 10
    expected = {
        "epe_matched": errors[~occluded].mean(),
        "epe_unmatched": errors[occluded].mean(),
        "epe_s0_10": errors[is_slow].mean(),
        "over_1px_percent": 100 * np.mean(errors > 1),
    }
    assert holds(scores(cli, ours, true, "--mask", masks), expected)


def test_timings_on_stdout_send_the_table_to_stderr(cli):
    io.write_flow("one.flo", np.ones((4, 5, 2), np.float32))
    run = cli("flow", "eval", "one.flo", "one.flo", "--timings", "-")
    assert json.loads(run.out)["epe"] == 0 and "EPE" in run.err
