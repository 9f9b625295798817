"""`warpcli propagate`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from warpcli.cli.builder import JobBuilder
from warpcli.cli.motion import MotionOptions, PresetOption
from warpcli.cli.options import JobOptions, with_options
from warpcli.clips import Clip, pairing
from warpcli.clips.numbering import FrameNumbers
from warpcli.clips.propagate import LaidOver, Propagated, Sheets
from warpcli.clips.tracks import Crossings, Tracks
from warpcli.errors import FileError
from warpcli.io import images
from warpcli.io.video import EXACT_CODECS
from warpcli.ops.warp import Interpolation
from warpcli.run.outputs import Output

_EXACT = [suffix for suffix, image_format in images.SUFFIXES.items() if not image_format.lossy]


@dataclass(frozen=True)
class _Tracking(MotionOptions):
    preset: PresetOption = "best"  # since errors add up from frame to frame


@with_options
def command(
    layer: Annotated[str, typer.Argument(help="A mask, a map of labels or a painting, of the frames' size.")],
    clip: Annotated[str, typer.Argument(help="A video, a folder, a quoted glob, a pattern, or - for stdin.")],
    *,
    at: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="The number of the frame that the layer lies on; by default the first."),
    ] = None,
    over: Annotated[bool, typer.Option("--over", help="Lay it on the clip.")] = False,
    interpolation: Annotated[
        Interpolation | None, typer.Option(help="By default nearest for labels, and bilinear for a painting.")
    ] = None,
    motion: _Tracking,
    options: JobOptions,
) -> None:
    """Carry a layer from one frame to every other, along the motion.

    Example: warpcli propagate mask.png clip.mp4 --at 2 -o masks
    """
    output = Output(options.output, "propagated") if over else _layer_output(options.output, layer)
    builder = JobBuilder("propagate", options, {"source": clip, "layer": layer, **motion.names}, output=output)
    frames = builder.source(many=True)
    layers = builder.pictures("layer")
    if layers.timeline.form != "file":
        raise FileError(layer, "is not one picture. The layer comes first, then the clip")
    if output.may_be_video and not over and options.encoding().codec not in EXACT_CODECS:
        builder.notes.append("this video may not keep the exact values of labels. An .mkv with --codec ffv1 does")
    elif not (output.may_be_video or over):
        builder.applies_only_to(_EXACT, "this format may not keep the exact values of labels. PNG does")
    if at is None:
        builder.notes += _doubt_anchor(layer, frames)
    sheets = pairing.match(Sheets(layers, over, interpolation), frames)
    crossings = Crossings(motion.steps(builder, frames, for_pictures=False), _anchor(frames, at))
    carried = Propagated(Tracks(frames, crossings), sheets)
    builder.run({"source": frames, "layer": sheets}, output=LaidOver(frames, carried) if over else carried)


def _layer_output(name: str | None, layer: str) -> Output:
    """The layer's own format, unless that would spoil its labels. It is a video only if it is named like one."""
    suffix = Path(layer).suffix.lower()
    is_video = name is not None and Output(name, "").is_video(name)
    return Output(name, "propagated", suffix if suffix in _EXACT else ".png", may_be_video=is_video)


def _anchor(frames: Clip, at: int | None) -> int:
    listing = frames.timeline
    if len(listing.folders) > 1:
        raise FileError(listing.name, f"has {len(listing.folders)} sequences, but a layer lies on one. Name its folder")
    anchor = 0 if at is None else pairing.indices_between(frames, at, at, "has no frame")[0]
    if anchor and listing.is_pipe:
        raise FileError(listing.name, "is read forward only, so the layer must lie on frame 1. Save the video first")
    return anchor


def _doubt_anchor(layer: str, frames: Clip) -> list[str]:
    """A warning if the layer has the name of a later frame."""
    listing, stem = frames.timeline, Path(layer).stem
    namesakes = [] if listing.is_packed else [slot for slot in listing.slots[1:] if slot.stem == stem]
    return [
        f"{layer} is laid on the first frame. For {slot}, add --at {FrameNumbers(listing)[slot]}" for slot in namesakes
    ]
