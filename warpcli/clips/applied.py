"""The clips of `warpcli.jobs`: a user's own function, applied to frames as arrays."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.device import Device
from warpcli.clips.flow_reading import Flow
from warpcli.io.flows import as_flow
from warpcli.io.images import as_pixels
from warpcli.io.images.fitting import lost_layers
from warpcli.io.images.picture import Picture

_OVERSHOOT = 0.5


def as_array(frame: Picture | Flow) -> np.ndarray:
    """As `io.read_image` and `io.read_flow` give it. It is a copy, since other outputs may need the same frame."""
    return np.array(frame.vectors if isinstance(frame, Flow) else _plain(frame).pixels, order="C")


@dataclass(eq=False)
class Applied(Clip):
    sources: Sequence[Clip]
    function: Callable[..., Any]
    version: object  # stands for whatever else the function's results depend on
    gives_flow: bool
    turns: contextlib.AbstractContextManager[Any]  # limits how many threads are in the function
    is_written: bool = False  # its frames go straight to the output

    @property
    def inputs(self) -> list[Clip]:
        return list(self.sources)

    def make(self, n: int, device: Device, *frames: Picture | Flow) -> Picture | Flow:
        first = _plain(frames[0]) if isinstance(frames[0], Picture) else frames[0]
        arrays = [*map(as_array, (first, *frames[1:]))]
        try:
            with self.turns, device.stage("kernel"):
                result = self.function(*arrays)
                if result is None:
                    raise TypeError("the function returned None; expected an array")
                result = np.asarray(result).copy()  # the function may use the same buffer for its next result
            if self.gives_flow:
                return Flow(as_flow(result))
            pixels = Picture.mask(result).pixels if result.dtype == bool else result
            pixels = as_pixels(pixels)
            if pixels.ndim == 3 and pixels.shape[0] <= 4 < pixels.shape[2] and pixels.shape[1:] == arrays[0].shape[:2]:
                raise ValueError(f"image has shape {pixels.shape}; expected H,W or H,W,C, with the channels last")
        except Exception as error:
            error.add_note(f"The function was given {' and '.join(clip.name(n) for clip in self.sources)}.")
            raise
        if self.is_written and arrays[0].dtype.kind == "u" and pixels.dtype.kind == "f":
            device.notes += _doubts_of_range(pixels)
        return _like(first, pixels, device) if isinstance(first, Picture) else Picture.of(pixels)


def _doubts_of_range(pixels: np.ndarray) -> list[str]:
    """A network's result overshoots a little, but floats that run to 255, or from -1, are a mistake."""
    if pixels.min() >= -_OVERSHOOT and pixels.max() <= 1 + _OVERSHOOT:
        return []
    hint = '. If it is a flow, give gives="flow"' * (pixels.shape[2:] == (2,))
    return [f"the function's floats are NaN or lie well outside 0..1, which is black to white{hint}"]


def _plain(picture: Picture) -> Picture:
    return picture.without_palette().with_premultiplied(False)


def _like(source: Picture, pixels: np.ndarray, device: Device) -> Picture:
    """New pixels, with what is still true of their source's file. The source has been through `_plain`."""
    picture = Picture.of(pixels)
    if picture.channels == source.channels:
        picture = replace(picture, alpha=source.alpha)
    lost, tags = lost_layers(source), source.metadata
    if source.alpha and not picture.alpha:
        lost.append("the alpha")
    if tags.cicp and tags.cicp.is_hdr and pixels.dtype == np.uint8:
        device.notes.append("the function's result has 8 bits, but is still tagged as HDR, as its source is")
    if tags.icc and picture.colours.shape[2] != source.colours.shape[2]:  # a profile is for grey or for colour
        tags, lost = replace(tags, icc=None), [*lost, "the ICC profile"]
    if lost:
        device.notes.append(f"left out of the function's result: {'; '.join(lost)}")
    return replace(picture, metadata=tags if pixels.dtype == source.pixels.dtype else replace(tags, bits=None))
