"""Chooses the shift's GPU kernels, and how their work is divided among threads."""

import math
from collections.abc import Sequence

from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import (
    MAX_ALIGNMENT,
    Kernel,
    Launch,
    Layout,
    ceil_div,
    index_type,
    power_of_two,
    widest_word,
)


def plan(gpu: Gpu, layouts: Sequence[Layout], sign: int, constants: dict[str, object]) -> Launch:
    image, _, out = layouts
    constants = constants | {"INDEX": index_type(image, out)}
    return (_interleaved if out.shape[1] > 1 and out.interleaved else _planar)(gpu, layouts, sign, constants)


def _interleaved(gpu: Gpu, layouts: Sequence[Layout], sign: int, constants: dict[str, object]) -> Launch:
    out = layouts[2]
    n, c, h, w = out.shape
    group = widest_word([out], most=ceil_div(4, out.itemsize))
    lanes, rows = min(c // group, 16), 8
    pixels = 256 // lanes
    kernel = Kernel.of(
        "channel_shift/cuda_interleaved.cu", **constants, LANES=lanes, PIXELS=pixels, GROUP=group, ROWS=rows
    )
    grid = (ceil_div(c, lanes * group) * ceil_div(w, pixels), ceil_div(h, rows), n)
    return gpu.prepare(kernel, layouts, [sign], grid=grid, block=(lanes, pixels))


def _planar(gpu: Gpu, layouts: Sequence[Layout], sign: int, constants: dict[str, object]) -> Launch:
    image, _, out = layouts
    n, c, h, w = image.shape
    widest = MAX_ALIGNMENT // out.itemsize
    group = math.gcd(w, widest) if out.planar else 1
    while not out.rows_aligned(group * out.itemsize):
        group //= 2
    if straddles := group < widest and out.strides[1:] == (h * w, w, 1) and not out.misalignment:
        group = math.gcd(c * h * w, out.strides[0], widest)
    # Where finding a word's sources takes longer than moving it, they serve several samples.
    most_samples = 8 if group < widest else 4 if straddles or group > 4 else 1
    threads, samples = 128, min(power_of_two(n), most_samples)
    words = ceil_div(2 if group == widest else 4, samples)
    kernel = Kernel.of(
        "channel_shift/cuda.cu",
        **constants,
        THREADS=threads,
        WORDS=words,
        GROUP=group,
        SAMPLES=samples,
        STRADDLES=straddles,
        PLANAR=image.planar and out.planar,
    )
    grid = (ceil_div(c * h * w // group, threads * words), 1, ceil_div(n, samples))
    return gpu.prepare(kernel, layouts, [sign], grid=grid, block=(threads, 1))
