"""Lists the files of a folder, a pattern or a glob, and puts them in order. It opens none."""

import glob
import os
import re
import sys
from collections.abc import Collection, Iterator
from operator import attrgetter
from pathlib import Path

from warpcli.errors import FileError
from warpcli.io.listings import Slot
from warpcli.io.patterns import Pattern

_TO_ZEROS = str.maketrans("123456789", "0" * 9)
_DIGITS = re.compile(r"([0-9]+)")


def walk(
    top: str, recursive: bool = False, skipped: Collection[str] = (), unentered: list[str] | None = None
) -> Iterator[Slot]:
    """With a stack of its own, since a tree may be deeper than Python's."""
    stack: list[tuple[str, str, str, tuple[str, ...]]] = [(top, "", os.path.realpath(top), ())]
    while stack:
        path, folder, real, above = stack.pop()
        with os.scandir(path) as scan:
            for entry in scan:
                if (name := entry.name).startswith("."):
                    continue
                # Following each link takes long, so unless folders are wanted, one with a suffix is taken for a file.
                if not entry.is_dir(follow_symlinks=recursive or "." not in name):
                    yield Slot.of(entry.path, folder, name)
                elif recursive:
                    inner = os.path.realpath(entry.path) if _may_be_link(entry) else os.path.join(real, name)  # noqa: PTH118
                    if inner not in (*above, real, *skipped):  # a link may lead back up the tree
                        stack.append((entry.path, os.path.join(folder, name), inner, (*above, real)))  # noqa: PTH118
                elif unentered is not None:
                    unentered.append(entry.path)


def _may_be_link(entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() or sys.platform == "win32"  # whose junctions are not called links


def fitting_pattern(path: str, pattern: Pattern) -> Iterator[Slot]:
    folder = os.path.split(path)[0]
    for slot in walk(folder or ".") if Path(folder).is_dir() else ():
        if pattern.gives(slot.name):
            yield slot if folder else slot._replace(path=slot.name)


def matches(pattern: str, top: Path, skipped: Collection[str]) -> Iterator[Slot]:
    """`top` is the folder that they all share."""
    try:
        matches = glob.glob(str(Path(pattern).relative_to(top)), root_dir=top, recursive=True)  # noqa: PTH207
    except RecursionError:
        raise FileError(pattern, "leads through a tree that is too deep for **. Name its top, and add -r") from None
    for match in matches:
        path = top / match
        folders = [top / folder for folder in Path(match).parents[:-1]] if skipped else []
        if not path.is_dir() and not any(os.path.realpath(folder) in skipped for folder in folders):
            yield Slot.of(str(path), *os.path.split(match))


def natural(name: str) -> str:
    """A sort key by which 2 comes before 10. It is one string, since those compare fastest."""
    parts = _DIGITS.split(name.casefold())
    parts[1::2] = [digits.zfill(40) for digits in parts[1::2]]
    return "\0".join([*parts, name])


def in_order(slots: list[Slot]) -> list[Slot]:
    # Names that differ only in digits of fixed places, as most do, need no costly key.
    if len({slot.stem.translate(_TO_ZEROS) for slot in slots}) == 1:
        return sorted(slots, key=attrgetter("path"))
    return sorted(slots, key=lambda slot: natural(slot.stem) + slot.suffix)
