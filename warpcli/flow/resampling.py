"""Resizes a field: by the mean over each new pixel's area where no side grows, and otherwise bilinearly."""

import numpy as np

from warpcli.flow.arrays import Array, namespace


def resample(values: Array, height: int, width: int) -> Array:
    """`values` is an H,W,C array or an N,H,W,C tensor."""
    shrinking = height <= values.shape[-3] and width <= values.shape[-2]
    if (xp := namespace(values)) is np:
        import cv2

        method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
        return cv2.resize(values, (width, height), interpolation=method).reshape(height, width, -1)
    planes = values.movedim(3, 1)
    if shrinking:
        return _shrink_rows(_shrink_rows(planes, height).transpose(2, 3), width).permute(0, 3, 2, 1)
    return xp.nn.functional.interpolate(planes, (height, width), mode="bilinear").movedim(1, 3)


def _shrink_rows(planes: Array, new: int) -> Array:
    """As OpenCV does it. torch's own "area" mode counts a row that is partly covered as a whole one."""
    import torch

    # On a scale where every edge is an integer, an old row is `new` high and a new row is `old` high.
    old = planes.shape[-2]
    top = torch.arange(new, device=planes.device)[:, None] * old
    # The count is rounded up without a negative number, whose quotient ONNX would round the other way.
    rows = top // new + torch.arange((old + 2 * new - 2) // new, device=planes.device)
    overlap = (torch.minimum((rows + 1) * new, top + old) - torch.maximum(rows * new, top)).clamp(min=0)
    return (planes[:, :, rows.clamp(max=old - 1)] * (overlap.to(planes.dtype) / old)[..., None]).sum(-2)
