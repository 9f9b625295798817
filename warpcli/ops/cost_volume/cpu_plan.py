"""Divides the correlation into a CPU's tasks."""

from collections.abc import Sequence

from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.kernel import ABSENT, Kernel, Launch, Layout, ceil_div, even_group

_MOST_SUMS = 13  # of the 16 vector registers that every processor has
_CACHED_REALS = 1 << 17  # what a task's rows may take of L2
_LANES = 8  # at most


def forward(cpu: Cpu, layouts: Sequence[Layout], radius: int, dilation: int) -> Launch:
    span = even_group(2 * radius + 1, _MOST_SUMS)
    kernel = Kernel.of("cost_volume/cpu.cpp", PIXEL=layouts[0].ctype, INDEX="i64", SPAN=span)
    return _prepare(cpu, kernel, layouts, radius, dilation, results=1)


def backward(cpu: Cpu, layouts: Sequence[Layout], radius: int, dilation: int) -> Launch:
    kernel = Kernel.of("cost_volume/cpu_backward.cpp", PIXEL=layouts[0].ctype, INDEX="i64")
    return _prepare(cpu, kernel, layouts, radius, dilation, results=sum(one is not ABSENT for one in layouts[3:]))


def _prepare(cpu: Cpu, kernel: Kernel, layouts: Sequence[Layout], radius: int, dilation: int, results: int) -> Launch:
    n, c, h, w = layouts[0].shape
    side, width = 2 * radius + 1, ceil_div(w, dilation)
    widest = max(_CACHED_REALS // (side * (c + side)), 4 * _LANES)
    strip = _LANES * ceil_div(even_group(width, widest), _LANES)
    lattices = n * min(dilation, h) * min(dilation, w)
    tasks = results * lattices * ceil_div(width, strip) * ceil_div(h, dilation)
    return cpu.prepare(kernel, layouts, [radius, dilation, strip], tasks=tasks, effort=ceil_div(side**2, _LANES))
