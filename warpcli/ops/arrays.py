"""Turns what a user passes to `warpcli.ops` into arrays that a kernel can read."""

from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from warpcli.ops.checks import MOVABLE, MOVED_AS, PIXELS, check_dtype, check_sides, real_dtype
from warpcli.ops.jit.array import GpuArray

Array: TypeAlias = Any  # NumPy's, or a `GpuArray`

# A dtype's `name` is worked out in Python on every call, at more than the cost of a small kernel.
_OWN_NAMES = {np.dtype(name): name for name in MOVABLE if name != "bfloat16"}
NAMES = {dtype: MOVED_AS.get(name, name) for dtype, name in _OWN_NAMES.items()}  # as the kernels know them


def dtype_name(array: Array) -> str:
    return _OWN_NAMES.get(array.dtype) or array.dtype.name


def as_array(name: str, value: ArrayLike, dtypes: Collection[str]) -> Array:
    """Copies only what is misaligned or in the other byte order."""
    if isinstance(value, GpuArray):
        return value
    array = np.asarray(value)
    dtype = dtype_name(array)
    check_dtype(name, dtype, [allowed for allowed in dtypes if allowed != "bfloat16"])
    return np.require(array, dtype, "A")


def as_image(value: ArrayLike, dtypes: Collection[str] = PIXELS) -> Array:
    image = as_array("image", value, dtypes)
    if image.ndim not in (2, 3):
        hint = " (warpcli.nn takes batches of tensors)" if image.ndim == 4 else ""
        raise ValueError(f"image has shape {image.shape}; expected H,W or H,W,C{hint}")
    check_sides(*image.shape[:2])
    return image


def as_real(array: Array, image: Array) -> Array:
    if array.dtype == (dtype := real_dtype(NAMES[image.dtype])):
        return array
    with np.errstate(over="ignore"):
        return np.asarray(array).astype(dtype)


def as_dense(array: Array) -> Array:
    return array if isinstance(array, GpuArray) and array.dense else np.ascontiguousarray(array)


def as_batch(image: Array) -> Array:
    """A 1,C,H,W view of an H,W or H,W,C array."""
    if isinstance(image, GpuArray):
        return image.as_batch()
    return (image[..., None] if image.ndim == 2 else image).transpose(2, 0, 1)[None]
