"""Decides which inputs make which output, and checks it all before any work is done."""

import os
from collections.abc import Iterable
from pathlib import Path

from warpcli.errors import FileError
from warpcli.io.images import SUFFIXES, format_for
from warpcli.pipeline.frame import Task


def plan_frame(inputs: dict[str, Path], outputs: dict[str, Path | None], tag: str) -> Task:
    for path in inputs.values():
        path.stat()
    source = inputs["source"]
    default = f"{source.stem}_{tag}{source.suffix if source.suffix.lower() in SUFFIXES else '.png'}"
    output = outputs["output"] or Path(default)
    planned = {role: path for role, path in outputs.items() if path} | {
        "output": output / default if output.is_dir() else output
    }
    for path in planned.values():
        format_for(path)
    return Task(inputs, planned)


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path], overwrite: bool) -> None:
    seen = set()
    for path in outputs:
        if path.resolve() in seen:
            raise FileError(path, "is named for two outputs. Give each its own name")
        seen.add(path.resolve())
        if path.exists() and any(path.samefile(other) for other in inputs):
            raise FileError(path, "is also an input, and an input is never overwritten. Choose another name")
        if os.path.lexists(path) and not overwrite:
            raise FileError(path, "already exists. Add -y to overwrite it")
        path.parent.mkdir(parents=True, exist_ok=True)
