"""`warpcli warp`."""

from typing import Annotated

import typer

from warpcli.cli.builder import JobBuilder
from warpcli.cli.options import FlowFitting, FlowReading, JobOptions, with_options
from warpcli.clips import Clip, pairing
from warpcli.clips.flow_pairing import Pairing
from warpcli.clips.flow_reading import Fitted, Unoccluded
from warpcli.clips.warp import ValidMask, Warped, WarpScores
from warpcli.ops.warp import Border, Interpolation
from warpcli.run.outputs import Output


@with_options
def command(
    source: Annotated[
        str,
        typer.Argument(help="What to sample: a frame, a folder, a quoted glob, a pattern, a video, or - for stdin."),
    ],
    flow: Annotated[str, typer.Argument(help="The flow or flows, in pixels, u to the right and v down.")],
    *,
    border: Annotated[Border, typer.Option(help="What lies outside the frame.")] = "blank",
    interpolation: Annotated[
        Interpolation | None, typer.Option(help="Bilinear by default, but nearest for a palette's labels.")
    ] = None,
    sizing: FlowFitting,
    splat: Annotated[
        bool, typer.Option("--splat", help="Warp forward instead: carry frame A along its flow to B, leaving holes.")
    ] = False,
    occlusion: Annotated[
        str | None,
        typer.Option(metavar="MASK", help="Blank frame A's pixels where this is white, and do not score them."),
    ] = None,
    mask: Annotated[
        str | None, typer.Option(metavar="OUT", help="Also write a mask: 255 where the output is valid.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="FRAME", help="Score the output against this: frame A, or B for a splat.")
    ] = None,
    pair: Annotated[
        Pairing | None, typer.Option(help="Which frame a flow samples; by default, the names and counts decide.")
    ] = None,
    reading: FlowReading,
    options: JobOptions,
) -> None:
    """Warp frames by optical flow. The flow from frame A to frame B warps B into A.

    Example: warpcli warp frame11.png flow10.flo --target frame10.png
    """
    if splat and (border != "blank" or interpolation == "bicubic"):
        problem = "is bilinear or nearest, not bicubic" if interpolation == "bicubic" else "has no --border"
        raise typer.BadParameter(f"a splat {problem}", param_hint="--splat")
    builder = JobBuilder(
        "warp",
        options,
        {"source": source, "flow": flow, "occlusion": occlusion, "target": target},
        output=Output(options.output, "warped"),
        mask=Output(mask, "mask", ".png") if mask else None,
    )
    sources = builder.source()
    frames, flows = pairing.pair(sources, builder.flows("flow", reading.flow_options), pair, forward=splat)
    fitted = Fitted(flows, frames, sizing.fitting)
    motion: Clip = fitted
    occlusions = targets = scores = None
    if occlusion:  # it lies on frame A, which is a splat's source
        by_origin = splat and sources.timeline.form != "file"
        occlusions = pairing.match(builder.pictures("occlusion"), frames, by_origin=by_origin)
        motion = Unoccluded(fitted, occlusions)
    warped = Warped(frames, motion, border, interpolation, splat)
    if target:
        targets = pairing.match(builder.pictures("target"), frames, offset="warn")
        scores = WarpScores(frames, motion, warped, targets)
        if targets.origin(0) == frames.origin(0):
            builder.notes.append(
                f"{frames.name(0)} is both the source and its target. The target is the flow's other frame"
            )
    inputs = {"source": frames, "flow": flows, "occlusion": occlusions, "target": targets}
    builder.run(inputs, scores, output=warped, mask=ValidMask(frames, motion, warped))
