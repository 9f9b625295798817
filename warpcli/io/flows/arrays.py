"""A flow as a bare array, or as one of several that have names."""

import contextlib
import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import numpy as np

from warpcli.io.files import FormatError, check_size, listed
from warpcli.io.flows import FlowOptions

_COMPONENTS = (("u", "v"), ("U", "V"), ("vx", "vy"), ("Vx", "Vy"), ("dx", "dy"))
_AS_A_STACK = "A command takes a stack as a sequence if it is a .npy of N,H,W,2 or N,2,H,W, and is named by itself"
_MASKS = ("valid", "valid_mask", "flow_valid")

Load = Callable[[str], np.ndarray]


class Unread(Protocol):
    """What a header says of an array."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...


def _layouts(array: Unread) -> list[str]:
    fits = len(array.shape) >= 3 and array.dtype.kind == "f" and sum(size != 1 for size in array.shape[:-3]) <= 1
    return [name for name, axis in (("hw2", -1), ("2hw", -3)) if fits and array.shape[axis] == 2]


def count(array: Unread) -> int:
    """How many flows it holds."""
    return math.prod(array.shape[:-3]) if _layouts(array) else 0


def vector_axis(array: Unread, options: FlowOptions, max_pixels: int, stacked: bool = False) -> int:
    """Checks an array before it is read, and says which of its last three axes holds u and v."""
    shape, layouts = array.shape, _layouts(array)
    if not count(array):
        held = "pickled objects, which are never loaded" if array.dtype.hasobject else f"{array.dtype} of shape {shape}"
        raise FormatError(f"holds {held}; a flow is floats of H,W,2 or 2,H,W")
    if count(array) > 1 and not stacked:
        raise FormatError(f"is a stack of {count(array)} flows, of shape {shape}, where one is needed. {_AS_A_STACK}")
    if len(layouts) > 1 and options.format not in layouts:
        raise FormatError(f"its shape {shape} can be read as H,W,2 or as 2,H,W. Give --flow-format hw2 or 2hw")
    last = (options.format if len(layouts) > 1 else layouts[0]) == "hw2"
    height, width = shape[-3:-1] if last else shape[-2:]
    check_size(width, height, max_pixels)
    return 2 if last else 0


def arrange(array: np.ndarray, axis: int) -> np.ndarray:
    return np.moveaxis(array.reshape(array.shape[-3:]), axis, 2)


def blanked(values: np.ndarray, marks: Iterable[Any], stored: np.ndarray | None = None) -> np.ndarray:
    """Puts NaN wherever a value equals one of the file's marks for unknown. If given, `stored` is what is compared."""
    for mark in marks:
        with np.errstate(over="ignore"), contextlib.suppress(TypeError, ValueError):  # one may be a word, as "none"
            values = np.where((values if stored is None else stored) == float(mark), np.nan, values)
    return values


def read_named(
    arrays: Mapping[str, Unread], load: Load, options: FlowOptions, max_pixels: int, usual: str | None = None
) -> np.ndarray:
    """Loads only the flow and its mask, and only after their headers have been checked.

    A flow that is named by a key may be one of many, to which the mask need not belong.
    """
    flow = _load(_choose(arrays, options.key or usual), arrays, load, options, max_pixels)
    size = flow.shape[:2]
    for name in () if options.key else _MASKS:
        if (
            name in arrays
            and arrays[name].shape in (size, (1, *size), (*size, 1))
            and arrays[name].dtype.kind in "buif"
        ):
            flow = np.where(load(name).reshape(*size, 1) > 0, flow, np.nan)
    return flow


def _load(
    names: list[str], arrays: Mapping[str, Unread], load: Load, options: FlowOptions, max_pixels: int
) -> np.ndarray:
    if len(names) == 1:
        axis = vector_axis(arrays[names[0]], options, max_pixels)
        return arrange(load(names[0]), axis)
    shape = arrays[names[0]].shape
    plane = shape[1:] if len(shape) == 3 and shape[0] == 1 else shape
    if len(plane) == 3 and arrays[names[1]].shape == shape:
        raise FormatError(f"its arrays {listed(names)} are stacks, of shape {shape}. {_AS_A_STACK}")
    if len(plane) != 2 or any(arrays[name].shape != shape or arrays[name].dtype.kind != "f" for name in names):
        raise FormatError(f"its arrays {listed(names)} are not two of floats with one shape, H,W")
    check_size(plane[1], plane[0], max_pixels)
    return np.dstack([load(name).reshape(plane) for name in names])


def _choose(arrays: Mapping[str, Unread], key: str | None) -> list[str]:
    """The name of the flow, or those of its two components."""
    members = {name: a for name, a in arrays.items() if key and name.startswith((f"{key}.", f"{key}/"))}
    if members and key not in arrays:  # of a struct or a group
        return _choose(members, None)
    if key is not None:
        names = [key] if key in arrays else key.split(",")
        if len(names) > 2 or not set(names) <= arrays.keys():
            raise FormatError(f"has no array {key!r}. Give --flow-key one of {listed(arrays)}")
        return names
    choices = [[name] for name, array in arrays.items() if count(array) == 1]
    choices += [["u", "v"]] if {"u", "v"} <= arrays.keys() else []
    groups = dict.fromkeys(re.sub("[^./]+$", "", name) for name in arrays)
    pairs = [[group + u, group + v] for group in groups for u, v in _COMPONENTS]
    choices = choices or [names for names in pairs if set(names) <= arrays.keys()]
    choices = choices or [[name] for name, array in arrays.items() if count(array)]  # to be told that it is a stack
    if not choices:
        for name, array in arrays.items():
            if len(array.shape) == 4 and array.shape[2] == 2:  # as MATLAB has them
                raise FormatError(f"its {name!r} is a stack, of shape {array.shape}. {_AS_A_STACK}")
        raise FormatError(
            f"has no floats of H,W,2 or 2,H,W among {listed(arrays)}. Name two planes with --flow-key U,V"
        )
    if len(choices) > 1:
        raise FormatError(f"holds several flows. Give --flow-key one of {listed(map(','.join, choices))}")
    return choices[0]
