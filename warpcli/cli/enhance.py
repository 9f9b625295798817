"""`warpcli enhance`."""

from typing import Annotated

import typer

from warpcli.cli.builder import JobBuilder
from warpcli.cli.options import Compare, JobOptions, Sources, Strength, with_options
from warpcli.clips import Clip
from warpcli.clips.colour import Uploaded
from warpcli.clips.compare import Compared
from warpcli.clips.enhance import Enhanced, Looks, Metered
from warpcli.clips.fit import WHAT_LIKE_IS_FOR, FittedLooks
from warpcli.clips.pairing import match, whole
from warpcli.clips.steadying import steadied
from warpcli.enhance import light, model_files
from warpcli.errors import FileError
from warpcli.io import cubes
from warpcli.io.files import naming
from warpcli.io.kinds import Kind
from warpcli.io.video import USUAL_RATE
from warpcli.run.outputs import Output


@with_options
def command(
    source: Sources,
    *,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="auto (the default); levels, which also removes a colour cast; detail, for local contrast; "
            "a model that you trained; or HDRNet's own.",
        ),
    ] = None,
    like: Annotated[
        str | None,
        typer.Option(metavar="EDITED", help="Carry over the edit that was made on a smaller copy of the same picture."),
    ] = None,
    strength: Strength = 1.0,
    keep_colour: Annotated[
        bool, typer.Option("--keep-colour", "--keep-color", help="Change tone alone: hue and saturation stay.")
    ] = False,
    compare: Compare = False,
    options: JobOptions,
) -> None:
    """Enhance photos or video. The default lifts what is dark, recovers what is washed out, and turns no hue.

    To give other pictures the look of one that you edited, use `warpcli fit --global` and then `warpcli slice`.

    Example: warpcli enhance photo.jpg --strength 0.7 --compare
    """
    if model and like:
        raise typer.BadParameter("give --model or --like, not both")
    if any(map(cubes.is_named, [*source, model or like or ""])):
        raise typer.BadParameter("a LUT is applied by slice, as in: warpcli slice photo.jpg look.cube")
    output, model_file = Output(options.output, "enhanced"), None if like else model_files.locate(model or "auto")
    names = {"source": source, "edited": like, "model": str(model_file) if model_file else None}
    builder = JobBuilder("enhance", options, names, output=output)
    frames = whole(builder.source(for_kernel=strength > 0))
    video, needs_srgb = frames.timeline.video, bool(model_file and strength and model_files.is_bundled(model_file))
    if video and needs_srgb:
        with naming(video.path):
            light.refuse_hdr(video.metadata)
        if light.is_tagged_linear(video.metadata):
            frames = builder.pictures("source")

    uploaded, edited, models = Uploaded(frames), None, None
    looks: Clip
    if like:
        copies = builder.pictures("edited")
        if copies.timeline.form == "file" and len(frames) > 1:
            raise FileError(like, f"is one copy for many frames. {WHAT_LIKE_IS_FOR}")
        looks = FittedLooks(frames, edited := match(copies, frames), to_apply=True)
    else:
        models = match(builder.files("model", Kind("model", []), model_files.read_model), frames)
        is_video = bool(video) or output.is_video(options.output or "")
        meterings: Clip = Metered(uploaded, models, needs_srgb, is_video)
        if is_video:
            meterings = steadied(meterings, float(video.rate if video else options.encoding().fps or USUAL_RATE))
        looks = Looks(meterings)
    enhanced = Enhanced(uploaded, looks, needs_srgb, strength, keep_colour)
    builder.run(
        {"source": frames, "edited": edited, "model": models},
        output=Compared(enhanced, frames) if compare else enhanced,
    )
