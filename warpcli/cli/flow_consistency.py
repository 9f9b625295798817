"""`warpcli flow consistency`."""

import json
from functools import partial
from typing import Annotated

import typer

from warpcli.cli import terminal
from warpcli.cli.builder import JobBuilder
from warpcli.cli.motion import MotionOptions
from warpcli.cli.options import AsJson, DeviceOptions, with_options
from warpcli.cli.tables import cell, check_stdout, name_of, rows_of
from warpcli.clips import Clip, pairing
from warpcli.clips.consistency import BothWays, WarpingErrors
from warpcli.clips.estimation import Estimates
from warpcli.errors import FileError
from warpcli.run.report import Report


@with_options
def consistency(
    source: Annotated[str, typer.Argument(help="The clip to score: a video, a folder, a quoted glob or a pattern.")],
    *,
    untreated: Annotated[
        str | None, typer.Option("--motion", metavar="CLIP", help="Take the flows from this clip, the untreated one.")
    ] = None,
    as_json: AsJson = False,
    motion: MotionOptions,
    options: DeviceOptions,
) -> None:
    """Score flicker by the warping error (Lai et al. 2018), for each pair of frames and in all.

    Example: warpcli flow consistency clip.mp4 --motion frames
    """
    check_stdout(as_json, options)
    if untreated and motion.flows:
        raise typer.BadParameter("give --motion or --flows, not both")
    builder = JobBuilder("flow consistency", options, {"source": source, "motion": untreated, **motion.names})
    frames = builder.pictures("source", many=True)
    firsts, seconds = moving = pairing.consecutive(frames)
    if untreated:
        moving = pairing.consecutive(_beside(builder.pictures("motion", many=True), frames))
    given = motion.given(builder, frames, firsts)
    flows = BothWays(firsts, seconds, *given) if given else Estimates(*moving, True, motion.preset)
    builder.run({"source": firsts}, WarpingErrors(firsts, seconds, flows), partial(_show, as_json=as_json))


def _beside(untreated: Clip, frames: Clip) -> Clip:
    if len(untreated) != len(frames):
        counts = f"has {len(untreated):,} frames, but {frames.timeline.name} has {len(frames):,}"
        raise FileError(untreated.timeline.name, f"{counts}. They must match")
    return pairing.match(untreated, frames, offset="warn")


def _show(report: Report, as_json: bool) -> None:
    rows, means = rows_of(report), report.scores
    overall = {name: means.get(name) for name in ("warping_error", "masked_percent")}
    if as_json:
        pairs = sum(row["warping_error"] is not None for row in rows)
        print(json.dumps({**overall, "pairs": pairs, "per_frame": rows}, indent=2))
        return
    terminal.table(
        [
            {
                "pair from": name_of(row),
                "warping error": cell("{:.3e}", row["warping_error"]),
                "masked": cell("{:.1f}%", row["masked_percent"]),
            }
            for row in (*rows, {"file": "all", **overall})
        ]
    )
