"""The local cost volume of FlowNetC and PWC-Net: how well each pixel matches those near it in another frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from warpcli.ops.arrays import Array, as_array, as_batch
from warpcli.ops.checks import FLOATS, check_sides
from warpcli.ops.cost_volume import cpu_plan, cuda_plan
from warpcli.ops.engine import Engine
from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import Launch, Layout

if TYPE_CHECKING:
    from torch import Tensor

MAX_RADIUS = 32  # which makes 4,225 channels
MAX_DILATION = 128
MAX_CHANNELS = 1 << 16  # which bounds the rows that a CPU's thread keeps


def as_window(radius: int, dilation: int) -> tuple[int, int]:
    """Checks them, and turns NumPy's integers into Python's."""
    for name, value, low, high in (("radius", radius, 0, MAX_RADIUS), ("dilation", dilation, 1, MAX_DILATION)):
        if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
            raise TypeError(f"{name} is {value!r}, a {type(value).__name__}; expected an int")
        if not low <= value <= high:
            raise ValueError(f"{name} is {value}; expected {low} to {high}")
    return int(radius), int(dilation)


def check_pair(first: Array, second: Array, channels: int) -> None:
    """For arrays and tensors alike."""
    if second.shape != first.shape:
        raise ValueError(f"second has shape {tuple(second.shape)}; expected that of first, {tuple(first.shape)}")
    if second.dtype != first.dtype:
        raise TypeError(f"second has dtype {second.dtype}; expected that of first, {first.dtype}")
    if channels == 0:
        raise ValueError("first has no channels; expected at least one")


@dataclass(frozen=True)
class Correlate:
    """Tensors: first, second, out."""

    radius: int
    dilation: int

    def __call__(self, engine: Engine, first: ArrayLike, second: ArrayLike) -> Array:
        first, second = as_array("first", first, FLOATS), as_array("second", second, FLOATS)
        if first.ndim not in (2, 3):
            raise ValueError(f"first has shape {first.shape}; expected H,W or H,W,C")
        check_sides(*first.shape[:2])
        check_pair(first, second, as_batch(first).shape[1])
        shape = (*first.shape[:2], (2 * self.radius + 1) ** 2)
        return engine.run(self, [as_batch(first), as_batch(second)], shape)

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        if (channels := layouts[0].shape[1]) > MAX_CHANNELS:
            raise ValueError(f"first has {channels} channels; expected at most {MAX_CHANNELS}")
        if isinstance(device, Gpu):
            return cuda_plan.forward(device, layouts, self.radius, self.dilation)
        return cpu_plan.forward(device, layouts, self.radius, self.dilation)

    def reference(self, inputs: Sequence["Tensor"]) -> "Tensor":
        from warpcli.ops.cost_volume.reference import correlation

        first, second = inputs
        return correlation(first, second, self.radius, self.dilation)


@dataclass(frozen=True)
class CorrelationGradients:
    """Tensors: first, second, grad, and at least one of d_first and d_second."""

    forward: Correlate

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        if isinstance(device, Gpu):
            return cuda_plan.backward(device, layouts, self.forward.radius, self.forward.dilation)
        return cpu_plan.backward(device, layouts, self.forward.radius, self.forward.dilation)
