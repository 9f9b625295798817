"""Describes a graph that holds users' functions, so that a resumed job can tell whether it is still the same job."""

import contextlib
import hashlib
import os
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

import warpcli
from warpcli.clips import Clip
from warpcli.clips.applied import Applied
from warpcli.clips.pairing import Pick

_FOLDERS = (Path(warpcli.__file__).parent, *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
_LIBRARIES = tuple(f"{folder}{os.sep}" for folder in _FOLDERS)  # their functions are known by name alone


def recipe(clip: Clip, is_video: bool) -> list[Any]:
    """A file's record names its own inputs, but a video's does not. So for a video, the pairing is described too."""
    own: Any = clip.options()
    if isinstance(clip, Applied):
        own = [_Describer().describe(clip.function), repr(clip.version)]
    elif isinstance(clip, Pick) and is_video:
        own = clip.indices and list(clip.indices)
    return [type(clip).__name__, own, *(recipe(source, is_video) for source in clip.inputs)]


class _Describer:
    """Describes the user's own code and all the data that it can reach. A library's object is known by its class."""

    def __init__(self) -> None:
        self._seen: dict[int, Any] = {}  # things may refer to each other. Keeping them keeps their ids apart

    def describe(self, value: Any) -> Any:
        if value is None or isinstance(value, int | float | complex | str | bytes | slice | PurePath | np.generic):
            return repr(value)
        if id(value) in self._seen:
            return type(value).__qualname__
        if not isinstance(value, tuple | frozenset):
            self._seen[id(value)] = value
        if (array := _as_array(value)) is not None:
            return [str(value.shape), str(value.dtype), hashlib.sha256(array.tobytes()).hexdigest()]
        if isinstance(value, dict):
            return [*map(self.describe, list(value.items()))]
        if isinstance(value, set | frozenset):
            return sorted(str(self.describe(one)) for one in value)
        if isinstance(value, list | tuple):
            return [*map(self.describe, value)]
        name = getattr(value, "__qualname__", None) or getattr(value, "__name__", type(value).__qualname__)
        return [str(name), self.describe(_parts(value))]


def _as_array(value: Any) -> np.ndarray | None:
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return value.detach().to_dense().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
    return value if isinstance(value, np.ndarray) else None


def _parts(thing: Any) -> tuple[Any, ...]:
    """What else the behaviour of a function, a class or an object depends on."""
    if isinstance(thing, CodeType):
        return thing.co_code.hex(), thing.co_names, thing.co_consts
    if isinstance(thing, partial):
        return thing.func, thing.args, thing.keywords
    if isinstance(thing, MethodType):
        return thing.__func__, thing.__self__
    if isinstance(thing, FunctionType) and not thing.__code__.co_filename.startswith(_LIBRARIES):
        return thing.__code__, thing.__defaults__, thing.__kwdefaults__, *_outer_variables(thing)
    if isinstance(thing, type) and _is_the_users(thing.__module__):
        return *thing.__bases__, *(one for name, one in vars(thing).items() if name[0] != "_" or callable(one))
    if callable(thing) and hasattr(thing, "__wrapped__"):  # as by functools.cache or torch.no_grad
        return (thing.__wrapped__,)
    if (torch := sys.modules.get("torch")) and isinstance(thing, torch.nn.Module):
        return type(thing), vars(thing)  # which holds its weights, its settings and its layers
    if isinstance(thing, Namespace | SimpleNamespace) or _is_the_users(type(thing).__module__):
        return type(thing), getattr(thing, "__dict__", None)
    return ()


def _outer_variables(function: FunctionType) -> Iterator[Any]:
    names = dict.fromkeys(_names(function.__code__))
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # it has no value yet
            values.append(cell.cell_contents)
    for value in values:
        yield value
        if isinstance(value, ModuleType) and _is_the_users(value.__name__):
            yield from (vars(value)[name] for name in names if name in vars(value))


def _is_the_users(module: str | None) -> bool:
    """Code that was typed into a notebook or given to `exec` has no file."""
    if module in sys.builtin_module_names:
        return False
    return not (getattr(sys.modules.get(module or ""), "__file__", None) or "").startswith(_LIBRARIES)


def _names(code: CodeType) -> Iterator[str]:
    """With those of the comprehensions and functions within it."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
