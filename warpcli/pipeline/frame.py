"""What passes between the pipeline and a command's step."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from warpcli.errors import FileError
from warpcli.io.images import read_picture
from warpcli.io.picture import Picture, size_of
from warpcli.ops.engine import Engine

Content = TypeVar("Content")


@dataclass(frozen=True)
class Task:
    """The files of one output frame, by role. There is always a "source" and an "output"."""

    inputs: dict[str, Path]
    outputs: dict[str, Path]


@dataclass
class Result:
    outputs: dict[str, Picture]
    metrics: dict[str, float | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass
class Frame:
    """A step's view of its task: it reads through this, so that the time is counted."""

    task: Task
    engine: Engine
    max_pixels: int

    def has(self, role: str) -> bool:
        return role in self.task.inputs or role in self.task.outputs

    def name(self, role: str) -> str:
        return str(self.task.inputs[role])

    def read(self, role: str, reader: Callable[..., Content]) -> Content:
        with self.engine.stopwatch.stage("read"):
            return reader(self.task.inputs[role], max_pixels=self.max_pixels)

    def picture(self, role: str) -> Picture:
        return self.read(role, read_picture)

    def check_size(self, role: str, array: np.ndarray, source: np.ndarray, advice: str = "They must match") -> None:
        if array.shape[:2] != source.shape[:2]:
            raise FileError(
                self.name(role), f"is {size_of(array)}, but {self.name('source')} is {size_of(source)}. {advice}"
            )


class Step(Protocol):
    """A frozen dataclass of a command's options."""

    def __call__(self, frame: Frame) -> Result: ...
