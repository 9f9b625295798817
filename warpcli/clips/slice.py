"""The clip of `warpcli slice`."""

from dataclasses import dataclass

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.colour import check_is_colour, check_sizes, coding, on_host, to_rgb, tripled
from warpcli.clips.device import Device, Frame
from warpcli.clips.reading import untouched
from warpcli.enhance.grids import with_strength
from warpcli.io import cubes, grids
from warpcli.io.files import naming
from warpcli.io.images.picture import Pixels, with_depth
from warpcli.io.video.planes import Yuv
from warpcli.ops.bilateral import LUMA, Slice
from warpcli.ops.bilateral.yuv import SliceYuv
from warpcli.ops.lut import Table


def read_look(path: str, max_pixels: int) -> np.ndarray | Table:
    return Table.of(*cubes.read_lut(path)) if cubes.is_named(path) else grids.read_grid(path)


@dataclass(eq=False)
class Sliced(Clip):
    source: Clip
    grid: Clip  # of what `read_look` gives
    guide: Clip | None = None
    has_offset: bool = True
    layout: grids.GridLayout | None = None
    strength: float = 1.0
    kernel_ns = 4

    def make(self, n: int, device: Device, frame: Frame, look: np.ndarray | Table, guide: Frame | None = None) -> Frame:
        if not self.strength:
            return untouched(frame, self.origin(n))
        frame = frame if isinstance(frame, Yuv) else frame.without_palette()
        if isinstance(look, Table):
            return self._look_up(n, device, frame, look)
        return self._slice(n, device, frame, look, guide)

    def _look_up(self, n: int, device: Device, frame: Frame, table: Table) -> Frame:
        if isinstance(frame, Yuv):
            planes = device.upload_planes(frame).planes[:3]
            return frame.with_colours(
                table.to_planes(device.engine, planes, coding(self, n, frame.format), self.strength)
            )
        check_is_colour(self, n, frame)
        return device.upload(frame).recoloured(lambda colours: table.to_pixels(device.engine, colours, self.strength))

    def _slice(self, n: int, device: Device, frame: Frame, grid: np.ndarray, guide_frame: Frame | None) -> Frame:
        own = frame.channels - frame.alpha
        channels = 3 if own == 1 and not self.layout and self.has_offset and grids.is_colour_look(grid) else own
        with naming(self.grid.name(n)):
            grid = grids.arrange(grid, channels, self.has_offset, self.layout)
            grid = with_strength(grid, self.strength, channels, self.has_offset)
        if isinstance(frame, Yuv) and not self.guide and len(grid) == 3 * (3 + self.has_offset):
            planes = device.upload_planes(frame).planes[:3]
            return frame.with_colours(SliceYuv.run(device.engine, planes, coding(self, n, frame.format), None, grid))
        picture, guide = device.upload(to_rgb(device, frame)), None
        if self.guide and guide_frame:
            guide = on_host(device, guide_frame).colours
            check_sizes(n, self.guide, guide, self.source, picture.pixels)
            guide = guide[..., 0] if guide.shape[2] < 3 else with_depth(guide[..., :3], np.float32) @ LUMA

        def apply(colours: Pixels) -> Pixels:
            if channels != own:
                colours = tripled(device, colours)
            return Slice.run(device.engine, colours, guide, grid, self.has_offset)

        return picture.recoloured(apply)
