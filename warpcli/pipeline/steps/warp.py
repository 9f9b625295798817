"""`warpcli warp`, for one frame."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from warpcli.errors import FileError
from warpcli.flow import geometry
from warpcli.flow.metrics import psnr
from warpcli.io.picture import Picture, quantise, white
from warpcli.ops.splat import Splat
from warpcli.ops.warp import Warp
from warpcli.pipeline.frame import Frame, Result
from warpcli.pipeline.steps.flow import Fitting, FlowStep

# The frames are tried the other way round when the warp gains less than this, and blamed if that gains more.
_CLEAR_GAIN_DB = 2.0

Resampler = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class WarpStep(FlowStep):
    command = "warp"
    border: str = "blank"
    interpolation: str | None = None  # nearest for a palette, whose indices may be labels, and otherwise bilinear
    fitting: Fitting = Fitting()
    splat: bool = False

    def __call__(self, frame: Frame) -> Result:
        source = frame.picture("source")
        flow = self._flow(frame, source.pixels)
        warped = self._warp(frame, source, flow)
        result = Result({"output": warped})
        if not (frame.has("mask") or frame.has("target")):
            return result
        if self.splat:
            filled = self._resampler(frame, source, flow)(np.ones(flow.shape[:2], np.uint8)) > 0
        if frame.has("mask"):
            result.outputs["mask"] = Picture.mask(
                filled if self.splat else geometry.lands_inside(flow, overhang=self.border == "blank")
            )
        if frame.has("target"):
            self._score(frame, source, warped, flow, filled if self.splat else geometry.lands_inside(flow), result)
        return result

    def _flow(self, frame: Frame, pixels: np.ndarray) -> np.ndarray:
        flow = self.fitting.apply(frame.read("flow", self.flows.read), frame.name("flow"), pixels, frame.name("source"))
        if frame.has("occlusion"):
            mask = frame.picture("occlusion").without_palette().colours.max(axis=2)
            frame.check_size("occlusion", mask, pixels)
            # Half of its own white, which is 1 in some masks and 255 in others.
            flow = np.where(mask[..., None] > mask.max() / 2, np.float32(np.nan), flow)
        return flow

    def _interpolation(self, picture: Picture) -> str:
        return self.interpolation or ("bilinear" if picture.palette is None else "nearest")

    def _resampler(self, frame: Frame, picture: Picture, flow: np.ndarray) -> Resampler:
        interpolation = self._interpolation(picture)
        if self.splat and interpolation == "nearest":
            return partial(geometry.carry_nearest, flow=flow)
        return partial(Splat() if self.splat else Warp(interpolation, self.border), frame.engine, flow=flow)

    def _warp(self, frame: Frame, picture: Picture, flow: np.ndarray) -> Picture:
        resample = self._resampler(frame, picture, flow)
        if self._interpolation(picture) == "nearest":
            return picture.with_pixels(resample(picture.pixels))
        picture = picture.without_palette()
        if picture.alpha and not picture.premultiplied and (self.border == "zeros" or not _opaque(picture.pixels)):
            return picture.with_pixels(_weighted_by_alpha(resample, picture.pixels))
        return picture.with_pixels(resample(picture.pixels))

    def _score(
        self, frame: Frame, source: Picture, warped: Picture, flow: np.ndarray, valid: np.ndarray, result: Result
    ) -> None:
        target = frame.picture("target")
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
                    f"The flow from frame A to frame B {'splats A onto B' if self.splat else 'warps B into A'}"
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
