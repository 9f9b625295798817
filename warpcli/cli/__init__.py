"""The command line: the only code that prints or exits. This module imports little, so that it guards the rest."""

import contextlib
import io
import os
import signal
import sys


def main(arguments: list[str] | None = None) -> None:
    # With no arguments the process is ours. A shell may have told it to ignore Ctrl-C, as for a job in the background.
    minds_ctrl_c = arguments is None and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if minds_ctrl_c:
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))  # until there is something to tidy up
    if arguments is None:
        _open_closed_streams()
        # A pipe on Windows takes only the local code page, which may lack the letters of a file's name.
        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
            sys.stdout.reconfigure(errors="backslashreplace")
    # Frames are the parallelism, and NumPy starts sooner without a pool of its own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    from warpcli.run import tuning

    with tuning.for_planning():
        from warpcli.cli import app

    try:
        app.run(sys.argv[1:] if arguments is None else arguments, minds_ctrl_c)
    except SystemExit as end:
        if arguments is None:
            _leave_busy_threads(end.code)
        raise


def _leave_busy_threads(status: object) -> None:
    """A job on a pipe cannot wait for its threads. Python's own exit would abort if one of them were in C++ code."""
    from warpcli.threads import Threads

    if isinstance(status, int) and any(thread.is_alive() for thread in Threads.abandoned):
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError):
                stream.flush()
        os._exit(status)


def _open_closed_streams() -> None:
    """Else the first file that is opened would take a stream's number, and get what is printed."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115
