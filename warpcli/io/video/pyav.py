"""PyAV, made to behave alike in its versions and to raise the project's errors."""

import contextlib
import errno
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
from av.video.reformatter import Interpolation

from warpcli.io.files import FormatError, PathLike, naming
from warpcli.io.video import url

# Without these, swscale truncates, which darkens every picture by about a level, and repeats chroma samples.
ACCURATE = (
    Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT | Interpolation.FULL_CHR_H_INP
)

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)


@contextlib.contextmanager
def failing_as(path: PathLike, problem: str) -> Iterator[None]:
    """`problem` has a {} for FFmpeg's own words."""
    with naming(path):
        try:
            yield
        except av.FFmpegError as error:
            if error.errno in _DISK_ERRORS:
                raise OSError(error.errno, error.strerror, str(path)) from None
            raise FormatError(problem.format(error.strerror)) from None


def open_input(path: str) -> Any:
    # Before version 19, a title that is not UTF-8 would stop the file from opening.
    lenient: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
    return av.open(url(path), **lenient)


def fraction(ratio: Any) -> Fraction | None:
    return Fraction(ratio.numerator, ratio.denominator) if ratio and ratio.denominator else None
