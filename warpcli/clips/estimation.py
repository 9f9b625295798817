"""The clips that estimate flows."""

from dataclasses import dataclass

from warpcli.clips import Clip
from warpcli.clips.colour import check_sizes, on_host
from warpcli.clips.device import Device, Frame
from warpcli.errors import FileError
from warpcli.flow import estimation
from warpcli.io.flows import FlowFile, FlowOptions
from warpcli.io.images.picture import size_of


@dataclass(eq=False)
class Estimated(Clip):
    """The flow from each frame of one clip to that of another."""

    first: Clip
    second: Clip
    flows: FlowOptions = FlowOptions()  # how it is written
    preset: estimation.Preset = "medium"

    def make(self, n: int, device: Device, *frames: Frame) -> FlowFile:
        first, second = (on_host(device, frame).colours for frame in frames)
        check_sizes(n, self.second, second, self.first, first)
        if max(first.shape[:2]) > estimation.LONGEST_SIDE:
            limit = f"the estimator takes no side over {estimation.LONGEST_SIDE}"
            raise FileError(self.name(n), f"is {size_of(first)}; {limit}")
        with device.stage("kernel"):
            a, b = estimation.to_grey(first, second)
            return FlowFile(estimation.estimate(a, b, self.preset), self.flows)
