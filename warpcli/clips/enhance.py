"""The clips of `warpcli enhance`: what a model makes of each frame, its look, and the frame with that applied."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from warpcli.clips import Clip, Need
from warpcli.clips.colour import Uploaded, check_is_colour, coding, tripled
from warpcli.clips.device import Device, Frame
from warpcli.clips.reading import untouched
from warpcli.enhance import grids, light
from warpcli.enhance.looks import Look, Model, Reading, view_of
from warpcli.enhance.sketches import Sketch
from warpcli.io.files import naming
from warpcli.io.images.picture import Picture, Pixels, with_depth
from warpcli.io.listings import Slot
from warpcli.io.video.planes import Yuv
from warpcli.ops.bilateral import Slice
from warpcli.ops.bilateral.yuv import SliceYuv
from warpcli.ops.resize import Resize

_MAY_BE_LINEAR = (
    "the picture has floats far above white, but is not tagged as linear light, so it was taken for sRGB. "
    "If it is linear, save it as an EXR"
)


class Metering(NamedTuple):
    model: Model
    reading: Reading
    sketch: Sketch | None  # of a frame in a video


@dataclass(eq=False)
class Metered(Clip):
    source: Clip
    model: Clip
    needs_srgb: bool  # as the bundled models do. Any other gets the samples as they are
    is_video: bool

    def make(self, n: int, device: Device, frame: Frame, model: Model) -> Metering:
        def small(pixels: Pixels) -> np.ndarray:
            return device.engine.download(Resize(model.view_side, model.view_side)(device.engine, pixels))

        with device.stage("kernel"):
            if isinstance(frame, Yuv):
                samples = np.ones((4, model.view_side**2), np.float32)
                samples[:3] = [small(plane).ravel() for plane in frame.planes[:3]]
                view = samples.T @ coding(self, n, frame.format).to_rgb[:3].T.astype(np.float32)
                view, opacity = view.clip(0, 1, out=view).reshape(model.view_side, model.view_side, 3), None
            else:
                view, opacity = self._view(n, device, frame.with_pixels(small(frame.pixels)))
            return Metering(model, model.read(view, opacity), Sketch(view) if self.is_video else None)

    def _view(self, n: int, device: Device, picture: Picture) -> tuple[np.ndarray, np.ndarray | None]:
        check_is_colour(self, n, picture)
        side = len(picture.pixels)
        view = view_of(np.broadcast_to(picture.straight_colours, (side, side, 3)), side)
        if self.needs_srgb:
            with naming(self.origin(n).path):
                light.refuse_hdr(picture.metadata)
            if light.is_linear(picture):
                view = light.to_srgb(view.clip(0, 1))
            elif picture.pixels.dtype.kind == "f" and np.mean(view > 2) > 0.001:
                device.notes.append(_MAY_BE_LINEAR)
        return view, view_of(picture.pixels[..., -1], side).clip(0, 1) if picture.alpha else None


@dataclass(eq=False)
class Looks(Clip):
    meterings: Clip

    def make(self, n: int, device: Device, metering: Metering) -> Look:
        with device.stage("kernel"):
            return metering.model.look(metering.reading)


@dataclass(eq=False)
class Enhanced(Clip):
    source: Uploaded
    looks: Clip
    needs_srgb: bool
    strength: float = 1.0
    keep_colour: bool = False
    kernel_ns = 4

    def needs(self, n: int) -> Sequence[Need]:
        # The look comes first, so that the frames which it looks back on are let go as they are decoded.
        return [(self.looks, n), (self.source, n)] if self.strength else [(self.source.source, n)]

    def origin(self, n: int) -> Slot:
        return self.source.origin(n)

    def make(self, n: int, device: Device, *inputs: Any) -> Frame:
        return self._apply(n, device, *inputs) if self.strength else untouched(inputs[0], self.origin(n))

    def _apply(self, n: int, device: Device, look: Look, frame: Frame) -> Frame:
        channels = frame.channels - frame.alpha
        grid, guide, form = grids.adjusted(look, channels, self.strength, self.keep_colour)
        if isinstance(frame, Yuv):
            grid = grid if form == "gains" else grids.to_rgb(grid)  # an edit may end in grey
            planes = SliceYuv.run(device.engine, frame.planes[:3], coding(self, n, frame.format), guide, grid, form)
            return frame.with_colours(planes)

        def apply(colours: Pixels) -> Pixels:
            if guide and channels == 1:  # a learnt guide takes RGB
                colours = tripled(device, colours)
            return Slice.run(device.engine, colours, guide, grid, True, form=form)

        def apply_to_light(colours: Pixels) -> Pixels:
            colours = device.engine.download(colours)
            with np.errstate(all="ignore"):
                changed = light.to_light(apply(light.to_srgb(with_depth(colours, np.float32))))
            changed = with_depth(changed, colours.dtype)
            return np.where(np.isfinite(changed), changed, colours)

        return frame.recoloured(apply_to_light if self.needs_srgb and light.is_linear(frame) else apply)
