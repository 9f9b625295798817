"""Warnings that find the user, even from a worker on another machine."""

import contextlib
import warnings
from collections.abc import Iterator
from contextvars import ContextVar

_collected: ContextVar[list[str]] = ContextVar("collected")


def warn(message: str, category: type[Warning] = UserWarning, stacklevel: int = 1) -> None:
    """Like `warnings.warn`, unless this thread is collecting its warnings for a user who is elsewhere."""
    if (collected := _collected.get(None)) is None:
        warnings.warn(message, category, stacklevel + 1)
    else:
        collected.append(message)


@contextlib.contextmanager
def collecting_warnings(messages: list[str]) -> Iterator[None]:
    token = _collected.set(messages)
    try:
        yield
    finally:
        _collected.reset(token)
