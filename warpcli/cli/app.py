"""The commands, and what becomes of their errors."""

import importlib
import sys
import warnings
from typing import Annotated

import typer

from warpcli import __version__
from warpcli.cli import terminal
from warpcli.cli.interrupts import Interrupts
from warpcli.errors import describe, is_for_the_user
from warpcli.run import tuning

# Each is a module here whose `command` is a function or a group of them.
COMMANDS = ("warp", "retime", "propagate", "slice", "shift", "enhance", "fit", "train", "flow", "bench", "doctor")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"warpcli {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Warp frames by optical flow, apply bilateral grids and shift channels, on GPU and CPU kernels.

    Example: warpcli warp frame.png flow.flo
    """


def build_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in names:
        command = importlib.import_module(f"warpcli.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, no_args_is_help=name not in ("doctor", "bench"))(command)
    return app


def run(arguments: list[str], minds_ctrl_c: bool) -> None:
    # Setting up only the command that was named keeps the start quick.
    names = tuple(name for name in COMMANDS if arguments[:1] == [name]) or COMMANDS
    try:
        with tuning.for_planning():
            app = build_app(names)
        with Interrupts(minds_ctrl_c), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: terminal.warn(str(message))
            app(arguments, prog_name="warpcli")
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if not is_for_the_user(error):
            raise
        terminal.error(describe(error))
        sys.exit(1)
