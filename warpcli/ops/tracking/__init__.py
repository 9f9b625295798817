"""Follows pixels from frame to frame, as far as the flow back confirms the flow there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from warpcli.ops import stages
from warpcli.ops.arrays import Array, as_batch, as_dense
from warpcli.ops.engine import Engine
from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import Kernel, Launch, Layout, ceil_div

if TYPE_CHECKING:
    from torch import Tensor

BAND = 16  # the rows that one thread adds up


@dataclass(frozen=True)
class Follow:
    """Tensors: the greys of a frame and its neighbour, the flow from each to the other, and the track of each."""

    is_estimated: bool  # the flows are warpcli's own

    def __call__(self, engine: Engine, greys: Sequence[Array], flows: Sequence[Array], track: Array) -> Array:
        """Gives the frame's track from its neighbour's. It is H,W,2, and stays on the engine's device."""
        out = engine.empty(track.shape, np.float32)
        engine.fill(self, [as_batch(as_dense(array)) for array in (*greys, *flows, track)], [as_batch(out)])
        return out

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        return stages.prepare(device, Kernel.of("tracking/follow.h", ESTIMATED=self.is_estimated), layouts)

    def reference(self, inputs: Sequence["Tensor"]) -> "Tensor":
        from warpcli.ops.tracking import reference

        return reference.follow(self.is_estimated, *inputs)


@dataclass(frozen=True)
class Flicker:
    """Tensors: a frame, the next, the flow there, the flow back, and the sums for each band of each column."""

    def __call__(self, engine: Engine, first: Array, second: Array, there: Array, back: Array) -> tuple[float, int]:
        """The frames are H,W,C and alike. Gives the sum of the squared errors as 0..1, and the count of pixels."""
        height, width, _ = first.shape
        sums = engine.empty((1, 2, ceil_div(height, BAND), width), np.float64)
        engine.fill(self, [*map(as_batch, (first, second, as_dense(there), as_dense(back)))], [sums])
        total, count = engine.download(sums).sum(axis=(0, 2, 3))
        return float(total), int(count)

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        kernel = Kernel.of("tracking/flicker.h", PIXEL=layouts[0].ctype, CHANNELS=layouts[0].shape[1], BAND=BAND)
        return stages.prepare(device, kernel, layouts)

    def reference(self, inputs: Sequence["Tensor"]) -> "Tensor":
        from warpcli.ops.tracking import reference

        return reference.flicker(BAND, *inputs)
