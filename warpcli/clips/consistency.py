"""The clips of `warpcli flow consistency`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from warpcli.clips import Clip
from warpcli.clips.colour import alike, check_sizes
from warpcli.clips.device import Device
from warpcli.clips.flow_reading import Flow
from warpcli.clips.steps import judge_given
from warpcli.flow.estimation import to_grey
from warpcli.io.files import naming
from warpcli.io.images.picture import Picture, Pixels
from warpcli.ops.tracking import Flicker

_FEW = 0.25  # of the pixels


@dataclass(eq=False)
class BothWays(Clip):
    """Flows that were read, in the form of `Estimates`."""

    first: Clip
    second: Clip
    forward: Clip
    backward: Clip

    def make(self, n: int, device: Device, first: Picture, second: Picture, *flows: Flow) -> list[Pixels]:
        check_sizes(n, self.second, second.pixels, self.first, first.pixels)
        colours = (picture.without_palette().colours for picture in (first, second))
        judge_given(device, to_grey(device.engine, *colours), flows)
        return [flow.on(device) for flow in flows]


@dataclass(eq=False)
class WarpingErrors(Clip):
    first: Clip
    second: Clip
    flows: Clip
    kernel_ns = 15

    def make(self, n: int, device: Device, first: Picture, second: Picture, flows: Sequence[Pixels]) -> dict[str, Any]:
        check_sizes(n, self.second, second.pixels, self.first, first.pixels)
        check_sizes(n, self.flows, flows[0], self.first, first.pixels)
        with naming(self.name(n)):
            a, b = (device.upload(picture).colours for picture in alike(device, first, second))
        (total, count), (height, width, channels) = Flicker()(device.engine, a, b, *flows), a.shape
        if not count:
            device.notes.append("every pixel is masked, as at a cut, so the pair has no score")
        elif count < _FEW * height * width:
            device.notes.append("most pixels are masked, as at a cut. Such a pair's score may swamp the mean")
        error = total / (count * channels) if count else None
        return {"warping_error": error, "masked_percent": 100 * (1 - count / (height * width))}
