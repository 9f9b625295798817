"""What a clip works with."""

from contextlib import AbstractContextManager
from functools import cached_property

from warpcli.io.images import JpegCodec
from warpcli.io.images.picture import Picture, Pixels
from warpcli.io.video.planes import Yuv
from warpcli.ops.engine import Engine, GpuEngine
from warpcli.ops.jit.array import GpuArray
from warpcli.ops.resize import Resize

Frame = Picture | Yuv


class Device:
    """One thread's CPU or GPU, and its account of the output in hand. A frame stays where it is until it is moved."""

    def __init__(self, engine: Engine, *, gpu_codecs: bool = False) -> None:
        self.engine, self._gpu_codecs = engine, gpu_codecs
        self.notes: list[str] = []  # for the summary

    def stage(self, name: str) -> AbstractContextManager[None]:
        return self.engine.stopwatch.stage(name)

    @cached_property
    def jpeg(self) -> JpegCodec | None:
        if not (self._gpu_codecs and isinstance(self.engine, GpuEngine)):
            return None
        from warpcli.ops import nvjpeg

        with self.stage("compile"):
            return nvjpeg.codec(self.engine.ordinal)

    def upload(self, picture: Picture) -> Picture:
        """Ready for a kernel. One with alpha or a palette stays on the host, where NumPy works on those."""
        return (
            picture if picture.alpha or picture.palette is not None else picture.with_pixels(self._up(picture.pixels))
        )

    def upload_planes(self, frame: Yuv) -> Yuv:
        return Yuv(tuple(map(self._up, frame.planes)), frame.format)

    def _up(self, pixels: Pixels) -> Pixels:
        if isinstance(pixels, GpuArray) and not pixels.dense:  # it was turned upright there
            return Resize(*pixels.shape[:2])(self.engine, pixels)
        return self.engine.upload(pixels)

    def download(self, picture: Picture) -> Picture:
        return picture.with_pixels(self.engine.download(picture.pixels))

    def download_planes(self, frame: Yuv) -> Yuv:
        return Yuv(tuple(map(self.engine.download, frame.planes)), frame.format)
