"""Writes a video, with the timestamps, sound, rotation and colours of the clip that it was made from."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import av
import numpy as np

from warpcli.errors import FileError
from warpcli.io.exif import turn
from warpcli.io.picture import Picture, over_black, with_depth
from warpcli.io.video import CONTAINERS, USUAL_RATE, Clip, Colours, Encoding, url
from warpcli.io.video.pyav import ACCURATE, failing_as, open_input
from warpcli.io.video.sound import Sound

_CANNOT_ENCODE = "cannot be encoded ({}). Choose another --codec or suffix"
_USUAL_CRF = 18  # no visible loss with x264, and finer than that with the others
_OPTIONS = {
    "libx264": {"preset": "veryfast"},
    "libx265": {"preset": "veryfast", "x265-params": "log-level=error"},
    "libvpx-vp9": {"b": "0", "cpu-used": "4", "row-mt": "1"},
    "mpeg4": {"qmin": "2", "qmax": "2"},
    "mjpeg": {"qmin": "2", "qmax": "2"},
}
_WITH_CRF = ("libx26", "libvpx", "libsvtav1", "libaom")
_LOSSLESS = {"ffv1", "ffvhuff", "png", "rawvideo", "utvideo", "libx264rgb"}
_UNDO_ORIENTATION = {6: 8, 8: 6}  # the others undo themselves


@dataclass(frozen=True)
class VideoFile:
    """An output that is yet to be written. `to_frame` may run on any thread."""

    path: str
    encoding: Encoding
    clip: Clip | None

    def __post_init__(self) -> None:
        with av.open(url(self.path), "w", self._container) as container:  # touches no file until there is a frame
            if self.encoder.name not in container.supported_codecs:
                raise FileError(self.path, f"this container cannot hold {self.encoder.name}. End the name in .mkv")

    @property
    def _container(self) -> str:
        return CONTAINERS[Path(self.path).suffix.lower()][0]

    @cached_property
    def encoder(self) -> av.Codec:
        name = self.encoding.codec or CONTAINERS[Path(self.path).suffix.lower()][1]
        with contextlib.suppress(ValueError):
            if (codec := av.Codec(name, "w")).type == "video":
                return codec
        raise FileError(self.path, f"there is no video encoder {name!r}. Try --codec h264, hevc, vp9, av1 or ffv1")

    @property
    def colours(self) -> Colours:
        if self._is_old:  # it has no tags, so it must be what players assume
            return Colours(matrix=5, range=2 if self.encoder.name == "mjpeg" else 1)
        return self.clip.colours if self.clip else Colours()

    @property
    def _is_old(self) -> bool:
        return self._container == "avi" or self.encoder.name in ("mpeg4", "mjpeg")

    @property
    def timed_by(self) -> Clip | None:
        """The clip whose timestamps are kept; None for a constant rate."""
        return None if self.encoding.fps or self._is_old else self.clip

    def to_frame(self, picture: Picture) -> tuple[av.VideoFrame, list[str]]:
        """Also gives a sentence for each thing that the viewer should know."""
        picture, notes = picture.without_palette(), []
        if picture.alpha:
            picture = over_black(picture)
            notes.append("the video has no alpha, so the picture was laid over black")
        if picture.channels not in (1, 3):
            raise FileError(self.path, f"a video cannot hold {picture.channels} channels. Write frames instead")
        deep = picture.pixels.dtype != np.uint8
        pixels = with_depth(picture.colours, np.uint16 if deep else np.uint8)
        if self.clip and self._container in ("mp4", "mov", "matroska", "webm"):
            pixels = turn(pixels, _UNDO_ORIENTATION.get(self.clip.orientation, self.clip.orientation))
        height, width, _ = pixels.shape
        pixels = np.ascontiguousarray(np.broadcast_to(pixels, (height, width, 3)))
        frame = av.VideoFrame.from_ndarray(pixels, "rgb48le" if deep else "rgb24")
        layout = self._layout(deep, odd=bool(height % 2 or width % 2))
        if deep and layout.components[0].bits <= 8:
            notes.append(f"{self.encoder.name} holds only 8 bits here, so the picture was reduced")
        elif layout.name != "yuv420p" and not self.encoding.codec:
            kept = "10 bits" if deep else f"its odd size of {width}x{height}"
            notes.append(f"the video keeps {kept} as {layout.name}, which some players and browsers refuse")
        frame.colorspace, frame.color_range = self.colours.matrix, 0  # the result inherits the matrix
        with failing_as(self.path, _CANNOT_ENCODE):
            to_range = 0 if layout.is_rgb else self.colours.range
            return frame.reformat(
                format=layout.name, dst_color_range=to_range, interpolation=ACCURATE, threads=1
            ), notes

    def _layout(self, deep: bool, odd: bool) -> av.VideoFormat:
        encoder = self.encoder
        chroma = ("444", "422", "420") if odd else ("420", "422", "444")
        ten_bits, eight_bits = ([f"yuv{sampling}p{depth}" for sampling in chroma] for depth in ("10le", ""))
        wishes = [*ten_bits, *eight_bits] if deep else [*eight_bits, *ten_bits]
        if encoder.name in _LOSSLESS:
            wishes[:0] = ["gbrp16le", "rgb48be"] * deep + ["rgb24", "bgr0", "gbrp"]
        offered = [layout.name for layout in encoder.video_formats or ()] or wishes
        return av.VideoFormat(next((wish for wish in wishes if wish in offered), offered[0]))

    @contextlib.contextmanager
    def writing(self, partial: Path) -> Iterator["Writer"]:
        options = {"fflags": "+bitexact"} | ({"movflags": "+faststart"} if self._container in ("mp4", "mov") else {})
        with failing_as(self.path, _CANNOT_ENCODE), contextlib.ExitStack() as stack:
            container = av.open(url(partial), "w", self._container, container_options=options)
            stack.callback(_abandon, container)
            source = stack.enter_context(open_input(self.clip.path)) if self.clip else None
            writer = Writer(self, container, source)
            yield writer
            writer.finish()
            container.close()


def _abandon(container: Any) -> None:
    with contextlib.suppress(av.FFmpegError):
        container.close()


class Writer:
    def __init__(self, file: VideoFile, container: Any, source: Any) -> None:
        clip, encoding, encoder = file.clip, file.encoding, file.encoder.name
        self._file, self._container, self._count = file, container, 0
        self._clip = file.timed_by
        self._durations: dict[int, int] = {}
        self.notes: list[str] = []

        rate = encoding.fps or (clip.rate if clip else USUAL_RATE)
        # At a constant rate, the frames still start where the sound does.
        keeps_start = clip and not encoding.fps and container.format.name != "avi"
        self._first = round(clip.times[0] * clip.time_base * rate) if clip and keeps_start else 0
        options = dict(_OPTIONS.get(encoder, {}))
        if encoder.startswith(_WITH_CRF):
            options["crf"] = str(_USUAL_CRF if encoding.crf is None else encoding.crf)
        elif encoding.crf is not None:
            self.notes.append(f"{encoder} has no --crf")
        self._stream = container.add_stream(encoder, rate, options)
        self._stream.codec_context.thread_type = "AUTO"
        self._time_base = self._clip.time_base if self._clip else 1 / rate
        self._stream.time_base = self._stream.codec_context.time_base = self._time_base
        if clip and clip.display_matrix:
            self._stream.set_display_matrix(clip.display_matrix)
        if clip and clip.pixel_aspect:
            self._stream.codec_context.sample_aspect_ratio = clip.pixel_aspect
            if clip.pixel_aspect != 1 and encoder.startswith(("libvpx", "libsvtav1")):
                self.notes.append(
                    f"{encoder} has no place for the pixel aspect ratio, so players will show square pixels"
                )
        self._sound = Sound(source, container, self.notes) if source and not encoding.fps else None
        if source and source.streams.audio and encoding.fps:
            self.notes.append("--fps changes the video's length, so its sound was left out")
        if clip and not (self._clip or encoding.fps) and np.ptp(np.diff(clip.times)) > 1:
            self.notes.append("this format has one frame rate, so the timestamps were evened out")

    def write(self, frame: av.VideoFrame, source_index: int | None) -> None:
        coder, clip = self._stream.codec_context, self._clip
        if not self._count:
            coder.width, coder.height, coder.pix_fmt = frame.width, frame.height, frame.format.name
            tags = self._file.colours._replace(matrix=0, range=2) if frame.format.is_rgb else self._file.colours
            coder.colorspace, coder.color_range, coder.color_primaries, coder.color_trc = tags
        elif (frame.width, frame.height) != (coder.width, coder.height):
            sizes = f"is {frame.width}x{frame.height}, but the first is {coder.width}x{coder.height}"
            raise FileError(self._file.path, f"frame {self._count + 1} {sizes}. Write frames instead of a video")
        index = self._count if source_index is None or not clip else source_index
        start, end = clip.times[index : index + 2] if clip else (self._first + index, self._first + index + 1)
        frame.pts, frame.time_base, self._durations[start] = start, self._time_base, end - start
        self._count += 1
        self._mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._mux(self._stream.encode(None))
        if self._sound:
            self._sound.copy_until(None)

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, 0)
            time = packet.pts * self._time_base
            self._container.mux(packet)
            if self._sound:
                self._sound.copy_until(time)
