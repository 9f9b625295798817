"""The step from each frame to the next: how much changes, whether it is a cut, and the flows across it."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.colour import check_sizes, plane_of
from warpcli.clips.device import Device, Frame
from warpcli.clips.estimation import FLOW_NS, check_estimable
from warpcli.clips.flow_reading import Flow
from warpcli.flow import doubts, estimation, shots
from warpcli.flow.estimation import Preset
from warpcli.io.images.picture import Picture, Pixels, over_black, quantise, white
from warpcli.io.video.planes import Yuv
from warpcli.ops.grey import Grey
from warpcli.ops.jit.kernel import ceil_div

Derived = TypeVar("Derived")


class Motion(NamedTuple):
    """Each is the first frame's and then the second's, on the device."""

    greys: Sequence[Pixels]  # at one exposure
    flows: Sequence[Pixels]  # to the other frame


class Step:
    """Whatever is asked of it is worked out once, by the first thread that asks."""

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
        # Flows that the user gave may follow what no estimate could.
        is_explained = bool(self._given) and judge_given(device, greys, self._given)
        if not is_explained and shots.is_cut(*sketches):
            return None
        if curves := shots.exposure_curves(*sketches):
            greys = [engine.upload(curve[engine.download(grey)]) for curve, grey in zip(curves, greys, strict=True)]
        if self._given:
            return Motion(greys, [flow.on(device) for flow in self._given])
        if np.array_equal(sketches[0], sketches[1]):
            return Motion(greys, [engine.upload(np.zeros((*greys[0].shape, 2), np.float32))] * 2)
        check_estimable(self._clip, self._n, greys[0])
        preset, for_pictures = self._clip.preset, self._clip.for_pictures
        flows = estimation.estimate(engine, greys[0], greys[1], preset, both=True, for_pictures=for_pictures)
        return Motion(greys, flows)

    def is_blind(self, device: Device) -> bool:
        """One frame shows nothing that a flow could follow, as in a flash or a fade."""
        return shots.is_flat(self._sketches(device)[0]) != shots.is_flat(self._sketches(device)[1])


def judge_given(device: Device, greys: Sequence[Pixels], flows: Sequence[Flow]) -> bool:
    """Notes any mix-up of the user's flows, and tells whether they explain the frames."""
    verdict = doubts.judge([*map(device.engine.download, greys)], [flow.unmarked for flow in flows])
    device.notes += filter(None, [verdict.doubt])
    return verdict.explains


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
class Steps(Clip):
    """A `Step` for each pair of frames that are `Uploaded`. Without flows that are given, it estimates its own."""

    first: Clip
    second: Clip
    for_pictures: bool  # see `estimation.estimate`
    forward: Clip | None = None
    backward: Clip | None = None
    preset: Preset = "medium"

    @property
    def pair_ns(self) -> float:
        """What a pixel of a step's motion costs a core. Only the clip that asks for it knows how often."""
        return 0 if self.forward else 2 * FLOW_NS[self.preset]

    def make(self, n: int, device: Device, first: Frame, second: Frame, *given: Flow) -> Step:
        check_sizes(n, self.second, plane_of(second), self.first, plane_of(first))
        return Step(self, n, (first, second), given)
