"""Finds the files that a name stands for: a file, a video, a folder, a glob or a `%04d` pattern."""

import errno
import glob
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from operator import attrgetter
from pathlib import Path
from typing import Literal, NamedTuple

from warpcli.errors import FileError
from warpcli.io import flows, images, video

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


class Item(NamedTuple):
    """A file, or one frame of a video. Paths are strings: a job may have a million."""

    path: str
    folder: str  # relative to the top of its tree
    stem: str
    suffix: str
    frame: int | None = None  # its index in the video

    def __str__(self) -> str:
        return self.path if self.frame is None else f"{self.path} (frame {self.frame + 1})"


@dataclass(frozen=True)
class Listing:
    name: str
    kind: Kind
    form: Literal["file", "video", "folder", "glob", "pattern"]
    folders: dict[str, list[Item]]  # each is a sequence of its own, in natural order
    clip: video.Clip | None = None

    @property
    def items(self) -> list[Item]:
        return [item for items in self.folders.values() for item in items]


def find(name: str, kind: Kind, *, recursive: bool, max_pixels: int, skip: Collection[str] = ()) -> Listing:
    """`skip` holds the real paths of folders to pass over."""
    path = Path(name)
    if path.is_dir():
        return _listing(name, kind, "folder", _walk(name, "", recursive, skip, ()), recursive)
    if not os.path.lexists(name):
        if PATTERN.search(path.name):
            return _listing(name, kind, "pattern", _numbered(name), recursive)
        if _GLOB.search(name):
            return _listing(name, kind, "glob", _matches(name, skip), recursive)
    path.stat()
    if not (kind.may_be_video and _is_video(path)):
        return Listing(name, kind, "file", {"": [_item(name, "", path.name)]})
    from warpcli.io.video.reader import probe

    clip = probe(name, max_pixels)
    frames = [Item(name, "", f"{index + 1:06}", ".png", index) for index in range(len(clip.times) - 1)]
    return Listing(name, kind, "video", {"": frames}, clip)


def title(name: str) -> str:
    """What a default output is named after."""
    path = Path(name)
    if os.path.lexists(name) and not path.is_dir():
        return path.stem
    return Path(os.path.abspath(_fixed_part(name))).name or "frames"  # noqa: PTH100 (resolve would follow links)


def _natural(name: str) -> str:
    """A sort key by which 2 comes before 10. It is one string, since those compare fastest."""
    parts = _DIGITS.split(name.casefold())
    parts[1::2] = [digits.zfill(40) for digits in parts[1::2]]
    return "\0".join([*parts, name])


def _in_order(items: list[Item]) -> list[Item]:
    # Names that differ only in digits of fixed places, as most do, need no costly key.
    if len({item.stem.translate(_TO_ZEROS) for item in items}) == 1:
        return sorted(items, key=attrgetter("path"))
    return sorted(items, key=lambda item: _natural(item.stem) + item.suffix)


def _is_video(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        head = file.read(16)
    return not images.sniff(head) and (video.has_video_magic(head) or path.suffix.lower() in video.SUFFIXES)


def _item(path: str, folder: str, name: str) -> Item:
    stem, dot, ending = name.rpartition(".")
    return Item(path, folder, stem, dot + ending) if stem else Item(path, folder, name, "")


def _walk(top: str, folder: str, recursive: bool, skip: Collection[str], above: tuple[str, ...]) -> Iterator[Item]:
    real = os.path.realpath(top)
    if real in above or (above and real in skip):  # a link may lead back up the tree
        return
    with os.scandir(top) as scan:
        entries = [entry for entry in scan if not entry.name.startswith(".")]
    for entry in entries:
        # Following each link takes long, so unless folders are wanted, a link is taken for a file.
        if not entry.is_dir(follow_symlinks=recursive):
            yield _item(entry.path, folder, entry.name)
        elif recursive:
            yield from _walk(entry.path, str(Path(folder, entry.name)), recursive, skip, (*above, real))


def _numbered(pattern: str) -> Iterator[Item]:
    folder, name = os.path.split(pattern)
    before, width, after = PATTERN.split(name, maxsplit=1)
    for item in _walk(folder or ".", "", False, (), ()):
        found = re.fullmatch(f"{re.escape(before)}([0-9]+){re.escape(after)}", item.stem + item.suffix)
        if found and found[1] == f"{int(found[1]):{width or ''}}":
            yield item if folder else item._replace(path=found[0])


def _matches(pattern: str, skip: Collection[str]) -> Iterator[Item]:
    top = _fixed_part(pattern)
    for match in glob.iglob(str(Path(pattern).relative_to(top)), root_dir=top, recursive=True):  # noqa: PTH207
        path = top / match
        folders = [top / folder for folder in Path(match).parents[:-1]] if skip else []
        if not path.is_dir() and not any(os.path.realpath(folder) in skip for folder in folders):
            yield _item(str(path), *os.path.split(match))


def _fixed_part(name: str) -> Path:
    """The folder that all matches share. A part that exists is taken as it is, brackets and all."""
    parts = Path(name).parts
    prefixes = (Path(*parts[:count]) for count in range(1, len(parts) + 1))
    return [Path(), *takewhile(Path.is_dir, prefixes)][-1]


def _listing(
    name: str, kind: Kind, form: Literal["folder", "glob", "pattern"], found: Iterator[Item], recursive: bool
) -> Listing:
    candidates: dict[str, list[Item]] = {}
    for item in found:
        candidates.setdefault(item.folder, []).append(item)
    folders = {}
    for folder in sorted(candidates, key=_natural):
        for tier in kind.tiers:
            if items := [item for item in candidates[folder] if item.suffix.lower() in tier]:
                folders[folder] = _in_order(items)
                break
    if folders:
        return Listing(name, kind, form, folders)
    if form != "folder" and not candidates:
        raise FileNotFoundError(errno.ENOENT, "no file matches this name", name)
    if form == "folder" and not recursive and any(path.is_dir() for path in Path(name).glob("[!.]*")):
        raise FileError(name, f"has no {kind.noun}s of its own. Add -r to take those in its folders")
    suffixes = " ".join(suffix for tier in kind.tiers for suffix in tier)
    raise FileError(name, f"has no {kind.noun}s. Their names end in one of {suffixes}")
