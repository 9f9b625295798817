"""`warpcli enhance` and `warpcli fit`, for one frame."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from warpcli.enhance import grids
from warpcli.enhance.model_files import read_model
from warpcli.errors import FileError
from warpcli.flow.metrics import psnr
from warpcli.io import images, npy
from warpcli.io.files import read_file
from warpcli.io.picture import Picture, size_of
from warpcli.ops.bilateral import Slice
from warpcli.pipeline.frame import Frame, Result, Step

if TYPE_CHECKING:
    from warpcli.enhance.fitting import GridSize


class _Bytes(NamedTuple):
    data: bytes

    def encode(self, path: str) -> bytes:
        return self.data


@dataclass(frozen=True)
class EnhanceStep(Step):
    command = "enhance"
    strength: float = 1.0
    steady: bool = False  # smooths the grid over time

    @property
    def ordered(self) -> bool:
        return self.steady

    def __call__(self, frame: Frame) -> Result:
        source = frame.picture("source")
        if self.strength == 0:
            return Result({"output": _unchanged(frame, source)})
        _check_colours(frame, "source", source)
        return Result({"output": source.recoloured(partial(self._like if frame.has("edited") else self._model, frame))})

    def _model(self, frame: Frame, colours: np.ndarray) -> np.ndarray:
        network, rgb = frame.read("model", read_model), np.broadcast_to(colours, (*colours.shape[:2], 3))
        with frame.engine.stopwatch.stage("kernel"):
            view = network.view(rgb)
            grid = network.grid(view)
        if self.steady:
            grid = frame.carry(partial(grids.Shot.follow, view=view, grid=grid)).grid
        if frame.task.silent:
            return colours
        grid = grids.with_strength(grid, self.strength, 3)
        return Slice.run(frame.engine, rgb, network.guide, grid if colours.shape[2] == 3 else grids.to_grey(grid), True)

    def _like(self, frame: Frame, colours: np.ndarray) -> np.ndarray:
        grid = _fit(frame, colours, frame.picture("edited"), None)
        if self.strength != 1:
            grid = grids.with_strength(grid, self.strength, colours.shape[2])
        return Slice.run(frame.engine, colours, None, grid, True)


@dataclass(frozen=True)
class FitStep(Step):
    command = "fit"
    size: "GridSize | None" = None

    def __call__(self, frame: Frame) -> Result:
        source, edited = frame.picture("source").without_palette(), frame.picture("edited").without_palette()
        _check_colours(frame, "source", source)
        grid = _fit(frame, source.colours, edited, self.size)
        result = Result({"output": _Bytes(npy.dump(grid))})
        if source.colours.shape == edited.colours.shape:
            sliced = Slice.run(frame.engine, source.colours, None, grid, True)
            result.metrics = {
                "psnr_before_db": psnr(source.colours, edited.colours),
                "psnr_after_db": psnr(sliced, edited.colours),
            }
        channels = source.colours.shape[2]
        fitting = (channels + 1, (channels + 1) * channels)
        if grid.shape[-1] in fitting or len(grid) not in fitting:
            result.notes.append("this grid's shape does not show its layout, so give slice --grid-layout kdhw")
        return result


def _check_colours(frame: Frame, role: str, picture: Picture) -> None:
    if (count := picture.colours.shape[2]) not in (1, 3):
        raise FileError(frame.name(role), f"has {count} colour channels. It must be grey or RGB")


def _fit(frame: Frame, colours: np.ndarray, edited: Picture, size: "GridSize | None") -> np.ndarray:
    from warpcli.enhance.fitting import GridSize, fit

    _check_colours(frame, "edited", edited)
    after = edited.without_palette().colours
    (height, width), (other_height, other_width) = sorted([colours.shape[:2], after.shape[:2]])
    if abs(width * other_height - height * other_width) > other_width + other_height:  # more than rounding
        problem = f"is {size_of(after)}, but {frame.name('source')} is {size_of(colours)}"
        raise FileError(frame.name("edited"), f"{problem}. An edited copy may be smaller, but not cropped or turned")
    with frame.engine.stopwatch.stage("kernel"):
        return fit(colours, after, size or GridSize.for_picture(width, height))


def _unchanged(frame: Frame, source: Picture) -> Picture | _Bytes:
    """Encoding a JPEG again would change it."""
    item, suffix = frame.task.inputs["source"], Path(frame.task.outputs.get("output", "")).suffix.lower()
    if item.frame is None and suffix in (".jpg", ".jpeg") and Path(item.path).is_file():
        data = read_file(item.path)
        if images.sniff(data) is images.SUFFIXES[suffix]:
            return _Bytes(bytes(data))
    return source
