"""Lets one piece of arithmetic serve NumPy's H,W,2 and torch's N,2,H,W, without importing torch.

Inside this package a flow of either kind has u and v on its last axis, and NaN in both where it is unknown.
"""

import sys
from typing import Any, TypeAlias

import numpy as np

from warpcli.conventions import LARGEST_FLOW
from warpcli.ops.checks import FLOATS, check_dtype, check_shape

Array: TypeAlias = Any  # NumPy's, or a tensor


def namespace(array: object) -> Any:
    """NumPy or torch, which have the same names for all that this package asks of them."""
    torch = sys.modules.get("torch")
    return torch if torch is not None and isinstance(array, torch.Tensor) else np


def as_array(name: str, value: Any, beside: Array = None) -> Array:
    """A tensor as it is, and anything else as a NumPy array. It must be of the kind of `beside`, and on its device."""
    array = np.asarray(value) if namespace(value) is np else value
    if beside is not None and namespace(array) is not namespace(beside):
        raise TypeError(f"{name} is {_kind(array)}; expected {_kind(beside)}, like the first argument")
    if beside is not None and array.device != beside.device:
        raise ValueError(f"{name} is on {array.device}; expected the first argument's device, {beside.device}")
    return array


def as_vectors(name: str, value: Any, beside: Array = None) -> Array:
    """A copy of a user's flow in this package's form, and in at least float32. `beside` is one of the same size."""
    flow = as_array(name, value, beside)
    xp = namespace(flow)
    dtype = flow.dtype.name if xp is np else str(flow.dtype).removeprefix("torch.")
    check_dtype(name, dtype, [allowed for allowed in FLOATS if hasattr(xp, allowed)])
    real = xp.float64 if dtype == "float64" else xp.float32
    if xp is np:
        h, w = (None, None) if beside is None else beside.shape[:-1]
        check_shape(name, flow.shape, "H,W,2", h, w, 2)
        vectors = flow.astype(real, copy=False)
    else:
        n, h, w = (None, None, None) if beside is None else beside.shape[:-1]
        check_shape(name, flow.shape, "N,2,H,W", n, 2, h, w)
        vectors = flow.to(real).movedim(1, 3)
    in_range = abs(vectors) <= LARGEST_FLOW
    return xp.where(in_range[..., :1] & in_range[..., 1:], vectors, xp.nan)


def as_given(values: Array, dtype: Any) -> Array:
    """From this package's form to the user's, in which a tensor has its channels first."""
    return values.astype(dtype, copy=False) if namespace(values) is np else values.movedim(3, 1).to(dtype)


def untracked(array: Array) -> Array:
    """For work whose result has no gradient."""
    return array if namespace(array) is np else array.detach()


def _kind(array: Array) -> str:
    return "a NumPy array" if namespace(array) is np else "a tensor"
