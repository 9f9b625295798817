"""Messages on stderr. Their text is never read as markup, since it holds names that users chose."""

import contextlib
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_REDRAW_S = 0.25


def console(*, stderr: bool = True) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    """Spells out control characters, and the bytes of a name that is not UTF-8."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def say(label: str, message: str, style: str = "bold") -> None:
    try:
        if sys.stderr.isatty():
            from rich.text import Text

            console().print(Text.assemble((label, style), " ", printable(message)), soft_wrap=True)
        else:  # a log gets no colour, so rich need not be imported
            print(label, printable(message), file=sys.stderr, flush=True)
    except OSError:  # no one is reading any more, which is no reason to stop, or to fail at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def warn(message: str) -> None:
    say("warning:", message, "bold yellow")


def error(message: str) -> None:
    say("error:", message, "bold red")


@contextlib.contextmanager
def progress(total: float | None, unit: str, quiet: bool) -> Iterator[Callable[..., None]]:
    """Gives `advance(count=1, status="")`. The bar is drawn only on a terminal, and is gone when the work ends."""
    if quiet or (total is not None and total <= 1) or not sys.stderr.isatty():
        yield lambda *_, **__: None
        return
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    count = TextColumn(f"{{task.completed:,.0f}}{'' if total is None else f'/{total:,.0f}'} {unit}")
    rest = () if total is None else (TimeRemainingColumn(), "left")
    columns = (BarColumn(), count, TextColumn("{task.description}", markup=False), *rest)
    # It is drawn as the work advances, and so needs no thread.
    with Progress(*columns, console=console(), transient=True, auto_refresh=False, redirect_stdout=False) as bar:
        task, drawn = bar.add_task("", total=total), 0.0

        def advance(count: float = 1, status: str = "") -> None:
            nonlocal drawn
            bar.advance(task, count)
            if not count or time.monotonic() > drawn + _REDRAW_S:
                bar.update(task, description=status or f"{bar.tasks[0].speed or 0:.1f} {unit}/s", refresh=True)
                drawn = time.monotonic()

        yield advance


def table(rows: list[dict[str, str]]) -> None:
    """On stdout, under the rows' keys. In a pipe, no line is folded."""
    from rich.table import Column, Table
    from rich.text import Text

    titles = list(rows[0]) if rows else []
    headed = any(title.strip() for title in titles)
    columns = [
        Column(title, overflow="fold", justify="right" if i and headed else "left") for i, title in enumerate(titles)
    ]
    shown, out = Table(*columns, box=None, pad_edge=False, show_header=headed), console(stderr=False)
    for row in rows:
        shown.add_row(*(Text(printable(cell)) for cell in row.values()))
    if not out.is_terminal:
        out.width = 10_000
    out.print(shown)
