"""Chooses the warp's GPU kernel, and how its work is divided among threads."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import MAX_ALIGNMENT, Kernel, Launch, Layout, ceil_div

TUNE: dict = {}


class _Schedule(NamedTuple):
    """See the constants in cuda.cu."""

    block: tuple[int, int]
    rows: int
    group: int
    lanes: int = 1
    packed: bool = False


def forward(gpu: Gpu, layouts: Sequence[Layout], interpolation: str, border: str) -> Launch:
    image, flow, out = layouts
    n, c, h, w = image.shape
    step = _step(image, out)
    small = all(layout.small for layout in layouts)
    if (image.dtype, c, step, interpolation) == ("uint8", 3, 3, "bilinear") and small and 3 < w < 2**21 and h < 2**21:
        source, schedule = "warp/cuda_rgb8.cu", _Schedule((32, 4), rows=4, group=3)
        own = {"WORD_STORES": w % 4 == 0 and out.rows_aligned(4) and TUNE.get("words", True)}
    else:
        source, schedule = "warp/cuda.cu", _schedule(image, out, step, interpolation)
    schedule = schedule._replace(**{k: v for k, v in TUNE.items() if k in schedule._fields})
    if source == "warp/cuda.cu":
        own = {
            "GROUP": schedule.group,
            "LANES": schedule.lanes,
            "PACKED": schedule.packed,
            "RAGGED": c % schedule.group > 0,
        }
    block_x, block_y = schedule.block
    kernel = Kernel.of(
        source,
        PIXEL=image.ctype,
        INTERPOLATION=interpolation,
        BORDER=border,
        INDEX="int" if small else "i64",
        STEP=step,
        PAIRED_FLOW=flow.interleaved and flow.rows_aligned(2 * flow.itemsize),
        BLOCK_X=block_x,
        BLOCK_Y=block_y,
        ROWS=schedule.rows,
        **own,
    )
    slabs = ceil_div(c, schedule.group * schedule.lanes)
    grid = (ceil_div(w * schedule.lanes, block_x), ceil_div(h, block_y * schedule.rows), n * slabs)
    return gpu.prepare(kernel, layouts, [0], grid=grid, block=schedule.block)


def _step(*layouts: Layout) -> int:
    """The distance between pixels where all these tensors have dense rows of the same kind, else 0."""
    _, c, _, w = layouts[0].shape
    if all(layout.interleaved for layout in layouts) and c * w < 2**31:
        return c
    return 1 if all(layout.planar for layout in layouts) else 0


def _schedule(image: Layout, out: Layout, step: int, interpolation: str) -> _Schedule:
    channels = image.shape[1]
    rows = 1 if interpolation == "bicubic" else 2
    if step <= 1:
        return _Schedule((64, 4), rows, group=min(channels, 4))
    word = math.gcd(channels * image.itemsize, MAX_ALIGNMENT)
    while not (image.rows_aligned(word) and out.rows_aligned(word)):
        word //= 2
    group = min(word // image.itemsize, 8)
    if group == 1 and channels <= 8:
        return _Schedule((64, 4), rows, group=channels)
    return _Schedule((64, 4), rows, group, lanes=channels // group, packed=True)
