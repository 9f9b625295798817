"""The `warpcli flow` commands, for one frame."""

from dataclasses import dataclass

import numpy as np

from warpcli.errors import FileError
from warpcli.flow import colour, estimate, geometry, metrics
from warpcli.io.flows import FlowFile, FlowOptions, mark_unknown
from warpcli.io.picture import Picture, size_of
from warpcli.ops.warp import Warp
from warpcli.pipeline.frame import Frame, Result, Step


@dataclass(frozen=True)
class FlowStep(Step):
    """A step that reads or writes flows."""

    flows: FlowOptions = FlowOptions()


@dataclass(frozen=True)
class Fitting:
    """`--scale` and `--resize-flow`."""

    scale: float = 1.0
    resize: bool = False

    def apply(self, flow: np.ndarray, name: str, like: np.ndarray, its_name: str) -> np.ndarray:
        height, width = like.shape[:2]
        if flow.shape[:2] != (height, width):
            if not self.resize:
                advice = "Add --resize-flow to resample the flow and its vectors"
                for path, ratio, scale in ((name, 2, 2), (its_name, 0.5, 0.5)):
                    if path.lower().endswith(".flo5") and flow.shape[:2] == (ratio * height, ratio * width):
                        advice = f"Spring's vectors are in frame pixels already, so add --resize-flow --scale {scale}"
                raise FileError(name, f"is {size_of(flow)}, but {its_name} is {size_of(like)}. {advice}")
            flow = geometry.resize(flow, width, height)
        with np.errstate(over="ignore", invalid="ignore"):
            return flow if self.scale == 1 else mark_unknown(flow * np.float32(self.scale))


@dataclass(frozen=True)
class EstimateStep(FlowStep):
    command = "flow estimate"
    preset: estimate.Preset = "medium"

    def __call__(self, frame: Frame) -> Result:
        first, second = (frame.picture(role).without_palette().colours for role in ("source", "second"))
        frame.check_size("second", second, first)
        if max(first.shape[:2]) > estimate.LONGEST_SIDE:
            raise FileError(
                frame.name("source"), f"is {size_of(first)}; the estimator takes no side over {estimate.LONGEST_SIDE}"
            )
        with frame.engine.stopwatch.stage("kernel"):
            a, b = estimate.to_grey(first, second)
            pairs = {role: pair for role, pair in (("output", (a, b)), ("backward", (b, a))) if frame.has(role)}
            return Result(
                {role: FlowFile(estimate.estimate(*pair, self.preset), self.flows) for role, pair in pairs.items()}
            )


@dataclass(frozen=True)
class ShowStep(FlowStep):
    command = "flow show"
    radius: float = 1.0
    legend: bool = False
    arrows: bool = False

    def __call__(self, frame: Frame) -> Result:
        flow = frame.read("source", self.flows.read)
        with frame.engine.stopwatch.stage("kernel"):
            pixels = colour.wheel(flow, self.radius)
            if self.arrows:
                colour.draw_arrows(pixels, flow, self.radius)
            if self.legend:
                colour.draw_legend(pixels, self.radius)
        return Result({"output": Picture(pixels)})


@dataclass(frozen=True)
class LongestStep(FlowStep):
    """The first pass of `flow show`, which finds the scale."""

    command = "flow show"

    def __call__(self, frame: Frame) -> Result:
        sizes = geometry.lengths(frame.read("source", self.flows.read))
        return Result(metrics={"longest": float(np.fmax.reduce(sizes, axis=None, initial=0))})


@dataclass(frozen=True)
class ConvertStep(FlowStep):
    command = "flow convert"
    written: FlowOptions = FlowOptions()

    def __call__(self, frame: Frame) -> Result:
        return Result({"output": FlowFile(frame.read("source", self.flows.read), self.written)})


@dataclass(frozen=True)
class InfoStep(FlowStep):
    command = "flow info"

    def __call__(self, frame: Frame) -> Result:
        flow, name = frame.read("source", self.flows.read_named)
        with frame.engine.stopwatch.stage("kernel"):
            return Result(metrics={"format": name, **metrics.flow_summary(flow)})


@dataclass(frozen=True)
class EvalStep(FlowStep):
    command = "flow eval"
    fitting: Fitting = Fitting()

    def __call__(self, frame: Frame) -> Result:
        ours, truth = (frame.read(role, self.flows.read) for role in ("source", "truth"))
        ours = self.fitting.apply(ours, frame.name("source"), truth, frame.name("truth"))
        with frame.engine.stopwatch.stage("kernel"):
            scores, errors = metrics.flow_errors(ours, truth)
            result = Result({"output": Picture(colour.error_map(errors))} if frame.has("output") else {}, scores)
        if not scores["valid_pixels"]:
            result.notes.append(f"{frame.name('truth')} and its estimate share no valid pixel, so there is no score")
        elif missing := np.count_nonzero(geometry.known(truth) & ~geometry.known(ours)):
            result.notes.append(
                f"{frame.name('source')} lacks {missing:,} vectors that the truth has; they are not scored"
            )
        return result


@dataclass(frozen=True)
class OcclusionStep(FlowStep):
    command = "flow occlusion"

    def __call__(self, frame: Frame) -> Result:
        forward, backward = (frame.read(role, self.flows.read) for role in ("source", "backward"))
        frame.check_size("backward", backward, forward)
        hidden = geometry.occluded(forward, Warp(border="edge")(frame.engine, backward, forward))
        return Result({"output": Picture.mask(hidden)}, {"occluded_percent": 100 * float(hidden.mean())})
