"""Chooses the warp's CPU kernels."""

from collections.abc import Sequence

from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.kernel import ABSENT, Kernel, Launch, Layout, pixel_step

# cpu_simd.cpp needs a whole vector and a pixel more in every row.
_NARROWEST_SIMD_ROW = 17
_BACKWARD_EFFORT = 4


def forward(
    cpu: Cpu, layouts: Sequence[Layout], interpolation: str, border: int, levels: tuple[int, int] | None
) -> Launch:
    image, flow, out = layouts
    n, _, h, _ = image.shape
    constants = _constants(image, out, interpolation) | {"HAS_LEVELS": levels is not None}
    if _fits_strips(cpu, image, interpolation) and pixel_step(image, out) and pixel_step(flow):
        kernel = Kernel.of("warp/cpu_simd.cpp", **constants, PAIRED_FLOW=flow.interleaved)
    else:
        kernel = Kernel.of("warp/cpu.cpp", **constants)
    return cpu.prepare(kernel, layouts, [border, *(levels or ())], tasks=n * h)


def backward(cpu: Cpu, layouts: Sequence[Layout], interpolation: str, border: int) -> Launch:
    image, flow, grad, d_image, d_flow, _ = layouts
    n, _, h, _ = image.shape
    constants = _constants(image, d_image, interpolation)
    constants |= {"NEED_IMAGE": d_image is not ABSENT, "NEED_FLOW": d_flow is not ABSENT}
    if (
        _fits_strips(cpu, image, interpolation)
        and image.dtype == "float32"
        and all(layout.planar for layout in (image, grad, d_image) if layout is not ABSENT)
        and pixel_step(flow)
        and (d_image is ABSENT or d_image.strides[2] == image.strides[2])
    ):
        kernel = Kernel.of("warp/cpu_backward_simd.cpp", **constants, PAIRED_FLOW=flow.interleaved)
    else:
        kernel = Kernel.of("warp/cpu_backward.cpp", **constants)
    return cpu.prepare(kernel, layouts, [border], tasks=n * h, effort=_BACKWARD_EFFORT)


def _fits_strips(cpu: Cpu, image: Layout, interpolation: str) -> bool:
    _, _, h, w = image.shape
    large_enough = h > 1 and w >= _NARROWEST_SIMD_ROW
    return cpu.vectorised and interpolation == "bilinear" and image.dtype != "float64" and image.small and large_enough


def _constants(image: Layout, result: Layout, interpolation: str) -> dict[str, object]:
    channels = image.shape[1]
    return {
        "PIXEL": image.ctype,
        "INTERPOLATION": interpolation,
        "CHANNELS": channels if channels <= 4 else 0,
        "STEP": pixel_step(image, result),
    }
