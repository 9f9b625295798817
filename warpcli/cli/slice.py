"""`warpcli slice`."""

from typing import Annotated

import typer

from warpcli.cli.builder import JobBuilder
from warpcli.cli.options import Compare, JobOptions, Sources, Strength, with_options
from warpcli.clips.compare import Compared
from warpcli.clips.pairing import match, whole
from warpcli.clips.slice import Sliced, read_look
from warpcli.io import cubes
from warpcli.io.grids import GridLayout
from warpcli.io.kinds import GRIDS
from warpcli.run.outputs import Output


@with_options
def command(
    source: Sources,
    grid: Annotated[str, typer.Argument(help="A .cube LUT, a float .npy of affine maps, or one for each frame.")],
    *,
    strength: Strength = 1.0,
    compare: Compare = False,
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
    """Apply a look: a .cube LUT, or a bilateral grid such as `warpcli fit` or HDRNet makes, at any size.

    A grid varies across the picture, so it suits only its own. `warpcli fit --global` makes a look that suits any.

    Example: warpcli slice photo.jpg look.cube --strength 0.8 -o graded.jpg
    """
    if any(map(cubes.is_named, source)):
        raise typer.BadParameter("give one look, after the pictures, as in: warpcli slice photo.jpg look.cube")
    names = {"source": source, "grid": grid, "guide": guide}
    builder = JobBuilder("slice", options, names, output=Output(options.output, "sliced"))
    frames = whole(builder.source(for_kernel=strength > 0))
    grids = match(builder.files("grid", GRIDS, read_look), frames)
    if cubes.is_named(grids.origin(0).path) and (guide or no_offset or grid_layout):
        raise typer.BadParameter("--guide, --no-offset and --grid-layout are for a grid, not for a .cube")
    guides = match(builder.pictures("guide"), frames) if guide else None
    sliced = Sliced(frames, grids, guides, not no_offset, grid_layout, strength)
    builder.run(
        {"source": frames, "grid": grids, "guide": guides}, output=Compared(sliced, frames) if compare else sliced
    )
