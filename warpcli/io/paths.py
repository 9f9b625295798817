"""Paths as strings, right on Windows too. A job may have millions, for which `pathlib` is too slow."""

import sys
from collections.abc import Iterable
from os import path as system


def split(path: str) -> tuple[str, str]:
    """The folder, with its last slash, and the name. `os.path.split` would be a quarter of a large job's start."""
    name = system.basename(path) if system.altsep else path.rpartition("/")[2]
    return path[: len(path) - len(name)], name


def ends_in_slash(path: str) -> bool:
    return path.endswith((system.sep, "/"))


def relative(path: str, top: str) -> str:
    """With `/` between its parts on every system. It stays absolute if the two lie on different drives."""
    try:
        path = system.relpath(path, top)
    except ValueError:
        path = system.abspath(path)
    return path.replace(system.sep, "/")


def shared_folder(names: Iterable[str]) -> str:
    """The deepest folder that holds them all, or the first one's if they lie on different drives."""
    folders = list(dict.fromkeys(system.dirname(name.rstrip(system.sep + "/")) or "." for name in names))
    try:
        return system.commonpath([system.abspath(folder) for folder in folders]) if folders[1:] else folders[0]
    except ValueError:
        return folders[0]


def folded(path: str) -> str:
    """Equal for two spellings of one name, on the systems whose disks usually ignore case."""
    return path.casefold() if sys.platform in ("win32", "darwin") else path
