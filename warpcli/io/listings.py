"""The files of an input, or the frames of a video, in order."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from warpcli.io.kinds import FRAMES, Kind
from warpcli.io.video import Video


class Stamp(NamedTuple):
    """What tells one version of a file from another."""

    size: int
    mtime_ns: int

    @classmethod
    def of(cls, path: str) -> "Stamp":
        status = os.stat(path)  # noqa: PTH116
        return cls(status.st_size, status.st_mtime_ns)


class Slot(NamedTuple):
    """A frame's place, without its pixels: a file, or one frame of a video or a stack."""

    path: str  # a string, since a job may have millions
    folder: str  # relative to the top of its tree
    stem: str
    suffix: str
    frame: int | None = None  # its index in the video or the stack
    stamp: Stamp | None = None  # of a file that serves many frames, from before it was first read
    sidecar: Stamp | None = None  # of a file beside it that says how it is read

    @classmethod
    def of(cls, path: str, folder: str, name: str) -> "Slot":
        stem, dot, ending = name.rpartition(".")
        return cls(path, folder, stem, dot + ending) if stem else cls(path, folder, name, "")

    @classmethod
    def numbered(cls, path: str, folder: str, suffix: str, frame: int, stamp: Stamp | None = None) -> "Slot":
        """Of a frame that has no name of its own."""
        return cls(path, folder, f"{frame + 1:06}", suffix, frame, stamp)

    def __str__(self) -> str:
        return self.path if self.frame is None else f"{self.path} (frame {self.frame + 1})"

    @property
    def name(self) -> str:
        return self.stem + self.suffix

    @property
    def has_changed(self) -> bool:
        return self.stamp is not None and (not os.path.exists(self.path) or Stamp.of(self.path) != self.stamp)  # noqa: PTH110


@dataclass(frozen=True)
class VideoSlots(Sequence[Slot]):
    """A video's or a stack's. They are made on demand, since a pipe's have no end."""

    path: str
    stamp: Stamp | None
    indices: range

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return VideoSlots(self.path, self.stamp, self.indices[index])
        return Slot.numbered(self.path, "", ".png", self.indices[index], self.stamp)


@dataclass(frozen=True)
class Listing:
    name: str
    kind: Kind
    form: Literal["file", "video", "stack", "folder", "glob", "pattern", "files"]
    folders: dict[str, Sequence[Slot]]  # each is a sequence of its own, in natural order
    video: Video | None = None
    sidecars: Sequence[Slot] = ()  # the files that say how these are read
    others: Sequence[Slot] = ()  # the files that were found, and not taken
    subfolders: Sequence[str] = ()  # and the folders that were not entered

    @classmethod
    def of_video(cls, source: Video, stamp: Stamp | None = None) -> "Listing":
        return cls(source.path, FRAMES, "video", {"": VideoSlots(source.path, stamp, range(len(source)))}, source)

    @property
    def is_pipe(self) -> bool:
        return bool(self.video and self.video.pipe)

    @property
    def is_packed(self) -> bool:
        """Its frames lie in one file, and so have no names."""
        return self.form in ("video", "stack")

    @property
    def files(self) -> Sequence[Slot]:
        """A slot for each file that is read."""
        if self.is_pipe:  # the shell may have opened a file for it
            return [self.slots[0]._replace(path="/dev/stdin")]
        return self.slots[:1] if self.is_packed else [*self.slots, *self.sidecars]

    @cached_property
    def slots(self) -> Sequence[Slot]:
        return self.folders[""] if self.is_packed else [slot for slots in self.folders.values() for slot in slots]
