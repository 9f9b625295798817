"""Does a costly thing once, however many threads ask for it at the same moment."""

import os
import threading
from collections.abc import Callable, Hashable
from functools import cache, wraps
from typing import TypeVar

Result = TypeVar("Result")


def once(function: Callable[..., Result]) -> Callable[..., Result]:
    """Like `functools.cache`, but a second caller waits for the first one's result."""
    cached = cache(function)
    locks: dict[Hashable, threading.Lock] = {}
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=locks.clear)  # their holders do not exist in the child

    @wraps(function)
    def wrapper(*args: Hashable) -> Result:
        with locks.setdefault(args, threading.Lock()):
            return cached(*args)

    return wrapper
