"""Chooses the warp's GPU kernels, and how their work is divided among threads."""

from collections.abc import Sequence

from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import ABSENT, MAX_ALIGNMENT, Launch, Layout, pixel_step
from warpcli.ops.schedule import Schedule, even_group, paired, widest_group


def forward(
    gpu: Gpu, layouts: Sequence[Layout], interpolation: str, border: str, levels: tuple[int, int] | None
) -> Launch:
    image, flow, out = layouts
    _, _, h, w = image.shape
    step = pixel_step(image, out)
    constants = {"INTERPOLATION": interpolation, "BORDER": border, "STEP": step, "PAIRED_FLOW": paired(flow)}
    constants["HAS_LEVELS"] = levels is not None
    scalars = [0, *(levels or ())]
    if (image.dtype, step, interpolation) == ("uint8", 3, "bilinear") and w > 3 and max(h, w) < 2**21:
        return Schedule(3, rows=4, resident=8).prepare(gpu, "warp/cuda_rgb8.cu", layouts, scalars, constants)
    schedule = _forward_schedule(image, out, interpolation)
    scalars += schedule.lead(image, 8)
    return schedule.prepare(gpu, "warp/cuda.cu", layouts, scalars, constants, schedule.slabs(image))


def _forward_schedule(image: Layout, out: Layout, interpolation: str) -> Schedule:
    c, bicubic = image.shape[1], interpolation == "bicubic"
    if pixel_step(image, out) <= 1:
        # Measured: a thread does best with about 64 loads in flight.
        group = even_group(c, 4 if bicubic else 16)
        return Schedule(group, rows=1 if bicubic else min(16 // group, 4), threads=256, band=64)
    if (group := widest_group([image, out], most=8)) == 1 and c <= 8:
        return Schedule(c, rows=1 if bicubic else 2, threads=256)
    rows = 1 if bicubic or group * image.itemsize == MAX_ALIGNMENT else 4
    return Schedule(group, rows, lanes=c // group, packed=True)


def backward(gpu: Gpu, layouts: Sequence[Layout], interpolation: str, border: str) -> Launch:
    image, flow, grad, d_image, d_flow, scale = layouts
    _, c, _, w = image.shape
    step = pixel_step(image, d_image)
    constants = {"INTERPOLATION": interpolation, "BORDER": border, "STEP": step, "PAIRED_FLOW": paired(flow, d_flow)}
    constants |= {
        "NEED_IMAGE": d_image is not ABSENT,
        "NEED_FLOW": d_flow is not ABSENT,
        "FIXED_POINT": scale is not ABSENT,
    }
    source = "warp/cuda_backward.cu"
    if d_image is not ABSENT and interpolation != "nearest" and 1 <= step <= 3:
        source, schedule = "warp/cuda_backward_tile.cu", _tile_schedule(image, interpolation)
        constants["RUN"] = 4 if w % 4 == 0 and d_image.rows_aligned(16) else 1
    elif step <= 1 or c == 3:
        schedule = Schedule(min(c, 4), threads=256, band=64)
    else:
        group = widest_group([image, grad, d_image], most=4) if grad.interleaved else 1
        lanes = min(1 << (c // group - 1).bit_length(), 32)
        schedule = Schedule(group, 4 if interpolation == "bilinear" else 1, lanes=lanes, packed=True, band=64)
    return schedule.prepare(gpu, source, layouts, [0, *schedule._replace(passes=1 << 30).lead(image, 20)], constants)


def _tile_schedule(image: Layout, interpolation: str) -> Schedule:
    resident = 9 if interpolation == "bilinear" and image.dtype != "float64" else 0
    return Schedule(min(image.shape[1], 4), rows=2, resident=resident)
