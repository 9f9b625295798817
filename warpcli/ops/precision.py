"""The way into and out of floating point that every reference shares."""

import torch
from torch import Tensor


def widen(image: Tensor) -> Tensor:
    return image if image.dtype == torch.float64 else image.float()


def narrow(values: Tensor, dtype: torch.dtype) -> Tensor:
    """Integers round to nearest and saturate."""
    if not dtype.is_floating_point:
        values = values.nan_to_num(0).round().clamp(0, torch.iinfo(dtype).max)
    return values.to(dtype)


def white(dtype: torch.dtype) -> int:
    return 1 if dtype.is_floating_point else torch.iinfo(dtype).max


def to_unit(image: Tensor) -> Tensor:
    """Integers count as 0..1."""
    return widen(image) if image.is_floating_point() else widen(image) / white(image.dtype)
