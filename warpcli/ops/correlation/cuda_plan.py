"""Divides the correlation among a GPU's threads."""

from collections.abc import Sequence
from typing import Any

from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import Kernel, Launch, Layout, ceil_div


def forward(gpu: Gpu, layouts: Sequence[Layout], radius: int, dilation: int) -> Launch:
    return _prepare(gpu, "correlation/cuda.cu", layouts, layouts[2], [radius, dilation, 0])


def backward(gpu: Gpu, layouts: Sequence[Layout], radius: int, dilation: int) -> Launch:
    return _prepare(gpu, "correlation/cuda_backward.cu", layouts, layouts[0], [radius, dilation, 0])


def _prepare(gpu: Gpu, source: str, layouts: Sequence[Layout], result: Layout, scalars: Any) -> Launch:
    n, c, h, w = result.shape
    kernel = Kernel.of(source, PIXEL=result.ctype, INDEX="i64", BLOCK_X=32, BLOCK_Y=4)
    return gpu.prepare(kernel, layouts, scalars, grid=(ceil_div(w, 32), ceil_div(h, 4), n * c), block=(32, 4))
