"""Scores a flow against the true one, as Sintel and KITTI do (see docs/conventions.md)."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from warpcli.flow.geometry import known
from warpcli.strips import strips

Scores = dict[str, Any]

# Each score is a mean, and this names the count of the pixels that it is over.
_COUNTS = {
    "epe": "valid_pixels",
    "fl_percent": "valid_pixels",
    "angle_deg": "valid_pixels",
    "over_1px_percent": "valid_pixels",
    "over_3px_percent": "valid_pixels",
    "over_5px_percent": "valid_pixels",
    "density_percent": "truth_pixels",
    "epe_s0_10": "s0_10_pixels",
    "epe_s10_40": "s10_40_pixels",
    "epe_s40_plus": "s40_plus_pixels",
}
_MASK_COUNTS = {"epe_matched": "matched_pixels", "epe_unmatched": "unmatched_pixels"}
_LEADING = ("epe", "fl_percent", "angle_deg", "valid_pixels")  # a CSV's columns keep their places


def score(estimate: np.ndarray, truth: np.ndarray, occluded: np.ndarray | None = None) -> Scores:
    """Over the pixels that both flows know. A score that has no pixel is None."""
    parts = [
        _score(estimate[rows], truth[rows], None if occluded is None else occluded[rows]) for rows in strips(truth)
    ]
    return _pooled(parts, masked=occluded is not None)


def total(frames: Sequence[Scores], *, masked: bool) -> Scores:
    """The scores of all these frames' pixels together, and the EPE for which every frame counts alike."""
    epes = [frame["epe"] for frame in frames if frame["valid_pixels"]]
    return {**_pooled(frames, masked), "epe_mean_over_frames": fmean(epes) if epes else None, "frames": len(frames)}


def is_complete(scores: Scores) -> bool:
    return scores.keys() >= {*_COUNTS, *_COUNTS.values()}


def _pooled(parts: Sequence[Scores], masked: bool) -> Scores:
    pooled: Scores = dict.fromkeys(_LEADING)
    for name, count in (_COUNTS | _MASK_COUNTS if masked else _COUNTS).items():
        pixels = sum(part[count] for part in parts)
        weighted = sum(part[name] * part[count] for part in parts if part[count])
        pooled |= {name: weighted / pixels if pixels else None, count: pixels}
    return pooled


def _score(estimate: np.ndarray, truth: np.ndarray, occluded: np.ndarray | None) -> Scores:
    has_truth = known(truth)
    valid = has_truth & known(estimate)
    u, v, true_u, true_v = (flow[..., axis][valid].astype(np.float64) for flow in (estimate, truth) for axis in (0, 1))
    # No known vector's square overflows a float64, so the much slower `hypot` is not needed.
    squared = (u - true_u) ** 2 + (v - true_v) ** 2
    error, speed = np.sqrt(squared), np.sqrt(true_u**2 + true_v**2)
    # Between the (u, v, 1) vectors, from the cross product: an arccosine loses the small angles.
    angle = np.arctan2(np.sqrt(squared + (u * true_v - v * true_u) ** 2), u * true_u + v * true_v + 1)
    samples = {
        "epe": error,
        "fl_percent": 100.0 * ((error > 3) & (error > 0.05 * speed)),
        "angle_deg": np.degrees(angle),
        **{f"over_{limit}px_percent": 100.0 * (error > limit) for limit in (1, 3, 5)},
        "density_percent": 100.0 * valid[has_truth],
        "epe_s0_10": error[speed < 10],
        "epe_s10_40": error[(speed >= 10) & (speed <= 40)],
        "epe_s40_plus": error[speed > 40],
    }
    if occluded is not None:
        unmatched = occluded[valid]
        samples |= {"epe_matched": error[~unmatched], "epe_unmatched": error[unmatched]}
    means = {name: float(values.mean()) if values.size else None for name, values in samples.items()}
    return means | {(_COUNTS | _MASK_COUNTS)[name]: values.size for name, values in samples.items()}
