"""`warpcli warp`."""

from typing import Annotated

import typer

from warpcli.cli.job import finder, run_job
from warpcli.cli.options import FlowFitting, FlowReading, JobOptions, with_options
from warpcli.io.sequences import FLOWS, FRAMES
from warpcli.ops.warp import Border, Interpolation
from warpcli.pipeline.outputs import Output
from warpcli.pipeline.pairing import Pairing
from warpcli.pipeline.plan import Plan
from warpcli.pipeline.steps.warp import WarpStep


@with_options
def command(
    source: Annotated[
        str, typer.Argument(help="What to sample: a frame, a folder, a quoted glob, a pattern or a video.")
    ],
    flow: Annotated[str, typer.Argument(help="The flow or flows, in pixels, u to the right and v down.")],
    *,
    border: Annotated[Border, typer.Option(help="What lies outside the frame.")] = "blank",
    interpolation: Annotated[
        Interpolation | None, typer.Option(help="Bilinear by default, but nearest for a palette's labels.")
    ] = None,
    fitting: FlowFitting,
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
    job: JobOptions,
) -> None:
    """Warp frames by optical flow. The flow from frame A to frame B warps B into A.

    Example: warpcli warp frame11.png flow10.flo --target frame10.png
    """
    if splat and (border != "blank" or interpolation == "bicubic"):
        raise typer.BadParameter("a splat has no --border, and is bilinear or nearest", param_hint="--splat")
    outputs = {"output": Output(job.output, "warped")} | ({"mask": Output(mask, "mask", ".png")} if mask else {})
    find = finder(source, outputs, job)
    plan = Plan.paired(find(source, FRAMES), find(flow, FLOWS), pair, forward=splat)
    if occlusion:
        plan.attach(
            "occlusion",
            find(occlusion, FRAMES),
            named_after="source" if splat and plan.listings["source"].form != "file" else None,
        )
    if target:
        plan.attach("target", find(target, FRAMES), offset="warn")
        if (first := plan.tasks[0].inputs)["target"] == first["source"]:
            plan.notes.append(
                f"{first['source']} is both the source and its target. The target is the flow's other frame"
            )
    run_job(plan, WarpStep(reading.options, border, interpolation, fitting.options, splat), outputs, job)
