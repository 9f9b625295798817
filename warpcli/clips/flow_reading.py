"""Flows as frames: reading them, and fitting them to the pictures that they move."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.colour import check_sizes, plane_of, whites
from warpcli.clips.device import Device, Frame
from warpcli.clips.reading import FileSource
from warpcli.errors import FileError
from warpcli.flow import geometry
from warpcli.io.flows import NOT_KITTI, FlowOptions, lands_anywhere, mark_unknown
from warpcli.io.images.picture import Pixels, size_of
from warpcli.io.listings import Slot
from warpcli.warning import collecting_warnings, warn

Derived = TypeVar("Derived")
Crop = Literal["centre", "top-left"]

_MOST_PADDING = 127  # networks pad each side to a multiple of 8 to 128


@dataclass(frozen=True, eq=False)
class Flow:
    """One flow may serve every frame of a job, so it keeps what is made from it."""

    unmarked: np.ndarray  # H,W,2. The kernels take a huge vector for an unknown one, and so need no pass to mark it
    format: str = ""  # of the file that it came from
    is_misread: bool = False  # it has no usable vector, and the user has been told the likely cause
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


def note_if_unusable(flow: Flow, clip: Clip, n: int, device: Device, must_land: bool = True) -> None:
    """So that no blank picture comes in silence. `flow` is made from frame n of `clip`."""
    if flow.is_misread or flow.derive("lands", lambda: lands_anywhere(flow.unmarked)):
        return
    if not flow.derive("is known", lambda: geometry.known(flow.vectors).any()):
        device.notes.append(f"{clip.name(n)} has no usable vector: all are unknown")
    elif must_land:
        device.notes.append(f"{clip.name(n)} has no usable vector: none lands in the frame. Check its units")


@dataclass(eq=False)
class Flows(FileSource):
    flows: FlowOptions = FlowOptions()

    def read(self, slot: Slot, device: Device) -> Flow:
        if slot.frame is not None:
            return Flow(*self.flows.read_stacked(slot.path, slot.frame, self.max_pixels))
        doubts: list[str] = []
        with collecting_warnings(doubts):
            flow = Flow(*self.flows.read_unmarked(slot.path, self.max_pixels), is_misread=NOT_KITTI in doubts)
        for doubt in doubts:
            if doubt == NOT_KITTI:  # a note, since it names its file, and a job may have thousands
                device.notes.append(f"{slot.path}: {doubt}")
            else:
                warn(doubt)
        return flow


@dataclass(frozen=True)
class Fitting:
    """`--scale`, `--resize-flow` and `--crop-flow`."""

    scale: float | tuple[float, float] = 1.0
    resize: bool = False
    crop: Crop | None = None

    def apply(self, vectors: np.ndarray, height: int, width: int) -> np.ndarray:
        if self.crop:
            spare = np.subtract(vectors.shape[:2], (height, width))
            top, left = spare // 2 if self.crop == "centre" else (0, 0)
            vectors = np.ascontiguousarray(vectors[top : top + height, left : left + width])
        elif vectors.shape[:2] != (height, width):
            vectors = geometry.resize(vectors, height, width)
        with np.errstate(over="ignore", invalid="ignore"):
            return vectors if self.scale == 1 else mark_unknown(vectors * np.array(self.scale, np.float32))


@dataclass(eq=False)
class Fitted(Clip):
    """Flows at the size of other frames, which may be flows too."""

    flow: Clip
    like: Clip
    fitting: Fitting = Fitting()

    def make(self, n: int, device: Device, flow: Flow, frame: Frame | Flow) -> Flow:
        if isinstance(frame, Flow):
            return self._fit(n, device, flow, frame.unmarked)
        fitted = self._fit(n, device, flow, plane_of(frame))
        note_if_unusable(fitted, self.flow, n, device)
        return fitted

    def _fit(self, n: int, device: Device, flow: Flow, like: Pixels) -> Flow:
        (height, width), size = like.shape[:2], flow.unmarked.shape[:2]
        is_cropped = self.fitting.crop and size[0] >= height and size[1] >= width
        if size != (height, width) and not (self.fitting.resize or is_cropped):
            sizes = f"is {size_of(flow.unmarked)}, but {self.like.name(n)} is {size_of(like)}"
            raise FileError(self.flow.name(n), f"{sizes}. {self._advice(n, size, height, width)}")
        if size == (height, width) and self.fitting.scale == 1:
            return flow
        # Only the last size is kept, or one flow for photos of many sizes would fill the memory.
        kept = flow.derive(self.fitting, dict[tuple[int, int], Flow])
        if not (fitted := kept.get((height, width))):
            kept.clear()
            with device.stage("kernel"):
                vectors = self.fitting.apply(flow.vectors, height, width)
            fitted = kept[height, width] = Flow(vectors, is_misread=flow.is_misread)
        return fitted

    def _advice(self, n: int, size: tuple[int, ...], height: int, width: int) -> str:
        if self.fitting.crop:
            return "--crop-flow only makes a flow smaller; --resize-flow resamples it"
        for path, ratio in ((self.flow.name(n), 2), (self.like.name(n), 0.5)):
            if path.lower().endswith(".flo5") and size == (ratio * height, ratio * width):
                return f"Spring's vectors are in frame pixels already, so add --resize-flow --scale {ratio}"
        is_enlarged = size[0] * width == size[1] * height and size[0] % height == 0
        if not is_enlarged and 0 <= size[0] - height <= _MOST_PADDING and 0 <= size[1] - width <= _MOST_PADDING:
            return "If a network padded it, add --crop-flow centre or top-left; else add --resize-flow to resample it"
        return "Add --resize-flow to resample the flow and its vectors"


@dataclass(eq=False)
class Unoccluded(Clip):
    """Flows that are unknown where a mask is white."""

    flow: Fitted
    occlusion: Clip

    def make(self, n: int, device: Device, flow: Flow, picture: Frame) -> Flow:
        mask = whites(device, picture)
        check_sizes(n, self.occlusion, mask, self.flow.like, flow.vectors)
        return Flow(np.where(mask[..., None], np.float32(np.nan), flow.vectors))
