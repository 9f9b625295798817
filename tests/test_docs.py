"""The examples in the manual and in every --help run as they stand."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import ROOT, SAMPLES, identity_grid, noise
from tests.test_promises import commands
from warpcli import io
from warpcli.bench import cases, measure
from warpcli.enhance import model_files, pairs, training

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def files(cli, monkeypatch):
    """Whatever the examples name, in small; and no long training or timing."""
    frame, flow = io.read_image(SAMPLES / "frame_a.png")[:48, :64], io.read_flow(SAMPLES / "flow_ab.flo")[:48, :64]
    for folder in ("frames", "sintel/clean/alley", "originals", "edited", "flows", "sintel/flow/alley"):
        Path(folder).mkdir(parents=True)
        for number in range(2 if "flow" in folder else 3):
            io.write_flow(f"{folder}/{number:04}.flo", flow) if "flow" in folder else io.write_image(
                f"{folder}/{number:04}.png", frame
            )
    for name in (
        "a.png",
        "b.png",
        "frame.png",
        "frame10.png",
        "frame11.png",
        "photo.jpg",
        "small.png",
        "small_edited.png",
    ):
        io.write_image(name, frame)
    for name in ("mask.png", "mask3.png"):
        io.write_image(name, np.eye(48, 64, dtype=np.uint8))
    for name in ("flow", "flow10", "ab", "ba", "estimate", "truth"):
        io.write_flow(f"{name}.flo", flow)
    np.save("features.npy", noise((6, 8, 2), np.float32))
    Path("offsets.csv").write_text("1,0\n0,1\n")
    Path("look.cube").write_text("LUT_1D_SIZE 2\n0 0 0\n1 1 1\n")
    cli("shift", "frames", "--by", "0,0", "-o", "clip.mp4")
    monkeypatch.setattr(training.Budget, "spent", lambda _, progress: min(progress.step, 1))
    monkeypatch.setattr(pairs, "_LARGEST_SIDE", 64)
    monkeypatch.setattr(cases, "_BATCH_PIXELS", {"cpu": 5000, "cuda": 5000})
    monkeypatch.setattr(measure, "_COPY_BYTES", 1 << 20)


def run(cli, line):
    program, *arguments = shlex.split(line, comments=True)
    assert program == "warpcli"
    cli(*arguments, *(["-y"] if arguments[0] != "doctor" else []))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from the headings, without punctuation."""
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_and_links(cli, page):
    shutil.copy(model_files.BUNDLED["detail"], "look.safetensors")
    for line in "".join(blocks(page, "sh")).splitlines():
        run(cli, line)
    exec(compile("".join(blocks(page, "python")), page, "exec"), {})
    for name, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.is_file()
        assert not section or section in anchors(target)


@pytest.mark.parametrize("name", dict(commands()))
def test_every_help_has_an_example_that_runs(cli, name):
    np.save("grid.npy", identity_grid(size=(8, 5, 5)))
    (example,) = re.findall(r"Example: (.*)", dict(commands())[name].help)
    assert example.startswith(name) and "Example:" in cli(*name.split()[1:], "--help").out
    run(cli, example)
