"""The way into and out of floating point that every reference shares."""

import torch
from torch import Tensor


def _is_label(dtype: torch.dtype) -> bool:
    return dtype == torch.bool or (dtype.is_signed and not dtype.is_floating_point)


def widen(image: Tensor) -> Tensor:
    """Labels become int64, since no float holds them all."""
    if _is_label(image.dtype):
        return image.long()
    return image if image.dtype == torch.float64 else image.float()


def narrow(values: Tensor, dtype: torch.dtype) -> Tensor:
    """Integer pixels round to nearest and saturate."""
    if not (dtype.is_floating_point or _is_label(dtype)):
        values = values.nan_to_num(0).round().clamp(0, torch.iinfo(dtype).max)
    return values.to(dtype)


def white(dtype: torch.dtype) -> int:
    return 1 if dtype.is_floating_point else torch.iinfo(dtype).max


def to_unit(image: Tensor) -> Tensor:
    """Integers count as 0..1."""
    return widen(image) if image.is_floating_point() else widen(image) / white(image.dtype)
