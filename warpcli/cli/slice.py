"""`warpcli slice`."""

from typing import Annotated

import typer

from warpcli.cli.job import finder, run_job
from warpcli.cli.options import JobOptions, Source, with_options
from warpcli.io.grids import GridLayout
from warpcli.io.sequences import FRAMES, GRIDS
from warpcli.pipeline.outputs import Output
from warpcli.pipeline.plan import Plan
from warpcli.pipeline.steps.slice import SliceStep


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
    job: JobOptions,
) -> None:
    """Apply a bilateral grid, such as `warpcli fit` or HDRNet makes, at any size.

    Example: warpcli slice photo.jpg grid.npy -o edited.jpg
    """
    outputs = {"output": Output(job.output, "sliced")}
    find = finder(source, outputs, job)
    plan = Plan.each(find(source, FRAMES)).attach("grid", find(grid, GRIDS))
    if guide:
        plan.attach("guide", find(guide, FRAMES))
    run_job(plan, SliceStep(not no_offset, grid_layout), outputs, job)
