"""`warpcli shift`."""

from typing import Annotated

import typer

from warpcli.cli.builder import JobBuilder
from warpcli.cli.options import JobOptions, Sources, with_options
from warpcli.cli.parsing import parse_offset
from warpcli.clips.pairing import match, whole
from warpcli.clips.shift import Shifted
from warpcli.io.kinds import TABLES
from warpcli.io.tables import read_table
from warpcli.run.outputs import Output

By = Annotated[
    list[str] | None,
    typer.Option(metavar="DX,DY", help="Pixels right and down. Give it once for all channels, or once for each."),
]
Table = Annotated[str | None, typer.Option(metavar="FILE", help="A row of dx,dy for each channel, as text or .npy.")]


@with_options
def command(source: Sources, *, by: By = None, table: Table = None, options: JobOptions) -> None:
    """Move the channels of pictures, or of a .npy feature map, by whole pixels. Zeros move in.

    Example: warpcli shift frame.png --by -3,0 --by 0,0 --by 3,0
    """
    if bool(by) == bool(table):
        raise typer.BadParameter("give either --by DX,DY or --table FILE")
    offsets = tuple(map(parse_offset, by or ()))
    builder = JobBuilder("shift", options, {"source": source, "table": table}, output=Output(options.output, "shifted"))
    frames = whole(builder.source())
    tables = match(builder.files("table", TABLES, read_table), frames) if table else None
    builder.run({"source": frames, "table": tables}, output=Shifted(frames, tables, offsets))
