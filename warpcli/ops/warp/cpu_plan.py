"""Chooses the warp's CPU kernels."""

from collections.abc import Sequence

from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.kernel import ABSENT, Kernel, Launch, Layout, pixel_step

# cpu_simd.cpp needs a whole vector and a pixel more in every row.
_NARROWEST_SIMD_ROW = 17


def forward(cpu: Cpu, layouts: Sequence[Layout], interpolation: str, border: int) -> Launch:
    image, flow, out = layouts
    n, _, h, w = image.shape
    constants = _constants(image, out, interpolation)
    if (
        cpu.vectorised
        and interpolation == "bilinear"
        and image.dtype != "float64"
        and image.small
        and h > 1
        and w >= _NARROWEST_SIMD_ROW
        and pixel_step(image, out)
        and pixel_step(flow)
    ):
        kernel = Kernel.of("warp/cpu_simd.cpp", **constants, PAIRED_FLOW=flow.interleaved)
    else:
        kernel = Kernel.of("warp/cpu.cpp", **constants)
    return cpu.prepare(kernel, layouts, [border], tasks=n * h)


def backward(cpu: Cpu, layouts: Sequence[Layout], interpolation: str, border: int) -> Launch:
    image, _, _, d_image, d_flow, _ = layouts
    n, _, h, _ = image.shape
    needs = {"NEED_IMAGE": d_image is not ABSENT, "NEED_FLOW": d_flow is not ABSENT}
    kernel = Kernel.of("warp/cpu_backward.cpp", **_constants(image, d_image, interpolation), **needs)
    return cpu.prepare(kernel, layouts, [border], tasks=n * h)


def _constants(image: Layout, result: Layout, interpolation: str) -> dict[str, object]:
    channels = image.shape[1]
    return {
        "PIXEL": image.ctype,
        "INTERPOLATION": interpolation,
        "CHANNELS": channels if channels <= 4 else 0,
        "STEP": pixel_step(image, result),
    }
