"""The clips of `warpcli fit`, whose grids also serve `warpcli enhance --like`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.colour import check_is_colour, on_host
from warpcli.clips.device import Device, Frame
from warpcli.enhance.looks import Look
from warpcli.errors import FileError
from warpcli.flow.metrics import psnr
from warpcli.io import npy
from warpcli.io.images.picture import Picture, size_of
from warpcli.ops.bilateral import Slice

if TYPE_CHECKING:
    from warpcli.enhance.fitting import GridSize

WHAT_LIKE_IS_FOR = (
    "--like carries an edit from a smaller copy to the same picture. To give other pictures its look, use "
    "warpcli fit ORIGINAL EDITED --global -o look.cube, and then warpcli slice"
)
WHAT_FIT_IS_FOR = "fit needs one picture, before and after its edit"


@dataclass(eq=False)
class Edits(Clip):
    """A clip that is made from each frame and its edited copy."""

    source: Clip
    edited: Clip

    def pictures(self, n: int, device: Device, frames: tuple[Frame, Frame], advice: str) -> tuple[Picture, Picture]:
        before, after = (on_host(device, frame) for frame in frames)
        check_is_colour(self.source, n, before)
        check_is_colour(self.edited, n, after)
        (height, width), (other_height, other_width) = sorted([before.pixels.shape[:2], after.pixels.shape[:2]])
        if abs(width * other_height - height * other_width) > other_width + other_height:  # more than rounding
            problem = f"is {size_of(after.pixels)}, but {self.source.name(n)} is {size_of(before.pixels)}"
            rule = "An edited copy may be smaller, but not cropped or turned"
            raise FileError(self.edited.name(n), f"{problem}. {rule}: {advice}")
        return before, after

    def mismatch(self, n: int, before: Picture, after: Picture, advice: str) -> FileError | None:
        from warpcli.enhance.likeness import is_edit_of

        if is_edit_of(before.colours, after.colours):
            return None
        problem = f"is not an edit of {self.source.name(n)}: it shows something else, or was moved or cropped"
        return FileError(self.edited.name(n), f"{problem}. {advice}")


@dataclass(eq=False)
class FittedLooks(Edits):
    """The look that best turns each frame into its edited copy."""

    to_apply: bool  # to straight colours, by --like; else it is fitted to the colours as they are stored
    size: "GridSize | None" = None

    def make(self, n: int, device: Device, frame: Frame, edited_frame: Frame) -> Look:
        from warpcli.enhance.fitting import GridSize, fit

        advice = WHAT_LIKE_IS_FOR if self.to_apply else WHAT_FIT_IS_FOR
        source, edited = self.pictures(n, device, (frame, edited_frame), advice)
        before, after = (source.with_premultiplied(False) if self.to_apply else source).colours, edited.colours
        with device.stage("kernel"):
            if mismatch := self.mismatch(n, source, edited, advice):
                if self.to_apply and len(self) == 1:  # one doubtful frame must not end a long job
                    raise mismatch
                device.notes.append(f"the two pictures show different things, so the grid holds a blur. {advice}")
            height, width = min(before.shape[:2], after.shape[:2])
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
class FitScores(Edits):
    """The PSNR against the edited copy, before and after, where that has the frame's own size."""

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
