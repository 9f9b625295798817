"""Animated GIF, APNG and WebP, read as videos. Nothing heavy is imported until a file is known to be one."""

import importlib
import os
import re
from collections.abc import Generator
from fractions import Fraction
from itertools import accumulate, count
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from warpcli.io.files import CHANGED, FormatError, check_size, naming, read_file
from warpcli.io.images import exif
from warpcli.io.images.libraries import pillow_metadata
from warpcli.io.images.metadata import Metadata
from warpcli.io.libraries import check_plausible, damaged, decoding
from warpcli.io.video import Colours, Video
from warpcli.io.video.clock import Clock
from warpcli.io.video.labels import Labels
from warpcli.io.video.light import Light
from warpcli.io.video.trail import Trail

if TYPE_CHECKING:
    from av import VideoFrame
    from PIL.ImageFile import ImageFile

_MAGIC = {"GIF": rb"GIF8[79]a", "PNG": rb"\x89PNG", "WebP": rb"RIFF....WEBPVP8X"}
_ENDINGS = {"GIF": b"\0;", "PNG": b"IEND"}
_TAIL_BYTES = 256  # some programs leave a few bytes after the ending
_ROOMY_PIXELS = 1 << 24  # small frames may lie on a canvas of up to this size, which takes no bytes
_MOST_PIXELS_PER_BYTE = 100_000  # of all frames together, each of which may change only one pixel
_TICK = Fraction(1, 90_000)
# Browsers show a frame that claims to last 10 ms or less for 100 ms, and files are made to suit them.
_TOO_SHORT, _USUAL = Fraction(1, 100), Fraction(1, 10)

Frames = Generator[tuple[np.ndarray, Fraction], None, None]  # each in RGBA, with the seconds that it lasts


def probe(path: str, max_pixels: int) -> Video | None:
    """None for a file with a single picture, or of another format."""
    if not Path(path).is_file():  # a pipe can be read only once
        return None
    with naming(path), Path(path).open("rb") as file:
        if not (kind := _kind(file)) or not (image := _animation(file, kind)):
            return None
        file.seek(max(os.fstat(file.fileno()).st_size - _TAIL_BYTES, 0))
        if _ENDINGS.get(kind, b"") not in file.read():
            raise damaged(kind, "its end is missing")
        tags = _metadata(path, image)
        return _describe(path, _frames(path, max_pixels), exif.once_turned(tags, exif.asked_turn(tags)))


class Reader:
    """Each frame is drawn over those before it, so the only way back is to start again."""

    def __init__(self, video: Video, max_pixels: int) -> None:
        self._video, self._max_pixels = video, max_pixels
        self._frames, self._next = _frames(video.path, max_pixels), 0
        self._trail = Trail[np.ndarray]()

    def read(self, index: int) -> "VideoFrame":
        from av import VideoFrame

        from warpcli.io.video.frames import RGB_FORMATS

        if (pixels := self._trail.get(index)) is None:
            pixels = self._draw(index)
        frame = VideoFrame.from_ndarray(pixels, RGB_FORMATS[True][pixels.itemsize > 1])
        return frame.reformat(format=self._video.pixel_format, threads=1)

    def close(self) -> None:
        self._trail.clear()
        self._frames.close()

    def _draw(self, index: int) -> np.ndarray:
        self._trail.clear()
        if goes_back := index < self._next:
            self._frames.close()
            self._frames, self._next = _frames(self._video.path, self._max_pixels), 0
        with naming(self._video.path):
            for pixels, _ in self._frames:
                if goes_back:
                    self._trail.add(self._next, pixels, pixels.nbytes)
                self._next += 1
                if self._next > index:
                    return pixels
            raise FormatError(CHANGED)


def _kind(file: BinaryIO) -> str | None:
    head = file.read(16)
    return next((kind for kind, magic in _MAGIC.items() if re.match(magic, head, re.DOTALL)), None)


def _open(file: BinaryIO, kind: str) -> "ImageFile":
    """`Image.open` would apply Pillow's process-wide size limit instead of ours."""
    file.seek(0)
    name = {"GIF": "Gif", "PNG": "Png", "WebP": "WebP"}[kind]
    return getattr(importlib.import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")(file)


def _animation(file: BinaryIO, kind: str) -> "ImageFile | None":
    try:
        with decoding(kind):
            return image if getattr(image := _open(file, kind), "is_animated", False) else None
    except FormatError:  # the picture's own reader will say what is wrong with it
        return None


def _metadata(path: str, image: "ImageFile") -> Metadata:
    if image.format != "PNG":
        return pillow_metadata(image.info)
    from warpcli.io.images import png

    return png.metadata_of(read_file(path))


def _describe(path: str, frames: Frames, still: Metadata) -> Video:
    """Most animations use transparency only to leave pixels as they were, so the frames must tell if there is alpha."""
    from warpcli.io.video.frames import RGB_FORMATS

    durations, alpha = [], False
    for frame, seconds in frames:
        durations.append(round((seconds if seconds > _TOO_SHORT else _USUAL) / _TICK))
        if (pixels := len(durations) * frame[..., 0].size) > 4 * _ROOMY_PIXELS:
            check_plausible("animation", pixels, Path(path).stat().st_size, _MOST_PIXELS_PER_BYTE)
        alpha = alpha or bool(np.invert(frame[..., 3]).any())
    if not durations:
        raise FormatError("has no frames")
    return Video(
        path=path,
        size=(frame.shape[1], frame.shape[0]),
        pixel_format=RGB_FORMATS[alpha][frame.itemsize > 1],
        chroma_location="left",
        times=[0, *accumulate(durations)],
        key_frames=[],
        time_base=_TICK,
        rate=(len(durations) / (sum(durations) * _TICK)).limit_denominator(1001),
        colours=Colours(),
        clock=Clock(),
        light=Light(),
        labels=Labels(),
        still=still,
    )


def _frames(path: str, max_pixels: int) -> Frames:
    with Path(path).open("rb") as file:
        kind = _kind(file) or "GIF"
        with decoding(kind):
            image = _open(file, kind)
        check_size(*image.size, max_pixels)
        if (pixels := image.width * image.height) > _ROOMY_PIXELS:
            check_plausible(kind, pixels // 8, os.fstat(file.fileno()).st_size)
        orientation = exif.asked_turn(_metadata(path, image))
        for frame, seconds in _from_ffmpeg(path, max_pixels) if kind == "PNG" else _from_pillow(kind, image):
            yield exif.turn(frame, orientation), seconds


def _from_pillow(kind: str, image: Any) -> Frames:
    size = image.size
    with decoding(kind):
        for index in count():
            try:
                image.seek(index)
            except EOFError:
                return
            if image.size != size:
                raise damaged(kind, f"frame {index + 1} lies outside the picture")
            yield np.asarray(image.convert("RGBA")), Fraction(image.info.get("duration", 0)) / 1000


def _from_ffmpeg(path: str, max_pixels: int) -> Frames:
    """Pillow would reduce an APNG of 16 bits, and it blends half-clear frames wrongly."""
    from warpcli.io.images import png
    from warpcli.io.video.frames import RGB_FORMATS, is_deep
    from warpcli.io.video.pyav import picture_stream

    is_narrow = png.has_narrow_range(read_file(path))
    with picture_stream(path, max_pixels) as stream:
        for frame in stream.container.decode(stream):
            pixels = frame.reformat(format=RGB_FORMATS[True][is_deep(frame.format)], threads=1).to_ndarray()
            if is_narrow:
                pixels = np.dstack([png.with_full_range(pixels[..., :3]), pixels[..., 3]])
            yield pixels, frame.duration * stream.time_base
