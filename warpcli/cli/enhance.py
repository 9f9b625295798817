"""`warpcli enhance`."""

from pathlib import Path
from typing import Annotated

import typer

from warpcli.cli.job import finder, run_job
from warpcli.cli.options import JobOptions, Source, check_finite, with_options
from warpcli.enhance import model_files
from warpcli.errors import FileError
from warpcli.io import video
from warpcli.io.sequences import FRAMES, Kind
from warpcli.pipeline.outputs import Output
from warpcli.pipeline.plan import Plan
from warpcli.pipeline.steps.enhance import EnhanceStep


@with_options
def command(
    source: Source,
    *,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE", help="auto (the default), detail, a model that you trained, or HDRNet's own."
        ),
    ] = None,
    like: Annotated[
        str | None, typer.Option(metavar="EDITED", help="Carry over the edit that was made on this smaller copy.")
    ] = None,
    strength: Annotated[
        float, typer.Option(metavar="S", min=0, callback=check_finite, help="0 is the input, 1 the full effect.")
    ] = 1.0,
    job: JobOptions,
) -> None:
    """Enhance photos or video with an HDRNet model. The default corrects exposure, contrast and colour cast.

    Example: warpcli enhance photo.jpg --model detail --strength 0.7
    """
    if model and like:
        raise typer.BadParameter("give --model or --like, not both")
    outputs = {"output": Output(job.output, "enhanced")}
    find = finder(source, outputs, job)
    plan = Plan.each(find(source, FRAMES))
    if like:
        edited = find(like, FRAMES)
        if edited.form == "file" and len(plan.tasks) > 1:
            raise FileError(like, "is one copy for many frames. To give all its edit, use warpcli fit and then slice")
        plan.attach("edited", edited)
    else:
        plan.attach("model", find(str(model_files.locate(model or "auto")), Kind("model", [])))
    is_video = bool(plan.namesakes.clip) or Path(job.output or "").suffix.lower() in video.SUFFIXES
    run_job(plan, EnhanceStep(strength, steady=is_video and not like), outputs, job)
