"""The default model, as a photographer would judge it."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch

from recipes import auto as recipe
from recipes import score
from tests.enhance.pictures import as_bytes, enhanced, exposed, hues_and_saturations, scene, turn, write_scenes
from tests.helpers import noise
from warpcli.enhance import metering, model_files, tone
from warpcli.enhance.looks import view_of
from warpcli.flow.metrics import psnr
from warpcli.ops.bilateral import Slice
from warpcli.ops.engine import open_engine

GOOD = scene()


@pytest.mark.parametrize(("stops", "gain_db"), [(-5, 10), (-2.5, 8), (2, 2)])
def test_a_wrong_exposure_is_corrected(cli, device, stops, gain_db):
    shot, good = as_bytes(exposed(GOOD, stops)), as_bytes(GOOD)
    assert psnr(enhanced(cli, shot, "--device", device), good) > psnr(shot, good) + gain_db


def test_a_good_picture_is_left_close_to_itself(cli):
    assert np.median([psnr(enhanced(cli, scene(seed)), as_bytes(scene(seed))) for seed in range(5)]) > 30


@pytest.mark.parametrize("subject", [np.s_[24:, 36:92], np.s_[30:74, 47:81]], ids=["large", "small"])
def test_a_dark_subject_before_a_window_is_lifted_and_the_view_is_kept(cli, subject):
    shot = 0.7 + 0.3 * scene(1)
    shot[subject] = exposed(GOOD, -4)[subject]
    out = enhanced(cli, shot) / 255
    assert out[subject].mean() > 2 * shot[subject].mean()
    assert abs(out[:20].mean() - shot[:20].mean()) < 0.08 and out[:20].std() > 0.6 * shot[:20].std()


def test_a_tone_is_treated_by_its_surroundings(cli):
    shot = np.hstack([exposed(GOOD, -4), exposed(scene(1), -0.5)])
    shot[40:48, 30:38] = shot[40:48, 210:218] = 0.3
    out = enhanced(cli, shot).astype(int)
    assert out[44, 34, 0] > out[44, 214, 0] + 3


@pytest.mark.parametrize(("dark", "bright"), [(0.05, 0.9), (0.1, 0.6), (0.08, 0.25), (0.7, 0.95)])
def test_an_edge_gets_no_halo(cli, dark, bright):
    shot = np.where(np.arange(256)[:, None] < 150, dark, bright) * np.ones((128, 1, 3))
    shot[:32] *= 0.5 + scene(0, 32, 256)
    row = enhanced(cli, shot)[100, :, 1].astype(int)
    assert np.ptp(row[:150]) <= 4 and np.ptp(row[150:]) <= 4


@pytest.mark.parametrize("seed", range(8))
def test_whatever_the_network_says_no_hue_turns_and_no_tones_cross(seed):
    random = np.random.default_rng(seed)
    model = tone.ToneModel({name: random.normal(0, 0.2, shape) for name, shape in tone.shapes().items()})
    picture = exposed(scene(seed), random.uniform(-4, 1))
    grid = model.look(model.read(view_of(picture, model.view_side))).grid
    colours = noise((96, 128, 3), np.float32, seed)
    out = Slice.run(open_engine("cpu", 1), colours, None, grid, True, form="gains")
    assert turn(out, colours)[np.ptp(colours, axis=2) > 0.05].max() < 0.1 and -1e-6 <= out.min() < out.max() < 1.01
    for strength in (0.5, 1, 1.5, 100):
        cells = tone.with_strength(grid, strength)[..., 5:6, 9:10]
        ramp = Slice.run(open_engine("cpu", 1), np.linspace(0, 1, 999)[None], None, cells, True, form="gains")[0]
        assert ramp[0] == 0 and np.diff(ramp).min() > -1e-6 and ramp.max() < 1 + 1e-5


def test_a_strength_over_1_goes_further_and_clips_nothing(cli):
    for stops, way in ((-3, 1), (1.5, -1)):
        shot = as_bytes(exposed(0.9 * GOOD, stops))
        full, more = (enhanced(cli, shot, "--strength", strength) for strength in (1, 2))
        assert way * (more.mean() - full.mean()) > 8 and more[shot.max(2) > 20].max(1).min() > 0
        assert more[shot.max(2) < 240].max() < 255


@pytest.mark.parametrize("stops", [-3, 0, 1])
def test_a_sky_stays_blue_and_black_stays_black(cli, stops):
    shot = GOOD.copy()
    shot[:40], shot[-8:, :20] = np.linspace((0.25, 0.45, 0.8), (0.55, 0.7, 0.88), 40)[:, None], 0
    out = enhanced(cli, shot := as_bytes(exposed(shot, stops)))
    assert turn(out, shot)[:40].max() < 3 and not out[-8:, :20].any()


def test_a_night_sky_stays_dark(cli):
    sky = (0.02, 0.03, 0.05) + 0.02 * noise((96, 128, 3), float) + noise((96, 128, 1), float, 1) ** 200
    assert np.median(enhanced(cli, sky)) < 1.5 * 255 * np.median(sky)


@pytest.mark.parametrize("level", [0, 1, 60, 128, 253])
def test_a_blank_frame_is_left_as_it_is(cli, level):
    shot = level + noise((96, 128, 3)) % 3
    assert np.array_equal(enhanced(cli, shot), shot)


def test_black_bars_and_clear_pixels_do_not_count_as_shadows(cli):
    shot = as_bytes(exposed(scene(0, 192, 256), -1.5))
    alone, margins = enhanced(cli, shot), ((48, 48), (0, 0), (0, 0))
    assert psnr(enhanced(cli, np.pad(shot, margins))[48:-48], alone) > 30
    cut_out = np.pad(np.dstack([shot, np.full(shot.shape[:2], 255, np.uint8)]), ((96, 0), (0, 0), (0, 0)))
    assert psnr(enhanced(cli, cut_out)[96:, :, :3], alone) > 28


@pytest.mark.parametrize("model", ["auto", "levels", "detail"])
def test_keep_colour(cli, device, model):
    shot = (exposed(GOOD * np.float32([1, 0.85, 0.65]), -2) * 65535).astype(np.uint16)
    free, kept = (enhanced(cli, shot, "--model", model, "--device", device, *o) for o in ([], ["--keep-colour"]))
    (_, before), (_, after) = map(hues_and_saturations, (shot, kept))
    is_coloured = (before > 0.1) & (kept.max(2) > 3000)
    assert turn(kept, shot)[is_coloured].max() < 0.5 and np.abs(after - before)[is_coloured].max() < 0.002
    assert kept.mean() == pytest.approx(free.mean(), rel=0.1) and not np.array_equal(kept, free)


def test_the_recipe_trains_what_the_command_runs():
    state = safetensors.numpy.load_file(model_files.BUNDLED["auto"])
    for stops in (-5, -2, 2):
        shot = exposed(scene(0, 128, 128), stops)
        values = metering.Sample(shot).measures()
        for layer in range(3):
            values = state[f"{layer}.weight"] @ (values.clip(0) if layer else values) + state[f"{layer}.bias"]
        trained, _ = recipe.corrected(torch.from_numpy(values)[None], torch.from_numpy(shot).view(1, -1, 3))
        reading = (model := tone.ToneModel(state)).read(shot)
        grid = model.look(replace(reading, local=0 * reading.local)).grid
        run = Slice.run(open_engine("cpu", 1), shot, None, grid, True, form="gains")
        np.testing.assert_allclose(trained.view(shot.shape), run, atol=1e-3)


def test_the_recipe_makes_a_model(cli):
    write_scenes("photos", 2)
    write_scenes("panoramas", 2, "exr", lambda picture: picture**4)
    recipe.main("photos", "panoramas", "own.safetensors", "30")
    shot = exposed(GOOD, -4)
    assert enhanced(cli, shot, "--model", "own.safetensors").mean() > 1.3 * 255 * shot.mean()


def test_on_made_scenes_with_every_fault(cli, monkeypatch):
    write_scenes("photos", 15)
    write_scenes("panoramas", 15, "exr", lambda picture: picture**4)
    monkeypatch.setattr(score, "_DRAWS", 8)
    scores = score.score("auto", "photos", "panoramas")
    assert np.median(scores.pop("as they are")[:, 1]) >= 30
    for case, rows in scores.items():
        assert np.diff(rows.mean(0)) >= (3 if case == "flat" or "bright" in case else 6), case


def test_on_scenes_that_it_never_saw(data):
    scores = score.score("auto", str(data / "photos"), str(data / "hdri"))
    assert np.median(scores.pop("as they are")[:, 1]) >= 30
    for case, rows in scores.items():
        assert np.diff(rows.mean(0)) >= (3 if case == "flat" or "bright" in case else 6), case
