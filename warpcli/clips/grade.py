"""The clips of `warpcli fit --global`: some colours of each pair, and the one look that is fitted to them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from warpcli.clips import Clip, Need
from warpcli.clips.device import Device, Frame
from warpcli.clips.fit import WHAT_FIT_IS_FOR, Edits, GridFile
from warpcli.errors import FileError
from warpcli.flow.metrics import psnr
from warpcli.io.cubes import Lut
from warpcli.io.images.picture import Picture
from warpcli.io.listings import Listing
from warpcli.ops.bilateral import Slice
from warpcli.ops.lut import Table
from warpcli.ops.resize import nearest

_MOST_PAIRS = 32
_SIDE = 256  # of the square of samples
_POOR_FIT_DB = 30
_LEAST_SPREAD = 0.012  # of the colours about their main axis


@dataclass(eq=False)
class Swatches(Edits):
    """2,N,3: the colours of some pixels, before and after. Or why the pair is of no use, since others may serve."""

    def make(self, n: int, device: Device, frame: Frame, edited: Frame) -> np.ndarray | FileError:
        pictures = self.pictures(n, device, (frame, edited), WHAT_FIT_IS_FOR)
        with device.stage("kernel"):
            if mismatch := self.mismatch(n, *pictures, WHAT_FIT_IS_FOR):
                return mismatch
            height, width = min(picture.pixels.shape[:2] for picture in pictures)
            samples = np.array([_sampled(picture, width, height) for picture in pictures])
        colours, is_opaque = samples[..., :3], (samples[..., 3] > 0.5).all(0)
        is_inside = (np.abs(colours[0] - 0.5) < 0.51).all(1)
        if not (is_opaque & is_inside).any():
            return FileError(
                self.name(n), "has no opaque pixel between black and white, to which a look could be fitted"
            )
        if np.mean(np.abs(colours - 0.5) > 0.51) > 0.001:
            device.notes.append("a look covers only 0..1, so it does not follow the values beyond that")
        return colours[:, is_opaque & is_inside].clip(0, 1)


def _sampled(picture: Picture, width: int, height: int) -> np.ndarray:
    """N,4 of RGBA. Single pixels keep the rare colours that a mean would lose."""
    from warpcli.enhance.fitting import reduce

    def small(pixels: np.ndarray) -> np.ndarray:
        pixels = pixels if pixels.shape[:2] == (height, width) else reduce(pixels, width, height)
        return reduce(nearest(pixels, rows, columns), columns, rows).reshape(rows * columns, -1)

    rows, columns = min(height, _SIDE), min(width, _SIDE)
    samples = np.ones((rows * columns, 4), np.float32)
    samples[:, :3] = small(picture.straight_colours)
    samples[:, 3:] = small(picture.pixels[..., -1:]) if picture.alpha else 1
    return samples


class Grade(NamedTuple):
    file: Lut | GridFile
    scores: dict[str, Any]

    def encode(self, path: str) -> bytes:
        return self.file.encode(path)


@dataclass(eq=False)
class Graded(Clip):
    """One frame, whatever the number of pairs."""

    swatches: Clip
    indices: Sequence[int]
    is_cube: bool
    looks_ahead = True

    @property
    def timeline(self) -> Listing:
        return replace(self.swatches.timeline, form="file", folders={"": [self.slot(0)]})

    def __len__(self) -> int:
        return 1

    def needs(self, n: int) -> Sequence[Need]:
        count = min(len(self.indices), _MOST_PAIRS)
        return [(self.swatches, self.indices[k * len(self.indices) // count]) for k in range(count)]

    def options(self) -> dict[str, Any]:
        return {"global": [index for _, index in self.needs(0)]}

    def make(self, n: int, device: Device, *swatches: np.ndarray | FileError | None) -> Grade:
        from warpcli.enhance import grading

        usable = [own for own in swatches if isinstance(own, np.ndarray)]
        faults = [own for own in swatches if isinstance(own, FileError)]
        if len(faults) > len(usable):
            raise faults[0]
        device.notes += [f"a pair was left out. {fault}" for fault in faults]
        colours = np.hstack(usable)
        chosen = np.random.default_rng(0).permutation(colours.shape[1])[: _SIDE**2]
        before, after = colours[:, None, chosen]
        with device.stage("kernel"):
            lut = Lut(None, cube := grading.fit_cube(before[0], after[0]))
            grid = None if self.is_cube else grading.fit_grid(before[0], cube)
        made = Table.of(*lut).to_pixels(device.engine, before)
        if (psnr(made, after) or 0) < _POOR_FIT_DB:
            device.notes.append("much of this edit depends on the place, or on the pixels nearby. No look holds that")
        if np.linalg.svd(before[0] - before[0].mean(0), compute_uv=False)[-1] < _LEAST_SPREAD * len(chosen) ** 0.5:
            device.notes.append("there are few colours here, so the look guesses at the rest. Give folders of pairs")
        if grid is not None:
            made = Slice.run(device.engine, before, None, grid, True).clip(0, 1)
        scores = {"psnr_before_db": psnr(before, after), "psnr_after_db": psnr(made, after)}
        return Grade(lut if grid is None else GridFile(grid), scores)


@dataclass(eq=False)
class GradeScores(Clip):
    grades: Clip

    def make(self, n: int, device: Device, grade: Grade) -> dict[str, Any]:
        return grade.scores
