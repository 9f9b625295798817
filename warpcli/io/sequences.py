"""Finds the files that a name stands for: a file, a video, a pipe, a folder, a glob or a `%04d` pattern."""

import errno
import glob
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product, takewhile
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple

from warpcli.errors import FileError
from warpcli.io import flows, images, video
from warpcli.io.video import Video

PATTERN = re.compile(r"%(0[0-9]{1,2})?d")
_GLOB = re.compile(r"[*?[]")
_TO_ZEROS = str.maketrans("123456789", "0" * 9)
_DIGITS = re.compile(r"([0-9]+)")


class Kind(NamedTuple):
    """What is looked for. A folder gives the files of the first tier of suffixes that it has."""

    noun: str
    tiers: Sequence[Collection[str]]
    may_be_video: bool = False


# A .npy or a .pfm among other pictures is more likely a camera's pose or a depth map than a frame.
_ARRAYS = (".npy", ".pfm")
FRAMES = Kind("frame", [[suffix for suffix in images.SUFFIXES if suffix not in _ARRAYS], _ARRAYS], may_be_video=True)
# And a PNG among other flows is a picture of one.
FLOWS = Kind("flow", [[suffix for suffix in flows.SUFFIXES if suffix != ".png"], [".png"]])
GRIDS = Kind("grid", [[".npy"]])
TABLES = Kind("table", [[".csv", ".tsv", ".txt", ".npy"]])


class Stamp(NamedTuple):
    """What tells one version of a file from another."""

    size: int
    mtime_ns: int

    @classmethod
    def of(cls, path: str) -> "Stamp":
        status = os.stat(path)  # noqa: PTH116
        return cls(status.st_size, status.st_mtime_ns)


class Slot(NamedTuple):
    """A frame's place, without its pixels: a file, or one frame of a video."""

    path: str  # a string, since a job may have millions
    folder: str  # relative to the top of its tree
    stem: str
    suffix: str
    frame: int | None = None  # its index in the video
    stamp: Stamp | None = None  # of a file that serves many frames, from before it was first read

    def __str__(self) -> str:
        return self.path if self.frame is None else f"{self.path} (frame {self.frame + 1})"

    @property
    def has_changed(self) -> bool:
        return self.stamp is not None and (not os.path.exists(self.path) or Stamp.of(self.path) != self.stamp)  # noqa: PTH110


@dataclass(frozen=True)
class VideoSlots(Sequence[Slot]):
    """Made on demand, since a pipe's have no end."""

    path: str
    stamp: Stamp | None
    indices: range

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return VideoSlots(self.path, self.stamp, self.indices[index])
        frame = self.indices[index]
        return Slot(self.path, "", f"{frame + 1:06}", ".png", frame, self.stamp)


@dataclass(frozen=True)
class Listing:
    name: str
    kind: Kind
    form: Literal["file", "video", "folder", "glob", "pattern"]
    folders: dict[str, Sequence[Slot]]  # each is a sequence of its own, in natural order
    video: Video | None = None

    @classmethod
    def of_video(cls, source: Video, stamp: Stamp | None = None) -> "Listing":
        return cls(source.path, FRAMES, "video", {"": VideoSlots(source.path, stamp, range(len(source)))}, source)

    @property
    def is_pipe(self) -> bool:
        return bool(self.video and self.video.pipe)

    @property
    def files(self) -> Sequence[Slot]:
        """A slot for each file that is read."""
        if self.is_pipe:  # the shell may have opened a file for it
            return [self.slots[0]._replace(path="/dev/stdin")]
        return self.slots[:1] if self.video else self.slots

    @cached_property
    def slots(self) -> Sequence[Slot]:
        return self.folders[""] if self.video else [slot for slots in self.folders.values() for slot in slots]


def find(
    name: str,
    kind: Kind,
    *,
    recursive: bool,
    max_pixels: int,
    skipped_folders: Collection[str] = (),
    skipped_names: Callable[[str], Collection[str]] = lambda _: (),
) -> Listing:
    """Passes over the folders that have these real paths, and over the files in `skipped_names(folder)`."""
    path = Path(name)
    listing = partial(_listing, name, kind, recursive=recursive, skipped_names=skipped_names)
    if path.is_dir():
        return listing("folder", _walk(name, recursive, skipped_folders))
    if not os.path.lexists(name):
        if is_pattern(name):
            return listing("pattern", _numbered(name))
        if _GLOB.search(name):
            return listing("glob", _matches(name, skipped_folders))
    stamp = Stamp.of(name)
    if not (kind.may_be_video and _is_video(path)):
        slot = _slot(name, "", path.name)._replace(stamp=stamp if path.is_file() else None)
        return Listing(name, kind, "file", {"": [slot]})
    from warpcli.io.video.probe import probe

    return Listing.of_video(probe(name, max_pixels), stamp)


def is_pattern(name: str) -> bool:
    return bool(PATTERN.search(Path(name).name))


def is_one_file(name: str) -> bool:
    """As opposed to a sequence."""
    return Path(name).exists() and not Path(name).is_dir() and not _is_video(Path(name))


def title(name: str) -> str:
    """What a default output is named after."""
    path = Path(name)
    if os.path.lexists(name) and not path.is_dir():
        return path.stem
    return Path(os.path.abspath(fixed_part(name))).name or "frames"  # noqa: PTH100 (resolve would follow links)


def _natural(name: str) -> str:
    """A sort key by which 2 comes before 10. It is one string, since those compare fastest."""
    parts = _DIGITS.split(name.casefold())
    parts[1::2] = [digits.zfill(40) for digits in parts[1::2]]
    return "\0".join([*parts, name])


def _in_order(slots: list[Slot]) -> list[Slot]:
    # Names that differ only in digits of fixed places, as most do, need no costly key.
    if len({slot.stem.translate(_TO_ZEROS) for slot in slots}) == 1:
        return sorted(slots, key=attrgetter("path"))
    return sorted(slots, key=lambda slot: _natural(slot.stem) + slot.suffix)


def _is_video(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        head = file.read(16)
    return not images.sniff(head) and (video.has_video_magic(head) or path.suffix.lower() in video.SUFFIXES)


def _slot(path: str, folder: str, name: str) -> Slot:
    stem, dot, ending = name.rpartition(".")
    return Slot(path, folder, stem, dot + ending) if stem else Slot(path, folder, name, "")


def _walk(top: str, recursive: bool = False, skipped: Collection[str] = ()) -> Iterator[Slot]:
    """With a stack of its own, since a tree may be deeper than Python's."""
    stack: list[tuple[str, str, str, tuple[str, ...]]] = [(top, "", os.path.realpath(top), ())]
    while stack:
        path, folder, real, above = stack.pop()
        with os.scandir(path) as scan:
            entries = [entry for entry in scan if not entry.name.startswith(".")]
        for entry in entries:
            # Following each link takes long, so unless folders are wanted, a link is taken for a file.
            if not entry.is_dir(follow_symlinks=recursive):
                yield _slot(entry.path, folder, entry.name)
            elif recursive:
                inner = os.path.realpath(entry.path) if entry.is_symlink() else os.path.join(real, entry.name)  # noqa: PTH118
                if inner not in (*above, real, *skipped):  # a link may lead back up the tree
                    stack.append((entry.path, os.path.join(folder, entry.name), inner, (*above, real)))  # noqa: PTH118


def name_matcher(pattern: str) -> Callable[[str], bool]:
    """Tells whether a file's name is one that a `%04d` pattern gives."""
    before, width, after = PATTERN.split(Path(pattern).name, maxsplit=1)
    shape = re.compile(f"{re.escape(before)}([0-9]+){re.escape(after)}")
    return lambda name: bool((found := shape.fullmatch(name)) and found[1] == f"{int(found[1]):{width or ''}}")


def _numbered(pattern: str) -> Iterator[Slot]:
    folder, matches = os.path.split(pattern)[0], name_matcher(pattern)
    for slot in _walk(folder or "."):
        if matches(name := slot.stem + slot.suffix):
            yield slot if folder else slot._replace(path=name)


def _matches(pattern: str, skipped: Collection[str]) -> Iterator[Slot]:
    top = fixed_part(pattern)
    try:
        matches = glob.glob(str(Path(pattern).relative_to(top)), root_dir=top, recursive=True)  # noqa: PTH207
    except RecursionError:
        raise FileError(pattern, "leads through a tree that is too deep for **. Name its top, and add -r") from None
    for match in matches:
        path = top / match
        folders = [top / folder for folder in Path(match).parents[:-1]] if skipped else []
        if not path.is_dir() and not any(os.path.realpath(folder) in skipped for folder in folders):
            yield _slot(str(path), *os.path.split(match))


def fixed_part(name: str) -> Path:
    """The folder that all matches share. A part that exists is taken as it is, brackets and all."""
    parts = Path(name).parts
    prefixes = (Path(*parts[:count]) for count in range(1, len(parts) + 1))
    return [Path(), *takewhile(Path.is_dir, prefixes)][-1]


def _listing(
    name: str,
    kind: Kind,
    form: Literal["folder", "glob", "pattern"],
    found: Iterator[Slot],
    recursive: bool,
    skipped_names: Callable[[str], Collection[str]],
) -> Listing:
    candidates: dict[str, list[Slot]] = {}
    for slot in found:
        candidates.setdefault(slot.folder, []).append(slot)
    folders: dict[str, Sequence[Slot]] = {}
    for folder in sorted(candidates, key=_natural):
        every = candidates[folder]
        skipped = skipped_names(os.path.split(every[0].path)[0])
        kept = [slot for slot in every if slot.stem + slot.suffix not in skipped] if skipped else every
        # If all would be skipped, they are not this job's outputs but its inputs.
        for choice, tier in product((kept, every), kind.tiers):
            if slots := [slot for slot in choice if slot.suffix.lower() in tier]:
                folders[folder] = _in_order(slots)
                break
    if folders:
        return Listing(name, kind, form, folders)
    if form != "folder" and not candidates:
        raise FileNotFoundError(errno.ENOENT, "no file matches this name", name)
    if form == "folder" and not recursive and any(path.is_dir() for path in Path(name).glob("[!.]*")):
        raise FileError(name, f"has no {kind.noun}s of its own. Add -r to take those in its folders")
    suffixes = " ".join(suffix for tier in kind.tiers for suffix in tier)
    raise FileError(name, f"has no {kind.noun}s. Their names end in one of {suffixes}")
