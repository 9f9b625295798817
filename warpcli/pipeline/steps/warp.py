"""`warpcli warp`, for one frame."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from warpcli.errors import FileError
from warpcli.flow import geometry
from warpcli.flow.metrics import psnr
from warpcli.io.flows import read_flow
from warpcli.io.picture import Picture, quantise, white
from warpcli.ops.warp import Warp
from warpcli.pipeline.frame import Frame, Result, Step

# The frames are tried the other way round when the warp gains less than this, and blamed if that gains more.
_CLEAR_GAIN_DB = 2.0

Resampler = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class WarpStep(Step):
    command = "warp"
    border: str = "blank"
    interpolation: str | None = None  # nearest for a palette, whose indices may be labels, and otherwise bilinear
    scale: float = 1.0
    resize_flow: bool = False

    def __call__(self, frame: Frame) -> Result:
        source = frame.picture("source")
        flow = self._flow(frame, source.pixels)
        warped = self._warp(frame, source, flow)
        result = Result({"output": warped})
        if frame.has("mask"):
            valid = geometry.lands_inside(flow, overhang=self.border == "blank")
            result.outputs["mask"] = Picture(valid.astype(np.uint8) * 255)
        if frame.has("target"):
            self._score(frame, source, warped, flow, result)
        return result

    def _flow(self, frame: Frame, pixels: np.ndarray) -> np.ndarray:
        flow = frame.read("flow", read_flow)
        if self.resize_flow and flow.shape[:2] != pixels.shape[:2]:
            flow = geometry.resize(flow, pixels.shape[1], pixels.shape[0])
        frame.check_size("flow", flow, pixels, "Add --resize-flow to resample the flow and its vectors")
        with np.errstate(over="ignore", invalid="ignore"):
            return flow if self.scale == 1 else flow * np.float32(self.scale)

    def _warp(self, frame: Frame, picture: Picture, flow: np.ndarray) -> Picture:
        interpolation = self.interpolation or ("bilinear" if picture.palette is None else "nearest")
        resample = partial(Warp(interpolation, self.border), frame.engine, flow=flow)
        if interpolation == "nearest":
            return picture.with_pixels(resample(picture.pixels))
        picture = picture.without_palette()
        if picture.alpha and not picture.premultiplied and (self.border == "zeros" or not _opaque(picture.pixels)):
            return picture.with_pixels(_weighted_by_alpha(resample, picture.pixels))
        return picture.with_pixels(resample(picture.pixels))

    def _score(self, frame: Frame, source: Picture, warped: Picture, flow: np.ndarray, result: Result) -> None:
        target, valid = frame.picture("target"), geometry.lands_inside(flow)
        frame.check_size("target", target.pixels, source.pixels)

        def score(first: Picture, second: Picture) -> float | None:
            a, b = first.without_palette().colours, second.without_palette().colours
            if a.shape != b.shape:
                problem = f"has {b.shape[2]} colour channels, but {frame.name('source')} has {a.shape[2]}"
                raise FileError(frame.name("target"), f"{problem}. They must match")
            return psnr(a, b, valid)

        before, after = score(source, target), score(warped, target)
        result.metrics |= {"psnr_before_db": before, "psnr_after_db": after}
        if before is None or after is None:
            result.notes.append("no known vector lands inside the frame, so there is nothing to score")
        elif after < before + _CLEAR_GAIN_DB:
            swapped = score(self._warp(frame, target, flow), source)
            if swapped is not None and swapped > max(before, after) + _CLEAR_GAIN_DB:
                result.notes.append(
                    f"the frames look swapped: warping {frame.name('target')} instead scores {swapped:.2f} dB. "
                    "The flow from frame A to frame B warps B into A"
                )


def _opaque(pixels: np.ndarray) -> bool:
    return bool(pixels[..., -1].min() == white(pixels.dtype))


def _weighted_by_alpha(resample: Resampler, pixels: np.ndarray) -> np.ndarray:
    """Resamples straight alpha so that the colour of a transparent pixel does not bleed into a visible one."""
    # A trace of weight keeps the colours where everything is transparent.
    trace = 2.0**-10 if pixels.dtype.kind == "u" else 2.0**-24
    values: np.ndarray = pixels.astype(np.float32 if pixels.dtype.kind == "u" else np.float64)
    values[..., -1] += trace
    values[..., :-1] *= values[..., -1:]
    values = resample(values)
    weight = values[..., -1:]
    np.divide(values[..., :-1], weight, out=values[..., :-1], where=weight != 0)
    values[..., -1:] = np.maximum(weight - trace, 0)
    return quantise(values, pixels.dtype)
