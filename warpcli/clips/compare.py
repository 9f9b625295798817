"""`--compare`: before on the left, and after on the right."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.colour import alike, on_host
from warpcli.clips.device import Device, Frame
from warpcli.errors import FileError
from warpcli.io.video.planes import Yuv


@dataclass(eq=False)
class Compared(Clip):
    after: Clip  # first, for the reason that `Enhanced.needs` gives
    before: Clip

    def options(self) -> dict[str, Any]:
        return {"compare": True}

    def make(self, n: int, device: Device, after: Frame, before: Frame) -> Frame:
        # At an odd width, the right half's chroma would begin in the middle of a sample.
        if (
            isinstance(before, Yuv)
            and isinstance(after, Yuv)
            and not before.planes[0].shape[1] % before.format.steps[0]
        ):
            halves = (device.download_planes(frame).planes for frame in (before, after))
            return replace(after, planes=tuple(np.hstack(pair) for pair in zip(*halves, strict=True)))
        left, right = on_host(device, before), on_host(device, after)
        if 1 not in (counts := [one.channels - one.alpha for one in (left, right)]) and counts[0] != counts[1]:
            raise FileError(
                self.name(n), "has {} channels and its result {}, so they cannot be compared".format(*counts)
            )
        left, right = alike(device, left, right)
        layers = tuple(layer._replace(pixels=np.tile(layer.pixels, 2)) for layer in right.layers)
        return replace(right, pixels=np.hstack([left.pixels, right.pixels]), layers=layers, as_jpeg=None)
