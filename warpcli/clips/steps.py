"""The step from each frame to the next: how much changes, whether it is a cut, and the flows across it."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.colour import check_sizes, grid_of
from warpcli.clips.device import Device, Frame
from warpcli.clips.estimation import FLOW_NS, check_estimable
from warpcli.clips.motion import Flow
from warpcli.flow import estimation, shots
from warpcli.flow.estimation import Preset
from warpcli.flow.metrics import mismatch
from warpcli.io.images.picture import Picture, Pixels, over_black, quantise, white
from warpcli.io.video.planes import Yuv
from warpcli.ops.grey import Grey
from warpcli.ops.jit.kernel import ceil_div

Derived = TypeVar("Derived")

# Given flows are held against no motion, and against each other. A clear winner leaves under this share of the error.
_CLEARLY = 0.25
_SWAPPED = "the flows fit the frames better the other way round. --flows takes the forward ones first"


class Motion(NamedTuple):
    """Each is the first frame's and then the second's, on the device."""

    greys: Sequence[Pixels]  # at one exposure
    flows: Sequence[Pixels]  # to the other frame


class Step:
    """Whatever is asked of it is worked out once, by the first thread that asks. So a repeat costs no flow."""

    def __init__(self, clip: "Steps", n: int, frames: Sequence[Frame], given: Sequence[Flow]) -> None:
        self._clip, self._n, self.frames, self._given = clip, n, frames, given
        self._kept: dict[str, Any] = {}
        self._locks: dict[str, threading.Lock] = {}

    def derive(self, name: str, make: Callable[[], Derived]) -> Derived:
        with self._locks.setdefault(name, threading.Lock()):
            if name not in self._kept:
                self._kept[name] = make()
            return self._kept[name]

    def change(self, device: Device) -> float:
        return self.derive("change", lambda: shots.change(*self._sketches(device)))

    def motion(self, device: Device) -> Motion | None:
        """None across a cut."""
        return self.derive("motion", lambda: self._find_motion(device))

    def _greys(self, device: Device) -> list[Pixels]:
        return self.derive("greys", lambda: _greys(device, *self.frames))

    def _sketches(self, device: Device) -> list[np.ndarray]:
        def shrink(grey: Pixels) -> np.ndarray:
            rows, columns = (min(ceil_div(max(grey.shape), shots.LONGEST_SIDE), side) for side in grey.shape)
            return device.engine.download(Grey(box=(rows, columns))(device.engine, grey))

        return self.derive("sketches", lambda: [*map(shrink, self._greys(device))])

    def _find_motion(self, device: Device) -> Motion | None:
        engine, greys, sketches = device.engine, self._greys(device), self._sketches(device)
        if not self._is_explained(device) and shots.is_cut(*sketches):
            return None
        if curves := shots.exposure_curves(*sketches):
            greys = [engine.upload(curve[engine.download(grey)]) for curve, grey in zip(curves, greys, strict=True)]
        if self._given:
            return Motion(greys, [flow.on(device) for flow in self._given])
        check_estimable(self._clip, self._n, greys[0])
        return Motion(
            greys,
            estimation.estimate(
                engine, greys[0], greys[1], self._clip.preset, both=True, for_pictures=self._clip.for_pictures
            ),
        )

    def _is_explained(self, device: Device) -> bool:
        """By flows that the user gave, which may follow what no estimate could."""
        if not self._given:
            return False
        first, second = map(device.engine.download, self._greys(device))
        ours, swapped = (mismatch(first, second, flow.unmarked) for flow in self._given)
        if swapped < _CLEARLY * ours:
            device.notes.append(_SWAPPED)
        return ours < _CLEARLY * mismatch(first, second)


def _greys(device: Device, first: Frame, second: Frame) -> list[Pixels]:
    if isinstance(first, Yuv) and isinstance(second, Yuv):
        lumas, bits = [first.planes[0], second.planes[0]], first.format.bits
        return lumas if bits == 8 else [Grey(bits)(device.engine, luma) for luma in lumas]
    assert isinstance(first, Picture) and isinstance(second, Picture)
    return estimation.to_grey(device.engine, _over_grey(first), _over_grey(second))


def _over_grey(picture: Picture) -> Pixels:
    """Then what is clear cannot mislead, and a black or a white shape still has an outline."""
    if not picture.alpha:
        return picture.colours
    dtype = picture.pixels.dtype
    return quantise(over_black(picture).colours + (np.float32(white(dtype)) - picture.pixels[..., -1:]) / 2, dtype)


@dataclass(eq=False)
class OnDevice(Clip):
    """A frame is moved once, for the steps on both sides of it. It loses any palette."""

    frames: Clip

    def make(self, n: int, device: Device, frame: Frame) -> Frame:
        return device.upload_planes(frame) if isinstance(frame, Yuv) else device.upload(frame.without_palette())


@dataclass(eq=False)
class Steps(Clip):
    """A `Step` for each pair of frames that are `OnDevice`. Without flows that are given, it estimates its own."""

    first: Clip
    second: Clip
    for_pictures: bool  # see `estimation.estimate`
    forward: Clip | None = None
    backward: Clip | None = None
    preset: Preset = "medium"

    @property
    def kernel_ns(self) -> float:  # type: ignore[override]
        return 0 if self.forward else FLOW_NS[self.preset]

    def make(self, n: int, device: Device, first: Frame, second: Frame, *given: Flow) -> Step:
        check_sizes(n, self.second, grid_of(second), self.first, grid_of(first))
        return Step(self, n, (first, second), given)


@dataclass(eq=False)
class Motions(Clip):
    """For a clip that needs every step's motion, one after the other. As frames, they are made side by side."""

    steps: Steps

    def make(self, n: int, device: Device, step: Step) -> Motion | None:
        with device.stage("kernel"):
            return step.motion(device)
