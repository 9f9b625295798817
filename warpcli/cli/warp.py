"""`warpcli warp`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from warpcli.cli.job import JobOptions, run_job, with_options
from warpcli.ops.warp import Border, Interpolation
from warpcli.pipeline.steps.warp import WarpStep


@with_options
def command(
    source: Annotated[Path, typer.Argument(help="The frame to sample: frame B, for a flow from A to B.")],
    flow: Annotated[Path, typer.Argument(help="The flow, in pixels, u to the right and v down.")],
    *,
    border: Annotated[Border, typer.Option(help="What lies outside the frame.")] = "blank",
    interpolation: Annotated[
        Interpolation | None, typer.Option(help="Bilinear by default, but nearest for a palette's labels.")
    ] = None,
    scale: Annotated[float, typer.Option(metavar="S", help="Multiply the vectors by this.")] = 1.0,
    resize_flow: Annotated[
        bool, typer.Option("--resize-flow", help="Resample a flow of another size, and its vectors with it.")
    ] = False,
    mask: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Also write a mask: 255 where the output is valid.")
    ] = None,
    target: Annotated[
        Path | None, typer.Option(metavar="FRAME", help="Score the output against this: frame A.")
    ] = None,
    job: JobOptions,
) -> None:
    """Warp frames by optical flow. The flow from frame A to frame B warps B into A.

    Example: warpcli warp frame11.png flow10.flo --target frame10.png
    """
    if not math.isfinite(scale):
        raise typer.BadParameter(f"{scale} is not a finite number", param_hint="--scale")
    step = WarpStep(border, interpolation, scale, resize_flow)
    run_job("warp", "warped", step, {"source": source, "flow": flow, "target": target}, {"mask": mask}, job)
