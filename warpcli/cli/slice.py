"""`warpcli slice`."""

from typing import Annotated

import typer

from warpcli.cli.builder import JobBuilder
from warpcli.cli.options import JobOptions, Source, with_options
from warpcli.clips.pairing import match, whole
from warpcli.clips.slice import Sliced
from warpcli.io.grids import GridLayout, read_grid
from warpcli.io.kinds import GRIDS
from warpcli.run.outputs import Output


@with_options
def command(
    source: Source,
    grid: Annotated[str, typer.Argument(help="A float .npy of affine maps, or one for each frame.")],
    *,
    guide: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A grey picture that picks each pixel's bin; by default, the luma."),
    ] = None,
    no_offset: Annotated[bool, typer.Option("--no-offset", help="The maps have no constant term.")] = False,
    grid_layout: Annotated[
        GridLayout | None, typer.Option(help="K,D,Gh,Gw, or TensorFlow's Gh,Gw,D,K; by default, the one that fits.")
    ] = None,
    options: JobOptions,
) -> None:
    """Apply a bilateral grid, such as `warpcli fit` or HDRNet makes, at any size.

    Example: warpcli slice photo.jpg grid.npy -o edited.jpg
    """
    names = {"source": source, "grid": grid, "guide": guide}
    job = JobBuilder("slice", options, names, output=Output(options.output, "sliced"))
    frames = whole(job.source())
    grids = match(job.files("grid", GRIDS, read_grid), frames)
    guides = match(job.pictures("guide"), frames) if guide else None
    sliced = Sliced(frames, grids, guides, not no_offset, grid_layout)
    job.run({"source": frames, "grid": grids, "guide": guides}, output=sliced)
