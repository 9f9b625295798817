"""`warpcli shift`."""

import re
from typing import Annotated

import typer

from warpcli.cli.job import Command
from warpcli.cli.options import JobOptions, Source, with_options
from warpcli.clips.pairing import match, whole
from warpcli.clips.shift import Shifted
from warpcli.io.sequences import TABLES
from warpcli.io.tables import read_table
from warpcli.ops.checks import MAX_SIDE
from warpcli.run.outputs import Output


@with_options
def command(
    source: Source,
    *,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DX,DY", help="Pixels to the right and down: once, or once for each channel in RGBA order."
        ),
    ] = None,
    table: Annotated[
        str | None, typer.Option(metavar="FILE", help="A row of dx,dy for each channel, as text or .npy.")
    ] = None,
    options: JobOptions,
) -> None:
    """Move the channels of pictures, or of a .npy feature map, by whole pixels. Zeros move in.

    Example: warpcli shift frame.png --by -3,0 --by 0,0 --by 3,0
    """
    if bool(by) == bool(table):
        raise typer.BadParameter("give either --by DX,DY or --table FILE")
    offsets = tuple(map(_parse_offset, by or ()))
    job = Command("shift", options, {"source": source, "table": table}, output=Output(options.output, "shifted"))
    frames = whole(job.source())
    tables = match(job.files("table", TABLES, read_table), frames) if table else None
    job.run({"source": frames, "table": tables}, output=Shifted(frames, tables, offsets))


def _parse_offset(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([-+]?[0-9]{1,99})\s*,\s*([-+]?[0-9]{1,99})\s*", text)
    if not found:
        raise typer.BadParameter(f"{text!r} is not two whole numbers, as in -3,0", param_hint="--by")
    dx, dy = (max(-MAX_SIDE, min(int(number), MAX_SIDE)) for number in found.groups())
    return dx, dy
