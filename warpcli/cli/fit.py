"""`warpcli fit`."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from warpcli.cli.builder import JobBuilder
from warpcli.cli.options import FileOptions, with_options
from warpcli.clips.fit import FitScores, FittedLooks, GridFiles
from warpcli.clips.pairing import match, whole
from warpcli.run.outputs import Output

if TYPE_CHECKING:
    from warpcli.enhance.fitting import GridSize


@with_options
def command(
    before: Annotated[str, typer.Argument(help="The picture as it was, or many.")],
    after: Annotated[str, typer.Argument(help="The same picture after an edit. It may be a smaller copy.")],
    *,
    size: Annotated[
        str | None, typer.Option(metavar="WxHxD", help="The grid's cells and bins; by default 16 pixels a cell, and 8.")
    ] = None,
    options: FileOptions,
) -> None:
    """Fit a bilateral grid to an edit, for `warpcli slice` to apply at any size.

    Example: warpcli fit small.png small_edited.png -o grid.npy
    """
    grid_size = _parse_size(size) if size else None
    output = Output(options.output, "grid", ".npy", (".npy",), may_be_video=False)
    job = JobBuilder("fit", options, {"source": before, "edited": after}, output=output)
    frames = whole(job.pictures("source"))
    edited = match(job.pictures("edited"), frames)
    looks = FittedLooks(frames, edited, False, grid_size)
    job.run({"source": frames, "edited": edited}, FitScores(frames, edited, looks), output=GridFiles(looks))


def _parse_size(text: str) -> "GridSize":
    from warpcli.enhance.fitting import LARGEST_BAND_BYTES, GridSize

    found = re.fullmatch("x".join(["([1-9][0-9]{0,3})"] * 3), text.lower())
    if not found:
        raise typer.BadParameter(f"{text!r} is not three counts, as in 16x16x8", param_hint="--size")
    size = GridSize(*map(int, found.groups()))
    if size.band_bytes > LARGEST_BAND_BYTES:
        raise typer.BadParameter(
            f"{text} would take {size.band_bytes >> 30} GB to fit. Use fewer cells", param_hint="--size"
        )
    return size
