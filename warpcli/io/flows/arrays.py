"""A flow as a bare array, as .npy, .npz and .flo5 files hold it."""

import numpy as np

from warpcli.io.files import FormatError, check_size
from warpcli.io.flows import FlowOptions


def _layouts(shape: tuple[int, ...], dtype: np.dtype) -> list[str]:
    axes = shape[1:] if len(shape) == 4 and shape[0] == 1 else shape
    fits = len(axes) == 3 and dtype.kind == "f"
    return [name for name, axis in (("hw2", 2), ("2hw", 0)) if fits and axes[axis] == 2]


def fits(shape: tuple[int, ...], dtype: np.dtype) -> bool:
    return bool(_layouts(shape, dtype))


def vector_axis(shape: tuple[int, ...], dtype: np.dtype, options: FlowOptions, max_pixels: int) -> int:
    """Checks an array before it is read, and says which of its last three axes holds u and v."""
    layouts = _layouts(shape, dtype)
    if not layouts:
        held = "pickled objects, which are never loaded" if dtype.hasobject else f"{dtype} of shape {shape}"
        raise FormatError(f"holds {held}; a flow is floats of H,W,2 or 2,H,W")
    if len(layouts) > 1 and options.format not in layouts:
        raise FormatError(f"its shape {shape} can be read as H,W,2 or as 2,H,W. Give --flow-format hw2 or 2hw")
    last = (options.format if len(layouts) > 1 else layouts[0]) == "hw2"
    height, width = shape[-3:-1] if last else shape[-2:]
    check_size(width, height, max_pixels)
    return 2 if last else 0


def arrange(array: np.ndarray, axis: int) -> np.ndarray:
    return np.moveaxis(array.reshape(array.shape[-3:]), axis, 2)
