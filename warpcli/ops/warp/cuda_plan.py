"""Chooses the warp's GPU kernels, and how their work is divided among threads."""

from collections.abc import Sequence

from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import ABSENT, Launch, Layout, even_group, pixel_step, power_of_two, widest_word
from warpcli.ops.schedule import Schedule, strides_of


def forward(
    gpu: Gpu, layouts: Sequence[Layout], interpolation: str, border: str, levels: tuple[int, int] | None
) -> Launch:
    image, flow, out = layouts
    _, _, h, w = image.shape
    shortcut = interpolation == "bilinear" and image.dtype != "float64" and max(h, w) < 2**21
    constants = strides_of([image, out], [flow])
    constants |= {"INTERPOLATION": interpolation, "BORDER": border, "SHORTCUT": shortcut, "HAS_LEVELS": bool(levels)}
    source, schedule = "warp/cuda.cu", _forward_schedule(image, out, interpolation)
    if shortcut and image.dtype == "uint8" and constants["STEP"] == 3 and w > 3:
        source, schedule = "warp/cuda_rgb8.cu", schedule._replace(registers=80)
    return schedule.prepare(gpu, source, layouts, [0, *(levels or ()), *schedule.lead(image, flow)], constants)


def _forward_schedule(image: Layout, out: Layout, interpolation: str) -> Schedule:
    c, bicubic = image.shape[1], interpolation == "bicubic"
    if pixel_step(image, out) > 1:
        schedule = Schedule.interleaved([image, out])
    else:
        group = even_group(c, 4 if bicubic else 8)
        schedule = Schedule(group, passes=1 if c == group else 2)
    # Measured: a thread does best with about 24 bytes of output in hand, and at most 48 loads in flight.
    loads = 1 if schedule.packed else schedule.group
    rows = min(24 // (schedule.group * image.itemsize), 12 // loads, 8)
    schedule = schedule._replace(rows=1, registers=0) if bicubic else schedule._replace(rows=max(rows, 1))
    return schedule.for_width(image)


def backward(gpu: Gpu, layouts: Sequence[Layout], interpolation: str, border: str) -> Launch:
    image, flow, grad, d_image, d_flow, scale = layouts
    _, c, _, w = image.shape
    step = pixel_step(image, d_image)
    constants = strides_of([image, d_image], [flow, d_flow]) | {
        "INTERPOLATION": interpolation,
        "BORDER": border,
        "NEED_IMAGE": d_image is not ABSENT,
        "NEED_FLOW": d_flow is not ABSENT,
        "FIXED_POINT": scale is not ABSENT,
    }
    if d_image is not ABSENT and interpolation != "nearest" and 1 <= step <= 3:
        schedule = _tile_schedule(image, interpolation)
        constants["RUN"] = 4 if w % 4 == 0 and d_image.rows_aligned(16) else 1
        scalars = [0, *schedule.lead(image, flow, grad, d_image)]
        return schedule.prepare(gpu, "warp/cuda_backward_tile.cu", layouts, scalars, constants)
    schedule = Schedule(min(c, 4), passes=0, registers=0 if interpolation == "bicubic" else 64)
    if step > 1 and c != 3:
        group = widest_word([image, grad, d_image], most=4) if grad.interleaved else 1
        lanes, rows = min(power_of_two(2 * c // group - 1), 32), 4 if interpolation == "bilinear" else 1
        schedule = schedule._replace(group=group, rows=rows, lanes=lanes, packed=True, threads=128, registers=0)
    return schedule.prepare(gpu, "warp/cuda_backward.cu", layouts, [0], constants)


def _tile_schedule(image: Layout, interpolation: str) -> Schedule:
    registers = 56 if interpolation == "bilinear" else 0
    return Schedule(min(image.shape[1], 4), rows=2, passes=0, threads=128, band=32, registers=registers)
