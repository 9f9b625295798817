"""The clips that keep a video's correction from pumping. `enhance/steadiness.py` says how."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from warpcli.clips import Clip, Need
from warpcli.clips.device import Device
from warpcli.clips.enhance import Metering
from warpcli.enhance import steadiness
from warpcli.enhance.steadiness import Glimpse

_FASTEST_RATE = 120  # past this, a video is for slow motion, or its rate is only that of its clock


def steadied(meterings: Clip, rate: float) -> Clip:
    rate = min(rate, _FASTEST_RATE)

    def frames(seconds: float) -> int:
        return max(1, round(seconds * rate))

    stride = max(1, int(rate / steadiness.VOTES_A_SECOND))
    votes = frames(steadiness.HOLD_S / stride) | 1
    held = Held(Moments(meterings, 3, stride), votes * stride, stride, frames(steadiness.SETTLE_S))
    return Eased(held, frames(steadiness.EASE_S))


@dataclass(eq=False)
class Trailing(Clip):
    """A frame is made from its own and from those before it, `length` in all."""

    source: Clip
    length: int

    def needs(self, n: int) -> Sequence[Need]:
        return [(self.source, k) for k in range(max(n + 1 - self.length, 0), n + 1)]


@dataclass(eq=False)
class Moments(Trailing):
    stride: int  # from one frame that votes to the next

    def make(self, n: int, device: Device, *meterings: Metering) -> Glimpse:
        own, sketches = meterings[-1], [metering.sketch for metering in meterings if metering.sketch]
        with device.stage("kernel"):
            return Glimpse.of(own.model, own.reading, sketches, votes=n % self.stride == 0)


@dataclass(eq=False)
class Held(Trailing):
    stride: int
    settling: int

    def make(self, n: int, device: Device, *moments: Glimpse) -> Glimpse:
        with device.stage("kernel"):
            held = steadiness.held(moments, self.length, self.stride, self.settling)
            return moments[-1]._replace(held=held)


@dataclass(eq=False)
class Eased(Trailing):
    def options(self) -> dict[str, Any]:
        return {"steady": True}

    def make(self, n: int, device: Device, *moments: Glimpse) -> Metering:
        with device.stage("kernel"):
            return Metering(moments[-1].model, steadiness.eased(moments, self.length), None)
