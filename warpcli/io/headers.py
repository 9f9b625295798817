"""Tells from a table's header which column is x and which is y."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")  # of shift_y, shiftY and "Y offset (px)" alike
_MOTION = "shift|offset|off|delta|displacement|disp|translation|trans|move|motion|step"
_FILLER = re.compile(f"({_MOTION})s?|d|px|pix|pixels?|in|by|axis|direction|dir|amount|int")
# For each axis: the names that mean nothing else, and those that may also head a column of indices.
_NAMES = (
    ("x|horizontal|horiz|hor", "y|vertical|vert|ver"),
    ("u|cols?|columns?|width|w|right|across", "v|rows?|lines?|height|down"),
)
_COUNT = "each|per|a|one|two|three|four|[0-9]+"
_OF_THE_TABLE = re.compile(rf"\b({_COUNT}) (row|line|column)s?\b(?! ({_MOTION}))", re.IGNORECASE)  # these name no axis
_AGAINST = {"up", "left"}  # these would count the other way


class Header(NamedTuple):
    cells: Sequence[str]
    x: int
    y: int

    @classmethod
    def of(cls, cells: Sequence[str], strict: bool) -> "Header | None":
        """None unless the cells name both axes. With `strict`, for a comment, those two cells may say nothing else."""
        words = [_words(cell) for cell in cells]
        x, y = (_place(words, [names[axis] for names in _NAMES], strict) for axis in (0, 1))
        if (x is None) != (y is None):  # h is horizontal beside v, and the height beside w
            other = _place(words, ["h"], strict)
            x, y = other if x is None else x, other if y is None else y
        return None if x is None or y is None or x == y else cls(cells, x, y)

    def pick(self, row: Sequence[str]) -> list[str]:
        """A row's dx and dy, or nothing if it does not fit."""
        if len(row) == len(self.cells):
            return [row[self.x], row[self.y]]
        named, filled = [place for place, cell in enumerate(self.cells) if cell], [cell for cell in row if cell]
        if len(filled) == 2:
            return filled if self.x < self.y else filled[::-1]
        # From the end, since pandas may leave its index column unnamed; but a short row lacks its last cells.
        cells = dict(zip(named, filled[-len(named) :], strict=False))
        return [cells[self.x], cells[self.y]] if {self.x, self.y} <= cells.keys() else []

    def others(self, row: Sequence[str]) -> list[str]:
        """A row's cells but for its dx and dy."""
        ahead = len(row) - len(self.cells)  # pandas may leave its index column unnamed
        return [cell for place, cell in enumerate(row, -ahead) if place not in (self.x, self.y)]


def without_filler(words: Sequence[str]) -> list[str]:
    """For a header such as "Y offset  X offset", in which only some of the spaces separate cells."""
    return [word for word in words if not all(map(_FILLER.fullmatch, _words(word)))]


def names_y_first(prose: str) -> bool:
    """Whether it mentions the y axis before the x axis. Names that can only mean an axis are tried first."""
    words = [[word] for word in _words(_OF_THE_TABLE.sub("", prose))]
    for names in _NAMES:
        x, y = (_places(words, own, strict=True) for own in names)
        if x and y:
            return y[0] < x[0]
    return False


def _words(cell: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(cell)]


def _place(cells: Sequence[Sequence[str]], choices: Sequence[str], strict: bool) -> int | None:
    for names in choices:
        if found := _places(cells, names, strict):
            return found[0] if len(found) == 1 else None
    return None


def _places(cells: Sequence[Sequence[str]], names: str, strict: bool) -> list[int]:
    name = re.compile(f"({_MOTION}|[dst])?({names})({_MOTION})?s?")
    return [
        place
        for place, words in enumerate(cells)
        if any(map(name.fullmatch, words))
        and _AGAINST.isdisjoint(words)
        and (not strict or all(name.fullmatch(word) or _FILLER.fullmatch(word) for word in words))
    ]
