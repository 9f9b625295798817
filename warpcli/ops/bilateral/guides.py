"""HDRNet's learnt guides, packed for the kernels (see guides.h), which compute them on the way."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

import numpy as np

Kind = Literal["curves", "pointwise"]
KINDS: tuple[str, ...] = get_args(Kind)
FEATURES = 16  # the knots of each curve, or the hidden units
NORM_EPSILON = 1e-3  # TensorFlow's


class LearntGuide(NamedTuple):
    kind: Kind
    weights: np.ndarray  # float32, in the order of the struct of that name
    knots: int = FEATURES  # in every curve, those past this many have no slope

    @classmethod
    def pack(cls, kind: Kind, state: Mapping[str, np.ndarray]) -> "LearntGuide":
        """`state` is that of `nn.HDRNet.guide`."""
        w = {name: value.astype(np.float64) for name, value in state.items()}
        if kind == "curves":
            # slope * relu(v - shift) is slope * max(v, shift) less a constant, which saves a third of the work.
            slopes = w["slopes"] * w["mix"][:, None]
            affine = np.column_stack([w["ccm"].T, w["ccm_bias"]])
            parts = [affine, w["shifts"], slopes, w["mix_bias"] - (slopes * w["shifts"]).sum()]
            knots = 1 + int(np.flatnonzero(slopes.any(axis=0)).max(initial=0))
        else:
            gain = w["norm.weight"] / np.sqrt(w["norm.running_var"] + NORM_EPSILON)
            bias = w["norm.bias"] - gain * w["norm.running_mean"]
            affine = np.column_stack([w["hidden.weight"].reshape(-1, 3) * gain[:, None], bias])
            parts, knots = [affine, w["out.weight"], w["out.bias"]], FEATURES
        return cls(kind, np.concatenate([*(part.ravel() for part in parts), np.zeros(3)]).astype(np.float32), knots)
