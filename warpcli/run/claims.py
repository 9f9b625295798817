"""Keeps two jobs from writing the same files at once.

A job leaves a hidden claim in each folder that it writes to, with the names of its outputs there. It holds a lock
on the first of them, which the others point to. The system drops that lock when the job ends in any way, so the claim
of a killed job counts for nothing, and the next job clears it away.
"""

import contextlib
import os
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from warpcli.errors import FileError
from warpcli.io.files import blaming
from warpcli.io.paths import relative
from warpcli.run.locks import try_lock

_PREFIX, _SUFFIX = ".warpcli-", ".claim"
_LONGEST_WAIT_S = 0.25

_locks: set[int] = set()


def _drop_locks() -> None:
    """A worker process must not keep its job's claim alive."""
    while _locks:
        os.close(_locks.pop())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_locks)


@contextlib.contextmanager
def claiming(outputs: Mapping[str, Collection[str]]) -> Iterator[None]:
    """`outputs` has the names in each folder, which is given by its real path."""
    own_name = f"{_PREFIX}{os.urandom(8).hex()}{_SUFFIX}"
    with contextlib.ExitStack() as stack:
        for index, (folder, names) in enumerate(sorted(outputs.items())):
            path = Path(folder, own_name)
            with _one_at_a_time(folder), contextlib.ExitStack() as claim:
                claim.callback(_remove, path)
                if index == 0:
                    claim.enter_context(_locking(locked := path))
                with blaming(folder):
                    path.write_bytes(b"\0".join(map(os.fsencode, [relative(str(locked), folder), *names])))
                _check_rivals(path, names)
                stack.push(claim.pop_all())  # a claim that is refused is withdrawn before the next job looks
        yield


def _remove(claim: Path) -> None:
    """Windows refuses while another job is reading it. The claim is void by then, and the next job clears it."""
    with contextlib.suppress(FileNotFoundError, PermissionError):
        claim.unlink()


@contextlib.contextmanager
def _one_at_a_time(folder: str) -> Iterator[None]:
    """Else two jobs that start together could both be refused. Another program may hold this lock for good."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":  # which cannot open a folder
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            deadline = time.monotonic() + _LONGEST_WAIT_S
            while not try_lock(descriptor) and time.monotonic() < deadline:
                time.sleep(0.005)
        yield


@contextlib.contextmanager
def _locking(path: Path) -> Iterator[None]:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
    _locks.add(descriptor)
    try:
        try_lock(descriptor)  # no other job knows of the file yet
        yield
    finally:
        _locks.discard(descriptor)
        os.close(descriptor)


def _check_rivals(own: Path, names: Collection[str]) -> None:
    folder = own.parent
    claims = {name for name in os.listdir(folder) if name.endswith(_SUFFIX) and name.startswith(_PREFIX)}  # noqa: PTH208
    for claim in claims - {own.name}:
        with contextlib.suppress(OSError):  # its job may have just ended
            locked, *theirs = os.fsdecode(Path(folder, claim).read_bytes()).split("\0")
            if not (locked and _is_held(Path(folder, locked))):
                Path(folder, claim).unlink()
            elif shared := set(theirs).intersection(names):
                problem = "another job is writing this file. Wait for it, or choose another name"
                raise FileError(Path(folder, min(shared)), problem)


def _is_held(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return not try_lock(file.fileno(), shared=True)
    return False
