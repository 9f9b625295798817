"""Flows as frames: reading them, and fitting them to the pictures that they move."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.colour import check_sizes, grid_of, on_host
from warpcli.clips.device import Device, Frame
from warpcli.clips.reading import FileSource
from warpcli.errors import FileError
from warpcli.flow import geometry
from warpcli.io.flows import FlowOptions, mark_unknown
from warpcli.io.images.picture import Pixels, size_of

Derived = TypeVar("Derived")


@dataclass(frozen=True, eq=False)
class Flow:
    """One flow may serve every frame of a job, so it keeps what is made from it."""

    unmarked: np.ndarray  # H,W,2. The kernels take a huge vector for an unknown one, and so need no pass to mark it
    format: str = ""  # of the file that it came from
    _kept: dict[Hashable, Any] = field(default_factory=dict)

    def derive(self, key: Hashable, make: Callable[[], Derived]) -> Derived:
        return self._kept[key] if key in self._kept else self._kept.setdefault(key, make())

    @property
    def vectors(self) -> np.ndarray:
        """With NaN where they are unknown. They are marked in place, which makes no difference to a kernel."""
        return self.derive("marked", lambda: mark_unknown(self.unmarked))

    def on(self, device: Device) -> Pixels:
        return self.derive(device.engine.device, lambda: device.engine.upload(self.unmarked))

    def at_sites(self, steps: tuple[int, int], sites: tuple[float, float]) -> "Flow":
        """The flow of a chroma plane."""
        if steps == (1, 1):
            return self
        return self.derive((steps, sites), lambda: Flow(geometry.subsample(self.vectors, steps, sites)))


@dataclass(eq=False)
class Flows(FileSource):
    flows: FlowOptions = FlowOptions()

    def read(self, path: str, device: Device) -> Flow:
        return Flow(*self.flows.read_unmarked(path, self.max_pixels))


@dataclass(frozen=True)
class Fitting:
    """`--scale` and `--resize-flow`."""

    scale: float = 1.0
    resize: bool = False

    def apply(self, vectors: np.ndarray, height: int, width: int) -> np.ndarray:
        if vectors.shape[:2] != (height, width):
            vectors = geometry.resize(vectors, height, width)
        with np.errstate(over="ignore", invalid="ignore"):
            return vectors if self.scale == 1 else mark_unknown(vectors * np.float32(self.scale))


@dataclass(eq=False)
class Fitted(Clip):
    """Flows at the size of other frames, which may be flows too."""

    flow: Clip
    like: Clip
    fitting: Fitting = Fitting()

    def make(self, n: int, device: Device, flow: Flow, frame: Frame | Flow) -> Flow:
        like = frame.unmarked if isinstance(frame, Flow) else grid_of(frame)
        (height, width), size = like.shape[:2], flow.unmarked.shape[:2]
        if size != (height, width) and not self.fitting.resize:
            name, its_name = self.flow.name(n), self.like.name(n)
            advice = "Add --resize-flow to resample the flow and its vectors"
            for path, ratio in ((name, 2), (its_name, 0.5)):
                if path.lower().endswith(".flo5") and size == (ratio * height, ratio * width):
                    advice = f"Spring's vectors are in frame pixels already, so add --resize-flow --scale {ratio}"
            raise FileError(name, f"is {size_of(flow.unmarked)}, but {its_name} is {size_of(like)}. {advice}")
        if size == (height, width) and self.fitting.scale == 1:
            return flow
        # Only the last size is kept, or one flow for photos of many sizes would fill the memory.
        kept = flow.derive(self.fitting, dict[tuple[int, int], Flow])
        if not (fitted := kept.get((height, width))):
            kept.clear()
            with device.stage("kernel"):
                fitted = kept[height, width] = Flow(self.fitting.apply(flow.vectors, height, width))
        return fitted


@dataclass(eq=False)
class Unoccluded(Clip):
    """Flows that are unknown where a mask is white."""

    flow: Fitted
    occlusion: Clip

    def make(self, n: int, device: Device, flow: Flow, picture: Frame) -> Flow:
        mask = on_host(device, picture).colours.max(axis=2)
        check_sizes(n, self.occlusion, mask, self.flow.like, flow.vectors)
        # Half of its own white, which is 1 in some masks and 255 in others.
        return Flow(np.where(mask[..., None] > mask.max() / 2, np.float32(np.nan), flow.vectors))
