"""Chooses the warp's GPU kernels, and how their work is divided among threads."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import ABSENT, MAX_ALIGNMENT, Kernel, Launch, Layout, ceil_div, pixel_step


class _Schedule(NamedTuple):
    """See the constants in cuda.cu and include/cuda.h."""

    block: tuple[int, int]
    rows: int
    group: int
    lanes: int = 1
    packed: bool = False
    resident: int = 0

    def constants(self, channels: int) -> dict[str, object]:
        return {
            "BLOCK_X": self.block[0],
            "BLOCK_Y": self.block[1],
            "ROWS": self.rows,
            "GROUP": self.group,
            "LANES": self.lanes,
            "PACKED": self.packed,
            "RESIDENT": self.resident,
            "RAGGED": channels % self.group > 0,
        }

    def tiles(self, height: int, width: int) -> tuple[int, int]:
        return ceil_div(width * self.lanes, self.block[0]), ceil_div(height, self.block[1] * self.rows)


def forward(
    gpu: Gpu, layouts: Sequence[Layout], interpolation: str, border: str, levels: tuple[int, int] | None
) -> Launch:
    image, flow, out = layouts
    n, c, h, w = image.shape
    step = pixel_step(image, out)
    constants = _constants(layouts, [flow], step, interpolation, border) | {"HAS_LEVELS": levels is not None}
    source, bicubic = "warp/cuda.cu", interpolation == "bicubic"
    if (image.dtype, step, interpolation) == ("uint8", 3, "bilinear") and w > 3 and max(h, w) < 2**21:
        source, schedule = "warp/cuda_rgb8.cu", _Schedule((32, 4), rows=4, group=3, resident=8)
    elif step <= 1:
        # Measured: a thread does best with about 64 loads in flight.
        group = ceil_div(c, ceil_div(c, 4 if bicubic else 16))
        schedule = _Schedule((64, 4), rows=1 if bicubic else min(16 // group, 4), group=group)
    elif (group := _widest_group([image, out], most=8)) == 1 and c <= 8:
        schedule = _Schedule((32, 8), rows=1 if bicubic else 2, group=c)
    else:
        rows = 1 if bicubic or group * image.itemsize == MAX_ALIGNMENT else 4
        schedule = _Schedule((32, 4), rows, group, lanes=c // group, packed=True)
    kernel = Kernel.of(source, **constants, **schedule.constants(c))
    grid = (*schedule.tiles(h, w), n * ceil_div(c, schedule.group * schedule.lanes))
    return gpu.prepare(kernel, layouts, [0, *(levels or ())], grid=grid, block=schedule.block)


def backward(gpu: Gpu, layouts: Sequence[Layout], interpolation: str, border: str) -> Launch:
    image, flow, grad, d_image, d_flow, scale = layouts
    n, c, h, w = image.shape
    step = pixel_step(image, d_image)
    constants = _constants(layouts, [flow, d_flow], step, interpolation, border)
    constants |= {
        "NEED_IMAGE": d_image is not ABSENT,
        "NEED_FLOW": d_flow is not ABSENT,
        "FIXED_POINT": scale is not ABSENT,
    }
    source = "warp/cuda_backward.cu"
    if d_image is not ABSENT and interpolation != "nearest" and 1 <= step <= 3:
        source, schedule = "warp/cuda_backward_tile.cu", _Schedule((32, 4), rows=2, group=min(c, 4))
        schedule = schedule._replace(resident=9 if interpolation == "bilinear" and image.dtype != "float64" else 0)
        constants |= {"MARGIN": 2, "RUN": 4 if w % 4 == 0 and d_image.rows_aligned(16) else 1}
    elif step <= 1 or c == 3:
        schedule = _Schedule((64, 4), rows=1, group=min(c, 4))
    else:
        group = _widest_group([image, grad, d_image], most=4) if grad.interleaved else 1
        lanes = min(1 << (c // group - 1).bit_length(), 32)
        schedule = _Schedule((64, 2), 4 if interpolation == "bilinear" else 1, group, lanes, packed=True)
    kernel = Kernel.of(source, **constants, **schedule.constants(c))
    return gpu.prepare(kernel, layouts, [0], grid=(*schedule.tiles(h, w), n), block=schedule.block)


def _constants(
    layouts: Sequence[Layout], flows: Sequence[Layout], step: int, interpolation: str, border: str
) -> dict[str, object]:
    return {
        "PIXEL": layouts[0].ctype,
        "INTERPOLATION": interpolation,
        "BORDER": border,
        "INDEX": "int" if all(layout.small for layout in layouts) else "i64",
        "STEP": step,
        "PAIRED_FLOW": pixel_step(*flows) == 2 and all(flow.rows_aligned(2 * flow.itemsize) for flow in flows),
    }


def _widest_group(layouts: Sequence[Layout], most: int) -> int:
    """The most channels that each of these interleaved tensors can move as one aligned word."""
    group = math.gcd(layouts[0].shape[1], most, MAX_ALIGNMENT // layouts[0].itemsize)
    while not all(layout.rows_aligned(min(group * layout.itemsize, MAX_ALIGNMENT)) for layout in layouts):
        group //= 2
    return group
