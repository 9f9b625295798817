"""The numbers in a sequence's names, and the files that they show to be missing."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from warpcli.io.listings import Listing, Slot

_DIGITS = re.compile(r"[0-9]+")


class Numbering:
    """`numbers` is empty unless the names count up. A video's frames have no names, and so no numbers."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        self.slots = slots
        self.numbers: list[int] = []
        self._place = -1
        runs = [_DIGITS.findall(slot.stem) for slot in slots] if slots[0].frame is None else []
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
        model = self.slots[0]
        digits = list(_DIGITS.finditer(model.stem))[self._place]
        stem = f"{model.stem[: digits.start()]}{number:0{len(digits[0])}}{model.stem[digits.end() :]}"
        return str(Path(model.path).with_name(stem + model.suffix))

    def first_missing(self) -> str | None:
        gaps = self.gaps()
        return self.path_of(gaps[0][0] + (self.step or 1)) if gaps else None


class FrameNumbers:
    """The number of each frame of a listing: the one in its name, or else its place in its sequence, from 1."""

    def __init__(self, listing: Listing) -> None:
        self._of_files: dict[str, int] = {}
        for slots in () if listing.is_packed else listing.folders.values():
            numbers = Numbering(slots).numbers or range(1, len(slots) + 1)
            self._of_files |= {slot.path: number for slot, number in zip(slots, numbers, strict=True)}

    def __getitem__(self, slot: Slot) -> int:
        return self._of_files[slot.path] if slot.frame is None else slot.frame + 1
