"""The options that commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from warpcli.cli import parsing
from warpcli.clips.flow_reading import Crop, Fitting
from warpcli.io.files import MAX_PIXELS, PIPE
from warpcli.io.flows import FlowFormat, FlowOptions
from warpcli.io.video import Encoding
from warpcli.run import tuning
from warpcli.run.runner import Settings

_FLOW, _MANY, _STILLS, _VIDEO = "Flow files", "Many frames", "Picture output", "Video output"


_SEQUENCES = "a folder, a quoted glob, a %04d or #### pattern, a video, or - for YUV4MPEG2 on stdin."
Source = Annotated[str, typer.Argument(help=f"A picture, {_SEQUENCES}")]
Sources = Annotated[list[str], typer.Argument(help=f"One or more pictures, {_SEQUENCES}")]
Overwrite = Annotated[bool, typer.Option("-y", "--overwrite", help="Replace outputs that exist.")]
Quiet = Annotated[bool, typer.Option("-q", "--quiet", help="Print only warnings and errors.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]
Device = Annotated[str, typer.Option(callback=parsing.check_device, metavar="D", help="auto, cpu, cuda or cuda:N.")]
Strength = Annotated[
    float,
    typer.Option(
        metavar="S", min=0, max=100, callback=parsing.check_finite, help="0 is the input, and 1 the full effect."
    ),
]
Compare = Annotated[bool, typer.Option("--compare", help="Write before and after, side by side.")]
MaxPixels = Annotated[int, typer.Option(min=1, metavar="N", help="Refuse a file with more pixels than this.")]
Recursive = Annotated[
    bool, typer.Option("-r", "--recursive", help="Take a whole tree, each folder a sequence.", rich_help_panel=_MANY)
]


Flows = Annotated[str, typer.Argument(help="A flow, a .npy stack of them, a folder, a quoted glob or a pattern.")]
FlowFormatOption = Annotated[
    FlowFormat | None,
    typer.Option(
        help="How a 16-bit PNG is laid out: kitti (the default), hd1k, dsec, vkitti2, kubric or tartanair2. "
        "stmap for an ST-map; hw2 or 2hw for the axes of a 2,N,2 array.",
        metavar="NAME",
        rich_help_panel=_FLOW,
    ),
]


@dataclasses.dataclass(frozen=True)
class FlowReading:
    flow_format: FlowFormatOption = None
    flow_key: Annotated[
        str | None,
        typer.Option(
            metavar="KEY",
            help="The array in an .npz, .mat or HDF5 file, or the channels in an .exr.",
            rich_help_panel=_FLOW,
        ),
    ] = None

    @property
    def flow_options(self) -> FlowOptions:
        return FlowOptions(self.flow_format, self.flow_key)


@dataclasses.dataclass(frozen=True)
class FlowFitting:
    scale: Annotated[str, typer.Option(metavar="S|SX,SY", help="Multiply the vectors by this, or each axis.")] = "1.0"
    resize_flow: Annotated[
        bool, typer.Option("--resize-flow", help="Resample a flow of another size, and its vectors with it.")
    ] = False
    crop_flow: Annotated[
        Crop | None, typer.Option(help="Cut a flow that a network padded down to the frame, keeping this part.")
    ] = None

    def __post_init__(self) -> None:
        if self.resize_flow and self.crop_flow:
            raise typer.BadParameter("give --resize-flow or --crop-flow, not both")

    @property
    def fitting(self) -> Fitting:
        return Fitting(parsing.parse_scale(self.scale), self.resize_flow, self.crop_flow)


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """For every command that runs a graph of clips."""

    quiet: Quiet = False
    max_pixels: MaxPixels = MAX_PIXELS
    timings: Annotated[
        str | None,
        typer.Option(
            callback=parsing.check_timings, metavar="FILE", help="Write the timings to a .json or .csv; - prints them."
        ),
    ] = None
    overwrite: Overwrite = False
    recursive: Recursive = False
    jobs: Annotated[
        int | None,
        typer.Option(
            "-j",
            "--jobs",
            min=1,
            metavar="N",
            help="Frames at a time; by default, one for each core.",
            rich_help_panel=_MANY,
        ),
    ] = None
    frames: Annotated[
        str | None,
        typer.Option(metavar="A-B", help="Only the outputs with these numbers; also A- and A.", rich_help_panel=_MANY),
    ] = None
    keep_going: Annotated[
        bool, typer.Option("--keep-going", help="Carry on past a bad frame, and list it.", rich_help_panel=_MANY)
    ] = False

    def settings(self) -> Settings:
        files = (self.timings,) if self.timings and self.timings != PIPE else ()
        return Settings("cpu", self.jobs, self.overwrite, False, self.keep_going, report_files=files)

    def span(self) -> tuple[int, int | None] | None:
        return None if self.frames is None else parsing.parse_span(self.frames)

    def encoding(self) -> Encoding:
        return Encoding()

    def stills(self) -> tuple[str | None, int | None]:
        """The suffix and the quality of the pictures that are written, where they were given."""
        return None, None


@dataclasses.dataclass(frozen=True)
class FileOptions(ReadOptions):
    """For those that write a file for each frame."""

    output: Annotated[
        str | None,
        typer.Option("-o", "--output", metavar="OUT", help="A file, a folder, or a %04d or #### pattern."),
    ] = None
    resume: Annotated[
        bool, typer.Option("--resume", help="Skip the outputs that are complete.", rich_help_panel=_MANY)
    ] = False
    shard: Annotated[
        str, typer.Option(metavar="I/N", help="Do only every Nth frame, starting at I (from 0).", rich_help_panel=_MANY)
    ] = "0/1"
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.", rich_help_panel=_MANY)
    ] = None

    def settings(self) -> Settings:
        shard = parsing.parse_shard(self.shard)
        return dataclasses.replace(super().settings(), resume=self.resume, shard=shard, scheduler=self.scheduler)


@dataclasses.dataclass(frozen=True)
class VideoOptions(FileOptions):
    """For those whose frames are pictures."""

    output: Annotated[
        str | None,
        typer.Option(
            "-o",
            "--output",
            metavar="OUT",
            help="A file, a folder, a %04d or #### pattern, a video, or - for YUV4MPEG2 on stdout.",
        ),
    ] = None
    to: Annotated[
        str | None,
        typer.Option(
            metavar="SUFFIX",
            callback=parsing.parse_suffix,
            help="The format of pictures that -o does not name, as in a folder.",
            rich_help_panel=_STILLS,
        ),
    ] = None
    quality: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=100,
            metavar="N",
            help="The quality of lossy pictures. JPEG's default is 95.",
            rich_help_panel=_STILLS,
        ),
    ] = None
    fps: Annotated[
        str | None,
        typer.Option(metavar="RATE", help="By default a video's own timestamps, or 25.", rich_help_panel=_VIDEO),
    ] = None
    codec: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|same",
            help="h264 (the default), hevc, vp9, av1, ffv1, prores_hq, prores_4444, dnxhr_hq and others; "
            "same takes the source's.",
            rich_help_panel=_VIDEO,
        ),
    ] = None
    crf: Annotated[
        int | None,
        typer.Option(
            min=0, max=63, metavar="N", help="Lower is better and larger; 18 by default.", rich_help_panel=_VIDEO
        ),
    ] = None
    pixel_format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|same", help="FFmpeg's name, as in yuv422p10le, or the source's.", rich_help_panel=_VIDEO
        ),
    ] = None

    def encoding(self) -> Encoding:
        return Encoding(parsing.parse_rate(self.fps) if self.fps else None, self.codec, self.crf, self.pixel_format)

    def stills(self) -> tuple[str | None, int | None]:
        return self.to, self.quality


@dataclasses.dataclass(frozen=True)
class DeviceOptions(ReadOptions):
    """For those that run a kernel."""

    device: Device = "auto"

    def settings(self) -> Settings:
        return dataclasses.replace(super().settings(), device=self.device)


@dataclasses.dataclass(frozen=True)
class DeviceFileOptions(DeviceOptions, FileOptions):
    """For those whose kernel makes flows."""


@dataclasses.dataclass(frozen=True)
class JobOptions(DeviceOptions, VideoOptions):
    """For those whose kernel makes pictures."""


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer each dataclass parameter of `command` as its fields, so that commands can share options."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in parameters if dataclasses.is_dataclass(p.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def wrapper(**values: Any) -> None:
        gathered = {name: group(**{key: values.pop(key) for key in fields[name]}) for name, group in groups.items()}
        with tuning.for_planning():
            command(**values, **gathered)

    flat = [inner for p in parameters for inner in (fields[p.name].values() if p.name in groups else [p])]
    wrapper.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in flat}
    return wrapper
