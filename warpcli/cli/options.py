"""The options that commands share."""

import dataclasses
import functools
import inspect
import math
import re
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from warpcli.clips.motion import Crop, Fitting
from warpcli.errors import DeviceError
from warpcli.io import images
from warpcli.io.files import MAX_PIXELS, PIPE
from warpcli.io.flows import FlowFormat, FlowOptions
from warpcli.io.video import Encoding
from warpcli.ops.checks import MAX_SIDE
from warpcli.ops.engine import gpu_ordinal
from warpcli.run import report, tuning
from warpcli.run.runner import Settings

if TYPE_CHECKING:
    import torch

_FLOW, _MANY, _STILLS, _VIDEO = "Flow files", "Many frames", "Picture output", "Video output"


def _check_device(device: str) -> str:
    try:
        if device != "auto":
            gpu_ordinal(device)
    except ValueError:
        raise typer.BadParameter(f"{device!r} is not one of auto, cpu, cuda or cuda:N") from None
    return device


def torch_device(device: str) -> "torch.device":
    """For the commands that run on torch."""
    import torch

    ordinal = (0 if torch.cuda.is_available() else None) if device == "auto" else gpu_ordinal(device)
    if ordinal is not None and ordinal >= (count := torch.cuda.device_count()):
        raise DeviceError(
            f"--device {device}: torch {torch.__version__} sees {count} GPUs. Use --device cpu, or a CUDA torch"
        )
    return torch.device("cpu") if ordinal is None else torch.device("cuda", ordinal)


def _check_timings(name: str | None) -> str | None:
    if name not in (None, PIPE) and Path(str(name)).suffix.lower() not in report.SUFFIXES:
        raise typer.BadParameter(f"{name!r} must end in .json or .csv, or be - to print the JSON")
    return name


def _parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not found or int(found[1]) >= int(found[2]):
        raise typer.BadParameter(f"{text!r} is not I/N with I from 0 to N-1, as in 0/4", param_hint="--shard")
    return int(found[1]), int(found[2])


def parse_offset(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([-+]?[0-9]{1,99})\s*,\s*([-+]?[0-9]{1,99})\s*", text)
    if not found:
        raise typer.BadParameter(f"{text!r} is not two whole numbers, as in -3,0", param_hint="--by")
    dx, dy = (max(-MAX_SIDE, min(int(number), MAX_SIDE)) for number in found.groups())
    return dx, dy


def _parse_span(text: str) -> tuple[int, int | None]:
    found = re.fullmatch(r"\s*([0-9]{1,30})\s*(?:(-)\s*([0-9]{1,30})?\s*)?", text)
    if not found or (found[3] and int(found[3]) < int(found[1])):
        raise typer.BadParameter(
            f"{text!r} is not A-B, A- or A, with A at most B, as in 100-200", param_hint="--frames"
        )
    return int(found[1]), int(found[3]) if found[3] else None if found[2] else int(found[1])


def parse_fraction(text: str) -> Fraction:
    """0 for what is none."""
    try:
        return Fraction(text) if re.fullmatch(r"[0-9./]{1,20}", text) else Fraction(0)
    except (ValueError, ZeroDivisionError):
        return Fraction(0)


def _parse_rate(text: str) -> Fraction:
    if not 0.001 <= (rate := parse_fraction(text)) <= 100_000:
        raise typer.BadParameter(f"{text!r} is not a frame rate, such as 25, 29.97 or 30000/1001", param_hint="--fps")
    broadcast = Fraction(1000 * round(rate), 1001)  # 29.97 is short for 30000/1001
    return broadcast if rate > 20 and abs(rate - broadcast) < 0.005 else rate.limit_denominator(1001)


def _parse_scale(text: str) -> float | tuple[float, float]:
    try:
        factors = [float(factor) for factor in text.split(",")]
    except ValueError:
        factors = []
    if len(factors) not in (1, 2) or not all(map(math.isfinite, factors)):
        raise typer.BadParameter(f"{text!r} is not a finite number, or two, as in 1920,1080", param_hint="--scale")
    return factors[0] if factors[0] == factors[-1] else (factors[0], factors[1])


def _parse_suffix(text: str | None) -> str | None:
    if text is None:
        return None
    if (suffix := f".{text.lower().removeprefix('.')}") not in images.SUFFIXES:
        raise typer.BadParameter(f"{text!r} is not one of {' '.join(images.SUFFIXES)}. A video is named with -o")
    return suffix


def check_finite(value: float | None) -> float | None:
    if value is not None and not abs(value) < float("inf"):
        raise typer.BadParameter(f"{value} is not a finite number")
    return value


_SEQUENCES = "a folder, a quoted glob, a %04d or #### pattern, a video, or - for YUV4MPEG2 on stdin."
Source = Annotated[str, typer.Argument(help=f"A picture, {_SEQUENCES}")]
Sources = Annotated[list[str], typer.Argument(help=f"One or more pictures, {_SEQUENCES}")]
Overwrite = Annotated[bool, typer.Option("-y", "--overwrite", help="Replace outputs that exist.")]
Quiet = Annotated[bool, typer.Option("-q", "--quiet", help="Print only warnings and errors.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]
Device = Annotated[str, typer.Option(callback=_check_device, metavar="D", help="auto, cpu, cuda or cuda:N.")]
Strength = Annotated[
    float,
    typer.Option(metavar="S", min=0, max=100, callback=check_finite, help="0 is the input, and 1 the full effect."),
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
        return Fitting(_parse_scale(self.scale), self.resize_flow, self.crop_flow)


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """For every command that runs a graph of clips."""

    quiet: Quiet = False
    max_pixels: MaxPixels = MAX_PIXELS
    timings: Annotated[
        str | None,
        typer.Option(
            callback=_check_timings, metavar="FILE", help="Write the timings to a .json or .csv; - prints them."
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
        return None if self.frames is None else _parse_span(self.frames)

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
        shard = _parse_shard(self.shard)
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
            callback=_parse_suffix,
            help="The format of pictures that -o does not name, as in a folder.",
            rich_help_panel=_STILLS,
        ),
    ] = None
    quality: Annotated[
        int | None,
        typer.Option(min=1, max=100, metavar="N", help="Of lossy pictures; 95 for JPEG.", rich_help_panel=_STILLS),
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
        return Encoding(_parse_rate(self.fps) if self.fps else None, self.codec, self.crf, self.pixel_format)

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
