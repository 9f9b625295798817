"""Estimates, scores, masks, sizes and pictures of flows, as the `warpcli flow` commands make them.

A flow is an H,W,2 NumPy array or an N,2,H,W tensor, in pixels, with u to the right and v down. A vector with a
component that is NaN or beyond 1e9 is unknown. Arrays give arrays, and tensors give tensors on their own device.
A mask is H,W or N,H,W of bool. Importing this package does not import torch.
"""

import math
from typing import Literal, get_args

import numpy as np

from warpcli import ops
from warpcli.flow import colour, estimation, geometry, metrics
from warpcli.flow.arrays import Array, as_array, as_given, as_vectors, namespace, untracked
from warpcli.flow.estimation import Preset
from warpcli.ops.checks import MAX_SIDE, check_choice, check_shape

__all__ = ["chain", "epe", "estimate", "occlusion", "resize", "to_colour", "valid"]


def estimate(first: Array, second: Array, *, preset: Preset = "medium", device: str | None = None) -> Array:
    """The flow from one frame to another, by dense inverse search. It is float32, and has no gradient.

    The frames are grey or RGB(A): H,W or H,W,C arrays, or N,C,H,W tensors. They have 8 or 16 bits, or are floats in any
    range from 0. `preset` is `fast`, `medium` or `best`. `device` is where the search runs: by default on the CPU for
    arrays, and for tensors where they lie.
    """
    check_choice("preset", preset, get_args(Preset))
    first = as_array("first", first)
    second = as_array("second", second, first)
    if namespace(first) is np:
        return estimation.of_arrays(first, second, preset, str(device or "cpu"))
    from warpcli.flow import tensors

    return tensors.estimate(first, second, preset, device)


def chain(first: Array, *following: Array) -> Array:
    """The flows from frame to frame as one, from the first frame to the last: `f + warp(next, f)`, in turn.

    A pixel is unknown once it has left the frame, or met an unknown vector. The dtype is the first flow's, and
    gradients go to tensors.
    """
    first = as_array("first", first)
    total = as_vectors("first", first)
    for flow in following:
        total = geometry.chained(total, _where_it_lands(as_vectors("following", flow, total), total))
    return as_given(total, first.dtype)


def epe(flow: Array, truth: Array, mask: Array = None, *, reduction: Literal["mean", "none"] = "mean") -> Array:
    """The endpoint error: the mean distance between the vectors, over the pixels that both flows know.

    With `mask` (H,W, N,H,W or N,1,H,W), only the pixels where it is not 0 are scored. Every scored pixel of a batch
    counts alike, and with none the mean is NaN. It is a float for arrays, and for tensors a loss whose gradient is 0
    where the error is 0 or is not scored. `reduction="none"` gives each pixel's distance, and NaN where not scored.
    """
    check_choice("reduction", reduction, ("mean", "none"))
    ours = as_vectors("flow", flow)
    errors, xp = metrics.distances(ours, as_vectors("truth", truth, ours)), namespace(ours)
    if mask is not None:
        mask = as_array("mask", mask, ours)
        if xp is not np and mask.ndim == 4 and mask.shape[1] == 1:
            mask = mask[:, 0]
        check_shape("mask", mask.shape, "H,W" if xp is np else "N,H,W", *errors.shape)
        errors = xp.where(mask != 0, errors, xp.nan)
    if reduction == "none":
        return errors
    scored = ~xp.isnan(errors)
    if xp is np:
        return float(errors[scored].mean(dtype=np.float64)) if scored.any() else math.nan
    return xp.where(scored, errors, 0).sum() / scored.sum()


def valid(flow: Array) -> Array:
    """The mask of the vectors that are known and land in the frame: `0 <= x + u <= W - 1`, and the same for y."""
    return geometry.lands_inside(untracked(as_vectors("flow", flow)))


def occlusion(forward: Array, backward: Array) -> Array:
    """The mask of the pixels of frame A that frame B does not show, from the flow from A to B and the flow back.

    They are those where the two flows disagree (Sundaram et al. 2010), where either is unknown, and those that
    leave the frame.
    """
    there = untracked(as_vectors("forward", forward))
    back = untracked(as_vectors("backward", backward, there))
    return geometry.occluded(there, _where_it_lands(back, there))


def resize(flow: Array, height: int, width: int) -> Array:
    """The same motion at another size: the field is resampled, and u and v are scaled with the sides.

    Where no side grows a vector is the mean over its pixel's area; otherwise it is interpolated bilinearly. Unknown
    vectors are left out, and a result that has less than half of its weight from known ones is NaN. The dtype stays,
    and gradients go to a tensor.
    """
    flow = as_array("flow", flow)
    vectors = as_vectors("flow", flow)
    if 0 in vectors.shape[-3:-1]:
        raise ValueError(f"flow has shape {tuple(flow.shape)}; expected at least one pixel")
    for name, side in (("height", height), ("width", width)):
        if isinstance(side, bool) or not hasattr(type(side), "__index__"):  # a traced size is no int
            raise TypeError(f"{name} is {side!r}; expected an integer")
        if not 1 <= side <= MAX_SIDE:
            raise ValueError(f"{name} is {side}; expected 1 to {MAX_SIDE}")
    return as_given(geometry.resize(vectors, height, width), flow.dtype)


def to_colour(flow: Array, max_flow: float | None = None) -> Array:
    """Draws a flow with the Middlebury colour wheel, as RGB of uint8: H,W,3 or N,3,H,W.

    The hue is the direction. The colour is full at a length of `max_flow`, which by default is that of the longest
    vector in the whole batch, and darker beyond. Unknown vectors are black.
    """
    vectors = untracked(as_vectors("flow", flow))
    if max_flow is None:
        max_flow = geometry.longest(vectors)
    elif not 0 < max_flow < math.inf:
        raise ValueError(f"max_flow is {max_flow}; expected a finite length above 0")
    pixels = colour.wheel(vectors, float(max_flow))
    return as_given(pixels, pixels.dtype)


def _where_it_lands(field: Array, flow: Array) -> Array:
    if namespace(flow) is np:
        return ops.flow_warp(field, flow, border="edge")
    from warpcli import nn

    return nn.flow_warp(field.movedim(3, 1), flow.movedim(3, 1), border="edge").movedim(1, 3)
