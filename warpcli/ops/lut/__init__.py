"""Looks up each pixel's colour in a LUT: curves for its channels, a cube, or the one and then the other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from warpcli.ops import stages
from warpcli.ops.arrays import Array, as_batch, as_image
from warpcli.ops.engine import Engine
from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import Kernel, Launch, Layout, pixel_step
from warpcli.ops.yuv.coding import Coding

if TYPE_CHECKING:
    from torch import Tensor

HEADER = 16  # floats, as in `Header` of lookup.h
_WHOLE = 2**24  # a strength of 1, since a kernel's scalars are integers


class Table(NamedTuple):
    """A LUT as the kernels take it."""

    packed: np.ndarray  # 1,1,1,F
    has_curves: bool
    has_cube: bool

    @classmethod
    def of(cls, curves: np.ndarray | None, cube: np.ndarray | None, domains: np.ndarray) -> "Table":
        """`curves` is N,3, and `cube` is B,G,R,3. `domains` is 2,2,3: the lowest and the highest input of each."""
        sizes = [0 if table is None else len(table) for table in (curves, cube)]
        scales = (np.array(sizes)[:, None] - 1) / (domains[:, 1] - domains[:, 0])
        header = np.concatenate([scales.ravel(), (-scales * domains[:, 0]).ravel(), [*sizes, 0, 0]])
        rows = [np.pad(table.reshape(-1, 3), ((0, 0), (0, 1))).ravel() for table in (curves, cube) if table is not None]
        return cls(np.concatenate([header, *rows], dtype=np.float32)[None, None, None], *map(bool, sizes))

    def to_pixels(self, engine: Engine, image: Array, strength: float = 1) -> Array:
        """H,W,3 from H,W,3, or from H,W,1 of grey."""
        op = Lookup(self.has_curves, self.has_cube, strength)
        return engine.run(op, [as_batch(as_image(image)), self.packed], (*image.shape[:2], 3))

    def to_planes(
        self, engine: Engine, planes: Sequence[Array], coding: Coding, strength: float = 1
    ) -> tuple[Array, ...]:
        return coding.run(engine, Lookup(self.has_curves, self.has_cube, strength, coding.steps), planes, self.packed)


@dataclass(frozen=True)
class Lookup:
    """Tensors: image, table, out. With `steps`: three planes, their coding, the table, and three planes out."""

    has_curves: bool
    has_cube: bool
    strength: float
    steps: tuple[int, int] | None = None

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        image, strength = layouts[0], round(self.strength * _WHOLE)
        constants: dict[str, object] = {"HAS_CURVES": self.has_curves, "HAS_CUBE": self.has_cube}
        if self.steps:
            suffix, own = "_yuv", Coding.constants(image, self.steps)
        else:
            suffix, own = "", {"PIXEL": image.ctype, "INPUTS": image.shape[1], "IN_STEP": pixel_step(image)}
        if isinstance(device, Gpu):
            return stages.prepare(device, Kernel.of(f"lut/cuda{suffix}.cu", **constants, **own), layouts, strength)
        kernel = Kernel.of(f"lut/cpu{suffix}.cpp", **constants, **own)
        return device.prepare(kernel, layouts, [strength], tasks=layouts[-1].shape[2])

    def reference(self, inputs: Sequence["Tensor"]) -> "Tensor | list[Tensor]":
        from warpcli.ops.lut.reference import look_up
        from warpcli.ops.yuv.reference import through_rgb

        if self.steps:
            return through_rgb(inputs[:3], inputs[3], self.steps, lambda rgb: look_up(rgb, inputs[4], self.strength))
        return look_up(inputs[0], inputs[1], self.strength)
