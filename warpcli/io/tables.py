"""Tables of offsets, as a spreadsheet, pandas or NumPy writes them."""

import codecs
import re

import numpy as np

from warpcli.io import npy
from warpcli.io.files import MAX_PIXELS, FormatError, PathLike, naming, read_file

_FARTHEST = 2**31  # past any image's side
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")  # but a spreadsheet's #N/A or #REF! is a bad cell
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def read_table(path: PathLike, max_pixels: int = MAX_PIXELS) -> np.ndarray:
    """A row of integers (dx, dy) for each channel."""
    data = read_file(path)
    with naming(path):
        table = npy.load(data) if data[: len(npy.MAGIC)] == npy.MAGIC else _parse(bytes(data))
        if table.ndim != 2 or table.shape[1] != 2:
            raise FormatError(f"has shape {table.shape}; a table is C,2: a row of dx,dy for each channel")
        with np.errstate(all="ignore"):
            table = table.astype(np.float64)
            broken = np.flatnonzero((table % 1 != 0).any(axis=1))
        if broken.size:
            raise FormatError(f"row {broken[0] + 1} is {table[broken[0]].tolist()}; offsets are whole numbers")
    return table.clip(-_FARTHEST, _FARTHEST).astype(np.int64)


def _parse(data: bytes) -> np.ndarray:
    text = data.decode(
        "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig", "replace"
    )
    rows: list[list[float]] = []
    header: list[str] = []
    for number, line in enumerate(text.splitlines(), 1):
        line = _COMMENT.sub("", line)
        cells = [
            cell.strip(" \t\"'") for cell in (re.split("[,;|]", line) if re.search("[,;|]", line) else line.split())
        ]
        filled = [cell for cell in cells if cell]
        if not filled:
            continue
        if not rows and not any(map(_NUMBER.fullmatch, filled)):
            header = [cell.lower().removeprefix("d") for cell in filled]
            continue
        if header.count("x") == header.count("y") == 1 and len(filled) >= len(header):
            named = filled[-len(header) :]  # pandas leaves its index column unnamed
            filled = [named[header.index(axis)] for axis in "xy"]
        if len(filled) != 2 or not all(map(_NUMBER.fullmatch, filled)):
            raise FormatError(f"line {number} is {line.strip()[:40]!r}; each row is two whole numbers, dx,dy")
        rows.append([float(cell) for cell in filled])
    if not rows:
        raise FormatError("has no rows. Give a row of dx,dy for each channel")
    return np.array(rows)
