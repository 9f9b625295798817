"""The clip of `warpcli shift`."""

from dataclasses import dataclass

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.colour import coding, to_rgb
from warpcli.clips.device import Device, Frame
from warpcli.errors import FileError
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
        if isinstance(frame, Yuv) and not frame.alpha:
            planes, form, each = device.upload_planes(frame).planes, frame.format, self._for_each(n, offsets, 3)
            return Yuv(shift_planes(device.engine, planes, coding(self, n, form), each), form)
        picture = to_rgb(device, frame)
        picture = device.upload(picture.without_palette() if len(offsets) > 1 else picture)
        return picture.with_pixels(Shift()(device.engine, picture.pixels, self._for_each(n, offsets, picture.channels)))

    def _for_each(self, n: int, offsets: np.ndarray, channels: int) -> np.ndarray:
        if len(offsets) != channels and len(self.by) != 1:
            given = (
                f"--by is given {len(offsets)} times"
                if self.by
                else f"{self.inputs[1].name(n)} has {len(offsets)} rows"
            )
            raise FileError(self.name(n), f"has {channels} channels, but {given}. Give one for each")
        return np.broadcast_to(offsets, (channels, 2))
