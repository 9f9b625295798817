"""Checks that writing a job's outputs destroys nothing."""

import errno
import os
import stat
import sys
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from warpcli.errors import FileError
from warpcli.io.files import make_folders, partial_prefix, partials_among
from warpcli.io.paths import folded, split
from warpcli.run.resume import holds_records

IS_AN_INPUT = "is also an input, and an input is never overwritten. Choose another name"


class Disk:
    """What stands in the outputs' folders. One listing of each is far quicker than a look at every file.

    A name is judged by where it will lead once its folders are made: `new/../frames` leads nowhere until then.
    """

    def __init__(self) -> None:
        self._folders: dict[str, tuple[str, set[str]]] = {}

    def _locate(self, path: str) -> tuple[str, set[str], str]:
        folder, name = split(path)
        if folder not in self._folders:
            real = os.path.realpath(folder)
            try:
                names = set(os.listdir(real))  # noqa: PTH208
            except FileNotFoundError:
                names = set()
            self._folders[folder] = real, names
        return *self._folders[folder], name

    def real(self, path: str) -> str:
        folder, _, name = self._locate(path)
        return f"{folder.rstrip(os.sep)}{os.sep}{name}"

    def has(self, path: str) -> bool:
        _, names, name = self._locate(path)
        # The second test is for file systems that ignore case.
        return name in names or (bool(names) and os.path.lexists(self.real(path)))

    def names_beside(self, path: str) -> set[str]:
        return self._locate(path)[1]

    def by_folder(self, paths: Iterable[str]) -> dict[str, list[str]]:
        """The names in each real folder."""
        folders: dict[str, list[str]] = {}
        for real, _, name in map(self._locate, paths):
            folders.setdefault(real, []).append(name)
        return folders

    def check_distinct(self, outputs: Collection[tuple[str, str]], inputs: Iterable[str]) -> None:
        """No two outputs have one name, and none is an input. Each comes with its maker, for the message."""
        owners: dict[str, str] = {}
        for path, owner in outputs:
            if (place := folded(self.real(path))) in owners:
                both = " and ".join(dict.fromkeys([owners[place], owner]))
                raise FileError(path, f"is named for two outputs, of {both}. Give each its own name")
            owners[place] = owner
        standing = {_identity(self.real(path)): path for path, _ in outputs if self.has(path)}
        standing.pop(None, None)
        for path in inputs if standing else ():
            if clash := standing.get(_identity(path)):
                raise FileError(clash, IS_AN_INPUT)

    def prepare(self, paths: Collection[str], replaceable: Callable[[str], bool], tops: Collection[str] = ()) -> None:
        """Makes the folders, once every path is known to be free. `tops` may hold records that `--resume` could use."""
        for path in filter(self.has, paths):
            if Path(self.real(path)).is_dir():
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
            if not replaceable(path):
                other = ", or --resume to keep what an earlier run finished" if any(map(holds_records, tops)) else ""
                raise FileError(path, f"already exists. Add -y to overwrite it{other}")
        for folder, path in {split(path)[0]: path for path in paths}.items():
            make_folders(folder)
            if not os.access(folder or ".", os.W_OK | os.X_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)

    def clear_partials(self, paths: Collection[str]) -> None:
        """Removes what a killed run left of these outputs. Other outputs' may be another shard's work in hand."""
        for real, names, _ in map(self._locate, {split(path)[0] for path in paths}):
            if partials := partials_among(names):
                ours = {partial_prefix(name) for folder, _, name in map(self._locate, paths) if folder == real}
                for name in (name for name, prefix in partials.items() if prefix in ours):
                    Path(real, name).unlink(missing_ok=True)


def _identity(path: str) -> tuple[int, int] | str | None:
    """Equal for all the names of one file."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    # One socket may be both stdin and stdout, and Windows cannot tell one pipe from another.
    if stat.S_ISSOCK(status.st_mode) or (sys.platform == "win32" and not stat.S_ISREG(status.st_mode)):
        return None
    # Some network drives on Windows do not number their files.
    return (status.st_dev, status.st_ino) if status.st_ino else folded(os.path.realpath(path))
