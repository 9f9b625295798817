"""Turns what a user passes to `warpcli.ops` into arrays that a kernel can read."""

from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike

from warpcli.ops.checks import PIXELS, check_dtype, check_sides, real_dtype


def as_array(name: str, value: ArrayLike, dtypes: Collection[str]) -> np.ndarray:
    """Copies only what is misaligned or in the other byte order."""
    array = np.asarray(value)
    check_dtype(name, array.dtype.name, [dtype for dtype in dtypes if dtype != "bfloat16"])
    return np.require(array, array.dtype.name, "A")


def as_image(value: ArrayLike) -> np.ndarray:
    image = as_array("image", value, PIXELS)
    if image.ndim not in (2, 3):
        raise ValueError(f"image has shape {image.shape}; expected H,W or H,W,C")
    check_sides(*image.shape[:2])
    return image


def as_real(array: np.ndarray, image: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return array.astype(real_dtype(image.dtype.name), copy=False)
