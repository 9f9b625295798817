"""Chooses the splat's kernels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import ABSENT, Kernel, Launch, Layout, pixel_step
from warpcli.ops.schedule import Schedule, even_group, paired, widest_group

if TYPE_CHECKING:
    from warpcli.ops.splatting import Splat

MOST_PIXELS = 2**31 - 1
_CLEAR, _LINK, _GATHER = range(3)


def forward(device: Cpu | Gpu, layouts: Sequence[Layout], op: "Splat") -> Launch:
    layouts = [*map(_numbered, layouts[:3]), *layouts[3:]]
    image, flow, _, _, _, out = layouts
    n, _, h, w = image.shape
    if h * w > MOST_PIXELS:
        raise ValueError(f"image is {w}x{h}; expected at most {MOST_PIXELS} pixels")
    if isinstance(device, Cpu):
        kernel = _plain_kernel("splatting/cpu.cpp", image, op)
        return _in_turn(
            device.prepare(kernel, layouts, [_LINK], tasks=n), device.prepare(kernel, layouts, [_GATHER], tasks=n * h)
        )

    constants = _constants(op) | {"STEP": pixel_step(image, out), "PAIRED_FLOW": paired(flow)}
    linking = _link_schedule(image)
    clear, link = (linking.prepare(device, "splatting/cuda_link.cu", layouts, [p], constants) for p in (_CLEAR, _LINK))
    if op.exact or image.dtype not in ("float16", "bfloat16", "float32"):
        kernel = _plain_kernel("splatting/cuda_exact.cu", image, op)
        return _in_turn(clear, link, device.prepare_each(kernel, layouts, h, w, n, scalars=[_GATHER]))
    schedule = _gather_schedule(image, out)
    scalars = [_GATHER, *schedule.lead(image, 16)]
    gather = schedule.prepare(device, "splatting/cuda.cu", layouts, scalars, constants, schedule.slabs(image))
    return _in_turn(clear, link, gather)


def backward(device: Cpu | Gpu, layouts: Sequence[Layout], op: "Splat") -> Launch:
    image, flow, _, _, out, grad, d_image, d_flow, _ = layouts
    n, _, h, _ = image.shape
    names = ("NEED_IMAGE", "NEED_FLOW", "NEED_WEIGHT")
    needs = {name: layout is not ABSENT for name, layout in zip(names, layouts[6:], strict=True)}
    if isinstance(device, Cpu):
        return device.prepare(_plain_kernel("splatting/cpu_backward.cpp", image, op, **needs), layouts, tasks=n * h)
    images = [layout for layout in (image, out, grad, d_image) if layout is not ABSENT]
    constants = _constants(op) | needs | {"STEP": pixel_step(*images), "PAIRED_FLOW": paired(flow, d_flow)}
    schedule = _backward_schedule(images)
    lead = schedule._replace(passes=1 << 30).lead(image, 20)
    return schedule.prepare(device, "splatting/cuda_backward.cu", layouts, lead, constants)


def _link_schedule(image: Layout) -> Schedule:
    return Schedule(1, rows=4).for_width(image)


def _gather_schedule(image: Layout, out: Layout) -> Schedule:
    c = image.shape[1]
    if pixel_step(image, out) <= 1:
        return Schedule(even_group(c, 8), rows=2).for_width(image)
    if (group := widest_group([image, out], most=8)) == 1 and c <= 8:
        return Schedule(c, rows=2).for_width(image)
    return Schedule(group, rows=2, lanes=c // group, packed=True).for_width(image)


def _backward_schedule(images: Sequence[Layout]) -> Schedule:
    image = images[0]
    c = image.shape[1]
    if pixel_step(*images) <= 1 or c == 3:
        return Schedule(even_group(c, 4)).for_width(image)
    group = widest_group(images, most=8)
    return Schedule(group, lanes=min(1 << (c // group - 1).bit_length(), 32), packed=True).for_width(image)


def _constants(op: "Splat") -> dict[str, object]:
    return {"MODE": op.mode, "BORDER": op.border, "INTERPOLATION": "bilinear"}


def _plain_kernel(source: str, image: Layout, op: "Splat", **constants: object) -> Kernel:
    channels = image.shape[1]
    return Kernel.of(source, **_constants(op), **constants, PIXEL=image.ctype, CHANNELS=channels * (channels <= 4))


def _numbered(layout: Layout) -> Layout:
    """In a single column, the step from one pixel to the next is that of the rows."""
    return layout._replace(strides=(*layout.strides[:3], layout.strides[2])) if layout.shape[3] == 1 else layout


def _in_turn(*phases: Launch) -> Launch:
    def launch(addresses: Sequence[int], queue: int) -> None:
        for phase in phases:
            phase(addresses, queue)

    return launch
