"""The clip of `warpcli slice`."""

from dataclasses import dataclass

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.colour import check_sizes, coding, on_host, to_rgb
from warpcli.clips.device import Device, Frame
from warpcli.io import grids
from warpcli.io.files import naming
from warpcli.io.images.picture import with_depth
from warpcli.io.video.planes import Yuv
from warpcli.ops.bilateral import LUMA, Slice
from warpcli.ops.bilateral.yuv import SliceYuv


@dataclass(eq=False)
class Sliced(Clip):
    source: Clip
    grid: Clip
    guide: Clip | None = None
    has_offset: bool = True
    layout: grids.GridLayout | None = None
    kernel_ns = 4

    def make(self, n: int, device: Device, frame: Frame, grid: np.ndarray, guide_frame: Frame | None = None) -> Frame:
        frame = frame if isinstance(frame, Yuv) else frame.without_palette()
        with naming(self.grid.name(n)):
            grid = grids.arrange(grid, frame.channels - frame.alpha, self.has_offset, self.layout)
        if isinstance(frame, Yuv) and not self.guide and len(grid) == 3 * (3 + self.has_offset):
            planes = device.upload_planes(frame).planes[:3]
            return frame.with_colours(SliceYuv.run(device.engine, planes, coding(self, n, frame.format), None, grid))
        picture, guide = device.upload(to_rgb(device, frame)), None
        if self.guide and guide_frame:
            guide = on_host(device, guide_frame).colours
            check_sizes(n, self.guide, guide, self.source, picture.pixels)
            guide = guide[..., 0] if guide.shape[2] < 3 else with_depth(guide[..., :3], np.float32) @ LUMA
        return picture.recoloured(lambda colours: Slice.run(device.engine, colours, guide, grid, self.has_offset))
