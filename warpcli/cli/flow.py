"""`warpcli flow`: the commands that make files."""

from typing import Annotated, Literal

import typer

from warpcli.cli import flow_consistency, flow_reports
from warpcli.cli.builder import JobBuilder
from warpcli.cli.options import (
    DeviceFileOptions,
    FileOptions,
    FlowFormatOption,
    FlowReading,
    Flows,
    JobOptions,
    VideoOptions,
    check_finite,
    with_options,
)
from warpcli.clips import Clip
from warpcli.clips import flow as clips
from warpcli.clips.estimation import EstimatedFiles, Estimates
from warpcli.clips.pairing import consecutive, doubt_order, match, match_each, refuse_gaps, whole
from warpcli.flow.estimation import Preset
from warpcli.io import flows
from warpcli.io.flows import FlowFormat, FlowOptions
from warpcli.run.outputs import Output

command = typer.Typer(
    no_args_is_help=True,
    help="Estimate, show, convert, chain and score flows.\n\nExample: warpcli flow estimate a.png b.png -o ab.flo",
    context_settings={"token_normalize_func": lambda word: word.removeprefix(".")},  # --to .png
)

Container = Annotated[
    Literal["flo", "png", "pfm", "npy", "npz", "flo5", "exr", "h5", "mat", "tif"],
    typer.Option("--to", help="The format of files that -o does not name, as in a folder."),
]


def _flow_output(name: str | None, tag: str, to: str) -> Output:
    return Output(name, tag, f".{to}", flows.SUFFIXES, may_be_video=False)


def _note_stmap(job: JobBuilder, written: FlowFormat | None) -> None:
    if written == "stmap":
        job.applies_only_to(flows.STMAP_SUFFIXES, "an ST-map is an .exr, a .tif or a .png, so these are plain flows")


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
    options: DeviceFileOptions,
) -> None:
    """Estimate the flow from frame A to frame B, by dense inverse search.

    Example: warpcli flow estimate clip.mp4 -o flows --backward back
    """
    job = JobBuilder(
        "flow estimate",
        options,
        {"source": source, "second": second},
        output=_flow_output(options.output, "flow", to),
        backward=_flow_output(backward, "backward", to) if backward else None,
    )
    frames, written = job.pictures("source", many=not second), FlowOptions(flow_format)
    _note_stmap(job, flow_format)
    b: Clip
    if second:
        a, b = whole(frames), match(job.pictures("second"), frames, offset="accept")
    else:
        a, b = consecutive(frames, instead="a second one, or a folder or a video")
    estimates = Estimates(a, b, bool(backward), preset)
    forward, back = EstimatedFiles(a, estimates, False, written), EstimatedFiles(b, estimates, True, written)
    job.run({"source": a, "second": b}, output=forward, backward=back)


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
    options: VideoOptions,
) -> None:
    """Draw flows with the Middlebury colour wheel, on one scale, as pictures or a video.

    Example: warpcli flow show flows -o flows.mp4 --legend
    """
    job = JobBuilder("flow show", options, {"source": flow}, output=Output(options.output, "colour", ".png"))
    source = whole(job.flows("source", reading.flow_options))
    if max_flow is None:
        job.check({"source": source}, output=source)  # so that a refusal does not come after a long survey
        max_flow = max((row["longest"] for row in job.survey(source, clips.Longest(source))), default=0)
    job.run({"source": source}, output=clips.Drawn(source, max_flow, legend, arrows))


@command.command(no_args_is_help=True)
@with_options
def convert(
    flow: Flows,
    out: Annotated[str | None, typer.Argument(help="The same as -o.")] = None,
    *,
    to: Container = "flo",
    to_format: Annotated[
        FlowFormat | None, typer.Option(help="How a PNG is written, or stmap; by default, as --flow-format.")
    ] = None,
    reading: FlowReading,
    options: FileOptions,
) -> None:
    """Write flows in another format. Unknown vectors stay unknown, and one that does not fit is an error.

    Example: warpcli flow convert flow.flo -o flow.png --to-format dsec
    """
    if out and options.output:
        raise typer.BadParameter("give the output once, after the flow or with -o")
    job = JobBuilder(
        "flow convert", options, {"source": flow}, output=_flow_output(out or options.output, "converted", to)
    )
    source = whole(job.flows("source", reading.flow_options))
    _note_stmap(job, to_format)
    job.run({"source": source}, output=clips.Converted(source, FlowOptions(to_format or reading.flow_format)))


@command.command(no_args_is_help=True)
@with_options
def chain(flow: Flows, *, to: Container = "flo", reading: FlowReading, options: FileOptions) -> None:
    """Join a sequence of flows: output k leads from the first frame to the one after flow k.

    Example: warpcli flow chain flows -o from_first
    """
    job = JobBuilder("flow chain", options, {"source": flow}, output=_flow_output(options.output, "chained", to))
    source = job.flows("source", reading.flow_options)
    refuse_gaps(source.timeline)
    job.notes += doubt_order(source.timeline)
    job.run({"source": source}, output=clips.Chained(source, FlowOptions(reading.flow_format)))


command.command(no_args_is_help=True)(flow_reports.info)
command.command("eval", no_args_is_help=True)(flow_reports.evaluate)
command.command(no_args_is_help=True)(flow_consistency.consistency)


@command.command(no_args_is_help=True)
@with_options
def occlusion(
    forward: Annotated[str, typer.Argument(help="The flow or flows from frame A to frame B.")],
    backward: Annotated[str, typer.Argument(help="Those from B to A.")],
    *,
    reading: FlowReading,
    options: JobOptions,
) -> None:
    """Mask the pixels of frame A that frame B does not show: 255 where the flows disagree or leave the frame.

    Example: warpcli flow occlusion ab.flo ba.flo -o occluded.png
    """
    names = {"source": forward, "backward": backward}
    job = JobBuilder("flow occlusion", options, names, output=Output(options.output, "occlusion", ".png"))
    source = whole(job.flows("source", reading.flow_options))
    every_back = job.flows("backward", reading.flow_options)
    back = match_each(every_back, source, offset="accept")  # it may be named after the later frame
    if any(len(every_back.timeline.folders.get(name, ())) > len(own) for name, own in source.timeline.folders.items()):
        first = f"{source.slot(0)} goes with {back.origin(0)}, by name"
        job.notes.append(f"{first}. If each backward flow is named after the later frame, give only those that belong")
    found = clips.Occlusions(source, back)
    job.run({"source": source, "backward": back}, clips.OccludedShares(found), output=clips.OcclusionMasks(found))
