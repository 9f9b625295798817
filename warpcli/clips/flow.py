"""The clips of the `warpcli flow` commands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from warpcli.clips import Clip, Need, Recurrent
from warpcli.clips.colour import check_sizes
from warpcli.clips.device import Device
from warpcli.clips.flow_reading import Flow, note_if_unusable
from warpcli.errors import FileError
from warpcli.flow import colour, geometry, metrics
from warpcli.io.flows import FlowFile, FlowOptions
from warpcli.io.images.picture import Picture, size_of
from warpcli.ops.warp import Warp
from warpcli.strips import strips

_NEARLY_ALL = 0.9


@dataclass(eq=False)
class Drawn(Clip):
    flow: Clip
    radius: float = 1.0
    legend: bool = False
    arrows: bool = False

    def make(self, n: int, device: Device, flow: Flow) -> Picture:
        note_if_unusable(flow, self.flow, n, device, must_land=False)
        with device.stage("kernel"):
            pixels = colour.wheel(flow.vectors, self.radius)
            if self.arrows:
                colour.draw_arrows(pixels, flow.vectors, self.radius)
            if self.legend:
                colour.draw_legend(pixels, self.radius)
        return Picture(pixels)


@dataclass(eq=False)
class Longest(Clip):
    """The first pass of `flow show`, which finds the scale."""

    flow: Clip

    def make(self, n: int, device: Device, flow: Flow) -> dict[str, Any]:
        return {"longest": max(geometry.longest(flow.vectors[rows]) for rows in strips(flow.vectors))}


@dataclass(eq=False)
class Converted(Clip):
    flow: Clip
    written: FlowOptions = FlowOptions()

    def make(self, n: int, device: Device, flow: Flow) -> FlowFile:
        return FlowFile(flow.vectors, self.written)


@dataclass(eq=False)
class Chained(Recurrent):
    """The flow from the first frame of a sequence to the one after each flow."""

    flow: Clip
    written: FlowOptions = FlowOptions()

    def previous(self, n: int) -> int | None:
        return n - 1 if n and self.slot(n - 1).folder == self.slot(n).folder else None

    def needs(self, n: int) -> Sequence[Need]:
        return [(self.flow, n)] + [(self, n - 1)] * (self.previous(n) is not None)

    def make(self, n: int, device: Device, flow: Flow, so_far: FlowFile | None = None) -> FlowFile:
        note_if_unusable(flow, self.flow, n, device, must_land=False)
        if so_far is None:
            return FlowFile(flow.vectors, self.written)
        if flow.vectors.shape != so_far.flow.shape:
            sizes = f"is {size_of(flow.vectors)}, but {self.name(n - 1)} is {size_of(so_far.flow)}"
            raise FileError(self.name(n), f"{sizes}. They must match")
        with device.stage("kernel"):
            onward = Warp(border="edge")(device.engine, flow.vectors, so_far.flow)
            return FlowFile(geometry.chained(so_far.flow, onward), self.written)


@dataclass(eq=False)
class Described(Clip):
    flow: Clip

    def make(self, n: int, device: Device, flow: Flow) -> dict[str, Any]:
        with device.stage("kernel"):
            return {"format": flow.format, **metrics.flow_summary(flow.vectors)}


@dataclass(eq=False)
class Occlusions(Clip):
    """Where a flow and the flow back disagree."""

    forward: Clip
    backward: Clip

    def make(self, n: int, device: Device, forward: Flow, backward: Flow) -> np.ndarray:
        check_sizes(n, self.backward, backward.vectors, self.forward, forward.vectors)
        note_if_unusable(forward, self.forward, n, device)
        note_if_unusable(backward, self.backward, n, device)
        returned = Warp(border="edge")(device.engine, backward.vectors, forward.vectors)
        return geometry.occluded(forward.vectors, returned)


@dataclass(eq=False)
class OccludedShares(Clip):
    occlusions: Occlusions

    def make(self, n: int, device: Device, hidden: np.ndarray) -> dict[str, Any]:
        if (share := float(hidden.mean())) > _NEARLY_ALL:
            device.notes.append(
                "nearly every pixel is occluded. Check that each backward flow starts on the later frame"
            )
        return {"occluded_percent": 100 * share}


@dataclass(eq=False)
class OcclusionMasks(Clip):
    occlusions: Occlusions

    def make(self, n: int, device: Device, hidden: np.ndarray) -> Picture:
        return Picture.mask(hidden)
