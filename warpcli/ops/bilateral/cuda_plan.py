"""Chooses the slice's GPU kernels, and cuts the image into their tiles (see cuda_tile.h). Tuned on an H100."""

from itertools import product
from typing import NamedTuple

from warpcli.ops.bilateral.problem import Problem
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import ABSENT, MAX_ALIGNMENT, Launch, Layout, ceil_div, even_group, widest_word

_WARP, _THREADS = 32, 128
_LEAST_TILE_BYTES, _MOST_TILE_PIXELS = 36 << 10, 3072  # of the forward kernel
_WIDE_TABLE_BYTES = 48 << 10  # past this, the forward kernel's tiles are a warp wide, and touch fewer nodes
_SPARING_BYTES = 64 << 10  # the backward kernel takes more only if it must, since fewer blocks then run at once
_MOST_SUMS = 72  # that a lane of the backward kernel holds
_ENOUGH_BLOCKS = 2048  # to fill the card several times over, so that little of it idles at the end


class _Budget(NamedTuple):
    """What a thread's registers hold, for up to so many channels."""

    channels: int
    run: int
    resident: int
    band: int = 0  # in the backward pass


_FORWARD = (
    _Budget(channels=3, run=6, resident=6),
    _Budget(channels=4, run=4, resident=5),
    _Budget(channels=8, run=4, resident=4),
    _Budget(channels=16, run=4, resident=2),
)
_BACKWARD = (
    _Budget(channels=1, run=4, resident=8, band=32),
    _Budget(channels=4, run=4, resident=4, band=32),
    _Budget(channels=5, run=4, resident=3, band=32),
    _Budget(channels=8, run=4, resident=3, band=16),
    _Budget(channels=16, run=2, resident=2, band=8),
)


def forward(gpu: Gpu, p: Problem) -> Launch:
    budget = _budget(p, _FORWARD)
    width = _THREADS if 2 * p.w > _THREADS and _table_bytes(p, _THREADS) <= _WIDE_TABLE_BYTES else _WARP
    table_bytes = _table_bytes(p, width)
    if budget is None or p.op.form != "affine" or table_bytes > gpu.most_shared_bytes:
        return _by_pixel(gpu, p, "cuda.cu")

    # Short tiles keep the memory busiest, but each must move enough to pay for its start and for its table.
    row_bytes = width * ((p.inputs + p.outputs) * p.image.itemsize + p.given * p.guide.itemsize)
    tile_rows = min(ceil_div(max(_LEAST_TILE_BYTES, 9 * table_bytes), row_bytes), _MOST_TILE_PIXELS // width)
    cells, cell_rows = _cells(p)
    parts, rows = _cut(cell_rows, budget.run * ceil_div(tile_rows, budget.run), budget.run)
    kernel = p.kernel("cuda_tile.cu", **_constants(p, budget, width))
    grid, block = (ceil_div(p.w, width), cells * parts, p.n), (width, _THREADS // width)
    return gpu.prepare(kernel, p.layouts, [*p.scalars, parts, rows], grid=grid, block=block, shared_bytes=table_bytes)


def backward(gpu: Gpu, p: Problem) -> Launch:
    if (budget := _budget(p, _BACKWARD)) is None:
        return _by_pixel(gpu, p, "cuda_backward.cu")
    group = even_group(p.outputs, _MOST_SUMS // (2 * p.columns))
    cells, cell_rows = _cells(p)
    # Where shared memory is short, summing fewer lines at once costs less than a shorter band does.
    rooms = (min(_SPARING_BYTES, gpu.most_shared_bytes), gpu.most_shared_bytes)
    for room, most_rows, most_lines in product(rooms, range(budget.band, 0, -budget.run), (_WARP, _WARP // 2)):
        bands, band_rows = _cut(cell_rows, most_rows, budget.run)
        lines = even_group(2 * group * p.columns, most_lines)
        if (shared_bytes := _backward_bytes(p, band_rows, lines)) <= room:
            break
    else:
        return _by_pixel(gpu, p, "cuda_backward.cu")

    # A block takes several bands, which share its start and its table, as far as enough blocks remain.
    across = ceil_div(p.w, _WARP)
    parts, bands_each = _cut(bands, max(across * cells * bands * p.n // _ENOUGH_BLOCKS, 1))
    constants = _constants(p, budget, _WARP)
    kernel = p.kernel("cuda_backward_tile.cu", **constants, BAND=budget.band, GROUP=group, LINES=lines)
    scalars = [*p.scalars, parts, bands_each * band_rows, band_rows]
    grid, block = (across, cells * parts, p.n), (_WARP, _THREADS // _WARP)
    return gpu.prepare(kernel, p.layouts, scalars, grid=grid, block=block, shared_bytes=shared_bytes)


def _by_pixel(gpu: Gpu, p: Problem, source: str) -> Launch:
    return gpu.prepare_each(p.kernel(source), p.layouts, p.h, p.w, p.n, scalars=p.scalars)


def _budget(p: Problem, budgets: tuple[_Budget, ...]) -> _Budget | None:
    """None where the tile kernels cannot do it. They find cells, nodes and a row's bytes in 32 bits."""
    largest = max(
        2 * p.w * (p.nodes + 1),
        2 * p.h * (p.node_rows + 1),
        p.coefficients * p.bins * p.node_rows * p.nodes,
        *(abs(layout.strides[2]) * layout.itemsize for layout in p.layouts),
    )
    fitting = (budget for budget in budgets if max(p.inputs, p.outputs) <= budget.channels)
    return next(fitting, None) if p.tunable and largest < 2**31 else None


def _constants(p: Problem, budget: _Budget, width: int) -> dict[str, int]:
    d_image = [layout for layout in p.layouts[4:5] if layout is not ABSENT]
    packs = {"IN_PACK": _pack(p.image, *d_image), "OUT_PACK": _pack(p.out)}
    return {"WIDTH": width, "THREADS": _THREADS, "RUN": budget.run, "RESIDENT": budget.resident, **packs}


def _pack(*layouts: Layout) -> int:
    side_by_side = all(layout.interleaved and not layout.planar for layout in layouts)
    return widest_word(layouts, MAX_ALIGNMENT) if side_by_side else 0


def _cells(p: Problem) -> tuple[int, int]:
    """How many cells the image's height is cut into, with any halves outside the outer nodes, and their most rows."""
    if p.op.align_corners and p.node_rows > 1:
        return p.node_rows - 1, ceil_div(p.h, p.node_rows - 1)
    return p.node_rows + 1, ceil_div(p.h, p.node_rows)


def _cut(size: int, most: int, step: int = 1) -> tuple[int, int]:
    """The fewest parts of at most `most`, and the least size for them. Both sizes are multiples of `step`."""
    parts = ceil_div(size, most)
    return parts, step * ceil_div(size, parts * step)


def _tile_nodes(p: Problem, width: int) -> int:
    return min(ceil_div((width - 1) * p.nodes, p.w) + 2, p.nodes)


def _table_bytes(p: Problem, width: int) -> int:
    return 16 * _tile_nodes(p, width) * (p.bins * (2 * ceil_div(p.coefficients, 4) + 1) | 4)


def _backward_bytes(p: Problem, band_rows: int, lines: int) -> int:
    """What `Shared` in cuda_backward_tile.cu lays out."""
    padded_lines = _THREADS // _WARP * lines + _tile_nodes(p, _WARP)
    plain_lines = band_rows * (p.inputs + 1 + p.outputs) + p.bins
    return 16 + 4 * ((_WARP + 4) * padded_lines + _WARP * plain_lines) + _table_bytes(p, _WARP)
