"""The numbers in a sequence's names, and the files that they show to be missing."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from warpcli.io.sequences import Item

_DIGITS = re.compile(r"[0-9]+")


class Numbering:
    """`numbers` is empty unless the names count up. A video's frames have no names, and so no numbers."""

    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items
        self.numbers: list[int] = []
        self._place = -1
        runs = [_DIGITS.findall(item.stem) for item in items if item.frame is None]
        # Of the runs of digits that count up, the longest and then the first: flow 000380_000381 lies on frame 380.
        for place in sorted(range(-min(map(len, runs), default=0), 0), key=lambda place: -len(runs[0][place])):
            numbers = [int(digits[place]) for digits in runs]
            if all(a < b for a, b in pairwise(numbers)):
                self.numbers, self._place = numbers, place
                break

    @property
    def step(self) -> int | None:
        return min((b - a for a, b in pairwise(self.numbers)), default=None)

    def gaps(self, step: int | None = None) -> list[tuple[int, int]]:
        """The numbers on either side of each. Half a step of slack lets timestamps jitter."""
        step = step or self.step or 1
        return [(a, b) for a, b in pairwise(self.numbers) if 2 * (b - a) > 3 * step]

    def path_of(self, number: int) -> str:
        """What the file with this number would be called."""
        model = self.items[0]
        digits = list(_DIGITS.finditer(model.stem))[self._place]
        stem = f"{model.stem[: digits.start()]}{number:0{len(digits[0])}}{model.stem[digits.end() :]}"
        return str(Path(model.path).with_name(stem + model.suffix))

    def first_missing(self) -> str | None:
        gaps = self.gaps()
        return self.path_of(gaps[0][0] + (self.step or 1)) if gaps else None
