"""Built kernels on disk, safe to share between processes and machines without a lock.

An entry is a folder named after everything that decides the build. It holds the binary, named after
its own checksum, so damage is found before the binary is loaded. Writers rename a finished file into
place: concurrent builds waste some work, and a killed build leaves nothing that is ever read.
"""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from warpcli.errors import BuildError

Loaded = TypeVar("Loaded")


def directory() -> Path:
    if chosen := os.environ.get("WARPCLI_CACHE_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "warpcli")  # noqa: PTH111


def writable() -> bool:
    try:
        directory().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory()).close()
    except OSError:
        return False
    return True


def fetch(
    name: str, key: Iterable[str], suffix: str, build: Callable[[], bytes], load: Callable[[Path], Loaded]
) -> Loaded:
    """Loads the binary for `key`, building it first unless a sound one is cached."""
    entry = directory() / f"{name}-{_digest(os.fsencode(chr(0).join(key)))}"
    with contextlib.suppress(OSError):
        for path in entry.glob(f"*{suffix}"):
            if path.stem == _digest(path.read_bytes()):
                return load(path)
    binary = build()
    filename = _digest(binary) + suffix
    with contextlib.suppress(OSError):  # a home that is read-only, full or mounted noexec
        return load(_store(entry / filename, binary))
    try:
        with tempfile.TemporaryDirectory(prefix="warpcli-", ignore_cleanup_errors=True) as private:
            return load(_store(Path(private, filename), binary))
    except OSError as error:
        raise BuildError(f"{name} was built but cannot be loaded: {error}. Set WARPCLI_CACHE_DIR.") from error


def _store(path: Path, binary: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{os.urandom(8).hex()}.partial")
    try:
        partial.write_bytes(binary)
        return partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]
