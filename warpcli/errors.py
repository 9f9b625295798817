"""The project's errors. Each message is written for a user: what, why, and the way out."""

import errno
import os


class WarpcliError(Exception):
    """Something that the user can put right; the command line prints it without a traceback."""


class FileError(WarpcliError, ValueError):
    """A file cannot be used as it is."""

    def __init__(self, path: str | os.PathLike[str], problem: str) -> None:
        super().__init__(os.fspath(path), problem)

    def __str__(self) -> str:
        return "{}: {}".format(*self.args)


class StreamError(FileError):
    """A video cannot be decoded any further."""


class EndOfPipe(StreamError):
    """A frame past the end of a pipe was asked for, which is how a job learns its length."""


class DeviceError(WarpcliError, RuntimeError):
    """A device is missing, or its driver refused a call."""


class NoGpu(DeviceError):
    """The machine has no GPU at all, as opposed to one that cannot be used."""


class BuildError(WarpcliError, RuntimeError):
    """A kernel did not compile, in which case the message ends with the compiler's own, or does not fit its caller."""


class WorkerError(WarpcliError, RuntimeError):
    """A worker process died."""


class ClusterError(WarpcliError, RuntimeError):
    """A Dask scheduler or its workers cannot do the job."""


_WAYS_OUT = {
    errno.ENOENT: "Check the path",
    errno.ENOTDIR: "Part of that path is a file, not a folder",
    errno.EISDIR: "Name a file",
    errno.EACCES: "Check its permissions, or choose another place",
    errno.EPERM: "Check its permissions, or choose another place",
    errno.EROFS: "Choose another place",
    errno.ENOSPC: "Free some space, or choose another place",
    errno.ENAMETOOLONG: "Choose a shorter name",
    errno.EDQUOT: "Free some space, or choose another place",
}


# An install may leave these out on purpose: see docs/install.md.
_PACKAGES = {"torch": "torch", "cv2": "opencv-python-headless"}


def _missing_package(error: BaseException) -> str | None:
    return _PACKAGES.get(error.name or "") if isinstance(error, ModuleNotFoundError) else None


def is_out_of_memory(error: BaseException) -> bool:
    """OpenCV has an error of its own for it, and so has a library that there is no room to load."""
    if isinstance(error, ImportError):
        return "failed to map segment" in str(error)
    if type(error).__module__ == "cv2":
        return any(words in str(error) for words in ("Insufficient memory", "bad_alloc"))
    return isinstance(error, MemoryError)


def is_for_the_user(error: BaseException) -> bool:
    """Any other is a bug, and keeps its traceback."""
    return isinstance(error, WarpcliError | OSError) or is_out_of_memory(error) or bool(_missing_package(error))


def describe(error: BaseException) -> str:
    """A message for any error that is not a bug: the file, the cause and the way out."""
    if is_out_of_memory(error):
        return "out of memory. Use smaller frames, or fewer at a time with -j"
    if package := _missing_package(error):
        return f"this needs {package}, which is not installed: pip install {package}"
    if isinstance(error, OSError) and error.strerror and error.filename:
        cause = f"{os.fsdecode(error.filename)}: {error.strerror[0].lower()}{error.strerror[1:]}"
        return f"{cause}. {_WAYS_OUT[error.errno]}" if error.errno in _WAYS_OUT else cause
    return str(error)
