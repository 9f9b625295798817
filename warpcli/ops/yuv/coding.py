"""What a kernel that works on a video's colours is told of its planes (see include/yuv.h)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warpcli.ops.arrays import Array, as_batch
from warpcli.ops.engine import Engine, Op
from warpcli.ops.jit.kernel import Layout


class Coding(NamedTuple):
    to_rgb: np.ndarray  # 4,4: from (Y, U, V, 1) as they are stored to (R, G, B, 1) as 0..1
    from_rgb: np.ndarray  # its inverse
    top: int  # the highest sample
    steps: tuple[int, int]  # the pixels that share a chroma sample, along x and y

    @staticmethod
    def constants(luma: Layout, steps: tuple[int, int]) -> dict[str, object]:
        return {"SAMPLE": luma.ctype, "STEP_X": steps[0], "STEP_Y": steps[1]}

    def run(self, engine: Engine, op: Op, planes: Sequence[Array], *others: np.ndarray) -> tuple[Array, ...]:
        """Runs an op that makes three planes like these, whose rows must be dense."""
        packed = np.append([self.to_rgb[:3], self.from_rgb[:3]], self.top).astype(np.float32)
        outs = [engine.empty(plane.shape, plane.dtype) for plane in planes]
        engine.fill(op, [*map(as_batch, planes), packed[None, None, None], *others], [*map(as_batch, outs)])
        return tuple(engine.beside(planes[0], out) for out in outs)
