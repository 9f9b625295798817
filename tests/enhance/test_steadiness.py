"""A video's correction in time."""

from pathlib import Path

import numpy as np
import pytest

from tests.enhance.pictures import as_bytes, enhanced, exposed, scene
from tests.helpers import contents
from warpcli import io

RATE = 10
GOOD, DARK, OTHER = scene(), exposed(scene(), -4), scene(1)


def played(cli, frames, *options, rate=RATE):
    Path("frames").mkdir(exist_ok=True)
    for n, frame in enumerate(frames):
        io.write_image(f"frames/{n:03}.ppm", as_bytes(frame))
    cli("shift", "frames", "--by", "0,0", "-o", "clip.mkv", "--codec", "ffv1", "--fps", rate, "-y")
    cli("enhance", "clip.mkv", "-o", "out", "--to", "ppm", "-y", *options)
    return np.array([io.read_image(Path("out", name)) for name in contents("out")], float)


def levels(frames):
    return frames.mean((1, 2, 3))


def with_square(frame, left=10):
    frame = frame.copy()
    frame[5:35, left : left + 29] = 1  # 7% of it
    return frame


@pytest.mark.parametrize(("model", "rate", "start"), [("auto", 10, 1), ("auto", 30, 40), ("levels", 10, 12)])
def test_a_bright_object_does_not_move_the_background(cli, device, model, rate, start):
    frames = [DARK] * start + [with_square(DARK, 10 + 60 * n // rate) for n in range(rate)] + [DARK] * (3 * rate)
    out = played(cli, frames, "--model", model, "--device", device, rate=rate)
    assert levels(out)[0] > 2 * 255 * DARK.mean() and np.abs(out - out[0])[:, 35:].max() <= 3


def test_a_small_subject_that_moves_on_black_keeps_its_correction(cli):
    frames = np.zeros((40, *DARK.shape), np.float32)
    for n, frame in enumerate(frames):
        frame[30:54, 5 + 2 * n :][:, :28] = DARK[:24, :28]
    out = played(cli, frames)
    assert np.abs(np.diff(out.sum((1, 2, 3)) / DARK[:24, :28].size)).max() < 4


def test_a_flash_leaves_no_trace(cli):
    out = played(cli, [DARK] * 8 + [GOOD] + [DARK] * 8)
    assert np.ptp(np.delete(levels(out), 8)) < 1 and levels(out)[8] < 160


def test_a_pan_keeps_its_correction(cli):
    wide = exposed(scene(2, 96, 384), -3)
    out = played(cli, [wide[:, 6 * n :][:, :128] for n in range(40)])
    assert np.abs((out[1:, :, :-6] - out[:-1, :, 6:]).mean((1, 2, 3))).max() < 1.5


def test_a_change_of_light_is_followed_over_seconds(cli):
    stops = np.interp(np.arange(8 * RATE) / RATE, [1, 3], [0, -4])
    out = levels(played(cli, [exposed(GOOD, own) for own in stops]))
    assert out[3 * RATE] < 0.6 * out[-1] and np.diff(out).max() < 6
    assert out[-1] == pytest.approx(enhanced(cli, DARK).mean(), abs=1)


@pytest.mark.parametrize("model", ["auto", "levels"])
@pytest.mark.parametrize("seconds", [0.01, 2])
def test_more_light_washes_nothing_out_and_does_not_pump(cli, model, seconds):
    stops = np.interp(np.arange(7 * RATE) / RATE, [0.95, 0.95 + seconds], [-4, 0])
    out = levels(played(cli, [exposed(GOOD, own) for own in stops], "--model", model))
    assert out.max() < max(out[0], out[-1]) + 25 and np.diff(out[stops == 0]).max() < 1


def test_a_large_passer_by_does_not_move_the_background(cli):
    passing = DARK.copy()
    passing[:, :56] = 0.5 + 0.4 * OTHER[:, :56]
    out = played(cli, [DARK] * 5 + [passing] * RATE + [DARK] * 25)
    assert np.abs(out - out[0])[:, :, 80:].max() <= 3


def test_a_bright_object_on_the_first_frames_hardly_sets_the_correction(cli):
    out = played(cli, [with_square(DARK)] * RATE + [DARK] * (4 * RATE))
    assert np.ptp(levels(out[:, 35:])) <= 3


@pytest.mark.parametrize("model", ["auto", "levels"])
@pytest.mark.parametrize("stops", [-4, 0, 2])
def test_a_fade_out_stays_a_fade(cli, model, stops):
    shares = np.interp(np.arange(30), [5, 20], [1, 0])
    out = levels(played(cli, [share * exposed(GOOD, stops) for share in shares], "--model", model))
    assert np.abs(out - shares * out[0]).max() < 8 and out[20:].max() < 2


@pytest.mark.parametrize("shot", [GOOD, DARK], ids=["good", "dark"])
def test_a_long_fade_out_never_stalls(cli, shot):
    shares = np.interp(np.arange(105), [2, 102], [1, 0])
    out = levels(played(cli, [share * shot for share in shares]))
    assert (out < shares * out[0] + 12).all() and np.diff(out).max() < 1


@pytest.mark.parametrize("seconds", [1, 3, 5])
@pytest.mark.parametrize("shot", [GOOD, DARK], ids=["good", "dark"])
def test_a_fade_in_stays_a_fade(cli, shot, seconds):
    shares = np.interp(np.arange((seconds + 4) * RATE) / RATE, [0.3, 0.3 + seconds], [0, 1])
    out = levels(played(cli, [share * shot for share in shares]))
    assert out[0] == 0 and out[3 + seconds * RATE // 2] < 0.6 * out[-1] and out.max() < 1.1 * out[-1]
    assert out[-1] == pytest.approx(enhanced(cli, shot).mean(), abs=2)


@pytest.mark.parametrize(
    ("first", "second", "late"),
    [(DARK, OTHER, 0), (OTHER, DARK, 0), (DARK, exposed(OTHER, -3), 0), (0 * DARK, DARK, 1)],
    ids=["to bright", "to dark", "both dark", "from black"],
)
def test_a_cut_starts_afresh(cli, first, second, late):
    out = played(cli, [first] * 8 + [second] * 4)
    assert np.abs(out[8 + late :] - enhanced(cli, second)).max() <= 1


def test_shards_and_ranges_give_the_frames_of_the_whole(cli):
    played(cli, [exposed(GOOD, -n / 20) for n in range(70)])
    for part in ("--shard 0/2 --frames 1-59", "--shard 1/2 --frames 1-59", "--frames 60-"):
        cli("enhance", "clip.mkv", "-o", "parts", "--to", "ppm", *part.split())
    assert contents("parts") == contents("out")
