"""Tables of offsets, as a spreadsheet, pandas or NumPy writes them."""

import csv
import re
import unicodedata
from typing import NamedTuple

import numpy as np

from warpcli.io import npy
from warpcli.io.files import MAX_PIXELS, FormatError, PathLike, as_text, naming, read_file
from warpcli.io.headers import Header, names_y_first, without_filler
from warpcli.warning import warn

_FARTHEST = 2**31  # past any image's side
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # but a spreadsheet's #N/A or #REF! is a bad cell
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_ACCOUNTANTS_MINUS = re.compile(r"^(?:\(([0-9.,]+)\)|([0-9.,]+)-)$")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)  # a spreadsheet's last row
_SEPARATORS = ";|\t,"  # the comma last, since beside any other it may be a decimal one


def read_table(path: PathLike, max_pixels: int = MAX_PIXELS) -> np.ndarray:
    """A row of integers (dx, dy) for each channel."""
    data = read_file(path)
    with naming(path):
        table, doubt = (npy.load(data), None) if data[: len(npy.MAGIC)] == npy.MAGIC else _parse(as_text(data))
        if table.ndim != 2 or table.shape[1] != 2:
            raise FormatError(f"has shape {table.shape}; a table is C,2: a row of dx,dy for each channel")
        with np.errstate(all="ignore"):
            table = table.astype(np.float64)
            broken = np.flatnonzero((table % 1 != 0).any(axis=1))
        if broken.size:
            raise FormatError(f"row {broken[0] + 1} is {table[broken[0]].tolist()}; offsets are whole numbers")
    if doubt:
        warn(f"{path}: {doubt}")
    return table.clip(-_FARTHEST, _FARTHEST).astype(np.int64)


def _parse(text: str) -> tuple[np.ndarray, str | None]:
    """The table, and what the user should be told of how it was read."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    lines = [_Line.of(*line) for line in enumerate(text.splitlines(), 1)]
    lines = [line for line in lines if any(line.cells) and not line.text.startswith("```")]
    first = next((line for line in lines if line.numbers > 1), None) or next((ln for ln in lines if ln.numbers), None)
    if not first:
        raise FormatError("has no rows. Give a row of dx,dy for each channel")
    above = lines[: lines.index(first)]
    header, doubt, start = None, None, len(above)
    for line in reversed(above):
        if header := line.as_header(first):
            break
        if line.numbers and (line.separator or _NUMBER.fullmatch(line.cells[0])):  # a bad row, and not "Table 1"
            start = lines.index(line)
        doubt = doubt or (line.text if line.could_head(first) else None)
    rows = [line for line in lines[start:] if not line.is_comment]
    rows = rows[:-1] if len(rows) > 1 and _SUMMARY.fullmatch(rows[-1].filled[0]) else rows
    table = np.array([row.offset(header) for row in rows])
    if header:
        return _in_order(table, [header.others(row.cells) for row in rows])
    if doubt:
        doubt = f"its header {doubt[:60]!r} is not understood, so dx was taken first. Name the columns dx and dy"
    return table, doubt


def _in_order(table: np.ndarray, labels: list[list[str]]) -> tuple[np.ndarray, str | None]:
    """Sorts the rows by the colours that label them.

    Numbers out of order get only a warning: they may name channels, or be what is left of pandas' index after a sort.
    """
    columns = [[cell.lower() for cell in column] for column in zip(*labels, strict=False)]
    for column in columns:
        for names in ("rgba", ("red", "green", "blue", "alpha")):
            if sorted(column) == sorted(names[: len(table)]):
                return table[[column.index(name) for name in names[: len(table)]]], None
    counts = [[str(first + n) for n in range(len(table))] for first in (0, 1)]
    is_shuffled = any(column != count and set(column) == set(count) for column in columns for count in counts)
    return table, "its rows are numbered out of order, but were taken from the top. Sort them" if is_shuffled else None


def _plain(cell: str) -> str:
    return _ACCOUNTANTS_MINUS.sub(r"-\1\2", cell.strip().strip("\"',"))


class _Line(NamedTuple):
    number: int
    text: str
    is_comment: bool
    separator: str  # empty for spaces
    cells: list[str]

    @classmethod
    def of(cls, number: int, whole: str) -> "_Line":
        text, *comment = _COMMENT.split(whole, maxsplit=1)
        if is_comment := bool(comment) and not text.strip(f' "{_SEPARATORS}'):
            text = comment[0].lstrip("#")
        text = text.strip()[: csv.field_size_limit()]
        unquoted = re.sub('"[^"]*"', "", text)
        readings = []
        for separator in [own for own in _SEPARATORS if own in unquoted] or [""]:
            cells = next(csv.reader([text], delimiter=separator or " ", skipinitialspace=True), [])
            readings.append(cls(number, text, is_comment, separator, list(map(_plain, cells))))
        return max(readings, key=lambda line: line.numbers)  # a cell of text may hold another separator

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def numbers(self) -> int:
        return 0 if self.is_comment else sum(bool(_NUMBER.fullmatch(cell)) for cell in self.cells)

    def as_header(self, row: "_Line") -> Header | None:
        is_wordy = not self.separator and len(self.cells) > len(row.filled)
        cells = without_filler(self.cells) if is_wordy else self.cells
        is_prose = (self.is_comment or not self.separator) and len(list(filter(None, cells))) > len(row.cells)
        return None if is_prose else Header.of(cells, strict=self.is_comment)

    def could_head(self, row: "_Line") -> bool:
        """Whether it looks like a header for that row, rather than a title or a remark."""
        is_alike = bool(self.separator) or not (row.separator or self.is_comment)
        is_terse = not self.is_comment or all(len(cell.split()) <= 3 for cell in self.cells)
        fits = len(self.filled) == len(row.filled) if self.is_comment else len(self.filled) > 1
        is_alike |= all(len(cell) <= 2 for cell in self.cells)  # letters are no remark
        return (is_alike and is_terse and fits) or names_y_first(self.text)

    def offset(self, header: Header | None) -> list[float]:
        cells = header.pick(self.cells) if header else self.filled
        if len(cells) != 2 or not all(map(_NUMBER.fullmatch, cells)):
            order = "dy,dx" if header and header.y < header.x else "dx,dy"
            raise FormatError(f"line {self.number} is {self.text[:40]!r}; each row is two whole numbers, {order}")
        if grouped := next(filter(_GROUPED.fullmatch, cells), None):
            problem = f"has {grouped!r}, whose comma may mark thousands or decimals"
            raise FormatError(f"line {self.number} {problem}. Write a plain whole number")
        return [float(cell.replace(",", ".")) for cell in cells]
