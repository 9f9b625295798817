"""A job is a graph of lazy clips. A clip says which frames it needs, and makes one of its own from them.

A frame is whatever a clip makes: most often a `Picture` (RGB) or a `Yuv` (a video's planes), on the host or on a GPU,
but also a flow, a grid or a set of scores. Several clips may be given the same frame, so none may change one.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from warpcli.clips.device import Device
from warpcli.io.listings import Listing, Slot

Need = tuple["Clip", int]


@dataclass(eq=False)
class Clip:
    """Unless it says otherwise, frame n is made from frame n of each field that is a clip, and is named as the first's.

    Its other fields that have defaults are its options. Resume records hold those that differ from their defaults,
    under their names. So no name may change, and a new option must default to the old behaviour.
    """

    # What a pixel costs one core, of the work that a GPU would take over. See `run.auto`.
    kernel_ns: ClassVar[float] = 0
    # It needs a window of frames about its own. Any that lie past the end of a pipe come as None.
    looks_ahead: ClassVar[bool] = False

    @cached_property
    def inputs(self) -> list["Clip"]:
        return [value for field in dataclasses.fields(self) if isinstance(value := getattr(self, field.name), Clip)]

    @property
    def timeline(self) -> Listing:
        """The files, or the video, that its frames are named after."""
        return self.inputs[0].timeline

    def __len__(self) -> int:
        return len(self.inputs[0])

    def slot(self, n: int) -> Slot:
        """The frame's name and its place in time, without reading any pixels."""
        return self.inputs[0].slot(n)

    def origin(self, n: int) -> Slot:
        """The file that the frame is chiefly made from."""
        clip, index = self.needs(n)[0]
        return clip.origin(index)

    def needs(self, n: int) -> Sequence[Need]:
        """It depends on nothing but `n`, so that the whole job is known before it starts."""
        return [(clip, n) for clip in self.inputs]

    def make(self, n: int, device: Device, *args: Any, **kwargs: Any) -> Any:
        """Frame n, from the frames that `needs` named, in that order. It may run on any thread or machine."""
        raise NotImplementedError

    def options(self) -> dict[str, Any]:
        return changed_fields(self)

    def suffices(self, recorded: dict[str, Any]) -> bool:
        """For a clip of scores: whether those in a resume record can stand for the frame's."""
        return True

    def name(self, n: int) -> str:
        """For a message."""
        return str(self.origin(n))


class Recurrent(Clip):
    """A frame is made from its neighbour, and that from its own. The scheduler walks along them: see `Job.route`."""

    def previous(self, n: int) -> int | None:
        """The frame of this clip that frame n is made from, if any."""
        raise NotImplementedError


def changed_fields(options: Any) -> Any:
    """The fields of a dataclass, and of those in it, that differ from their defaults."""
    if not dataclasses.is_dataclass(options):
        return options
    values = ((field, getattr(options, field.name)) for field in dataclasses.fields(options))
    return {
        field.name: changed_fields(value)
        for field, value in values
        if field.default is not dataclasses.MISSING and not isinstance(value, Clip) and value != field.default
    }


def graph(*ends: Clip) -> Iterator[Clip]:
    """Each clip that these are made from, once, and these too."""
    seen, waiting = set(), list(reversed(ends))
    while waiting:
        if (clip := waiting.pop()) not in seen:
            seen.add(clip)
            waiting += reversed(clip.inputs)
            yield clip
