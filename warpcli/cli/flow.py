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
    with_options,
)
from warpcli.cli.parsing import check_finite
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


def _note_stmap(builder: JobBuilder, written: FlowFormat | None) -> None:
    if written == "stmap":
        builder.applies_only_to(
            flows.STMAP_SUFFIXES, "an ST-map is an .exr, a .tif or a .png, so these are plain flows"
        )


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
    builder = JobBuilder(
        "flow estimate",
        options,
        {"source": source, "second": second},
        output=Output.of_flows(options.output, "flow", f".{to}"),
        backward=Output.of_flows(backward, "backward", f".{to}") if backward else None,
    )
    frames, written = builder.pictures("source", many=not second), FlowOptions(flow_format)
    _note_stmap(builder, flow_format)
    b: Clip
    if second:
        a, b = whole(frames), match(builder.pictures("second"), frames, offset="accept")
    else:
        a, b = consecutive(frames, instead="a second one, or a folder or a video")
    estimates = Estimates(a, b, bool(backward), preset)
    forward, back = EstimatedFiles(a, estimates, False, written), EstimatedFiles(b, estimates, True, written)
    builder.run({"source": a, "second": b}, output=forward, backward=back)


@command.command(no_args_is_help=True)
@with_options
def show(
    flow: Flows,
    *,
    max_flow: Annotated[
        float | None,
        typer.Option(
            min=1e-6,
            callback=check_finite,
            metavar="PIXELS",
            help="The length that is drawn in full colour. By default it is that of the job's longest vector.",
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
    builder = JobBuilder("flow show", options, {"source": flow}, output=Output(options.output, "colour", ".png"))
    source = whole(builder.flows("source", reading.flow_options))
    if max_flow is None:
        builder.check({"source": source}, output=source)  # so that a refusal does not come after a long survey
        max_flow = max((row["longest"] for row in builder.survey(source, clips.Longest(source))), default=0)
    builder.run({"source": source}, output=clips.Drawn(source, max_flow, legend, arrows))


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
    builder = JobBuilder(
        "flow convert", options, {"source": flow}, output=Output.of_flows(out or options.output, "converted", f".{to}")
    )
    source = whole(builder.flows("source", reading.flow_options))
    _note_stmap(builder, to_format)
    builder.run({"source": source}, output=clips.Converted(source, FlowOptions(to_format or reading.flow_format)))


@command.command(no_args_is_help=True)
@with_options
def chain(flow: Flows, *, to: Container = "flo", reading: FlowReading, options: FileOptions) -> None:
    """Join a sequence of flows: output k leads from the first frame to the one after flow k.

    Example: warpcli flow chain flows -o from_first
    """
    builder = JobBuilder(
        "flow chain", options, {"source": flow}, output=Output.of_flows(options.output, "chained", f".{to}")
    )
    source = builder.flows("source", reading.flow_options)
    refuse_gaps(source.timeline)
    builder.notes += doubt_order(source.timeline)
    builder.run({"source": source}, output=clips.Chained(source, FlowOptions(reading.flow_format)))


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
    builder = JobBuilder("flow occlusion", options, names, output=Output(options.output, "occlusion", ".png"))
    source = whole(builder.flows("source", reading.flow_options))
    every_back = builder.flows("backward", reading.flow_options)
    back = match_each(every_back, source, offset="accept")  # it may be named after the later frame
    if any(len(every_back.timeline.folders.get(name, ())) > len(own) for name, own in source.timeline.folders.items()):
        first = f"{source.slot(0)} goes with {back.origin(0)}, by name"
        builder.notes.append(
            f"{first}. If each backward flow is named after the later frame, give only those that belong"
        )
    found = clips.Occlusions(source, back)
    builder.run({"source": source, "backward": back}, clips.OccludedShares(found), output=clips.OcclusionMasks(found))
