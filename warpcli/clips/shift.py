"""The clip of `warpcli shift`."""

from dataclasses import dataclass, replace

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.colour import coding
from warpcli.clips.device import Device, Frame
from warpcli.errors import FileError
from warpcli.io.images.picture import Layer, Picture
from warpcli.io.video.planes import Yuv
from warpcli.ops.channel_shift import Shift
from warpcli.ops.channel_shift.yuv import shift_planes

_CHANNELS = {"r": 0, "red": 0, "b": 2, "blue": 2, "a": 3, "alpha": 3}


@dataclass(eq=False)
class Shifted(Clip):
    source: Clip
    table: Clip | None = None
    by: tuple[tuple[int, int], ...] = ()
    kernel_ns = 3

    def make(self, n: int, device: Device, frame: Frame, table: np.ndarray | None = None) -> Frame:
        offsets = np.array(self.by) if table is None else table
        if isinstance(frame, Picture):
            frame = device.upload(frame.without_palette() if len(offsets) > 1 else frame)
        spare = len(frame.layers) if isinstance(frame, Picture) and frame.has_spare_samples else 0
        if (count := len(offsets)) not in (frame.channels, frame.channels + spare) and len(self.by) != 1:
            given = f"{self.table.name(n)} has {count} rows" if self.table else f"--by is given {count} times"
            raise FileError(self.name(n), f"has {frame.channels + spare} channels, but {given}. Give one for each")
        offsets, further = np.broadcast_to(offsets[: frame.channels], (frame.channels, 2)), offsets[frame.channels :]
        if isinstance(frame, Picture):
            each = further if len(further) else [_offset_of(layer, offsets) for layer in frame.layers]
            layers = tuple(_shifted(device, *pair) for pair in zip(frame.layers, each, strict=True))
            return replace(frame, pixels=Shift()(device.engine, frame.pixels, offsets), layers=layers)
        planes = device.upload_planes(frame).planes
        colours = shift_planes(device.engine, planes[:3], coding(self, n, frame.format), offsets[:3])
        return Yuv((*colours, *(Shift()(device.engine, alpha, offsets[3:]) for alpha in planes[3:])), frame.format)


def _offset_of(layer: Layer, offsets: np.ndarray) -> np.ndarray:
    """A layer's colours go with the picture's, so that they still add up to it. Other channels go with green."""
    letter = layer.name.rpartition(".")[2].lower()
    if len(offsets) < 3:
        return offsets[0]
    index = 1 if layer.is_label else _CHANNELS.get(letter, 1)
    return offsets[index if index < len(offsets) else 1]


def _shifted(device: Device, layer: Layer, offset: np.ndarray) -> Layer:
    def move(pixels: np.ndarray) -> np.ndarray:
        offsets = np.broadcast_to(offset, (np.atleast_3d(pixels).shape[2], 2))
        return device.engine.download(Shift()(device.engine, pixels, offsets))

    return layer.moved(move)
