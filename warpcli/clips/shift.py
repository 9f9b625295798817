"""The clip of `warpcli shift`."""

from dataclasses import dataclass

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.colour import coding, to_rgb
from warpcli.clips.device import Device, Frame
from warpcli.errors import FileError
from warpcli.io.images.picture import Picture
from warpcli.io.video.planes import Yuv
from warpcli.ops.channel_shift import Shift
from warpcli.ops.channel_shift.yuv import shift_planes


@dataclass(eq=False)
class Shifted(Clip):
    source: Clip
    table: Clip | None = None
    by: tuple[tuple[int, int], ...] = ()
    kernel_ns = 3

    def make(self, n: int, device: Device, frame: Frame, table: np.ndarray | None = None) -> Frame:
        offsets = np.array(self.by) if table is None else table
        if isinstance(frame, Picture) or frame.alpha:
            frame = to_rgb(device, frame)
            frame = device.upload(frame.without_palette() if len(offsets) > 1 else frame)
        if (count := len(offsets)) != frame.channels and len(self.by) != 1:
            given = f"{self.table.name(n)} has {count} rows" if self.table else f"--by is given {count} times"
            raise FileError(self.name(n), f"has {frame.channels} channels, but {given}. Give one for each")
        offsets = np.broadcast_to(offsets, (frame.channels, 2))
        if isinstance(frame, Picture):
            return frame.with_pixels(Shift()(device.engine, frame.pixels, offsets))
        planes = device.upload_planes(frame).planes
        return Yuv(shift_planes(device.engine, planes, coding(self, n, frame.format), offsets), frame.format)
