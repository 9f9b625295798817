"""What passes between the pipeline and a command's step."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

import numpy as np

from warpcli.errors import FileError
from warpcli.io.images import read_picture
from warpcli.io.picture import Picture, size_of
from warpcli.io.sequences import Item
from warpcli.ops.engine import Engine

Content = TypeVar("Content")


class Task(NamedTuple):
    """The files of one output frame, by role. There is always a "source"."""

    inputs: dict[str, Item]
    outputs: dict[str, str]
    namesake: Item  # gives the outputs their name and, in a video, their time
    silent: bool = False  # run only so that an ordered step sees every frame

    def named_after(self, role: str | None) -> Item:
        return self.inputs[role] if role else self.namesake


class Encodable(Protocol):
    def encode(self, path: str) -> bytes: ...


@dataclass
class Result:
    outputs: dict[str, Picture | Encodable] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass
class Frame:
    """A step's view of its task. It reads through this, so that the time is counted and a shared file is read once."""

    task: Task
    engine: Engine
    load: Callable[[str, Callable[..., Any]], Any]
    # For an ordered step: hands `update` what it returned for the frame before (None at first), and returns its result.
    carry: Callable[[Callable[[Any], Any]], Any]

    def has(self, role: str) -> bool:
        return role in self.task.inputs or role in self.task.outputs

    def name(self, role: str) -> str:
        return str(self.task.inputs[role])

    def read(self, role: str, reader: Callable[..., Content]) -> Content:
        """`reader(path, max_pixels=...)`. Other frames may share what it returns, so that must not be changed."""
        with self.engine.stopwatch.stage("read"):
            return self.load(role, reader)

    def picture(self, role: str) -> Picture:
        return self.read(role, read_picture)

    def check_size(self, role: str, array: np.ndarray, source: np.ndarray, advice: str = "They must match") -> None:
        if array.shape[:2] != source.shape[:2]:
            raise FileError(
                self.name(role), f"is {size_of(array)}, but {self.name('source')} is {size_of(source)}. {advice}"
            )


@dataclass(frozen=True)
class Step:
    """What a command does to one frame. Its fields are the options that decide the result.

    Resume records hold those that differ from their defaults, so a new field must default to the old behaviour.
    """

    command: ClassVar[str]

    @property
    def ordered(self) -> bool:
        """A frame's result depends on the frames before it."""
        return False

    def __call__(self, frame: Frame) -> Result:
        raise NotImplementedError
