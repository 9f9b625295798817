"""For `warpcli propagate`: where each pixel of each frame lies in one chosen frame, the anchor."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from warpcli.clips import Clip, Need, Recurrent
from warpcli.clips.colour import plane_of
from warpcli.clips.device import Device
from warpcli.clips.steps import Motion, Step, Steps
from warpcli.io.images.picture import Pixels
from warpcli.io.listings import Slot
from warpcli.ops.tracking import Follow


class Track(NamedTuple):
    flow: Pixels  # from a frame to the anchor, on the device. It is unknown where that does not show the same thing
    cut: str | None = None  # the name of the frame from which on nothing is known
    slip: str | None = None  # the name of the first frame at which the motion could not be seen


class Crossing(NamedTuple):
    motion: Motion | None  # None at a cut, and beyond it
    is_blind: bool = False


@dataclass(eq=False)
class Crossings(Clip):
    """Each step's motion. Tracks are made one after the other, but these are made side by side."""

    steps: Steps
    anchor: int
    _cuts: list[int] = field(default_factory=list, init=False)  # those found so far, beyond which no flow is needed

    @property
    def kernel_ns(self) -> float:  # type: ignore[override]
        return self.steps.pair_ns

    def make(self, n: int, device: Device, step: Step) -> Crossing:
        if any(self.anchor <= cut < n or n < cut < self.anchor for cut in self._cuts):
            return Crossing(None)
        with device.stage("kernel"):
            if not (motion := step.motion(device)):
                self._cuts.append(n)
            return Crossing(motion, step.is_blind(device))


@dataclass(eq=False)
class Tracks(Recurrent):
    """Each frame's track is made from that of its neighbour on the way to the anchor."""

    frames: Clip
    crossings: Crossings
    kernel_ns = 15

    @property
    def anchor(self) -> int:
        return self.crossings.anchor

    def options(self) -> dict[str, Any]:
        return {"anchor": self.anchor}

    def previous(self, n: int) -> int | None:
        return None if n == self.anchor else n - 1 if n > self.anchor else n + 1

    def origin(self, n: int) -> Slot:
        return self.frames.origin(n)

    def needs(self, n: int) -> Sequence[Need]:
        if (neighbour := self.previous(n)) is None:
            return [(self.frames, n)]
        return [(self.crossings, min(n, neighbour)), (self, neighbour), (self.frames, n)]

    def make(self, n: int, device: Device, *inputs: Any) -> Track:
        shape = (*plane_of(inputs[-1]).shape[:2], 2)
        if n == self.anchor:
            return Track(device.engine.upload(np.zeros(shape, np.float32)))
        (motion, is_blind), track, _ = inputs
        if track.cut:
            return track
        if motion is None:
            return Track(device.engine.upload(np.full(shape, np.nan, np.float32)), self.name(n))
        greys, flows = (pair if n < self.anchor else pair[::-1] for pair in motion)
        is_estimated = self.crossings.steps.forward is None
        slip = track.slip or (self.name(n) if is_blind and is_estimated else None)
        return Track(Follow(is_estimated)(device.engine, greys, flows, track.flow), slip=slip)
