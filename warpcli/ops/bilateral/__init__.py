"""Applies a bilateral grid: each pixel goes through the affine map that the grid holds at its position and guide."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from warpcli.ops.arrays import Array, as_array, as_batch, as_image, as_real
from warpcli.ops.bilateral import cpu_plan, cuda_plan
from warpcli.ops.bilateral.guides import FEATURES, KINDS, LearntGuide
from warpcli.ops.bilateral.problem import Problem
from warpcli.ops.checks import FLOATS, PIXELS, check_shape
from warpcli.ops.engine import Engine
from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import Launch, Layout

if TYPE_CHECKING:
    from torch import Tensor

Form = Literal["affine", "brightness", "gains"]  # see slicing.h

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_NO_GUIDE = np.zeros((1, 1, 1, 1), np.float32)


def output_channels(grid_shape: Sequence[int], inputs: int, has_offset: bool) -> int:
    """`grid_shape` ends in K,D,Gh,Gw."""
    coefficients, columns = grid_shape[-4], inputs + int(has_offset)
    if inputs == 0:
        raise ValueError("image has no channels; expected at least one")
    if 0 in grid_shape[-4:]:
        raise ValueError(f"grid has shape {tuple(grid_shape)}; expected K, D, Gh and Gw of at least 1")
    if coefficients % columns:
        other = inputs + int(not has_offset)
        hint = f", or has_offset={not has_offset}" if coefficients % other == 0 else ""
        raise ValueError(
            f"grid has {coefficients} channels; expected a multiple of {columns} for an image of {inputs} channels "
            f"({columns} for one output channel, {2 * columns} for two, {3 * columns} for three){hint}"
        )
    return coefficients // columns


@dataclass(frozen=True)
class Slice:
    """Tensors: image, guide (N,1,H,W), grid (N*K,D,Gh,Gw and dense), out."""

    has_offset: bool = True
    guide_kind: str = "given"  # see guides.h
    knots: int = FEATURES  # of each of a learnt guide's curves, those that have a slope
    align_corners: bool = False  # see `Axis` in slicing.h
    form: Form = "affine"

    @classmethod
    def guided_by(cls, guide: LearntGuide | None, has_offset: bool, form: Form) -> tuple["Slice", np.ndarray]:
        """For a guide that the kernel computes: the op, and the tensor that goes in place of a guide image."""
        if guide is None:
            return cls(has_offset, "tone" if form == "gains" else "luma", form=form), _NO_GUIDE
        return cls(has_offset, guide.kind, guide.knots, form=form), guide.weights[None, None, None]

    @staticmethod
    def run(
        engine: Engine,
        image: ArrayLike,
        guide: ArrayLike | LearntGuide | None,
        grid: ArrayLike,
        has_offset: bool,
        align_corners: bool = False,
        form: Form = "affine",
    ) -> Array:
        image, grid = as_image(image), as_array("grid", grid, FLOATS)
        check_shape("grid", grid.shape, "K,D,Gh,Gw", None, None, None, None)
        inputs = as_batch(image).shape[1]
        outputs = inputs if form == "gains" else output_channels(grid.shape, inputs, has_offset)
        if isinstance(guide, LearntGuide):
            check_shape("image", image.shape, "H,W,3", None, None, 3)
        if guide is None or isinstance(guide, LearntGuide):
            op, values = Slice.guided_by(guide, bool(has_offset), form)
        else:
            guide = as_array("guide", guide, PIXELS)
            check_shape("guide", guide.shape, "H,W", *image.shape[:2])
            op = Slice(bool(has_offset))
            values = as_batch(as_real(guide, image) if guide.dtype == np.float64 else guide)
        op = replace(op, align_corners=bool(align_corners))
        shape = image.shape if image.ndim == 2 and outputs == 1 else (*image.shape[:2], outputs)
        return engine.run(op, [as_batch(image), values, np.ascontiguousarray(as_real(grid, image))], shape)

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        problem = Problem(layouts, self)
        return cpu_plan.forward(device, problem) if isinstance(device, Cpu) else cuda_plan.forward(device, problem)

    def reference(self, inputs: Sequence["Tensor"]) -> "Tensor":
        from warpcli.ops.bilateral.reference import bilateral_slice, learnt_guide, with_brightness, with_gains

        image, guide, grid = inputs
        if self.form == "gains":
            return with_gains(image, grid[None])
        if self.guide_kind in KINDS:
            guide = learnt_guide(self.guide_kind, guide.flatten(), image)[:, None]
        values = None if self.guide_kind == "luma" else guide[:, 0]
        if self.form == "brightness":
            return with_brightness(image, values, grid[None])
        return bilateral_slice(image, values, grid[None], self.has_offset, self.align_corners)


@dataclass(frozen=True)
class SliceGradients:
    """Tensors: image, guide, grid, grad, and optionally d_image, d_guide, d_grid (zeroed) and the fixed-point scale.

    On a CPU, d_grid is two grids, one after the other, whose sum is the gradient.
    """

    forward: Slice

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        problem = Problem(layouts, self.forward)
        return cpu_plan.backward(device, problem) if isinstance(device, Cpu) else cuda_plan.backward(device, problem)
