"""Describes a graph that holds users' functions, so that a resumed job can tell whether it is still the same job."""

import contextlib
import hashlib
import inspect
from functools import partial
from pathlib import PurePath
from types import CodeType
from typing import Any

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.applied import Applied

_DEEPEST = 8  # functions within functions; one may also call itself


def recipe(clip: Clip) -> list[Any]:
    own = [_describe(clip.function), repr(clip.version)] if isinstance(clip, Applied) else clip.options()
    return [type(clip).__name__, own, *map(recipe, clip.inputs)]


def _describe(thing: Any, depth: int = 0) -> Any:
    """Code, numbers, strings and arrays are described in full. Of any other object, only its class is."""
    inner = partial(_describe, depth=depth + 1)
    if thing is None or isinstance(thing, int | float | complex | str | bytes | PurePath | np.generic):
        return repr(thing)
    if isinstance(thing, np.ndarray):
        return [thing.shape, thing.dtype.str, hashlib.sha256(thing.tobytes()).hexdigest()]
    if depth > _DEEPEST:
        return None
    if isinstance(thing, tuple):
        return [*map(inner, thing)]
    if isinstance(thing, partial):
        return [inner(thing.func), _describe_argument(thing.args), _describe_argument(thing.keywords)]
    if isinstance(thing, CodeType):
        return [thing.co_code.hex(), thing.co_names, inner(thing.co_consts)]
    if inspect.isfunction(thing) or inspect.ismethod(thing):
        defaults = _describe_argument([thing.__defaults__, thing.__kwdefaults__])  # type: ignore[union-attr]
        return [inner(thing.__code__), defaults, {name: inner(value) for name, value in _variables(thing).items()}]  # type: ignore[union-attr]
    return getattr(thing, "__qualname__", None) or getattr(thing, "__name__", type(thing).__qualname__)


def _describe_argument(value: Any) -> Any:
    """A list or a dict counts here. As a variable it does not, since functions keep their logs and caches in those."""
    if isinstance(value, dict):
        return {str(key): _describe_argument(one) for key, one in value.items()}
    return [*map(_describe_argument, value)] if isinstance(value, list | tuple) else _describe(value, _DEEPEST - 1)


def _variables(function: Any) -> dict[str, Any]:
    """Those that it reads from outside itself. A library's function is not followed into its library."""
    with contextlib.suppress(ValueError):  # one of them has no value yet
        found = inspect.getclosurevars(function)
        return {
            name: value
            for name, value in {**found.globals, **found.nonlocals}.items()
            if name in found.nonlocals or not inspect.isfunction(value) or value.__module__ == function.__module__
        }
    return {}
