"""What a release has promised: its interface, and that whatever it stored still opens.

The files in stored/ are only ever added to. So are the lines of stored/interface.txt.
"""

import csv
import inspect
import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import typer

import warpcli
from tests.helpers import uniform_flow, write_flows, write_frames
from warpcli import flow, io, jobs, nn, ops
from warpcli.cli.app import build_app
from warpcli.enhance import training
from warpcli.enhance.network import Config
from warpcli.run import resume

STORED = Path(__file__).parent / "stored"
RAMP = np.arange(48, dtype=np.uint8).reshape(4, 4, 3) * 5


def python_interface():
    for module in (warpcli, io, ops, nn, flow, jobs):
        for name in module.__all__:
            yield (title := f"{module.__name__}.{name}")
            thing = getattr(module, name)
            is_module = isinstance(thing, type) and issubclass(thing, torch.nn.Module)
            methods = (
                {f"{title}.{m}": f for m, f in vars(thing).items() if m in ("forward", "grid")} if is_module else {}
            )
            for label, function in ({title: thing} | methods if is_module or inspect.isfunction(thing) else {}).items():
                for place, p in enumerate(inspect.signature(function).parameters.values()):
                    default = "" if p.default is p.empty else f" = {p.default!r}"
                    yield f"{label}({'*' if p.kind is p.KEYWORD_ONLY else place}: {p.name}{default})"


def commands(command=None, name="warpcli"):
    command = command or typer.main.get_command(build_app())
    yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")


def command_line():
    for name, command in commands():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        yield " ".join([name, *(p.name.upper() if p.required else f"[{p.name.upper()}]" for p in arguments)])
        for p in (p for p in command.params if p not in arguments):
            default = "" if p.default in (None, False) else f" = {p.default}"
            yield from (f"{name} {flag}{default}" for flag in p.opts)
            yield from (f"{name} {p.opts[-1]} {choice}" for choice in getattr(p.type, "choices", ()))


def test_the_interface_is_what_was_promised():
    assert {*python_interface(), *command_line()} == set((STORED / "interface.txt").read_text().splitlines())


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("enhance ramp.png --model", "model-1.safetensors"),
        ("enhance dark.png --model", "tone-1.safetensors"),
        ("slice ramp.png", "grid.npy"),
        ("slice ramp.png", "look.cube"),
    ],
)
def test_a_model_and_a_grid_give_what_they_gave(cli, command, name):
    io.write_image("ramp.png", RAMP)
    io.write_image("dark.png", RAMP // 4)
    cli(*command.split(), STORED / name, "-o", "out.png")
    np.testing.assert_allclose(io.read_image("out.png").astype(int), io.read_image(STORED / f"{name}.png"), atol=1)


def test_a_checkpoint_resumes(tmp_path):
    shutil.copy(STORED / "model-1.safetensors.checkpoint", tmp_path / "model.checkpoint")
    trainer = training.Trainer(tmp_path / "model", Config(luma_bins=1), torch.device("cpu"), 0, "stored")
    trainer.resume()
    assert trainer.progress.step == 40
    out = trainer.model(torch.from_numpy(RAMP).permute(2, 0, 1)[None])[0].permute(1, 2, 0)
    np.testing.assert_allclose(out.int(), io.read_image(STORED / "model-1.safetensors.png"), atol=1)


def stored_job(monkeypatch):
    """The same inputs, with the same times, as if in the same place."""
    write_frames("frames", [1, 2], name="{}.ppm")
    io.write_flow("flow.flo", uniform_flow(6, 8))
    for name in ("frames/1.ppm", "frames/2.ppm", "flow.flo"):
        os.utime(name, ns=(0, 10**18))
    monkeypatch.setattr(
        resume, "realpath", lambda path: f"/job/{path}" if Path(path).is_file() else os.path.realpath(path)
    )
    return "warp", "frames", "flow.flo", "--border", "edge", "--scale", 2, "--target", "frames", "--resume"


def test_resume_records_are_honoured(cli, monkeypatch):
    job = stored_job(monkeypatch)
    shutil.copytree("frames", "frames_warped")
    records = Path(shutil.copy(STORED / "resume-1.jsonl", "frames_warped/.warpcli-resume-stored.jsonl")).read_text()
    for record in map(json.loads, records.split("\n")[1:]):
        os.utime(f"frames_warped/{record['output']}", ns=(0, record["mtime_ns"]))
    assert "2 frames that an earlier run finished" in cli(*job).err


EVERY_COMMAND = [
    "warp frames flows --splat --interpolation nearest --resize-flow --flow-format dsec "
    "--occlusion frames --mask out/m%d.png",
    "shift frames --by 1,0 --by 0,0 --by 0,-2",
    "shift frames --table table.csv",
    "slice frames grid.npy --guide frames --no-offset --grid-layout kdhw",
    "enhance frames --model model.safetensors --strength 0.5",
    "enhance frames --like frames",
    "enhance clip.y4m --model model.safetensors",
    "fit frames frames --size 2x2x2",
    "flow estimate clip.y4m --preset fast --flow-format dsec --backward out/back",
    "flow show flows --legend --arrows",
    "flow convert flows --to png --to-format hd1k",
    "flow eval flows flows --scale 2",
    "flow occlusion flows flows",
    "shift frames --by 2,0 --codec ffv1 --fps 30 -o out/video.mkv",
]


def write_inputs_of_every_command(monkeypatch):
    """With the sizes and times that they had, as if in the same place. Their content does not count."""
    write_frames("frames", [1, 2], name="{}.ppm")
    write_flows("flows", [1, 2], u=1)
    Path("table.csv").write_text("1,0\n0,0\n0,1\n")
    np.save("grid.npy", np.ones((9, 2, 2, 2), np.float32))
    shutil.copy(STORED / "model-1.safetensors", "model.safetensors")
    Path("clip.y4m").write_bytes(b"YUV4MPEG2 W8 H6 F25:1 C420jpeg\n" + (b"FRAME\n" + bytes(72)) * 3)
    for path in Path().rglob("*.*"):
        os.utime(path, ns=(0, 10**18))
    monkeypatch.setattr(
        resume, "realpath", lambda path: f"/job/{path}" if Path(path).is_file() else os.path.realpath(path)
    )


@pytest.mark.parametrize("command", EVERY_COMMAND)
def test_every_command_writes_the_records_that_it_wrote(cli, monkeypatch, tmp_path, command):
    """So a job that was begun by an earlier release resumes."""
    write_inputs_of_every_command(monkeypatch)
    monkeypatch.setattr(resume, "cache", SimpleNamespace(directory=lambda: tmp_path / "cache"))
    cli(*command.split(), *([] if " -o " in command else ["-o", "out"]))
    lines = [line for file in Path().rglob(".warpcli-resume-*") for line in file.read_text().split("\n")[1:]]
    found = sorted(
        [record[key] for key in ("output", "role", "options", "inputs")] for record in map(json.loads, lines)
    )
    assert found == json.loads((STORED / "resume-1-commands.json").read_text())[command]


def test_timings_keep_their_fields(cli, monkeypatch):
    def fields(value):
        if isinstance(value, dict):
            return {f"{key}.{field}" for key, inner in value.items() for field in fields(inner)}
        return fields(value[0]) if isinstance(value, list) else {"number" if isinstance(value, int | float) else "text"}

    def columns(path):
        return next(csv.reader(path.read_text().splitlines()))

    job = stored_job(monkeypatch)
    cli(*job, "--timings", "t.json")
    cli(*job, "--timings", "t.csv", "-o", "other")
    assert fields(json.loads(Path("t.json").read_text())) >= fields(json.loads((STORED / "timings-1.json").read_text()))
    assert columns(Path("t.csv"))[: len(columns(STORED / "timings-1.csv"))] == columns(STORED / "timings-1.csv")
