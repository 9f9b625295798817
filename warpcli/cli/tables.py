"""What the commands that report share."""

from typing import Any

import typer

from warpcli.cli.options import ReadOptions
from warpcli.io.files import PIPE
from warpcli.run.report import Report


def check_stdout(as_json: bool, options: ReadOptions) -> None:
    if as_json and options.timings == PIPE:
        raise typer.BadParameter("--json and --timings - would both print to stdout. Give --timings a file")


def rows_of(report: Report) -> list[dict[str, Any]]:
    origins = ((report.job.source.origin(outcome.n), outcome.scores) for outcome in report.done)
    return [
        {"file": slot.path, **({} if slot.frame is None else {"frame": slot.frame + 1}), **scores}
        for slot, scores in origins
    ]


def name_of(row: dict[str, Any]) -> str:
    return f"{row['file']} (frame {row['frame']})" if "frame" in row else row["file"]


def cell(form: str, *values: float | None) -> str:
    return "-" if None in values else form.format(*values)
