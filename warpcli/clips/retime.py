"""The clip of `warpcli retime`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Literal

import numpy as np

from warpcli.clips import Clip, Need
from warpcli.clips.colour import alike, to_rgb
from warpcli.clips.device import Device, Frame
from warpcli.clips.reading import untouched_among_new
from warpcli.clips.steps import Step, Steps
from warpcli.clips.timetable import Moment, Timetable
from warpcli.errors import EndOfPipe
from warpcli.flow import shots
from warpcli.io.files import naming
from warpcli.io.images.picture import Layer, Picture
from warpcli.io.listings import Listing, Slot
from warpcli.io.video.planes import Yuv
from warpcli.ops import tween

Repeats = Literal["keep", "smooth"]

_AROUND = shots.LONGEST_HOLD - 1  # the steps on either side by which a repeat is told
_BLEND_NS = 80


@dataclass(eq=False)
class Retimed(Clip):
    frames: Clip
    steps: Steps
    speed: Fraction = Fraction(1)
    rate: Fraction | None = None  # of a video; by default its own
    repeats: Repeats = "keep"
    looks_ahead = True

    @property
    def kernel_ns(self) -> float:  # type: ignore[override]
        stride = self._timetable.stride
        if stride.denominator == 1 and self.repeats == "keep":  # every output is a source frame
            return 0
        return _BLEND_NS + self.steps.pair_ns * min(float(stride), 1)

    @cached_property
    def _timetable(self) -> Timetable:
        return Timetable(self.frames.timeline, self.speed, self.rate)

    @property
    def timeline(self) -> Listing:
        return self._timetable.outputs

    def __len__(self) -> int:
        return len(self.timeline.slots)

    def slot(self, n: int) -> Slot:
        return self.timeline.slots[n]

    def origin(self, n: int) -> Slot:
        moment = self._timetable[n]
        return self.frames.origin(moment.reel.first_frame + moment.frame)

    def needs(self, n: int) -> Sequence[Need]:
        reel, window = (moment := self._timetable[n]).reel, self._window(moment)
        frames = [(self.frames, reel.first_frame + k) for k in window]
        return frames + [(self.steps, reel.first_step + k) for k in window[:-1]]

    def _window(self, moment: Moment) -> range:
        """The frames of the reel that an output may depend on."""
        reel, frame, time = moment
        if self.repeats == "smooth":
            reach = shots.LONGEST_HOLD + _AROUND
            return range(max(frame - reach, 0), min(frame + reach + 1, reel.length))
        is_between = frame + 1 < reel.length and self._timetable.phase(time, frame, frame + 1) > 0
        return range(frame, frame + 1 + is_between)

    def make(self, n: int, device: Device, *inputs: Frame | Step | None) -> Frame:
        moment = self._timetable[n]
        window = self._window(moment)
        frames = {k: frame for k, frame in zip(window, inputs, strict=False) if isinstance(frame, Picture | Yuv)}
        steps = {k: step for k, step in zip(window, inputs[len(window) :], strict=False) if isinstance(step, Step)}
        if moment.frame not in frames:
            raise EndOfPipe(self.timeline.name, f"ends before output {n + 1:,}")

        def shown(k: int) -> Frame:
            return untouched_among_new(frames[k], self.frames.origin(moment.reel.first_frame + k))

        with device.stage("kernel"):
            run = _run(device, steps if self.repeats == "smooth" else {}, moment.frame)
            step = steps.get(run[-1])  # a repeat stands for its frame, so the run's last step is the run's own
            if not step or not (phase := self._timetable.phase(moment.time, run.start, run.stop)):
                return shown(run.start)
            if not (motion := step.motion(device)):
                return shown(run.stop if self._timetable.phase(moment.time, run[-1], run.stop) > 0.5 else moment.frame)
            ranked = step.derive("ranked", lambda: tween.rank(device.engine, *motion))
            with naming(self.name(n)):
                return _blend(device, tween.Between(device.engine, ranked, phase), phase, *step.frames)


def _run(device: Device, steps: Mapping[int, Step], frame: int) -> range:
    """A frame, with its repeats on either side among these steps. Each frame of a still stands alone."""

    def is_repeat(k: int) -> bool:
        near = [j for j in range(k - _AROUND, k + _AROUND + 1) if j in steps]
        return k in steps and shots.is_repeat([steps[j].change(device) for j in near], near.index(k))

    start, stop = frame, frame + 1
    while stop - start <= shots.LONGEST_HOLD and is_repeat(start - 1):
        start -= 1
    while stop - start <= shots.LONGEST_HOLD and is_repeat(stop - 1):
        stop += 1
    return range(start, stop) if stop - start <= shots.LONGEST_HOLD else range(frame, frame + 1)


def _blend(device: Device, between: tween.Between, phase: float, first: Frame, second: Frame) -> Frame:
    if isinstance(first, Yuv) and isinstance(second, Yuv) and first.format == second.format and not first.alpha:
        form = first.format
        planes = zip(first.planes, second.planes, ((1, 1), form.steps, form.steps), strict=False)
        return Yuv(tuple(between.blend(a, b, steps=steps, top=form.top) for a, b, steps in planes), form)
    a, b = alike(device, to_rgb(device, first), to_rgb(device, second))
    nearer = b if phase > 0.5 else a
    pixels = between.blend(a.pixels, b.pixels, alpha=a.alpha and not a.premultiplied)
    return replace(nearer, pixels=pixels, layers=tuple(_layer(device, between, a, b, own) for own in nearer.layers))


def _layer(device: Device, between: tween.Between, first: Picture, second: Picture, own: Layer) -> Layer:
    """One that only the nearer frame has stays as it is there."""

    def kind(layer: Layer) -> tuple[object, ...]:
        return layer.name, layer.part, layer.pixels.dtype

    pair = [layer.pixels for picture in (first, second) for layer in picture.layers if kind(layer) == kind(own)]
    if len(pair) != 2:
        return own
    if not own.is_label:
        return own._replace(pixels=device.engine.download(between.blend(*pair)))
    as_bytes = [np.ascontiguousarray(labels)[..., None].view(np.uint8) for labels in pair]
    return own._replace(
        pixels=device.engine.download(between.blend(*as_bytes, labels=True)).view(own.pixels.dtype)[..., 0]
    )
