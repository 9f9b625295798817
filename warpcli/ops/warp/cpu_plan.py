"""Chooses the warp's CPU kernel."""

from collections.abc import Sequence

from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.kernel import Kernel, Launch, Layout

# cpu_simd.cpp needs a whole vector and a pixel more in every row.
_NARROWEST_SIMD_ROW = 17


def forward(cpu: Cpu, layouts: Sequence[Layout], interpolation: str, border: int) -> Launch:
    image, flow, out = layouts
    n, c, h, w = image.shape
    constants = {"PIXEL": image.ctype, "INTERPOLATION": interpolation, "CHANNELS": c if c <= 4 else 0}
    interleaved = image.interleaved and out.interleaved
    if (
        cpu.vectorised
        and interpolation == "bilinear"
        and image.dtype != "float64"
        and image.small
        and h > 1
        and w >= _NARROWEST_SIMD_ROW
        and (interleaved or (image.planar and out.planar))
        and (flow.interleaved or flow.planar)
    ):
        kernel = Kernel.of("warp/cpu_simd.cpp", **constants, STEP=c if interleaved else 1, PAIRED_FLOW=flow.interleaved)
    else:
        kernel = Kernel.of("warp/cpu.cpp", **constants)
    return cpu.prepare(kernel, layouts, [border], tasks=n * h)
