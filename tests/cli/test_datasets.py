"""Small scenes with known flows, laid out as the public datasets are. NumPy alone gives the scores to expect."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.scenes import Scene, psnr
from warpcli import flow, io

# It moves by whole pixels, so that warping it takes no interpolation.
SCENE = Scene(pan=(-3, 1), square=(9, 7))
TIMES = range(3)


def middlebury(truth):
    """Gives the flow's name and where it is known. Here an unknown vector is a huge one."""
    known = np.random.default_rng(0).random(truth.shape[:2]) > 0.02
    write_flo("flow10.flo", np.where(known[..., None], truth, 1.67e9))
    return "flow10.flo", known


def kitti(truth):
    """A scanner saw a quarter of the pixels. Red and green count 64ths of a pixel, and blue says which."""
    known = np.random.default_rng(0).random(truth.shape[:2]) > 0.75
    pixels = np.dstack([truth * 64 + 2**15, known]) * known[..., None]
    cv2.imwrite("000010_10.png", pixels[..., ::-1].astype(np.uint16))
    return "000010_10.png", known


def tartanair(truth):
    np.save("000380_000381_flow.npy", truth)
    return "000380_000381_flow.npy", np.ones(truth.shape[:2], bool)


LAYOUTS = pytest.mark.parametrize("layout", [middlebury, kitti, tartanair])


def write_flo(name, vectors):
    Path(name).write_bytes(b"PIEH" + np.array(vectors.shape[1::-1], "<i4").tobytes() + vectors.astype("<f4").tobytes())


def sources(time):
    """Where each pixel is in the next frame, and whether that is inside it."""
    place = np.indices(SCENE.size) + SCENE.flow(time).astype(int).transpose(2, 0, 1)[::-1]
    inside = place.clip(0, np.reshape(SCENE.size, (2, 1, 1)) - 1)
    return tuple(inside), (place == inside).all(0)


def occluded(time):
    place, is_inside = sources(time)
    return ~is_inside | (SCENE.mask(time + 1)[place] & ~SCENE.mask(time))


def frame(time):
    """With grain, so that no warp is perfect."""
    return SCENE.frame(time) + np.random.default_rng(time).integers(0, 6, (*SCENE.size, 3), np.uint8)


def psnrs(time, known=True):
    """Before the warp and after it."""
    place, is_inside = sources(time)
    first, second, scored = frame(time), frame(time + 1), is_inside & known
    return psnr(second[scored], first[scored]), psnr(second[place][scored], first[scored])


def printed(result):
    return json.loads(result.out)


@pytest.fixture(autouse=True)
def pair(cli):
    io.write_image("first.png", frame(0))
    io.write_image("second.png", frame(1))


@pytest.fixture
def sintel(cli):
    """Its last frame has no flow and no mask."""
    for folder in ("clean", "flow", "occlusions"):
        Path(folder, "alley_1").mkdir(parents=True)
    for time in range(len(TIMES) + 1):
        name = f"alley_1/frame_{time + 1:04}"
        io.write_image(f"clean/{name}.png", frame(time))
        if time in TIMES:
            write_flo(f"flow/{name}.flo", SCENE.flow(time))
            cv2.imwrite(f"occlusions/{name}.png", occluded(time) * np.uint8(255))


@LAYOUTS
def test_a_warp_is_scored_where_the_flow_is_known_and_stays_inside(cli, device, layout):
    name, known = layout(SCENE.flow(0))
    found = printed(cli("warp", "second.png", name, "--target", "first.png", "--timings", "-", "--device", device))
    assert (found["psnr_before_db"], found["psnr_after_db"]) == pytest.approx(psnrs(0, known), abs=0.01)


@LAYOUTS
def test_the_best_preset_finds_the_flow(cli, device, layout):
    name, known = layout(SCENE.flow(0))
    estimate = flow.estimate(frame(0), frame(1), preset="best", device=device)
    errors = np.linalg.norm(estimate - SCENE.flow(0), axis=2)
    assert np.median(errors) < 0.1 and errors.mean() < 1
    assert flow.epe(estimate, io.read_flow(name)) == pytest.approx(errors[known].mean(), abs=1e-4)
    cli("flow", "estimate", "first.png", "second.png", "--preset", "best", "--device", device)
    found = printed(cli("flow", "eval", "first_flow.flo", name, "--json"))
    assert found["epe"] == pytest.approx(errors[known].mean(), abs=1e-4)


@LAYOUTS
def test_only_known_vectors_are_scored(cli, layout):
    name, known = layout(SCENE.flow(0) / 2)
    io.write_flow("zero.flo", np.zeros((*SCENE.size, 2)))
    lengths = np.linalg.norm(SCENE.flow(0)[known].astype(float) / 2, axis=1)
    found = printed(cli("flow", "eval", "zero.flo", name, "--json"))
    assert [found[key] for key in ("epe", "fl_percent", "angle_deg", "valid_pixels")] == pytest.approx(
        [lengths.mean(), 100 * np.mean(lengths > 3), np.degrees(np.arctan(lengths)).mean(), known.sum()], abs=1e-4
    )
    assert printed(cli("flow", "info", name, "--json"))["unknown_percent"] == pytest.approx(100 * np.mean(~known))


def test_a_truth_with_no_valid_pixel_has_no_score(cli):
    cv2.imwrite("none.png", np.full((*SCENE.size, 3), (0, 2**15, 2**15), np.uint16))
    assert printed(cli("flow", "eval", "none.png", "none.png", "--json"))["epe"] is None


def test_sintels_tree_is_warped(cli, sintel, device):
    result = cli("warp", "clean", "flow", "-r", "--target", "clean", "--timings", "-", "--device", device)
    found = [(each["psnr_before_db"], each["psnr_after_db"]) for each in printed(result)["per_frame"]]
    np.testing.assert_allclose(found, [psnrs(time) for time in TIMES], atol=0.01)
    assert "pace" in result.err and "\x1b" not in result.err


def test_sintels_occluded_pixels_are_blanked_and_not_scored(cli, sintel):
    inputs = ("clean/alley_1/frame_0003.png", "flow/alley_1/frame_0002.flo", "--target", "clean/alley_1/frame_0002.png")
    result = cli("warp", *inputs, "--occlusion", "occlusions/alley_1/frame_0002.png", "-o", "out.png", "--timings", "-")
    (_, with_them), (_, without) = psnrs(1), psnrs(1, ~occluded(1))
    assert printed(result)["psnr_after_db"] == pytest.approx(without, abs=0.01) and without > with_them + 3
    assert np.array_equal(io.read_image("out.png").any(2), ~occluded(1))


def test_sintels_mask_is_found_by_the_truths_name(cli, sintel):
    ours, true = (f"flow/alley_1/frame_000{number}.flo" for number in (1, 2))
    errors, is_slow = np.linalg.norm(SCENE.flow(0) - SCENE.flow(1), axis=2), ~SCENE.mask(1)
    expected = {
        "epe_matched": errors[~occluded(1)].mean(),
        "epe_unmatched": errors[occluded(1)].mean(),
        "epe_s0_10": errors[is_slow].mean(),
        "over_1px_percent": 100 * np.mean(errors > 1),
    }
    found = printed(cli("flow", "eval", ours, true, "--mask", "occlusions/alley_1", "--json"))
    assert {name: found[name] for name in expected} == pytest.approx(expected)
