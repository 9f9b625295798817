"""`warpcli shift`, for one frame."""

from dataclasses import dataclass

import numpy as np

from warpcli.errors import FileError
from warpcli.io.tables import read_table
from warpcli.ops.channel_shift import Shift
from warpcli.pipeline.frame import Frame, Result, Step


@dataclass(frozen=True)
class ShiftStep(Step):
    command = "shift"
    by: tuple[tuple[int, int], ...] = ()

    def __call__(self, frame: Frame) -> Result:
        source = frame.picture("source")
        offsets = frame.read("table", read_table) if frame.has("table") else np.array(self.by)
        if len(offsets) > 1:
            source = source.without_palette()
        if len(offsets) != source.channels and len(self.by) != 1:
            given = (
                f"{frame.name('table')} has {len(offsets)} rows"
                if frame.has("table")
                else f"--by is given {len(offsets)} times"
            )
            raise FileError(frame.name("source"), f"has {source.channels} channels, but {given}. Give one for each")
        shifted = Shift()(frame.engine, source.pixels, np.broadcast_to(offsets, (source.channels, 2)))
        return Result({"output": source.with_pixels(shifted)})
