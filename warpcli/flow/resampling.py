"""Resizes a field: by the mean over each new pixel's area where no side grows, and otherwise bilinearly."""

import numpy as np

from warpcli.flow.arrays import Array, namespace


def resample(values: Array, height: int, width: int) -> Array:
    """`values` is an H,W,C array or an N,H,W,C tensor."""
    old_height, old_width = values.shape[-3:-1]
    grows = (height > old_height) | (width > old_width)
    if (xp := namespace(values)) is np:
        import cv2

        method = cv2.INTER_LINEAR if grows else cv2.INTER_AREA
        return cv2.resize(values, (width, height), interpolation=method).reshape(height, width, -1)
    planes = values.movedim(3, 1)
    if grows is True:
        return xp.nn.functional.interpolate(planes, (height, width), mode="bilinear").movedim(1, 3)
    # Where the sizes are traced, `grows` is no bool. The graph must then serve both cases, so a tensor chooses.
    one = xp.ones((), dtype=xp.int64, device=values.device)
    shrinking = one * (one * height <= old_height) * (one * width <= old_width)  # 1 or 0
    rows, weights = _taps(old_height, height, shrinking, values)
    planes = (planes[:, :, rows] * weights[..., None]).sum(2)
    columns, weights = _taps(old_width, width, shrinking, values)
    return (planes[:, :, :, columns] * weights).sum(3).movedim(1, 3)


def _taps(old: int, new: int, shrinking: Array, like: Array) -> tuple[Array, Array]:
    """The old pixels that a box about each new one covers, and their shares of it: each is TAPS,NEW.

    A box as wide as a new pixel gives OpenCV's mean over an area (torch's own counts a pixel that is partly covered as
    a whole one). A box as wide as an old pixel interpolates linearly.
    """
    import torch

    # On a scale where every edge is an integer, an old pixel is `2 * new` wide and a new one `2 * old`. It starts an
    # old pixel early, and the count is rounded up by a sum, since ONNX rounds a negative quotient the other way.
    centre = (2 * torch.arange(new, device=like.device) + 1) * old + 2 * new
    reach = shrinking * (old - new) + new
    covered = (centre - reach) // (2 * new) + torch.arange((old + 2 * new - 1) // new, device=like.device)[:, None]
    overlap = torch.minimum((covered + 1) * 2 * new, centre + reach) - torch.maximum(covered * 2 * new, centre - reach)
    pixels = torch.where(covered > old, old, covered).clamp(min=1) - 1  # `clamp` refuses a traced size on a GPU
    return pixels, overlap.clamp(min=0).to(like.dtype) / (2 * reach)
