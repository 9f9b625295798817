"""Ctrl-C. The first lets a job tidy up, and a second ends it at once; neither shows a traceback."""

import os
import signal
import sys
from typing import Any


class Interrupts:
    """Outside its block, and in a program that has not asked for it, Ctrl-C is left as it was."""

    def __init__(self, wanted: bool) -> None:
        self._wanted, self._came = wanted, False

    def __enter__(self) -> None:
        if self._wanted:
            self._handler, self._hook = signal.signal(signal.SIGINT, self._interrupt), sys.unraisablehook
            sys.unraisablehook = self._on_lost_error

    def __exit__(self, *_: object) -> None:
        if self._wanted:
            signal.signal(signal.SIGINT, self._handler)
            sys.unraisablehook = self._hook
        if self._came:  # whatever a library may have turned it into
            raise KeyboardInterrupt

    def _interrupt(self, *_: object) -> None:
        if self._came:
            os._exit(130)  # every output is still whole, and --resume clears what is left
        self._came = True
        raise KeyboardInterrupt

    def _on_lost_error(self, lost: Any) -> None:
        """An interrupt that lands in a finaliser would be printed and forgotten."""
        if isinstance(lost.exc_value, KeyboardInterrupt):
            os._exit(130)
        self._hook(lost)
