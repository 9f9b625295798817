"""The clips that a graph starts from."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from warpcli.clips import Clip, Need
from warpcli.clips.device import Device, Frame
from warpcli.errors import FileError
from warpcli.io.files import CHANGED
from warpcli.io.images import JPEG, read_picture, sniff
from warpcli.io.images.metadata import Metadata
from warpcli.io.images.picture import Picture
from warpcli.io.kinds import FRAMES
from warpcli.io.listings import Listing, Slot
from warpcli.warning import collecting_warnings

if TYPE_CHECKING:
    from av import VideoFrame

_HEAD_BYTES = 64


@dataclass(eq=False)
class Source(Clip):
    listing: Listing
    max_pixels: int

    @property
    def timeline(self) -> Listing:
        return self.listing

    def __len__(self) -> int:
        return len(self.listing.slots)

    def slot(self, n: int) -> Slot:
        return self.listing.slots[n]

    def origin(self, n: int) -> Slot:
        return self.slot(n)

    def needs(self, n: int) -> Sequence[Need]:
        return ()


@dataclass(eq=False)
class FileSource(Source):
    """A file for each frame, or one that holds a stack of them."""

    def make(self, n: int, device: Device) -> Any:
        slot = self.slot(n)
        with device.stage("read"):
            content = self.read(slot, device)
        if slot.has_changed:  # other workers may have read it as it was
            raise FileError(slot.path, CHANGED)
        return content

    def read(self, slot: Slot, device: Device) -> Any:
        raise NotImplementedError


@dataclass(eq=False)
class Files(FileSource):
    """Tables, grids or models."""

    reader: Callable[[str, int], Any]

    def read(self, slot: Slot, device: Device) -> Any:
        return self.reader(slot.path, self.max_pixels)


@dataclass(eq=False)
class Pictures(FileSource):
    for_kernel: bool  # so it is best decoded where the kernel runs

    def read(self, slot: Slot, device: Device) -> Any:
        return read_picture(slot.path, self.max_pixels, device.jpeg if self.for_kernel else None)


def untouched(frame: Frame, slot: Slot) -> Frame:
    """For a frame that is written as it was read. A JPEG is then copied, since encoding it again would change it."""
    if isinstance(frame, Picture) and slot.frame is None and Path(slot.path).is_file():
        with Path(slot.path).open("rb") as file:
            if sniff(head := file.read(_HEAD_BYTES)) is JPEG:
                return replace(frame, as_jpeg=head + file.read())
    return frame


def untouched_among_new(frame: Frame, slot: Slot) -> Frame:
    """A file that is stored on its side is not copied: to a reader that ignores EXIF, its sequence would tumble."""
    return frame if isinstance(frame, Picture) and frame.was_turned else untouched(frame, slot)


def metadata_of(clip: Clip, n: int, max_pixels: int) -> Metadata:
    """Of the picture file that a frame is made from. What is wrong with the file is told when its turn comes."""
    if video := clip.timeline.video:
        return video.still or Metadata()
    if clip.timeline.kind is FRAMES and Path(path := clip.origin(n).path).is_file():
        with contextlib.suppress(FileError, OSError), collecting_warnings([]):
            return read_picture(path, max_pixels).metadata
    return Metadata()


class Decoder(Protocol):
    def read(self, index: int) -> "VideoFrame": ...

    def close(self) -> None: ...


@dataclass(eq=False)
class Decoded(Source):
    """A video's frames as its decoder leaves them. The scheduler keeps the decoder, and asks it in order."""

    def open(self) -> Decoder:
        from warpcli.io.video import animation, reader

        video = self.listing.video
        assert video
        return video.pipe or (animation.Reader if video.is_animation else reader.Reader)(video, self.max_pixels)


@dataclass(eq=False)
class Unpacked(Clip):
    """The same frames upright, as `Yuv` planes or as RGB, whichever the video holds."""

    decoded: Decoded

    def make(self, n: int, device: Device, frame: "VideoFrame") -> Frame:
        from warpcli.io.video.frames import fit, unpack

        video = self.timeline.video
        assert video
        with device.stage("read"):
            return unpack(video, fit(video, frame))
