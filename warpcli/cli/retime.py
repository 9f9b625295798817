"""`warpcli retime`."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Annotated

import typer

from warpcli.cli.builder import JobBuilder
from warpcli.cli.motion import MotionOptions
from warpcli.cli.options import JobOptions, with_options
from warpcli.cli.parsing import parse_fraction
from warpcli.clips.retime import Repeats, Retimed
from warpcli.errors import FileError
from warpcli.io.listings import Listing
from warpcli.io.patterns import Pattern
from warpcli.run.outputs import Output


def _parse_speed(text: str) -> Fraction:
    if not Fraction(1, 1000) <= (speed := parse_fraction(text)) <= 1000:
        raise typer.BadParameter(
            f"{text!r} is not a speed from 0.001 to 1000, such as 0.5 or 1/3", param_hint="--speed"
        )
    return speed


@dataclass(frozen=True)
class _Options(JobOptions):
    fps: Annotated[
        str | None, typer.Option(metavar="RATE", help="The new frame rate, as in 60 or 59.94. The length stays.")
    ] = None


@with_options
def command(
    source: Annotated[str, typer.Argument(help="A video, a folder, a quoted glob, a pattern, or - for stdin.")],
    *,
    speed: Annotated[
        str | None,
        typer.Option(metavar="S", help="0.5 or 1/2 is slow motion, twice as long. The sound keeps its pitch."),
    ] = None,
    repeats: Annotated[
        Repeats, typer.Option(help="smooth replaces repeated frames with in-between ones; keep leaves them.")
    ] = "keep",
    motion: MotionOptions,
    options: _Options,
) -> None:
    """Change the frame rate (--fps) or the speed (--speed), with new frames between the old ones.

    Example: warpcli retime clip.mp4 --fps 60
    """
    factor, rate = Fraction(1) if speed is None else _parse_speed(speed), options.encoding().fps
    if not (speed or rate or repeats == "smooth"):
        raise typer.BadParameter("give --fps for another frame rate, --speed for another length, or both")
    output = Output(options.output, "retimed")
    builder = JobBuilder("retime", options, {"source": source, **motion.names}, output=output)
    frames = builder.source(many=True)
    if not frames.timeline.video:
        if output.name and frames.timeline.form != "file" and _joins(output.name, output.pattern, frames.timeline):
            if not output.pattern:
                raise FileError(
                    output.name, "holds the source, whose sequence the new numbers would join. Name another"
                )
            builder.notes.append(f"{output.name} names the new frames as the source's are named, so the two will mix")
        if rate and not speed:
            builder.notes.append("files have no clock, so --fps adds no frames. --speed 0.5 puts one between each two")
        rate = None
    retimed = Retimed(frames, motion.steps(builder, frames, for_pictures=True), factor, rate, repeats)
    builder.run({"source": retimed}, output=retimed)


def _joins(output: str, pattern: Pattern | None, source: Listing) -> bool:
    """Whether the new frames would pass for more of the source's. A pattern can give them names of their own."""
    top, suffix = Path(output).parent if pattern else Path(output), Path(output).suffix
    return any(
        (top / folder).resolve() == Path(own[0].path).parent.resolve()
        and (not pattern or any(pattern.gives(slot.stem + suffix) for slot in own))
        for folder, own in source.folders.items()
    )
