"""`warpcli flow`: the commands that make files."""

from typing import Annotated, Literal

import typer

from warpcli.cli import flow_reports
from warpcli.cli.job import check_job, finder, run_job, survey
from warpcli.cli.options import (
    FileOptions,
    FlowFormatOption,
    FlowReading,
    Flows,
    JobOptions,
    VideoOptions,
    check_finite,
    with_options,
)
from warpcli.flow.estimate import Preset
from warpcli.io import flows
from warpcli.io.flows import FlowFormat, FlowOptions
from warpcli.io.sequences import FLOWS, FRAMES
from warpcli.pipeline.outputs import Output
from warpcli.pipeline.plan import Plan
from warpcli.pipeline.steps import flow as steps

command = typer.Typer(
    no_args_is_help=True,
    help="Estimate, show, convert, inspect and score flows.\n\nExample: warpcli flow estimate a.png b.png -o ab.flo",
)

Container = Annotated[
    Literal["flo", "png", "pfm", "npy", "npz", "flo5", "exr"],
    typer.Option("--to", help="The format of files that -o does not name, as in a folder."),
]


def _flow_output(name: str | None, tag: str, to: str, named_after: str | None = None) -> Output:
    return Output(name, tag, f".{to}", flows.SUFFIXES, may_be_video=False, named_after=named_after)


@command.command(no_args_is_help=True)
@with_options
def estimate(
    source: Annotated[
        str, typer.Argument(help="Frame A; or a folder, a glob, a pattern or a video, for each frame to the next.")
    ],
    second: Annotated[str | None, typer.Argument(help="Frame B.")] = None,
    *,
    preset: Annotated[Preset, typer.Option(help="Speed against accuracy.")] = "medium",
    backward: Annotated[str | None, typer.Option(metavar="OUT", help="Also write the flow from B to A.")] = None,
    to: Container = "flo",
    flow_format: FlowFormatOption = None,
    job: FileOptions,
) -> None:
    """Estimate the flow from frame A to frame B, with OpenCV's DIS.

    Example: warpcli flow estimate clip.mp4 -o flows --backward back
    """
    outputs = {"output": _flow_output(job.output, "flow", to)}
    if backward:  # it lies on the later frame
        outputs["backward"] = _flow_output(backward, "backward", to, None if second else "second")
    find = finder(source, outputs, job)
    frames = find(source, FRAMES)
    plan = (
        Plan.each(frames).attach("second", find(second, FRAMES), offset="accept")
        if second
        else Plan.consecutive(frames)
    )
    run_job(plan, steps.EstimateStep(FlowOptions(flow_format), preset), outputs, job)


@command.command(no_args_is_help=True)
@with_options
def show(
    flow: Flows,
    *,
    max_flow: Annotated[
        float | None,
        typer.Option(
            min=1e-6, callback=check_finite, metavar="PIXELS", help="Full colour; by default the job's longest vector."
        ),
    ] = None,
    legend: Annotated[bool, typer.Option("--legend", help="Draw the wheel and its scale in a corner.")] = False,
    arrows: Annotated[bool, typer.Option("--arrows", help="Draw a grid of arrows over the colours.")] = False,
    reading: FlowReading,
    job: VideoOptions,
) -> None:
    """Draw flows with the Middlebury colour wheel, on one scale, as pictures or a video.

    Example: warpcli flow show flows -o flows.mp4 --legend
    """
    outputs = {"output": Output(job.output, "colour", ".png")}
    plan = Plan.each(finder(flow, outputs, job)(flow, FLOWS))
    if max_flow is None:
        check_job(plan, steps.ShowStep(), outputs, job)
        max_flow = max((row["longest"] for row in survey(plan, steps.LongestStep(reading.options), job)), default=0)
    run_job(plan, steps.ShowStep(reading.options, max_flow, legend, arrows), outputs, job)


@command.command(no_args_is_help=True)
@with_options
def convert(
    flow: Flows,
    out: Annotated[str | None, typer.Argument(help="The same as -o.")] = None,
    *,
    to: Container = "flo",
    to_format: Annotated[
        FlowFormat | None, typer.Option(help="How a PNG is written; by default, as --flow-format.")
    ] = None,
    reading: FlowReading,
    job: FileOptions,
) -> None:
    """Write flows in another format. Unknown vectors stay unknown, and one that does not fit is an error.

    Example: warpcli flow convert flow.flo -o flow.png --to-format dsec
    """
    if out and job.output:
        raise typer.BadParameter("give the output once, after the flow or with -o")
    outputs = {"output": _flow_output(out or job.output, "converted", to)}
    step = steps.ConvertStep(reading.options, FlowOptions(to_format or reading.flow_format))
    run_job(Plan.each(finder(flow, outputs, job)(flow, FLOWS)), step, outputs, job)


command.command(no_args_is_help=True)(flow_reports.info)
command.command("eval", no_args_is_help=True)(flow_reports.evaluate)


@command.command(no_args_is_help=True)
@with_options
def occlusion(
    forward: Annotated[str, typer.Argument(help="The flow or flows from frame A to frame B.")],
    backward: Annotated[str, typer.Argument(help="Those from B to A.")],
    *,
    reading: FlowReading,
    job: JobOptions,
) -> None:
    """Mask the pixels of frame A that frame B does not show: 255 where the two flows disagree.

    Example: warpcli flow occlusion ab.flo ba.flo -o occluded.png
    """
    outputs = {"output": Output(job.output, "occlusion", ".png")}
    find = finder(forward, outputs, job)
    # A backward flow may be named after the later frame.
    plan = Plan.each(find(forward, FLOWS)).attach("backward", find(backward, FLOWS), offset="accept")
    run_job(plan, steps.OcclusionStep(reading.options), outputs, job)
