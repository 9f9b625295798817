"""Converts between RGB and a video's planes, and from one kind of planes to another.

FFmpeg's swscale takes several times as long for the same care, and turns 10-bit white into 99.6% of white.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from warpcli.ops.arrays import Array, as_batch
from warpcli.ops.engine import Engine
from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import Kernel, Launch, Layout, ceil_div

if TYPE_CHECKING:
    from torch import Tensor


class Lattice(NamedTuple):
    """Where the samples of the second and third planes lie: along x and y, at `step * index + site`, in pixels."""

    steps: tuple[int, int] = (1, 1)
    sites: tuple[float, float] = (0, 0)

    def shape(self, height: int, width: int) -> tuple[int, int]:
        return ceil_div(height, self.steps[1]), ceil_div(width, self.steps[0])

    def constants(self, side: str) -> dict[str, object]:
        along = zip("XY", self.steps, self.sites, strict=True)
        return {f"{side}_{axis}": f"Axis({step},{float(site)})" for axis, step, site in along}


@dataclass(frozen=True)
class Convert:
    """Tensors: three planes, the matrix and the highest sample (1,1,1,13), and three planes out.

    Each output sample is a row of the matrix times the three inputs, as a cubic filter finds them at its place.
    """

    source: Lattice
    target: Lattice
    deep: bool  # the result has 16 bits, not 8

    def to_planes(self, engine: Engine, planes: Sequence[Array], matrix: np.ndarray, top: int) -> list[Array]:
        size = planes[0].shape
        outs = [engine.empty(shape, self._dtype) for shape in (size, *[self.target.shape(*size)] * 2)]
        self._fill(engine, planes, matrix, top, outs)
        return [engine.beside(planes[0], out) for out in outs]

    def to_pixels(self, engine: Engine, planes: Sequence[Array], matrix: np.ndarray) -> Array:
        """H,W,3."""
        out = engine.empty((*planes[0].shape, 3), self._dtype)
        self._fill(engine, planes, matrix, np.iinfo(self._dtype).max, [out[..., c] for c in range(3)])
        return engine.beside(planes[0], out)

    @property
    def _dtype(self) -> type[np.uint8 | np.uint16]:
        return np.uint16 if self.deep else np.uint8

    def _fill(self, engine: Engine, planes: Sequence[Array], matrix: np.ndarray, top: int, outs: list[Array]) -> None:
        packed = np.append(matrix[:3], top).astype(np.float32)[None, None, None]
        engine.fill(self, [*map(as_batch, planes), packed], [*map(as_batch, outs)])

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        source, target = layouts[0], layouts[4]
        constants: dict[str, object] = {"FROM": source.ctype, "TO": target.ctype}
        constants |= self.source.constants("FROM") | self.target.constants("TO")
        if isinstance(device, Gpu):
            return device.prepare_each(Kernel.of("yuv/cuda.cu", **constants), layouts, *target.shape[2:])
        steps = {"FROM_STEP": _common_step(layouts[:3]), "TO_STEP": _common_step(layouts[4:])}
        return device.prepare(Kernel.of("yuv/cpu.cpp", **constants, **steps), layouts, tasks=target.shape[2])

    def reference(self, inputs: Sequence["Tensor"]) -> list["Tensor"]:
        from warpcli.ops.yuv.reference import convert

        return convert(inputs[:3], inputs[3], self.source, self.target, self.deep)


def _common_step(planes: Sequence[Layout]) -> int:
    """The distance between the samples of a row, if it is that of planes or of RGB pixels in all three; else 0."""
    steps = {plane.strides[3] for plane in planes}
    return steps.pop() if steps in ({1}, {3}) else 0
