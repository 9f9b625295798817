"""Chooses the slice's CPU kernels."""

from warpcli.ops.bilateral.problem import Problem
from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.kernel import Launch, pixel_step

# cpu_lanes.h holds a coefficient's bins in a register, and unrolls its loop over the coefficients.
_MOST_BINS = 16
_MOST_COEFFICIENTS = 20


def suits_lanes(cpu: Cpu, p: Problem) -> bool:
    return cpu.vectorised and p.tunable and p.bins <= _MOST_BINS and p.coefficients <= _MOST_COEFFICIENTS


def forward(cpu: Cpu, p: Problem) -> Launch:
    if suits_lanes(cpu, p) and (p.guide.planar or not p.given):
        kernel = p.kernel("cpu_simd.cpp", BINS=p.bins, IN_STEP=pixel_step(p.image), OUT_STEP=pixel_step(p.out))
    else:
        kernel = p.kernel("cpu.cpp")
    return cpu.prepare(kernel, p.layouts, p.scalars, tasks=p.n * p.h)


def backward(cpu: Cpu, p: Problem) -> Launch:
    return cpu.prepare(p.kernel("cpu_backward.cpp"), p.layouts, p.scalars, tasks=p.n * p.node_rows)
