"""The clips of `warpcli fit`, whose grids also serve `warpcli enhance --like`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.colour import check_is_colour, on_host
from warpcli.clips.device import Device, Frame
from warpcli.clips.enhance import Look
from warpcli.errors import FileError
from warpcli.flow.metrics import psnr
from warpcli.io import npy
from warpcli.io.images.picture import size_of
from warpcli.ops.bilateral import Slice

if TYPE_CHECKING:
    from warpcli.enhance.fitting import GridSize


@dataclass(eq=False)
class FittedLooks(Clip):
    """The look that best turns each frame into its edited copy."""

    source: Clip
    edited: Clip
    to_apply: bool  # to straight colours; else it is fitted to the colours as they are stored
    size: "GridSize | None" = None

    def make(self, n: int, device: Device, frame: Frame, edited_frame: Frame) -> Look:
        from warpcli.enhance.fitting import GridSize, fit

        source, edited = on_host(device, frame), on_host(device, edited_frame)
        check_is_colour(self.source, n, source)
        check_is_colour(self.edited, n, edited)
        before, after = (source.with_premultiplied(False) if self.to_apply else source).colours, edited.colours
        (height, width), (other_height, other_width) = sorted([before.shape[:2], after.shape[:2]])
        if abs(width * other_height - height * other_width) > other_width + other_height:  # more than rounding
            problem = f"is {size_of(after)}, but {self.source.name(n)} is {size_of(before)}"
            raise FileError(self.edited.name(n), f"{problem}. An edited copy may be smaller, but not cropped or turned")
        with device.stage("kernel"):
            return Look(fit(before, after, self.size or GridSize.for_picture(width, height)))


class GridFile(NamedTuple):
    grid: np.ndarray

    def encode(self, path: str) -> bytes:
        return npy.dump(self.grid)


@dataclass(eq=False)
class GridFiles(Clip):
    looks: Clip

    def make(self, n: int, device: Device, look: Look) -> GridFile:
        return GridFile(look.grid)


@dataclass(eq=False)
class FitScores(Clip):
    """The PSNR against the edited copy, before and after, where that has the frame's own size."""

    source: Clip
    edited: Clip
    looks: Clip

    def make(self, n: int, device: Device, frame: Frame, edited: Frame, look: Look) -> dict[str, Any]:
        before, after, grid = on_host(device, frame).colours, on_host(device, edited).colours, look.grid
        channels = before.shape[2]
        fitting = (channels + 1, (channels + 1) * channels)
        if grid.shape[-1] in fitting or len(grid) not in fitting:
            device.notes.append("this grid's shape does not show its layout, so give slice --grid-layout kdhw")
        if before.shape != after.shape:
            return {}
        sliced = Slice.run(device.engine, before, None, grid, True)
        return {"psnr_before_db": psnr(before, after), "psnr_after_db": psnr(sliced, after)}
