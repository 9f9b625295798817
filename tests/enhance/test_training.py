import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.helpers import SAMPLES
from warpcli import io
from warpcli.enhance import model_files, pairs, training
from warpcli.flow.metrics import psnr

PHOTO = io.read_image(SAMPLES / "frame_a.png")
TRAIN = ("train", "in", "out", "-o", "look.safetensors")


def look(image):
    return (image * np.float32([0.9, 0.6, 0.4])).round().astype(image.dtype)


@pytest.fixture(autouse=True)
def folders(cli, monkeypatch):
    monkeypatch.setattr(pairs, "_LARGEST_SIDE", 64)
    monkeypatch.setattr(training, "_STEPS_PER_SCORE", {"cpu": 2, "cuda": 20})
    for folder in ("in", "out"):
        Path(folder).mkdir()
    for index in range(5):
        image = cv2.resize(np.roll(PHOTO, 50 * index, 1), (40 + 9 * index, 50))
        io.write_image(f"in/{index}.png", image)
        io.write_image(f"out/{index}.tif" if index else "out/0.png", look(image if index else image * np.uint16(257)))


def state():
    return model_files.read_model("look.safetensors").state


def test_a_look_is_learnt(cli, device):
    assert "on 1 held-out pair" in cli(*TRAIN, "--steps", 60, "--device", device).err
    cli("enhance", SAMPLES / "frame_b.png", "--model", "look.safetensors", "-o", "result.png")
    other = io.read_image(SAMPLES / "frame_b.png")
    assert psnr(io.read_image("result.png"), look(other)) > psnr(other, look(other)) + 10


@pytest.mark.parametrize("guide", ["curves", "pointwise"])
def test_a_stopped_run_resumes_to_the_same_model(cli, refused, monkeypatch, guide):
    options = (*TRAIN, "--steps", 6, "--guide", guide, "--device", "cpu")
    cli(*options)
    unbroken, step = state(), training.Trainer._step

    def stopping(trainer, *arguments):
        if trainer.progress.step == 3:
            raise KeyboardInterrupt
        step(trainer, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(training.Trainer, "_step", stopping)
        cli(*options, "-y", status=130)
    assert "already exists" in refused(*options)
    assert "other pairs or options" in refused(*options, "--resume", "--seed", 1)
    assert "other pairs or options" in refused("train", "in", "in", *options[3:], "--resume")
    cli(*options, "--resume")
    assert all(np.array_equal(value, unbroken[name]) for name, value in state().items())


def test_a_run_that_is_killed_between_its_first_model_and_its_first_checkpoint_resumes(cli, refused, monkeypatch):
    options, write = (*TRAIN, "--steps", 6, "--device", "cpu"), model_files.write

    def killed_at_a_checkpoint(path, kind, *arguments, **notes):
        if kind == model_files.CHECKPOINT:
            raise KeyboardInterrupt
        write(path, kind, *arguments, **notes)

    cli(*options)
    unbroken = state()
    with monkeypatch.context() as patch:
        patch.setattr(model_files, "write", killed_at_a_checkpoint)
        cli(*options, "-y", status=130)
    assert not Path("look.safetensors.checkpoint").exists()
    assert "is not from a run like this one" in refused(*options, "--resume", "--seed", 1)
    cli(*options, "--resume")
    assert all(np.array_equal(value, unbroken[name]) for name, value in state().items())


def test_a_loss_that_turns_nan_keeps_the_last_good_model(cli, monkeypatch):
    step = training.Trainer._step

    def poisoned(trainer, batch, rate):
        step(trainer, batch._replace(targets=batch.targets * np.nan) if trainer.progress.step == 2 else batch, rate)

    monkeypatch.setattr(training.Trainer, "_step", poisoned)
    assert "the loss turned NaN by step 4" in cli(*TRAIN, "--minutes", 5, "--device", "cpu", status=1).err
    assert all(np.isfinite(value).all() for value in state().values())


def test_bad_pairs_are_named_before_training(refused):
    shutil.copy("in/1.png", "in/extra.png")
    assert "in/extra.png: has no partner of that name in out" in refused(*TRAIN)
    shutil.copy("in/2.png", "out/extra.png")
    assert "out/extra.png: is 58x50, but in/extra.png is 49x50" in refused(*TRAIN)
