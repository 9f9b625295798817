"""Locks on open files. The system drops one when its file is closed, or its process ends in any way."""

import os
import sys

# A lock on Windows keeps others from reading the bytes that it covers, so it lies past the end of any claim.
_WINDOWS_OFFSET = 2**31 - 2


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    """False if another holds the lock. A network file system that has no locks grants them all."""
    try:
        if sys.platform == "win32":
            import msvcrt

            os.lseek(descriptor, _WINDOWS_OFFSET, os.SEEK_SET)
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_NB | (fcntl.LOCK_SH if shared else fcntl.LOCK_EX))
    except OSError as error:
        return not isinstance(error, PermissionError if sys.platform == "win32" else BlockingIOError)
    return True
