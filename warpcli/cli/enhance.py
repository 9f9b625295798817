"""`warpcli enhance`."""

from typing import Annotated

import typer

from warpcli.cli.builder import JobBuilder
from warpcli.cli.options import JobOptions, Sources, check_finite, with_options
from warpcli.clips import Clip
from warpcli.clips.colour import Uploaded
from warpcli.clips.enhance import Enhanced, Predicted, Steadied
from warpcli.clips.fit import FittedLooks
from warpcli.clips.pairing import match, whole
from warpcli.enhance import model_files
from warpcli.errors import FileError
from warpcli.io.kinds import Kind
from warpcli.run.outputs import Output


@with_options
def command(
    source: Sources,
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
    options: JobOptions,
) -> None:
    """Enhance photos or video with an HDRNet model. The default corrects exposure, contrast and colour cast.

    Example: warpcli enhance photo.jpg --model detail --strength 0.7
    """
    if model and like:
        raise typer.BadParameter("give --model or --like, not both")
    output = Output(options.output, "enhanced")
    names = {"source": source, "edited": like, "model": None if like else str(model_files.locate(model or "auto"))}
    job = JobBuilder("enhance", options, names, output=output)
    frames = whole(job.source(for_kernel=strength > 0))
    uploaded, edited, models = Uploaded(frames), None, None
    looks: Clip
    if like:
        copies = job.pictures("edited")
        if copies.timeline.form == "file" and len(frames) > 1:
            raise FileError(like, "is one copy for many frames. To give all its edit, use warpcli fit and then slice")
        looks = FittedLooks(frames, edited := match(copies, frames), to_apply=True)
    else:
        models = match(job.files("model", Kind("model", []), model_files.read_model), frames)
        looks = Predicted(uploaded, models)
        if frames.timeline.video or output.is_video(options.output or ""):
            looks = Steadied(looks)
    job.run({"source": frames, "edited": edited, "model": models}, output=Enhanced(uploaded, looks, strength))
