"""Whole files in, and whole files out."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from itertools import chain, takewhile
from pathlib import Path

import numpy as np

from warpcli.errors import FileError

PathLike = str | os.PathLike[str]

MAX_PIXELS = 2**28
PIPE = "-"  # stdin or stdout, in place of a name
CHANGED = "changed while the job ran. Run it again"


class FormatError(ValueError):
    """What a codec raises, since it sees only bytes. `naming` adds the file."""


@contextlib.contextmanager
def naming(path: PathLike) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise FileError(path, str(error)) from None


@contextlib.contextmanager
def blaming(place: PathLike) -> Iterator[None]:
    """Makes the system's errors name `place`. They would name no file, or one that the user does not know."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(place)) from None


def listed(names: Iterable[str], most: int = 12) -> str:
    """Names that a file chose, joined for a message and cut to a readable length."""
    names = [name[:60] for name in names]
    return ", ".join(names[:most]) + (", ..." if names[most:] else "") or "nothing"


def check_size(width: int, height: int, max_pixels: int) -> None:
    if width <= 0 or height <= 0:
        raise FormatError(f"its header gives a size of {width}x{height}, so it is damaged")
    if width * height > max_pixels:
        raise FormatError(
            f"its header claims {width}x{height} pixels, over the limit of {max_pixels:,}. "
            "If that is right, raise --max-pixels"
        )


def check_length(found: int, expected: int, what: str) -> None:
    if found != expected:
        fault = "cut short" if found < expected else "too long"
        raise FormatError(f"is {fault}: {found} bytes, where {what} takes {expected}. Copy or export it again")


def read_file(path: PathLike) -> memoryview:
    """The buffer is writable, so that a decoder can return a view of it rather than a copy."""
    with Path(path).open("rb") as file:
        status = os.fstat(file.fileno())
        if file.seekable() and not stat.S_ISFIFO(status.st_mode):  # Windows calls a pipe seekable
            data = np.empty(status.st_size, np.uint8)  # `np.fromfile` makes twice as many system calls
            data = data[: file.readinto(data.data)]
        else:
            data = np.frombuffer(bytearray(file.read()), np.uint8)
    if not data.size:
        raise FileError(path, "is empty (0 bytes). Copy or export it again")
    return data.data


def as_text(data: memoryview) -> str:
    """UTF-8, unless a byte order mark says otherwise. A byte that does not fit becomes U+FFFD."""
    import webencodings

    return webencodings.decode(bytes(data), "utf-8")[0]


def partial_prefix(name: str) -> str:
    """How the name of each unfinished version of a file starts. It is a hash, since the name may be at its longest."""
    return f".warpcli-{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}-"


def partials_among(names: Iterable[str]) -> dict[str, str]:
    """Each unfinished file's name, and its prefix."""
    return {name: name.rpartition("-")[0] + "-" for name in names if name.endswith(".partial")}


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Gives a temporary name to write to, and moves it to `path` only if the block succeeds.

    A file that is replaced hands on its owner, where that is allowed, and its permissions.
    """
    path = Path(path)
    partial = path.with_name(f"{partial_prefix(path.name)}{os.urandom(4).hex()}.partial")
    try:
        if before := path.stat() if path.is_file() else None:
            partial.touch(0o600)  # no one else may read it meanwhile
        yield partial
        if before:
            _hand_on(before, partial)
        partial.replace(path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        if isinstance(error, OSError) and error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def _hand_on(before: os.stat_result, path: Path) -> None:
    if not hasattr(os, "chown"):  # Windows has only a read-only mark, which would keep `path` from being removed
        return
    for user, group in ((-1, before.st_gid), (before.st_uid, -1)):
        with contextlib.suppress(OSError):
            os.chown(path, user, group)
    with contextlib.suppress(OSError):  # a memory card has no permissions
        path.chmod(before.st_mode & 0o777)


def make_folders(folder: str) -> None:
    """`Path.mkdir(parents=True)` recurses, and so fails on a tree of a thousand levels."""
    missing = takewhile(lambda path: not path.is_dir(), chain([Path(folder)], Path(folder).parents))
    for path in reversed(list(missing)):
        path.mkdir(exist_ok=True)


def write_file(path: PathLike, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)
