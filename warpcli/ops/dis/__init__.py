"""Optical flow by dense inverse search (Kroeger et al., "Fast Optical Flow using Dense Inverse Search", 2016).

From the coarsest level of a pyramid to the finest, patches find their match by gradient descent, their vectors are
blended into a flow, and a variational step refines it. Three things are added to the paper's method: patches try their
neighbours' vectors, small levels are scanned for large motion, and what the flow back does not confirm is mended.
So both directions are always searched together.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from warpcli.ops.arrays import Array, as_batch, as_dense
from warpcli.ops.engine import CpuEngine, GpuEngine
from warpcli.ops.jit.array import GpuArray
from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.graph import recorded
from warpcli.ops.jit.kernel import Kernel, Launch, Layout, ceil_div
from warpcli.ops.stages import Part, Series, parts_of

# Each is the longer side of a level, in pixels.
_COARSEST = 32  # so that a scan there reaches half way across
_LEAST_FINEST = 64  # no preset stops at a smaller one
_SCANNED = 320

_SCAN_ROWS = 32  # as in patch.h
_SPREADS = (8, 4, 2, 1)  # in patches


@dataclass(frozen=True)
class Search:
    """Tensors: both frames' greys, the scratch, the flow from the first to the second, and perhaps the flow back."""

    skipped: int  # the finest levels, which are left out
    stride: int  # from one patch to the next; a patch has 6 pixels a side
    rounds: int  # of the refinement, each with new weights
    sweeps: int  # in each round
    mends_last: bool = True  # the last level's mended vectors are nearer the truth, but fit the pictures worse

    def __call__(self, engine: CpuEngine | GpuEngine, first: Array, second: Array, *, both: bool) -> list[Array]:
        """The frames are H,W of uint8. The flows are H,W,2, on the engine's device."""
        flows = [engine.empty((*first.shape, 2), np.float32) for _ in range(1 + both)]
        self.fill(engine, first, second, flows)
        return flows

    def fill(self, engine: CpuEngine | GpuEngine, first: Array, second: Array, flows: Sequence[Array]) -> None:
        greys = [as_batch(as_dense(grey)) for grey in (first, second)]
        shape = (1, 1, 1, _pyramid(self, first.shape).series.scratch_bytes)
        if isinstance(engine, GpuEngine):
            with _one_at_a_time:
                engine.fill(self, greys, [*map(as_batch, flows)], [_kept_scratch(engine.ordinal, shape)])
        else:
            engine.fill(self, greys, [*map(as_batch, flows)], [engine.empty(shape, np.uint8)])

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        first, second, _, *flows = parts_of(layouts)
        pyramid, before, after = _pyramid(self, first.size), Series(), Series()
        for n, grey in enumerate((first, second)):
            before.add(Kernel.of("dis/load.h"), [grey, pyramid.greys.sample(n)._replace(tensor=2)])
        for n, flow in enumerate(flows):
            after.add(Kernel.of("dis/enlarge.h"), [pyramid.flows.sample(n)._replace(tensor=2), flow], pyramid.scale)
        load, search, enlarge = (series.prepare(device) for series in (before, pyramid.series, after))
        search = recorded(device.ordinal, search) if isinstance(device, Gpu) else search

        def launch(addresses: Sequence[int], queue: int) -> None:
            load(addresses, queue)
            search(addresses[2:3], queue)
            enlarge(addresses, queue)

        return launch


# A recorded search is tied to its scratch. So one is kept, and threads take turns with it.
_one_at_a_time = threading.Lock()


@lru_cache(maxsize=1)
def _kept_scratch(ordinal: int, shape: tuple[int, ...]) -> GpuArray:
    return GpuArray.empty(ordinal, shape, np.uint8)


class _Pyramid(NamedTuple):
    """Stages that touch nothing but the scratch."""

    series: Series
    greys: Part  # what they start from
    flows: Part  # and what they leave
    scale: int  # the pixels of a frame, along one of those flows' own


@lru_cache(maxsize=16)
def _pyramid(search: Search, size: tuple[int, int]) -> _Pyramid:
    series = Series()
    levels = [series.scratch(2, size)]
    while max(levels[-1].size) > _COARSEST:
        levels.append(series.scratch(2, _divided(levels[-1].size, 2)))
        series.add(Kernel.of("dis/shrink.h"), levels[-2:])
    skipped = sum(max(level.size) >= _LEAST_FINEST for level in levels[1 : search.skipped + 1])
    flows = series.scratch(2, (1, 1), 2)
    series.add(Kernel.of("dis/rest.h"), [flows])
    for greys in reversed(levels[skipped:]):
        flows = _match(series, greys, flows, search.stride)
        if search.mends_last or greys is not levels[skipped]:
            _mend(series, greys, flows)
        _refine(series, greys, flows, search)
    return _Pyramid(series, levels[0], flows, 2**skipped)


def _match(series: Series, greys: Part, coarser: Part, stride: int) -> Part:
    """Gives the level's flows."""

    def add(stage: str, before: Part, after: Part, *scalars: int) -> None:
        series.add(Kernel.of(f"dis/{stage}.h", STRIDE=stride), [greys, before, after], *scalars)

    rows, columns = patches = _divided(greys.size, stride)
    matches, spare = series.scratch(2, patches, 3), series.scratch(2, patches, 3)
    flows = series.scratch(2, greys.size, 2)
    add("inherit", coarser, matches)
    if max(greys.size) <= _SCANNED:
        finds = series.scratch(2, (rows * _SCAN_ROWS, columns), 3)
        add("scan", matches, finds)
        add("adopt", finds, matches)
    for distance in _SPREADS:
        add("spread", matches, spare, distance)
        matches, spare = spare, matches
    add("densify", matches, flows)
    return flows


def _mend(series: Series, greys: Part, flows: Part) -> None:
    trusted = series.scratch(2, greys.size, 2)
    series.add(Kernel.of("dis/check.h"), [flows, trusted])
    series.add(Kernel.of("dis/mend.h"), [greys, trusted, flows])


def _refine(series: Series, greys: Part, flows: Part, search: Search) -> None:
    height, width = flows.size
    constraints, equations = series.scratch(2, greys.size, 9), series.scratch(2, greys.size, 6)
    series.add(Kernel.of("dis/linearise.h"), [greys, flows, constraints])
    for _ in range(search.rounds):
        series.add(Kernel.of("dis/weigh.h"), [greys, constraints, flows, equations])
        for colour in (0, 1) * search.sweeps:
            series.add(Kernel.of("dis/relax.h"), [equations, flows], colour, extent=(2, height, ceil_div(width, 2)))


def _divided(size: tuple[int, int], step: int) -> tuple[int, int]:
    return ceil_div(size[0], step), ceil_div(size[1], step)
