"""The clips of `warpcli flow eval`."""

from dataclasses import dataclass

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.colour import check_sizes, whites
from warpcli.clips.device import Device, Frame
from warpcli.clips.flow_reading import Flow
from warpcli.clips.pairing import Pick, match, match_each
from warpcli.flow import colour, scoring
from warpcli.io.images.picture import Picture


def match_masks(masks: Clip, true: Pick) -> Clip:
    """A mask for each estimate's true flow. It goes by that flow's name, whatever the estimate is called."""
    truths, every = true.source, range(len(true))
    if len(truths) == 1:
        return match(match(masks, truths), true)
    return match_each(masks, Pick(true, every, [true.origin(n) for n in every], truths.timeline))


@dataclass(eq=False)
class Whites(Clip):
    """One mask may serve every frame."""

    mask: Clip

    def make(self, n: int, device: Device, picture: Frame) -> np.ndarray:
        return whites(device, picture)


@dataclass(eq=False)
class Scored(Clip):
    flow: Clip
    truth: Clip
    occluded: Whites | None = None

    def make(
        self, n: int, device: Device, ours: Flow, truth: Flow, occluded: np.ndarray | None = None
    ) -> scoring.Scores:
        if self.occluded:
            check_sizes(n, self.occluded, occluded, self.truth, truth.unmarked)
        with device.stage("kernel"):
            scores = scoring.score(ours.vectors, truth.vectors, occluded)
        if not scores["valid_pixels"]:
            device.notes.append(f"{self.truth.name(n)} and its estimate share no valid pixel, so there is no score")
        elif missing := scores["truth_pixels"] - scores["valid_pixels"]:
            device.notes.append(f"{self.name(n)} lacks {missing:,} vectors that the truth has; they are not scored")
        return scores

    def suffices(self, recorded: scoring.Scores) -> bool:
        return scoring.is_complete(recorded)


@dataclass(eq=False)
class ErrorMaps(Clip):
    flow: Clip
    truth: Clip

    def make(self, n: int, device: Device, ours: Flow, truth: Flow) -> Picture:
        with device.stage("kernel"):
            return Picture(colour.error_map(ours.vectors, truth.vectors))
