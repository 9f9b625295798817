"""Finds what an earlier run of a job wrote among the job's inputs, so that it is not taken for more of them."""

import os
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

from warpcli.io import sequences
from warpcli.run.outputs import Output
from warpcli.run.resume import Journal, holds_records


class Leftovers:
    def __init__(self, source: str, outputs: Sequence[Output]) -> None:
        self._source = source
        self._outputs = [(output, output.name or output.default(source)) for output in outputs]
        tops = [os.path.realpath(Path(name).parent if output.pattern else name) for output, name in self._outputs]
        self.folders = tops if tops and holds_records(tops[0]) else []  # real paths, of whole trees of outputs
        self.files: set[str] = set()  # the real paths of the files that `names_in` has named

    def names_in(self, folder: str) -> Collection[str]:
        """The files in a folder of inputs that have a record, and a name that this job could have given them."""
        real, names = Path(os.path.realpath(folder)) if self.folders else Path(), set[str]()
        for (output, _), top in zip(self._outputs, self.folders, strict=False):
            if real.is_relative_to(top):
                recorded = self._recorded.get(str(real), [])
                if output.pattern:
                    names.update(filter(output.pattern.gives, recorded))
                elif output.suffix:  # without one, an output would have the same name as its input
                    names.update(own for own in recorded if own.endswith(output.suffix))
        self.files.update(str(real / name) for name in names)
        return names

    @cached_property
    def _recorded(self) -> dict[str, list[str]]:
        """The names that have records, by real folder. A file that was made from another source is not among them."""
        top, folders = self.folders[0], dict[str, list[str]]()
        sources = os.path.realpath(sequences.fixed_part(self._source))

        def located(key: str) -> Path:
            return Path(os.path.normpath(Path(top, key)))

        for key, records in Journal.of(top, top).read()[0].items():
            if any("source" not in r or located(str(r["source"])).is_relative_to(sources) for r in records):
                folders.setdefault(str(located(key).parent), []).append(located(key).name)
        return folders
