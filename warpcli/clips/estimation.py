"""The clips that estimate flows."""

from collections.abc import Sequence
from dataclasses import dataclass

from warpcli.clips import Clip, Need
from warpcli.clips.colour import check_sizes, to_rgb
from warpcli.clips.device import Device, Frame
from warpcli.errors import FileError
from warpcli.flow import estimation
from warpcli.flow.estimation import Preset
from warpcli.io.flows import FlowFile, FlowOptions
from warpcli.io.images.picture import Pixels, size_of

# What a pixel's flow in one direction costs a core.
FLOW_NS = {"fast": 25, "medium": 130, "best": 1100}


@dataclass(eq=False)
class Estimates(Clip):
    """The flow from each frame of one clip to that of another and, with `both`, the flow back. They stay on a GPU."""

    first: Clip
    second: Clip
    both: bool
    preset: Preset = "medium"

    @property
    def kernel_ns(self) -> float:  # type: ignore[override]
        return FLOW_NS[self.preset] * (1 + self.both)

    def make(self, n: int, device: Device, *frames: Frame) -> list[Pixels]:
        first, second = (device.upload(to_rgb(device, frame).without_palette()).colours for frame in frames)
        check_sizes(n, self.second, second, self.first, first)
        check_estimable(self, n, first)
        with device.stage("kernel"):
            a, b = estimation.to_grey(device.engine, first, second)
            return estimation.estimate(device.engine, a, b, self.preset, both=self.both)


def check_estimable(clip: Clip, n: int, frame: Pixels) -> None:
    if max(frame.shape[:2]) > estimation.LONGEST_SIDE:
        limit = f"the estimator takes no side over {estimation.LONGEST_SIDE}"
        raise FileError(clip.name(n), f"is {size_of(frame)}; {limit}")


@dataclass(eq=False)
class EstimatedFiles(Clip):
    """The flows of one direction, named after the frames that they lie on."""

    own: Clip
    estimates: Estimates
    backward: bool
    flows: FlowOptions = FlowOptions()  # how they are written

    def needs(self, n: int) -> Sequence[Need]:
        return [(self.estimates, n)]

    def make(self, n: int, device: Device, flows: list[Pixels]) -> FlowFile:
        return FlowFile(device.engine.download(flows[1 if self.backward else 0]), self.flows)
