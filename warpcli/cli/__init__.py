"""The command line: the only code that prints or exits."""

import gc
import importlib
import os
import sys
import warnings
from typing import Annotated

import typer

from warpcli import __version__
from warpcli.cli import terminal
from warpcli.errors import WarpcliError, describe

# Each is a module here whose `command` is a function or a group of them.
COMMANDS = ("warp", "slice", "shift", "enhance", "fit", "train", "flow", "bench", "doctor")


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


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    # Frames are the parallelism, and NumPy starts sooner without a pool of its own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("SVT_LOG", "1")  # the AV1 encoder prints a page unless told to keep to errors
    # Setting up only the command that was named keeps the start quick.
    names = tuple(name for name in COMMANDS if arguments[:1] == [name]) or COMMANDS
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: terminal.warn(str(message))
            build_app(names)(arguments, prog_name="warpcli")
    except (WarpcliError, OSError, MemoryError) as error:
        terminal.error(describe(error))
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.enable()  # for a caller that goes on; see `job.finder`
