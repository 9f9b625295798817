"""Names with a place for a frame's number: `%04d`, or `####` as compositors write it."""

import os
import re
from pathlib import Path
from typing import NamedTuple

_PRINTF = re.compile(r"%(0[0-9]{1,2})?d")
_HASHES = re.compile(r"#++(?![0-9])")  # in "take #2" it is only a sign


class Pattern(NamedTuple):
    before: str
    width: int
    after: str

    @classmethod
    def of(cls, path: str) -> "Pattern | None":
        """None for a plain name or a glob, and where a file has this very name."""
        name = Path(path).name
        if found := _PRINTF.search(name):
            width = int(found[1] or 1)
        elif not {"*", "?"} & set(name) and (runs := list(_HASHES.finditer(name))):
            found = max(reversed(runs), key=lambda run: len(run[0]))
            width = len(found[0])
        else:
            return None
        return None if os.path.lexists(path) else cls(name[: found.start()], width, name[found.end() :])

    def name(self, number: int) -> str:
        return f"{self.before}{number:0{self.width}}{self.after}"

    def gives(self, name: str) -> bool:
        digits = name[len(self.before) : len(name) - len(self.after)]
        return digits.isascii() and digits.isdigit() and name == self.name(int(digits))
