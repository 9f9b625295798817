"""`warpcli slice`, for one frame."""

from dataclasses import dataclass

import numpy as np

from warpcli.io import grids
from warpcli.io.files import naming
from warpcli.io.picture import with_depth
from warpcli.ops.bilateral import LUMA, Slice
from warpcli.pipeline.frame import Frame, Result, Step


@dataclass(frozen=True)
class SliceStep(Step):
    command = "slice"
    has_offset: bool = True
    layout: grids.GridLayout | None = None

    def __call__(self, frame: Frame) -> Result:
        source = frame.picture("source").without_palette()
        with naming(frame.name("grid")):
            grid = grids.arrange(
                frame.read("grid", grids.read_grid), source.colours.shape[2], self.has_offset, self.layout
            )
        guide = None
        if frame.has("guide"):
            guide = frame.picture("guide").without_palette().colours
            frame.check_size("guide", guide, source.pixels)
            guide = guide[..., 0] if guide.shape[2] < 3 else with_depth(guide[..., :3], np.float32) @ LUMA
        sliced = source.recoloured(lambda colours: Slice.run(frame.engine, colours, guide, grid, self.has_offset))
        return Result({"output": sliced})
