"""Checks the arguments of `warpcli.jobs`, and names them in errors that speak of the commands' options."""

import contextlib
import math
import os
from collections.abc import Iterator
from numbers import Integral
from typing import Any

from warpcli.errors import FileError

_IN_PYTHON = {"Add -y ": "-y is overwrite=True and --resume is resume=True", "Add -r ": "-r is recursive=True"}


def as_name(argument: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{argument} is a {type(value).__name__}; expected a path")
    return os.fspath(value)


def check_number(argument: str, value: Any, least: float, most: float = math.inf, kind: Any = Integral) -> None:
    """None stands for the default."""
    if value is not None and not isinstance(value, kind):
        raise TypeError(f"{argument} is {value!r}; expected {'an integer' if kind is Integral else 'a number'}")
    if value is not None and not least <= value <= most:
        raise ValueError(
            f"{argument} is {value}; expected at least {least}" + f" and at most {most}" * (most < math.inf)
        )


def check_shard(shard: Any) -> None:
    match shard:
        case [Integral() as index, Integral() as count] if 0 <= int(index) < int(count):
            pass
        case _:
            raise ValueError(f"shard is {shard!r}; expected (index, count), with the index from 0 to count - 1")


def check_frames(frames: Any) -> None:
    """A `range` would match too, but it leaves out its end, which these include."""
    match frames if isinstance(frames, tuple | list | None) else ():
        case None:
            pass
        case [Integral() as first, Integral() | None as last] if (
            0 <= int(first) <= int(first if last is None else last)
        ):
            pass
        case _:
            raise ValueError(f"frames is {frames!r}; expected the first and last numbers, as (10, 20) or (10, None)")


@contextlib.contextmanager
def naming_the_arguments() -> Iterator[None]:
    try:
        yield
    except FileError as error:
        for words, meaning in _IN_PYTHON.items():
            if words in str(error):
                error.add_note(f"In Python, {meaning}.")
        raise
