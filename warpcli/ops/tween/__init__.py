"""The frames between two, from the flow each way.

The flows are carried to the moment that is wanted, and not the pixels (Baker et al., "A Database and Evaluation
Methodology for Optical Flow", 2011). So each frame is resampled once, by a sharp filter, and leaves no holes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from warpcli.ops import stages
from warpcli.ops.arrays import Array, as_batch, as_dense
from warpcli.ops.engine import Engine
from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import Kernel, Launch, Layout

if TYPE_CHECKING:
    from torch import Tensor

PHASES = 1 << 16  # as in landing.h


class Ranked(NamedTuple):
    """A flow, and the standing of each of its vectors."""

    flow: Array  # H,W,2 of float32
    standings: Array  # H,W,2 of uint8


def rank(engine: Engine, greys: Sequence[Array], flows: Sequence[Array]) -> list[Ranked]:
    """From both frames as H,W of uint8, and the flow from each to the other. All frames between them share this."""
    greys, flows = ([as_dense(array) for array in pair] for pair in (greys, flows))
    standings = [engine.empty(flow.shape, np.uint8) for flow in flows]
    engine.fill(Rank(), [*map(as_batch, (*greys, *flows))], [*map(as_batch, standings)])
    return [*map(Ranked, flows, standings)]


class Between:
    """One moment between two frames, from 0 to 1. It makes any of their planes."""

    def __init__(self, engine: Engine, ranked: Sequence[Ranked], moment: float) -> None:
        forward, backward = ranked
        self._engine, self._phase = engine, round(moment * PHASES)
        self._forward, self._backward = [*map(as_batch, forward)], [*map(as_batch, backward)]
        self._landings = engine.empty((2, 1, *forward.flow.shape[:2]), np.int64)
        engine.fill(Project(self._phase), [*self._forward, *self._backward], [self._landings])

    def blend(
        self,
        first: Array,
        second: Array,
        *,
        alpha: bool = False,
        labels: bool = False,
        steps: tuple[int, int] = (1, 1),
        top: int = 0xFFFF,
    ) -> Array:
        """They are H,W or H,W,C, and alike. See `Blend`."""
        a, b = as_batch(as_dense(first)), as_batch(as_dense(second))
        inputs = [a, *self._forward, b, *self._backward, self._landings]
        return self._engine.run(Blend(self._phase, alpha, labels, steps, top), inputs, first.shape)


@dataclass(frozen=True)
class Rank:
    """Tensors: both frames' greys, the flow from each to the other, and the standings of each flow."""

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        first, second, forward, backward, *standings = stages.parts_of(layouts)
        series = stages.Series()
        series.add(Kernel.of("tween/rank.h"), [first, second, forward, backward, standings[0]])
        series.add(Kernel.of("tween/rank.h"), [second, first, backward, forward, standings[1]])
        return series.prepare(device)

    def reference(self, inputs: Sequence["Tensor"]) -> list["Tensor"]:
        from warpcli.ops.tween import reference

        first, second, forward, backward = inputs
        return [reference.rank(first, second, forward, backward), reference.rank(second, first, backward, forward)]


@dataclass(frozen=True)
class Project:
    """Tensors: the forward flow and its standings, the backward flow and its standings, and the landings of both."""

    phase: int

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        *ranked, landings = stages.parts_of(layouts)
        series = stages.Series()
        series.add(Kernel.of("tween/clear.h"), [landings])
        series.add(Kernel.of("tween/project.h"), [*ranked[:2], landings.sample(0)], self.phase)
        series.add(Kernel.of("tween/project.h"), [*ranked[2:], landings.sample(1)], PHASES - self.phase)
        return series.prepare(device)

    def reference(self, inputs: Sequence["Tensor"]) -> "Tensor":
        from warpcli.ops.tween import reference

        return reference.project(inputs, self.phase / PHASES)


@dataclass(frozen=True)
class Blend:
    """Tensors: each frame with its flow and standings, the landings, and out."""

    phase: int
    alpha: bool  # the last channel is straight alpha, so a clear pixel's colour must not show
    labels: bool  # values are copied, and never mixed
    steps: tuple[int, int]  # the pixels that share a sample of this plane, along x and y
    top: int  # the highest sample, where that is less than an integer type holds

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        out, (x, y) = layouts[-1], self.steps
        constants = {"ALPHA": self.alpha, "LABELS": self.labels, "STEP_X": x, "STEP_Y": y}
        kernel = Kernel.of("tween/blend.h", PIXEL=out.ctype, CHANNELS=out.shape[1], **constants)
        return stages.prepare(device, kernel, layouts, self.phase, self.top)

    def reference(self, inputs: Sequence["Tensor"]) -> "Tensor":
        from warpcli.ops.tween import reference

        return reference.blend(inputs, self, self.phase / PHASES)
