"""Divides the correlation among a GPU's threads. The numbers here were measured on an H100."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpcli.ops.jit.cuda import REGISTERS, Gpu
from warpcli.ops.jit.kernel import (
    ABSENT,
    MAX_ALIGNMENT,
    Kernel,
    Launch,
    Layout,
    ceil_div,
    even_group,
    in_turn,
    index_type,
    power_of_two,
)

_RUN = 4  # a thread's pixels in a row
_MOST_THREADS = 288
_THREAD_SUM_BYTES = 336  # a third of a thread's registers
_SHARED_BYTES = 41 << 10  # padding then keeps within the 48 KB that a kernel may declare
_ENOUGH_THREADS = 15_000  # with fewer, a GPU mostly waits for memory


class _Forward(NamedTuple):
    """See the constants in cuda.cu and its headers."""

    width: int
    rows: int
    down: int
    across: int
    parts: int
    groups: int
    depth: int
    resident: int

    @property
    def threads(self) -> int:
        return self.width // _RUN * self.rows * self.down * self.parts


class _Backward(NamedTuple):
    """See the constants in cuda_backward.cu and its headers."""

    width: int
    rows: int
    groups: int
    depth: int
    resident: int

    @property
    def threads(self) -> int:
        return self.width // _RUN * self.groups


class _Problem:
    def __init__(self, layouts: Sequence[Layout], radius: int, dilation: int) -> None:
        self.layouts, self.radius, self.dilation, self.side = layouts, radius, dilation, 2 * radius + 1
        self.n, self.channels, h, w = layouts[0].shape
        self.h, self.w = ceil_div(h, dilation), ceil_div(w, dilation)  # of a lattice
        self.real_bytes = max(layouts[0].itemsize, 4)
        self.index = index_type(*layouts)
        # A narrower tile reads more of a margin for each pixel, and a wider one may hang over the edge.
        self.widths = [width for width in (32, 16, 8) if width >= radius]
        self.width = min(self.widths, key=lambda width: ceil_div(self.w, width) * (width + 6))

    def grid(self, width: int, rows: int, blocks: int) -> tuple[int, int, int]:
        """For so many blocks to a tile."""
        return blocks * self.dilation * ceil_div(self.w, width), self.dilation * ceil_div(self.h, rows), self.n

    def kernel(self, source: str, schedule: _Forward | _Backward, out: Layout, **constants: object) -> Kernel:
        if self.real_bytes > 4 or self.index != "int":  # wider numbers need more registers, and a spill costs dearly
            schedule = schedule._replace(resident=1)
        return Kernel.of(
            f"cost_volume/{source}",
            PIXEL=out.ctype,
            INDEX=self.index,
            RADIUS=self.radius,
            DILATION=self.dilation,
            THREADS=schedule.threads,
            RAGGED=self.channels % schedule.depth > 0,
            OUT_INTERLEAVED=_interleaved(out),
            **{name.upper(): value for name, value in schedule._asdict().items()},
            **constants,
        )


def forward(gpu: Gpu, layouts: Sequence[Layout], radius: int, dilation: int) -> Launch:
    first, second, out = layouts
    p = _Problem(layouts, radius, dilation)
    for s in _forward_schedules(p):
        grid = p.grid(s.width, s.rows, ceil_div(p.side, s.down) * ceil_div(p.side, s.across))
        if s.threads * math.prod(grid) >= _ENOUGH_THREADS:
            break
    kernel = p.kernel("cuda.cu", s, out, FIRST_ORDER=_order(first, s.depth), SECOND_ORDER=_order(second, s.depth))
    return gpu.prepare(kernel, layouts, grid=grid, block=(s.threads, 1))


def _forward_schedules(p: _Problem) -> Iterator[_Forward]:
    """From the one that reads the least to the one with the most threads."""
    across = even_group(p.side, _THREAD_SUM_BYTES // (_RUN * p.real_bytes))
    most_threads = min(_MOST_THREADS, _SHARED_BYTES // (_RUN * across * p.real_bytes))
    all_down = even_group(p.side, most_threads // (2 * p.width // _RUN))
    # Ever smaller tiles: first fewer rows, then fewer steps down, and then fewer columns.
    tiles = [(p.width, rows, all_down) for rows in ((8, 4) if all_down <= 3 else (4,)) if rows < p.h + 2]
    tiles += [(p.width, 2, all_down), *((width, 2, even_group(all_down, 3)) for width in p.widths if width <= p.width)]
    interleaved = any(map(_interleaved, p.layouts))
    for width, rows, down in tiles:
        crew = width // _RUN * rows * down
        if crew > most_threads:
            continue
        # The channels that fit in shared memory. A thread takes 4 of them in each stage, or 8 if it has the registers.
        room = _SHARED_BYTES // (p.real_bytes * (rows * (width + 16) + (rows + down - 1) * (width + across + 2)))
        parts = 1 if rows > 2 else power_of_two(min(most_threads // crew, room // 4, ceil_div(p.channels, 4), 16))
        deep = room >= 8 * parts and p.channels > 4 * parts and (interleaved or across * p.real_bytes <= 44)
        share = 8 if deep else 4
        depth = 4 if interleaved else share
        resident = 1 if parts > 1 else 3 if crew <= 160 and across * share <= 84 else 2
        yield _Forward(width, rows, down, across, parts, parts * share // depth, depth, resident)


def backward(gpu: Gpu, layouts: Sequence[Layout], radius: int, dilation: int) -> Launch:
    first, second, grad, d_first, d_second = layouts
    p = _Problem(layouts, radius, dilation)
    s = _backward_schedule(p)
    slabs = ceil_div(p.channels, s.groups * s.depth)
    kernels = {
        mirrored: p.kernel(
            "cuda_backward.cu", s, out, OTHER_ORDER=_order(other, s.depth), GRAD_INTERLEAVED=_interleaved(grad)
        )
        for mirrored, (other, out) in enumerate([(second, d_first), (first, d_second)])
        if out is not ABSENT
    }

    def prepare(mirrored: int, both: bool) -> Launch:
        grid = p.grid(s.width, s.rows, slabs * (1 + both))
        return gpu.prepare(kernels[mirrored], layouts, [mirrored, both, slabs], grid=grid, block=(s.threads, 1))

    # The two gradients are one launch, unless the inputs lie differently in memory.
    if len(set(kernels.values())) == 1:
        return prepare(min(kernels), both=len(kernels) == 2)
    return in_turn(*(prepare(mirrored, both=False) for mirrored in kernels))


def _backward_schedule(p: _Problem) -> _Backward:
    groups = 16 if p.width == 32 else 32
    threads = p.width // _RUN * groups
    # A wider window has more weights to fetch, and so shares them among more channels, while the registers last.
    roomy = p.real_bytes == 4 and p.radius <= 16
    depth = min(4 if roomy and p.radius > 5 else 2, power_of_two(2 * ceil_div(p.channels, groups) - 1))
    busy = threads * math.prod(p.grid(p.width, 4, ceil_div(p.channels, groups * depth))) >= _ENOUGH_THREADS
    rows = 4 if roomy and busy else 2 if p.radius * p.real_bytes <= 128 else 1

    registers = _RUN * rows * depth + 12 * depth + 24  # the sums, the windows and the rest
    registers += ceil_div(p.side * p.width, threads) * (rows + 3)  # the weights in flight, and their routes
    registers += ceil_div(groups * (p.width + p.side - 1), threads) * (depth + 3)  # likewise the features
    return _Backward(p.width, rows, groups, depth, resident=max(1, REGISTERS // (threads * registers)))


def _interleaved(layout: Layout) -> bool:
    """Unlike `Layout.interleaved`, this does not ask for dense rows."""
    return layout.shape[1] > 1 and layout.strides[1] < layout.strides[3]


def _order(layout: Layout, depth: int) -> str:
    if not _interleaved(layout):
        return "planar"
    word = min(depth * layout.itemsize, MAX_ALIGNMENT)
    packed = layout.interleaved and layout.rows_aligned(word) and layout.shape[1] * layout.itemsize % word == 0
    return "packed" if packed else "interleaved"
