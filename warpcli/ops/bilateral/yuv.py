"""The slice of a video's planes, which are converted to RGB and back inside the kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from warpcli.ops.arrays import Array
from warpcli.ops.bilateral import Form, Slice
from warpcli.ops.bilateral.cpu_plan import suits_lanes
from warpcli.ops.bilateral.guides import LearntGuide
from warpcli.ops.bilateral.problem import Problem
from warpcli.ops.engine import Engine
from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import Launch, Layout
from warpcli.ops.yuv.coding import Coding

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class SliceYuv:
    """Tensors: three planes, their coding, a learnt guide's weights, the grid, and three planes out."""

    slice: Slice
    steps: tuple[int, int]

    @staticmethod
    def run(
        engine: Engine,
        planes: Sequence[Array],
        coding: Coding,
        guide: LearntGuide | None,
        grid: np.ndarray,
        form: Form = "affine",
    ) -> tuple[Array, ...]:
        """`grid` is K,D,Gh,Gw. Affine maps are from RGB to RGB: K is 12, or 9 with no offset."""
        op, weights = Slice.guided_by(guide, len(grid) == 12, form)
        return coding.run(engine, SliceYuv(op, coding.steps), planes, weights, np.ascontiguousarray(grid, np.float32))

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        luma, chroma, _, _, guide, grid = layouts[:6]
        rgb = Layout("float32", (1, 3, *luma.shape[2:]), (0, 0, 0, 0))
        problem, constants = Problem([rgb, guide, grid, rgb], self.slice), Coding.constants(luma, self.steps)
        if isinstance(device, Gpu):
            kernel = problem.kernel("cuda_yuv.cu", **constants)
            return device.prepare_each(kernel, layouts, *chroma.shape[2:], scalars=problem.scalars)
        tuned = suits_lanes(device, problem)
        kernel = problem.kernel("cpu_yuv.cpp", **constants, TUNED=tuned, BINS=problem.bins if tuned else 0)
        return device.prepare(kernel, layouts, problem.scalars, tasks=chroma.shape[2])

    def reference(self, inputs: Sequence["Tensor"]) -> list["Tensor"]:
        from warpcli.ops.yuv.reference import through_rgb

        def change(rgb: "Tensor") -> "Tensor":
            return self.slice.reference([rgb, *inputs[4:]]).clamp(rgb.clamp(max=0), rgb.clamp(min=1))

        return through_rgb(inputs[:3], inputs[3], self.steps, change)
