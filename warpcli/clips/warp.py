"""The clips of `warpcli warp`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.colour import check_sizes, on_host
from warpcli.clips.device import Device, Frame
from warpcli.clips.flow_reading import Flow
from warpcli.errors import FileError
from warpcli.flow import geometry
from warpcli.flow.metrics import psnr
from warpcli.io.images.picture import Layer, Picture, Pixels, quantise, white
from warpcli.io.video.planes import PlaneFormat, Yuv
from warpcli.ops.splatting import Splat
from warpcli.ops.warp import Warp

# The frames are tried the other way round when the warp gains less than this, and blamed if that gains more.
_CLEAR_GAIN_DB = 2.0
_FEW_LEVELS = 32


@dataclass(frozen=True)
class Resampler:
    device: Device
    flow: Flow
    interpolation: str
    border: str
    splat: bool

    def array(self, pixels: Pixels, levels: tuple[int, int] | None = None) -> Pixels:
        """`levels` are the black and the highest sample of a plane of video."""
        engine = self.device.engine
        if not self.splat:
            return Warp(self.interpolation, self.border, levels)(engine, pixels, self.flow.on(self.device))
        if levels:
            return np.where(self.filled(), engine.download(self.array(pixels)), pixels.dtype.type(levels[0]))
        return Splat("nearest" if self.interpolation == "nearest" else "average")(
            engine, pixels, self.flow.on(self.device)
        )

    def filled(self) -> np.ndarray:
        """Where a splat leaves no hole."""
        size = self.flow.unmarked.shape[:2]
        return self.flow.derive(("filled", self.interpolation), lambda: self.array(np.ones(size, np.uint8)) > 0)

    def frame(self, frame: Frame) -> Frame:
        if isinstance(frame, Yuv):
            return self._planes(frame)
        picture = replace(frame, layers=tuple(map(self._layer, frame.layers))) if frame.layers else frame
        if self.interpolation != "nearest":
            picture = picture.without_palette()
            dtype = picture.pixels.dtype
            if picture.alpha and not picture.premultiplied and self._may_bleed(picture.pixels[..., -1], white(dtype)):
                return picture.with_pixels(quantise(self._weighted_by_alpha(picture.pixels), dtype))
        return picture.with_pixels(self.array(self.device.upload(picture).pixels))

    def _layer(self, layer: Layer) -> Layer:
        """A depth may be infinite, and blending with that gives no number, so there the nearest value is taken."""
        nearest = replace(self, interpolation="nearest")
        if layer.is_label:
            return layer.moved(nearest._on_host)
        blended = self._on_host(layer.pixels)
        if blended.dtype.kind == "f" and (broken := np.isnan(blended)).any():
            blended = np.where(broken, nearest._on_host(layer.pixels), blended)
        return layer._replace(pixels=blended)

    def _on_host(self, pixels: np.ndarray) -> np.ndarray:
        return self.device.engine.download(self.array(pixels))

    def _planes(self, frame: Yuv) -> Yuv:
        form = frame.format
        with self.device.stage("kernel"):
            chroma = replace(self, flow=self.flow.at_sites(form.steps, form.sites))
        if frame.alpha and self.interpolation != "nearest" and self._may_bleed(frame.planes[3], form.top):
            y, u, v, alpha = frame.planes
            y, moved = self._weighted_planes(form, form.black[:1], y, alpha)
            u, v, _ = chroma._weighted_planes(form, form.black[1:], u, v, _block_maxima(alpha, form.steps))
            return Yuv((y, u, v, moved), form)
        planes = self.device.upload_planes(frame).planes
        each = zip((self, chroma, chroma, self), planes, (*form.black, 0), strict=False)
        return Yuv(tuple(resampler.array(plane, (black, form.top)) for resampler, plane, black in each), form)

    def _may_bleed(self, alpha: np.ndarray, opaque: int) -> bool:
        return self.border == "zeros" or alpha.min() != opaque

    def _weighted_planes(self, form: PlaneFormat, blacks: Sequence[int], *planes: np.ndarray) -> list[np.ndarray]:
        """The last is alpha."""
        zero = np.array([*blacks, 0], np.int32)
        values = (self._weighted_by_alpha(np.dstack(planes) - zero) + zero.astype(np.float32)).clip(0, form.top)
        return [quantise(values[..., c], planes[0].dtype) for c in range(len(planes))]

    def _weighted_by_alpha(self, pixels: np.ndarray) -> np.ndarray:
        """Resamples straight alpha to floats. The colour of a clear pixel must not bleed into a visible one."""
        # A trace of weight keeps the colours where everything is transparent.
        trace = 2.0**-24 if pixels.dtype.kind == "f" else 2.0**-10
        values: np.ndarray = pixels.astype(np.float64 if pixels.dtype.kind == "f" else np.float32)
        values[..., -1] += trace
        values[..., :-1] *= values[..., -1:]
        values = self.array(values)
        weight = values[..., -1:]
        np.divide(values[..., :-1], weight, out=values[..., :-1], where=weight != 0)
        values[..., -1:] = np.maximum(weight - trace, 0)
        return values


def _block_maxima(plane: np.ndarray, steps: tuple[int, int]) -> np.ndarray:
    """A chroma sample shows as much as the most opaque of its pixels does."""
    for axis, step in enumerate(steps[::-1]):
        plane = np.maximum.reduceat(plane, range(0, plane.shape[axis], step), axis) if step > 1 else plane
    return plane


@dataclass(eq=False)
class Warped(Clip):
    source: Clip
    flow: Clip
    border: str = "blank"
    interpolation: str | None = None  # nearest for a palette, whose indices may be labels, and otherwise bilinear
    splat: bool = False

    @property
    def kernel_ns(self) -> float:  # type: ignore[override]
        return 30 if self.splat or self.interpolation == "bicubic" else 4

    def make(self, n: int, device: Device, frame: Frame, flow: Flow) -> Frame:
        if not self.interpolation and _looks_like_labels(frame):
            device.notes.append("this grey picture has few levels. If they are labels, give --interpolation nearest")
        return self.resampler(device, frame, flow).frame(frame)

    def resampler(self, device: Device, frame: Frame, flow: Flow) -> Resampler:
        usual = "nearest" if isinstance(frame, Picture) and frame.palette is not None else "bilinear"
        return Resampler(device, flow, self.interpolation or usual, self.border, self.splat)


def _looks_like_labels(frame: Frame) -> bool:
    """A few rows are enough to tell that a photo is not a label map."""
    if not (isinstance(frame, Picture) and frame.channels == 1 and frame.palette is None):
        return False
    pixels = frame.pixels
    if not (isinstance(pixels, np.ndarray) and pixels.dtype.kind == "u"):
        return False
    if _levels(pixels[:: len(pixels) // 8 + 1]) > _FEW_LEVELS:
        return False
    return 1 < _levels(pixels) <= min(_FEW_LEVELS, pixels.size // 4)


def _levels(pixels: np.ndarray) -> int:
    """Only the values where a run starts are counted, since a label map has few of those."""
    flat = pixels.ravel()
    return int(np.count_nonzero(np.bincount(np.append(flat[0], flat[1:][flat[1:] != flat[:-1]]))))


@dataclass(eq=False)
class ValidMask(Clip):
    """255 where a vector is known and lands in the frame or, for a splat, where something landed."""

    source: Clip
    flow: Clip
    warped: Warped

    def needs(self, n: int) -> list[tuple[Clip, int]]:
        return [(self.source, n), (self.flow, n)]

    def make(self, n: int, device: Device, frame: Frame, flow: Flow) -> Picture:
        if self.warped.splat:
            return Picture.mask(self.warped.resampler(device, frame, flow).filled())
        return Picture.mask(geometry.lands_inside(flow.vectors, overhang=self.warped.border == "blank"))


@dataclass(eq=False)
class WarpScores(Clip):
    """The PSNR against a target, before and after the warp."""

    source: Clip
    flow: Clip
    warped: Warped
    target: Clip

    def make(self, n: int, device: Device, frame: Frame, flow: Flow, warped: Frame, target: Frame) -> dict[str, Any]:
        source, wanted, splat = on_host(device, frame).colours, on_host(device, target).colours, self.warped.splat
        check_sizes(n, self.target, wanted, self.source, source)
        if wanted.shape != source.shape:
            problem = f"has {wanted.shape[2]} colour channels, but {self.source.name(n)} has {source.shape[2]}"
            raise FileError(self.target.name(n), f"{problem}. They must match")
        valid = self.warped.resampler(device, frame, flow).filled() if splat else geometry.lands_inside(flow.vectors)
        before, after = psnr(source, wanted, valid), psnr(on_host(device, warped).colours, wanted, valid)
        if before is None or after is None:
            device.notes.append("no known vector lands inside the frame, so there is nothing to score")
        elif after < before + _CLEAR_GAIN_DB:
            swapped = psnr(on_host(device, self.warped.make(n, device, target, flow)).colours, source, valid)
            if swapped is not None and swapped > max(before, after) + _CLEAR_GAIN_DB:
                device.notes.append(
                    f"the frames look swapped: warping {self.target.name(n)} instead scores {swapped:.2f} dB. "
                    f"The flow from frame A to frame B {'splats A onto B' if splat else 'warps B into A'}"
                )
        return {"psnr_before_db": before, "psnr_after_db": after}
