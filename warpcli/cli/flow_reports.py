"""`warpcli flow`: the commands that report."""

import json
from functools import partial
from typing import Annotated, Any

import typer

from warpcli.cli import terminal
from warpcli.cli.builder import JobBuilder
from warpcli.cli.options import AsJson, FileOptions, FlowFitting, FlowReading, Flows, ReadOptions, with_options
from warpcli.clips import flow as clips
from warpcli.clips.motion import Fitted
from warpcli.clips.pairing import match, whole
from warpcli.io.files import PIPE
from warpcli.run.outputs import Output
from warpcli.run.report import Report

_SCORES = {"epe": ("EPE", "{:.4f}"), "fl_percent": ("Fl", "{:.2f}%"), "angle_deg": ("angle", "{:.3f} deg")}


@with_options
def info(flow: Flows, *, as_json: AsJson = False, reading: FlowReading, options: ReadOptions) -> None:
    """Print each flow's format, size and range, and how much of it is unknown or leaves the frame.

    Example: warpcli flow info flow.flo --json
    """
    _check_stdout(as_json, options)
    job = JobBuilder("flow info", options, {"source": flow})
    source = whole(job.flows("source", reading.options))
    show = partial(_show_info, as_json=as_json, single=source.timeline.form == "file")
    job.run({"source": source}, clips.Described(source), show)


@with_options
def evaluate(
    estimate: Annotated[str, typer.Argument(help="The flow or flows to score.")],
    truth: Annotated[str, typer.Argument(help="The true ones, matched by name or else by order.")],
    *,
    as_json: AsJson = False,
    fitting: FlowFitting,
    reading: FlowReading,
    options: FileOptions,
) -> None:
    """Score flows by endpoint error (EPE), outliers (Fl) and angle, over all valid pixels. With -o, draw the errors.

    Example: warpcli flow eval estimate.flo truth.flo -o errors.png
    """
    _check_stdout(as_json, options)
    output = Output(options.output, "error", ".png", may_be_video=False) if options.output else None
    job = JobBuilder("flow eval", options, {"source": estimate, "truth": truth}, output=output)
    ours, every_truth = whole(job.flows("source", reading.options)), job.flows("truth", reading.options)
    true = match(every_truth, ours)
    if len(every_truth) > len(ours):
        job.notes.append(f"only {len(ours):,} of the {len(every_truth):,} true flows have an estimate")
    errors, show = clips.Errors(Fitted(ours, true, fitting.options), true), partial(_show_scores, as_json=as_json)
    job.run({"source": ours, "truth": true}, clips.Scores(errors), show, output=clips.ErrorMaps(errors))


def _check_stdout(as_json: bool, options: ReadOptions) -> None:
    if as_json and options.timings == PIPE:
        raise typer.BadParameter("--json and --timings - would both print to stdout. Give --timings a file")


def _rows(report: Report) -> list[dict[str, Any]]:
    origins = ((report.job.source.origin(outcome.n), outcome.scores) for outcome in report.done)
    return [
        {"file": slot.path, **({} if slot.frame is None else {"frame": slot.frame + 1}), **scores}
        for slot, scores in origins
    ]


def _name(row: dict[str, Any]) -> str:
    return f"{row['file']} (frame {row['frame']})" if "frame" in row else row["file"]


def _cell(form: str, *values: float | None) -> str:
    return "-" if None in values else form.format(*values)


def _show_info(report: Report, as_json: bool, single: bool) -> None:
    rows = _rows(report)
    if as_json:
        print(json.dumps(rows[0] if single and rows else rows, indent=2))
        return
    cells = [
        {
            "file": _name(row),
            "format": row["format"],
            "size": f"{row['width']}x{row['height']}",
            **{axis: _cell("{:.2f} to {:.2f}", row[f"{axis}_min"], row[f"{axis}_max"]) for axis in "uv"},
            "mean length": _cell("{:.2f}", row["mean_length"]),
            "longest": _cell("{:.2f}", row["max_length"]),
            "unknown": f"{row['unknown_percent']:.2f}%",
            "leaves the frame": f"{row['leaving_percent']:.2f}%",
        }
        for row in rows
    ]
    terminal.table([{"": name, " ": text} for name, text in cells[0].items()] if len(cells) == 1 else cells)


def _show_scores(report: Report, as_json: bool) -> None:
    rows = _rows(report)
    scored = [row for row in (*rows, *report.skipped) if row["valid_pixels"]]
    pixels = sum(row["valid_pixels"] for row in scored)
    total = {
        name: sum(row[name] * row["valid_pixels"] for row in scored) / pixels if pixels else None for name in _SCORES
    }
    if as_json:
        print(json.dumps({**total, "valid_pixels": pixels, "per_frame": rows}, indent=2))
        return
    if len(rows) != 1 or report.skipped:
        rows.append({"file": "all", **total, "valid_pixels": pixels})
    scores = [{title: _cell(form, row[name]) for name, (title, form) in _SCORES.items()} for row in rows]
    terminal.table(
        [
            {"file": _name(row), **own, "pixels": f"{row['valid_pixels']:,}"}
            for row, own in zip(rows, scores, strict=True)
        ]
    )
