"""Where a clip's frames go: each to a file of its own, or all into one video."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.colour import plane_of, to_rgb, to_yuv
from warpcli.clips.device import Device, Frame
from warpcli.clips.numbering import Numbering
from warpcli.clips.reading import metadata_of
from warpcli.errors import FileError
from warpcli.io import images, video
from warpcli.io.files import PIPE
from warpcli.io.images import profiles
from warpcli.io.images.exif import turn
from warpcli.io.images.fitting import lost_layers
from warpcli.io.images.formats import SIZE
from warpcli.io.images.metadata import Metadata, left_out
from warpcli.io.images.picture import Picture, over_black, white, with_depth
from warpcli.io.listings import Listing
from warpcli.io.video import Encoding
from warpcli.io.video.planes import Yuv
from warpcli.run.outputs import Names, Output

if TYPE_CHECKING:
    from av import VideoFormat, VideoFrame

    from warpcli.io.video.output import VideoOutput

_NO_ALPHA = "the video has no alpha, so the picture was laid over black. --codec prores or ffv1 keeps it"


class Encodable(Protocol):
    def encode(self, path: str) -> bytes: ...


@dataclass(frozen=True)
class FileSink:
    role: str
    clip: Clip
    names: Names
    quality: int | None = None  # of lossy pictures

    @property
    def name(self) -> str:
        return self.names.path

    @property
    def folder(self) -> str | None:
        return self.names.folder

    def path(self, n: int) -> str:
        return self.names[n]

    def encode(self, path: str, frame: Frame | Encodable, device: Device) -> bytes:
        if not isinstance(frame, Picture | Yuv):
            return frame.encode(path)
        picture, jpeg = to_rgb(device, frame), device.jpeg if images.format_for(path) is images.JPEG else None
        if jpeg and picture.pixels.dtype == np.uint8 and picture.channels in (1, 3):
            picture = device.upload(picture)
        else:
            picture = device.download(picture)
        data, losses = images.encode_picture(path, picture, jpeg, self.quality)
        device.notes += losses
        return data


@dataclass(frozen=True)
class VideoSink:
    """Any thread may `convert` a frame. One must then hand them to the encoder in order."""

    role: str
    clip: Clip
    output: "VideoOutput"
    folder = None

    @property
    def name(self) -> str:
        return self.output.name

    def path(self, n: int) -> str:
        return self.output.path

    def notes(self) -> list[str]:
        from warpcli.io.video.losses import losses

        missing = Numbering(self.clip.timeline.slots).first_missing()
        return [*([f"{missing} is missing, so the video jumps there"] if missing else []), *losses(self.output)]

    def convert(self, frame: Frame, device: Device) -> "VideoFrame":
        from warpcli.io.video import frames, layouts, pyav, writer

        output = self.output
        if isinstance(frame, Picture) and output.is_of_pictures:
            frame = self._in_its_space(frame, device)
        frame = frame.without_palette() if isinstance(frame, Picture) else frame
        deep = frame.format.bits > 8 if isinstance(frame, Yuv) else frame.pixels.dtype != np.uint8
        height, width = plane_of(frame).shape[:2]
        layout = output.layout(deep, odd=bool(height % 2 or width % 2), alpha=frame.alpha)
        bits, kept_bits = frame.format.bits if isinstance(frame, Yuv) else frame.bits, layouts.bits_of(layout)
        bits = min(bits, output.source.bits) if output.source else bits
        if kept_bits < bits and not output.encoding.pixel_format:
            device.notes.append(f"{output.codec.encoder} is encoded from {kept_bits} bits, but the source has {bits}")
        if layout.name != "yuv420p" and output.is_for_players:
            kept = "10 bits" if deep else f"its odd size of {width}x{height}"
            device.notes.append(f"the video keeps {kept} as {layout.name}, which some players and browsers refuse")
        with pyav.failing_as(self.name, writer.CANNOT_ENCODE):
            frame, planes = self._arrange(frame, layout, device), output.planes(layout)
            if planes:
                return frames.pack(device.download_planes(to_yuv(device, frame, planes)), layout, planes.full_range)
            return frames.pack(device.download(to_rgb(device, frame)), layout, full_range=True)

    def _in_its_space(self, picture: Picture, device: Device) -> Picture:
        """Converts a picture to the video's colour space, and names what of its file cannot go along."""
        tags, space = picture.metadata, self.output.colours.space
        is_alike = profiles.cicp_of(tags) == space if space else not tags.has_colour_space
        converted = picture if is_alike else profiles.converted(picture, space)
        lost = tags.lost("video", SIZE | ({"icc"} if converted else set())) + lost_layers(picture)
        device.notes += left_out("a video", lost, tags.unread)
        return converted or picture

    def _arrange(self, frame: Frame, layout: "VideoFormat", device: Device) -> Frame:
        """Planes, or RGB of 8 or 16 bits; turned as they are to be stored; with alpha only if the layout has it."""
        from warpcli.io.video.frames import has_alpha, is_deep

        if isinstance(frame, Yuv) and frame.alpha == has_alpha(layout):
            return frame.turned(self.output.turn)
        picture = to_rgb(device, frame)
        if picture.alpha and not has_alpha(layout):
            picture = over_black(picture)
            device.notes.append(_NO_ALPHA)
        if picture.channels - picture.alpha not in (1, 3):
            raise FileError(self.name, f"a video cannot hold {picture.channels} channels. Write frames instead")
        # swscale would not keep white white, so RGB is brought to its depth here.
        dtype = np.uint16 if (is_deep(layout) if layout.is_rgb else picture.pixels.dtype != np.uint8) else np.uint8
        pixels: Any = with_depth(picture.with_premultiplied(False).pixels, dtype)
        if picture.channels - picture.alpha == 1:
            pixels = np.atleast_3d(np.asarray(pixels))[..., [0, 0, 0, 1][: 3 + picture.alpha]]
        if has_alpha(layout) and not picture.alpha:
            pixels = np.pad(np.asarray(pixels), ((0, 0), (0, 0), (0, 1)), constant_values=white(dtype))
        return replace(picture, pixels=turn(pixels, self.output.turn), alpha=has_alpha(layout))


Sink = FileSink | VideoSink


def open_sink(
    role: str,
    clip: Clip,
    output: Output,
    source: Listing,
    wanted: Sequence[int],
    encoding: Encoding,
    quality: int | None,
    max_pixels: int,
) -> Sink:
    """The sink that `output` names, for the `wanted` frames of a clip. A default name comes from `source`."""
    name = output.settle(source, single=clip.timeline.form == "file")
    if output.is_video(name):
        still = metadata_of(clip, wanted[0], max_pixels) if role == "output" else Metadata()
        return VideoSink(role, clip, video_output(name, encoding, clip.timeline, still))
    return FileSink(role, clip, Names.of(clip, output, name, len(wanted)), quality)


def video_output(name: str, encoding: Encoding, timeline: Listing, still: Metadata | None = None) -> "VideoOutput":
    from warpcli.io.video.output import VideoOutput

    if name != PIPE and Path(name).suffix.lower() not in video.WRITTEN:
        raise FileError(name, f"cannot be written. End a video's name in one of {' '.join(video.WRITTEN)}")
    if timeline.form == "folder" and len(timeline.folders) > 1:
        raise FileError(name, f"is one video, but there are {len(timeline.folders)} sequences. Name a folder")
    return VideoOutput(name, encoding, timeline.video, still or Metadata())
