"""The clips of `warpcli enhance`: a look for each frame, and the frames with their looks applied."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from warpcli.clips import Clip, Need
from warpcli.clips.colour import Uploaded, check_is_colour, coding
from warpcli.clips.device import Device, Frame
from warpcli.clips.reading import untouched
from warpcli.enhance import grids
from warpcli.enhance.network import VIEW_SIDE, Network
from warpcli.io.images.picture import Pixels
from warpcli.io.video.planes import Yuv
from warpcli.ops.bilateral import Slice
from warpcli.ops.bilateral.guides import LearntGuide
from warpcli.ops.bilateral.yuv import SliceYuv
from warpcli.ops.resize import Resize


class Look(NamedTuple):
    grid: np.ndarray  # K,D,Gh,Gw
    guide: LearntGuide | None = None  # None: the luma
    thumbnail: np.ndarray | None = None  # of the frame, by which a cut is found


@dataclass(eq=False)
class Predicted(Clip):
    """The look that a model chooses for each frame."""

    source: Clip
    model: Clip

    def make(self, n: int, device: Device, frame: Frame, network: Network) -> Look:
        def small(pixels: Pixels) -> np.ndarray:
            return device.engine.download(Resize(VIEW_SIDE, VIEW_SIDE)(device.engine, pixels))

        with device.stage("kernel"):
            if isinstance(frame, Yuv):
                samples = np.ones((4, VIEW_SIDE**2), np.float32)
                samples[:3] = [small(plane).ravel() for plane in frame.planes[:3]]
                view = samples.T @ coding(self, n, frame.format).to_rgb[:3].T.astype(np.float32)
                view = view.clip(0, 1, out=view).reshape(VIEW_SIDE, VIEW_SIDE, 3)
            else:
                check_is_colour(self, n, frame)
                colours = frame.with_pixels(small(frame.pixels)).straight_colours
                view = network.view(np.broadcast_to(colours, (VIEW_SIDE, VIEW_SIDE, 3)))
            return Look(network.grid(view), network.guide, grids.thumbnail(view))


@dataclass(eq=False)
class Steadied(Clip):
    """Each look blended with those before it in its shot, so that a video does not flicker."""

    looks: Clip

    def needs(self, n: int) -> Sequence[Need]:
        return [(self.looks, k) for k in range(max(n + 1 - grids.WINDOW_FRAMES, 0), n + 1)]

    def options(self) -> dict[str, Any]:
        return {"steady": True}

    def make(self, n: int, device: Device, *looks: Look) -> Look:
        with device.stage("kernel"):
            thumbnails = np.array([look.thumbnail for look in looks])
            return looks[-1]._replace(grid=grids.steady([look.grid for look in looks], thumbnails))


@dataclass(eq=False)
class Enhanced(Clip):
    source: Uploaded
    looks: Clip
    strength: float = 1.0
    kernel_ns = 4

    def needs(self, n: int) -> Sequence[Need]:
        return super().needs(n) if self.strength else [(self.source.source, n)]

    def make(self, n: int, device: Device, frame: Frame, look: Look | None = None) -> Frame:
        if look is None:
            return untouched(frame, self.origin(n))
        grid, channels = look.grid, 3 if look.guide else frame.channels - frame.alpha
        if self.strength != 1:
            grid = grids.with_strength(grid, self.strength, channels)
        if isinstance(frame, Yuv):
            grid = np.tile(grid, (12 // len(grid), 1, 1, 1))  # an edit may end in grey
            planes = SliceYuv.run(device.engine, frame.planes[:3], coding(self, n, frame.format), look.guide, grid)
            return frame.with_colours(planes)

        def apply(colours: Pixels) -> Pixels:
            if colours.shape[2] == channels:
                return Slice.run(device.engine, colours, look.guide, grid, True)
            rgb = np.broadcast_to(device.engine.download(colours), (*colours.shape[:2], 3))  # a model needs all three
            return Slice.run(device.engine, rgb, look.guide, grids.to_grey(grid), True)

        return frame.recoloured(apply)
