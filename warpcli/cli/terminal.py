"""Messages on stderr. Their text is never read as markup, since it holds names that users chose."""

import re
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console


def console(*, stderr: bool = True) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    """Spells out control characters, and the bytes of a name that is not UTF-8."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def say(label: str, message: str, style: str = "bold") -> None:
    if not sys.stderr.isatty():  # a log gets no colour, so rich need not be imported
        print(label, printable(message), file=sys.stderr)
        return
    from rich.text import Text

    console().print(Text.assemble((label, style), " ", printable(message)), soft_wrap=True)


def warn(message: str) -> None:
    say("warning:", message, "bold yellow")


def error(message: str) -> None:
    say("error:", message, "bold red")
