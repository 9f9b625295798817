"""`warpcli fit`."""

import dataclasses
import re
from typing import TYPE_CHECKING, Annotated

import typer

from warpcli.cli.builder import JobBuilder
from warpcli.cli.options import FileOptions, with_options
from warpcli.clips.fit import FitScores, FittedLooks, GridFiles
from warpcli.clips.grade import Graded, GradeScores, Swatches
from warpcli.clips.pairing import indices_between, match, whole
from warpcli.io import cubes
from warpcli.run.outputs import Output

if TYPE_CHECKING:
    from warpcli.enhance.fitting import GridSize


@with_options
def command(
    before: Annotated[str, typer.Argument(help="The picture as it was, or many.")],
    after: Annotated[str, typer.Argument(help="The same picture after an edit. It may be a smaller copy.")],
    *,
    is_global: Annotated[
        bool,
        typer.Option("--global", help="Fit a look that depends only on colour, so that it suits other pictures."),
    ] = False,
    size: Annotated[
        str | None, typer.Option(metavar="WxHxD", help="The grid's cells and bins; by default 16 pixels a cell, and 8.")
    ] = None,
    options: FileOptions,
) -> None:
    """Fit an edit, for `warpcli slice` to apply at any size.

    With --global it is a look for any picture; as a .cube, it is a 3D LUT that Resolve, Premiere and FFmpeg load.
    Without, it is a bilateral grid, which also holds local changes, and so would stain any other picture.

    Example: warpcli fit small.png small_edited.png --global -o look.cube
    """
    names = {"source": before, "edited": after}
    is_global = is_global or cubes.is_named(options.output or "")
    if is_global and size:
        raise typer.BadParameter("a global look has no cells, so it takes no --size")
    if is_global:
        _fit_global(names, options)
    else:
        _fit_grids(names, _parse_size(size) if size else None, options)


def _fit_grids(names: dict[str, str], size: "GridSize | None", options: FileOptions) -> None:
    output = Output(options.output, "grid", ".npy", (".npy",), may_be_video=False)
    builder = JobBuilder("fit", options, names, output=output)
    frames = whole(builder.pictures("source"))
    edited = match(builder.pictures("edited"), frames)
    looks = FittedLooks(frames, edited, False, size)
    builder.run({"source": frames, "edited": edited}, FitScores(frames, edited, looks), output=GridFiles(looks))


def _fit_global(names: dict[str, str], options: FileOptions) -> None:
    """There is one output, so --frames chooses among the pairs."""
    output = Output(options.output, "look", cubes.SUFFIX, (cubes.SUFFIX, ".npy"), may_be_video=False)
    builder = JobBuilder("fit", dataclasses.replace(options, frames=None), names, output=output)
    frames, span = builder.pictures("source"), options.span()
    swatches = Swatches(frames, match(builder.pictures("edited"), frames))
    is_cube = not (options.output or "").lower().endswith(".npy")
    grade = Graded(swatches, indices_between(frames, *span, "has no frame") if span else range(len(frames)), is_cube)
    builder.run({"source": grade}, GradeScores(grade), output=grade)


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
