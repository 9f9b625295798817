"""Chooses the slice's kernels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import MAX_SHARED_BYTES, Gpu
from warpcli.ops.jit.kernel import ABSENT, Kernel, Launch, Layout, ceil_div, pixel_step

if TYPE_CHECKING:
    from warpcli.ops.bilateral import Slice

# The tuned kernels hold a pixel's coefficients in registers, and the GPU's find its cell in float32.
_MOST_COEFFICIENTS = 20
_MOST_NODES = 256
_MOST_BINS = 16
_PREFETCHED_PIXELS = 3 << 17  # a little more than an H100 has in hand, and 6 MB of its L2


class Problem:
    def __init__(self, layouts: Sequence[Layout], op: "Slice") -> None:
        self.layouts = layouts
        self.image, self.guide, grid, self.out = layouts[:4]  # in the backward pass, `out` is its gradient
        self.n, self.inputs, self.h, self.w = self.image.shape
        _, self.bins, self.node_rows, self.nodes = grid.shape
        self.outputs = self.out.shape[1]
        self.coefficients = self.outputs * (self.inputs + op.has_offset)
        self.scalars = [int(op.align_corners)]
        self.given = op.guide_kind == "given"
        self.tunable = (
            self.image.dtype != "float64"
            and self.coefficients <= _MOST_COEFFICIENTS
            and self.bins <= _MOST_BINS
            and max(self.nodes, self.node_rows) <= _MOST_NODES
            and 2 * self.nodes <= self.w < 2**22
        )
        self.constants: dict[str, object] = {
            "PIXEL": self.image.ctype,
            "GUIDE_PIXEL": self.guide.ctype,
            "INPUTS": self.inputs,
            "OUTPUTS": self.outputs,
            "HAS_OFFSET": op.has_offset,
            "GUIDE": op.guide_kind,
            "KNOTS": op.knots,
        }

    def kernel(self, source: str, **constants: object) -> Kernel:
        return Kernel.of(f"bilateral/{source}", **self.constants, **constants)

    def on_any_gpu_grid(self, gpu: Gpu, source: str) -> Launch:
        return gpu.prepare_each(self.kernel(source), self.layouts, self.h, self.w, self.n, scalars=self.scalars)


def forward(device: Cpu | Gpu, layouts: Sequence[Layout], op: "Slice") -> Launch:
    p = Problem(layouts, op)
    tuned = {"BINS": p.bins, "IN_STEP": pixel_step(p.image), "OUT_STEP": pixel_step(p.out)}
    if isinstance(device, Cpu):
        simd = device.vectorised and p.tunable and (p.guide.planar or not p.given)
        kernel = p.kernel("cpu_simd.cpp", **tuned) if simd else p.kernel("cpu.cpp")
        return device.prepare(kernel, layouts, p.scalars, tasks=p.n * p.h)

    threads = min((256, 128, 64), key=lambda count: ceil_div(p.w, 4 * count) * (count + 16))
    span = min(4 * threads * p.nodes // p.w + 4, p.nodes)
    shared_bytes = 16 * span * (p.bins * ceil_div(p.coefficients, 4) | 1)
    if not p.tunable or shared_bytes > MAX_SHARED_BYTES:
        return p.on_any_gpu_grid(device, "cuda.cu")
    moved = [p.image, p.out, *([p.guide] if p.given else [])]
    wide = p.w % 4 == 0 and all(pixel_step(layout) and layout.rows_aligned(4 * layout.itemsize) for layout in moved)
    kernel = p.kernel("cuda_row.cu", **tuned, THREADS=threads, WIDE=wide)
    grid = (ceil_div(p.w, 4 * threads), p.h, p.n)
    ahead = divmod(ceil_div(_PREFETCHED_PIXELS, p.w), p.h)
    return device.prepare(
        kernel, layouts, [*p.scalars, *ahead], grid=grid, block=(threads, 1), shared_bytes=shared_bytes
    )


def backward(device: Cpu | Gpu, layouts: Sequence[Layout], op: "Slice") -> Launch:
    p = Problem(layouts, op)
    optional = ("NEED_IMAGE", "NEED_GUIDE", "NEED_GRID", "FIXED_POINT")
    p.constants |= {name: layout is not ABSENT for name, layout in zip(optional, layouts[4:], strict=True)}
    if isinstance(device, Cpu):
        return device.prepare(p.kernel("cpu_backward.cpp"), layouts, p.scalars, tasks=p.n * p.node_rows)

    warps = 4 if p.bins * p.coefficients <= 96 else 8  # fewer are faster, while each one's bins fit its registers
    # The two members of `union Shared`.
    table_words = 2 * p.bins * ceil_div(p.coefficients, 4) + warps * ceil_div(p.inputs + p.outputs, 4)
    shared_bytes = max(32 * (16 * table_words + 4 * warps), 4 * 33 * 2 * p.bins * p.coefficients + 32 * 16)
    if not p.tunable or shared_bytes > MAX_SHARED_BYTES:
        return p.on_any_gpu_grid(device, "cuda_backward.cu")
    parts = ceil_div(p.h, 128 * p.node_rows)
    grid = (ceil_div(p.w, 32), p.node_rows * parts, p.n)
    kernel = p.kernel("cuda_backward_tile.cu", BINS=p.bins, WARPS=warps, RESIDENT=16 // warps)
    return device.prepare(kernel, layouts, [*p.scalars, parts], grid=grid, block=(32, warps), shared_bytes=shared_bytes)
