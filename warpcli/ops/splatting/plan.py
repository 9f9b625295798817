"""Chooses the splat's kernels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import (
    ABSENT,
    Kernel,
    Launch,
    Layout,
    ceil_div,
    even_group,
    in_turn,
    index_type,
    pixel_step,
    power_of_two,
)
from warpcli.ops.schedule import Schedule, strides_of

if TYPE_CHECKING:
    from warpcli.ops.splatting import Splat

MOST_PIXELS = 2**31 - 1
_CLEAR, _LINK, _GATHER = range(3)
_BUSY_THREADS = 1 << 18
_MOST_BANDS = 32  # threads that can link one sample on a CPU; each band adds a list to every row
_CPU_EFFORT = 4
_RELAY_SPACING = 256  # see shortcuts.h


def lists_shape(n: int, channels: int, height: int, width: int) -> tuple[int, int, int, int]:
    """Of int32: the heads of the lists, at most one for each cell, then each pixel's link, then the shortcuts."""
    words = ceil_div(height * width, _RELAY_SPACING) * (1 + 4 * (channels + 1))
    return n, 2 + ceil_div(words, (height + 1) * (width + 1)), height + 1, width + 1


def forward(device: Cpu | Gpu, layouts: Sequence[Layout], op: "Splat") -> Launch:
    layouts = [*map(_numbered, layouts[:3]), *layouts[3:]]
    image, flow, _, _, _, out = layouts
    n, c, h, w = image.shape
    if h * w > MOST_PIXELS:
        raise ValueError(f"image is {w}x{h}; expected at most {MOST_PIXELS} pixels")
    if isinstance(device, Cpu):
        return _forward_on_cpu(device, layouts, op)

    exact = op.exact or image.dtype not in ("float16", "bfloat16", "float32")
    for_any_layout = _constants(op, image, out) | {"RELAYS": not exact, "SPACING": _RELAY_SPACING}
    constants = for_any_layout | strides_of([image, out], [flow])
    linking = Schedule(1, rows=4, passes=0, threads=128, band=32).for_width(image)
    clear, link = (linking.prepare(device, "splatting/cuda_link.cu", layouts, [p], constants) for p in (_CLEAR, _LINK))
    if exact:
        kernel = _plain_kernel("splatting/cuda_exact.cu", op, image, out)
        return in_turn(clear, link, device.prepare_each(kernel, layouts, h, w, n, scalars=[_GATHER]))
    kernel = Kernel.of("splatting/cuda_shortcuts.cu", **for_any_layout, PIXEL=image.ctype)
    shortcuts = device.prepare_each(kernel, layouts, c + 1, ceil_div(h * w, _RELAY_SPACING), n, scalars=[_GATHER])
    gather = _gather_schedule(image, out).prepare(device, "splatting/cuda.cu", layouts, [_GATHER], constants)
    return in_turn(clear, link, shortcuts, gather)


def backward(device: Cpu | Gpu, layouts: Sequence[Layout], op: "Splat") -> Launch:
    image, flow, _, _, out, grad, d_image, d_flow, _ = layouts
    n, _, h, _ = image.shape
    names = ("NEED_IMAGE", "NEED_FLOW", "NEED_WEIGHT")
    needs = {name: layout is not ABSENT for name, layout in zip(names, layouts[6:], strict=True)}
    if isinstance(device, Cpu):
        kernel = Kernel.of(
            "splatting/cpu_backward.cpp",
            **_constants(op, image, out),
            **needs,
            PIXEL=image.ctype,
            INDEX=index_type(*layouts),
        )
        return device.prepare(kernel, layouts, tasks=n * h, effort=_CPU_EFFORT)
    images = [layout for layout in (image, out, grad, d_image) if layout is not ABSENT]
    constants = _constants(op, image, out) | needs | strides_of(images, [flow, d_flow])
    schedule = _backward_schedule(images, op, needs["NEED_IMAGE"])
    return schedule.prepare(device, "splatting/cuda_backward.cu", layouts, schedule.lead(image, flow, grad), constants)


def _forward_on_cpu(cpu: Cpu, layouts: Sequence[Layout], op: "Splat") -> Launch:
    image, *_, out = layouts
    n, _, h, w = image.shape
    bands = min(h, w, _MOST_BANDS)
    source, scalars, link_tasks = ("cpu_nearest", [], n) if op.mode == "nearest" else ("cpu", [bands], n * bands)
    kernel = _plain_kernel(f"splatting/{source}.cpp", op, image, out)
    return in_turn(
        cpu.prepare(kernel, layouts, [_LINK, *scalars], tasks=link_tasks),
        cpu.prepare(kernel, layouts, [_GATHER, *scalars], tasks=n * h, effort=_CPU_EFFORT),
    )


def _gather_schedule(image: Layout, out: Layout) -> Schedule:
    c = image.shape[1]
    if pixel_step(image, out) <= 1:
        schedule = Schedule(even_group(c, 32 // image.itemsize), threads=128, band=32)
    else:
        schedule = Schedule.interleaved([image, out])
    return schedule._replace(rows=4 if c <= 4 else 2, registers=48 if schedule.packed else 80).for_width(image)


def _backward_schedule(images: Sequence[Layout], op: "Splat", need_image: bool) -> Schedule:
    image = images[0]
    n, c, h, w = image.shape
    schedule = Schedule.interleaved(images) if pixel_step(*images) > 1 else Schedule(even_group(c, 4))
    # Each lane finds the footprint again, so there are only as many as fill the cache lines, or the card.
    wanted = max(schedule.lanes, _BUSY_THREADS // (n * h * w))
    lanes = power_of_two(min(wanted, ceil_div(c, schedule.group), 8))
    # A second row pays only where its registers are free: in the flow's gradient of a sum, with small groups.
    small_groups = schedule.group * image.itemsize < 16 if schedule.packed else lanes == 1
    return schedule._replace(
        rows=2 if op.mode == "sum" and not need_image and c > 4 and small_groups else 1,
        lanes=lanes,
        passes=0,
        threads=max(128, 32 * lanes * (not schedule.packed)),
        band=32,
        registers=80 if c > 4 and need_image else 64,
    ).for_width(image)


def _constants(op: "Splat", image: Layout, out: Layout) -> dict[str, object]:
    out = image if out is ABSENT else out
    return {"MODE": op.mode, "BORDER": op.border, "INTERPOLATION": "bilinear", "OUT": out.ctype}


def _plain_kernel(source: str, op: "Splat", image: Layout, out: Layout) -> Kernel:
    channels = image.shape[1]
    return Kernel.of(source, **_constants(op, image, out), PIXEL=image.ctype, CHANNELS=channels * (channels <= 4))


def _numbered(layout: Layout) -> Layout:
    """In a single column, the step from one pixel to the next is that of the rows."""
    return layout._replace(strides=(*layout.strides[:3], layout.strides[2])) if layout.shape[3] == 1 else layout
