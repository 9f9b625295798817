"""`warpcli flow`: the commands that report."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated

import typer

from warpcli.cli import terminal
from warpcli.cli.builder import JobBuilder
from warpcli.cli.options import AsJson, FileOptions, FlowFitting, FlowReading, Flows, ReadOptions, with_options
from warpcli.cli.tables import cell, check_stdout, name_of, rows_of
from warpcli.clips.flow import Described
from warpcli.clips.flow_reading import Fitted
from warpcli.clips.pairing import match_each, whole
from warpcli.clips.scoring import ErrorMaps, Scored, Whites, match_masks
from warpcli.flow import scoring
from warpcli.flow.scoring import Scores
from warpcli.run.outputs import Output
from warpcli.run.report import Report

# The columns of two tables, since one would not fit a terminal: each score's title and form.
_OVERALL = {
    "epe": ("EPE", "{:.4f}"),
    "epe_mean_over_frames": ("EPE by frame", "{:.4f}"),
    "fl_percent": ("Fl", "{:.2f}%"),
    "angle_deg": ("angle", "{:.3f} deg"),
    "density_percent": ("density", "{:.2f}%"),
    "valid_pixels": ("pixels", "{:,}"),
}
_IN_DETAIL = {
    "epe_matched": ("matched", "{:.3f}"),
    "epe_unmatched": ("unmatched", "{:.3f}"),
    "epe_s0_10": ("s0-10", "{:.3f}"),
    "epe_s10_40": ("s10-40", "{:.3f}"),
    "epe_s40_plus": ("s40+", "{:.3f}"),
    "over_1px_percent": (">1 px", "{:.2f}%"),
    "over_3px_percent": (">3 px", "{:.2f}%"),
    "over_5px_percent": (">5 px", "{:.2f}%"),
}


@with_options
def info(flow: Flows, *, as_json: AsJson = False, reading: FlowReading, options: ReadOptions) -> None:
    """Print each flow's format, size and range, and how much of it is unknown or leaves the frame.

    Example: warpcli flow info flow.flo --json
    """
    check_stdout(as_json, options)
    builder = JobBuilder("flow info", options, {"source": flow})
    source = whole(builder.flows("source", reading.flow_options))
    show = partial(_show_info, as_json=as_json, single=source.timeline.form == "file")
    builder.run({"source": source}, Described(source), show)


@with_options
def evaluate(
    estimate: Annotated[str, typer.Argument(help="The flow or flows to score.")],
    truth: Annotated[str, typer.Argument(help="The true ones, matched by name or else by order.")],
    *,
    mask: Annotated[
        str | None,
        typer.Option(
            "--mask", metavar="MASK", help="White where the truth is occluded: adds matched and unmatched EPE."
        ),
    ] = None,
    as_json: AsJson = False,
    sizing: FlowFitting,
    reading: FlowReading,
    options: FileOptions,
) -> None:
    """Score flows by endpoint error (EPE), outliers (Fl) and angle, as Sintel and KITTI do. With -o, draw the errors.

    Example: warpcli flow eval estimate.flo truth.flo -o errors.png
    """
    check_stdout(as_json, options)
    output = Output(options.output, "error", ".png", may_be_video=False) if options.output else None
    builder = JobBuilder("flow eval", options, {"source": estimate, "truth": truth, "mask": mask}, output=output)
    ours, every_truth = (
        whole(builder.flows("source", reading.flow_options)),
        builder.flows("truth", reading.flow_options),
    )
    true = match_each(every_truth, ours)
    if len(every_truth) > len(ours):
        builder.notes.append(f"only {len(ours):,} of the {len(every_truth):,} true flows have an estimate")
    masks = None if mask is None else match_masks(builder.pictures("mask"), true)
    fitted = Fitted(ours, true, sizing.fitting)
    scores = Scored(fitted, true, Whites(masks) if masks else None)
    show = partial(_show_scores, as_json=as_json)
    builder.run({"source": ours, "truth": true, "mask": masks}, scores, show, output=ErrorMaps(fitted, true))


def _list(cells: Mapping[str, str]) -> None:
    terminal.table([{"": title, " ": text} for title, text in cells.items()])


def _show_info(report: Report, as_json: bool, single: bool) -> None:
    rows = rows_of(report)
    if as_json:
        print(json.dumps(rows[0] if single and rows else rows, indent=2))
        return
    cells = [
        {
            "file": name_of(row),
            "format": row["format"],
            "size": f"{row['width']}x{row['height']}",
            **{axis: cell("{:.2f} to {:.2f}", row[f"{axis}_min"], row[f"{axis}_max"]) for axis in "uv"},
            "mean length": cell("{:.2f}", row["mean_length"]),
            "longest": cell("{:.2f}", row["max_length"]),
            "unknown": f"{row['unknown_percent']:.2f}%",
            "leaves the frame": f"{row['leaving_percent']:.2f}%",
        }
        for row in rows
    ]
    if len(cells) == 1:
        _list(cells[0])
    else:
        terminal.table(cells)


def _show_scores(report: Report, as_json: bool) -> None:
    frames = dict(sorted(report.frame_scores.items()))
    folders = defaultdict[str, list[Scores]](list)
    for n, scores in frames.items():
        slots = report.job.origins(n)
        folders[slots["source"].folder or slots["truth"].folder or "."].append(scores)
    total = partial(scoring.total, masked="mask" in report.job.inputs)
    rows, overall = rows_of(report), total(list(frames.values()))
    sequences = [{"sequence": folder, **total(own)} for folder, own in folders.items()]
    if as_json:
        print(json.dumps({**overall, "per_sequence": sequences, "per_frame": rows}, indent=2))
    elif len(rows) == len(frames) == 1:
        _list({"file": name_of(rows[0]), **_cells(rows[0], _OVERALL | _IN_DETAIL)})
    else:
        _tabulate(rows, [*(sequences if len(sequences) > 1 else ()), {"sequence": "all", **overall}])


def _tabulate(frames: Sequence[Scores], sequences: Sequence[Scores]) -> None:
    """What is wanted most comes last, where a long job leaves it on the screen."""
    if frames:
        terminal.table([{"file": name_of(row), **_cells(row, _OVERALL)} for row in frames])
        print()
    terminal.table([{"sequence": row["sequence"], **_cells(row, _IN_DETAIL)} for row in sequences])
    print()
    terminal.table([{"sequence": row["sequence"], **_cells(row, _OVERALL)} for row in sequences])


def _cells(scores: Scores, columns: Mapping[str, tuple[str, str]]) -> dict[str, str]:
    return {title: cell(form, scores[name]) for name, (title, form) in columns.items() if name in scores}
