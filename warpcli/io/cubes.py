"""LUTs in `.cube` files, as Adobe specifies them and as Resolve extends them: curves, a cube, or both in turn."""

import contextlib
import re
from typing import NamedTuple

import numpy as np

from warpcli.io.files import FormatError, PathLike, as_text, naming, read_file
from warpcli.warning import warn

SUFFIX = ".cube"

_LARGEST = {"LUT_1D_SIZE": 65536, "LUT_3D_SIZE": 256}
_COUNTS = {"DOMAIN_MIN": 3, "DOMAIN_MAX": 3, "LUT_1D_INPUT_RANGE": 2, "LUT_3D_INPUT_RANGE": 2} | dict.fromkeys(
    _LARGEST, 1
)
_VIDEO_RANGES = ("LUT_IN_VIDEO_RANGE", "LUT_OUT_VIDEO_RANGE")
_KEYWORD_LINE = re.compile(r"^[^\S\n]*((?!nan|inf)[a-z][^#\n]*)", re.IGNORECASE | re.MULTILINE)
_ROW = re.compile(r"^[^\S\n]*((?:nan|inf|[^a-z#\s])[^#\n]*)", re.IGNORECASE | re.MULTILINE)
_MOST = 1e30  # of any number, so that float32 holds what is made of it


class Lut(NamedTuple):
    curves: np.ndarray | None  # N,3
    cube: np.ndarray | None  # B,G,R,3
    domains: np.ndarray = np.array([[[0.0] * 3, [1.0] * 3]] * 2)  # for each of the two: its lowest and highest input

    def encode(self, path: str) -> bytes:
        """A cube over 0..1, and nothing else, is what every program reads alike."""
        assert self.cube is not None and self.curves is None
        rows = "%.6f %.6f %.6f\n" * (self.cube.size // 3) % tuple(self.cube.ravel().tolist())
        return f'TITLE "warpcli fit"\nLUT_3D_SIZE {len(self.cube)}\n{rows}'.encode()


def is_named(path: PathLike) -> bool:
    return str(path).lower().endswith(SUFFIX)


def read_lut(path: PathLike) -> Lut:
    text = as_text(read_file(path))
    with naming(path):
        if "\0" in text[:1024]:
            raise FormatError("is not text, so it is no .cube. Export the LUT again")
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        header = _header(text)
        curve_size, cube_size = (_size(header, keyword) for keyword in _LARGEST)
        if not (curve_size or cube_size):
            raise FormatError("has neither LUT_3D_SIZE nor LUT_1D_SIZE, so it is no .cube")
        rows, domains = _rows(text, curve_size + cube_size**3), _domains(header, bool(curve_size))
    if ranges := [keyword for keyword in _VIDEO_RANGES if keyword in header]:
        warn(f"{path}: {' and '.join(ranges)} is not followed. The LUT was applied from black at 0 to white at 1")
    if rows.max() >= 255 and not (rows % 1).any():
        warn(f"{path}: its entries are whole numbers up to {rows.max():g}, but white in a .cube is 1")
    cube = rows[curve_size:].reshape(cube_size, cube_size, cube_size, 3) if cube_size else None
    return Lut(rows[:curve_size] if curve_size else None, cube, domains)


def _header(text: str) -> dict[str, list[float]]:
    header: dict[str, list[float]] = {}
    for line in _KEYWORD_LINE.finditer(text):
        keyword, *words = line[1].upper().split()
        if keyword.startswith("TITLE"):
            continue
        if keyword not in (*_COUNTS, *_VIDEO_RANGES):
            raise FormatError(f"{_quoted(line)}, which is neither a keyword of a .cube nor a row")
        values = _numbers(line, words, _COUNTS[keyword]) if keyword in _COUNTS else []
        if header.setdefault(keyword, values) != values:
            raise FormatError(f"{_quoted(line)}, which gives {keyword} a second value")
    return header


def _quoted(line: re.Match[str]) -> str:
    number = line.string.count("\n", 0, line.start()) + 1
    return f"line {number} is {line[1].strip()[:60]!r}"


def _numbers(line: re.Match[str], words: list[str], count: int) -> list[float]:
    try:
        values = [float(word) for word in words]
    except ValueError:
        values = []
    if len(values) != count or not all(abs(value) < _MOST for value in values):
        wanted = f"{count} finite number{'s' * (count > 1)}{', with no commas' * (',' in line[1])}"
        raise FormatError(f"{_quoted(line)}; it takes {wanted}")
    return values


def _size(header: dict[str, list[float]], keyword: str) -> int:
    (size,) = header.get(keyword, [0])
    if keyword in header and not (2 <= size <= _LARGEST[keyword] and size == int(size)):
        raise FormatError(f"has a {keyword} of {size:g}; it is a whole number from 2 to {_LARGEST[keyword]}")
    return int(size)


def _rows(text: str, count: int) -> np.ndarray:
    """The rows are streamed and never put in a list, since a large cube has millions."""
    if (found := sum(1 for _ in _ROW.finditer(text))) != count:
        fault = "is cut short" if found < count else "is too long"
        raise FormatError(f"{fault}: it has {found:,} rows, where its size takes {count:,}. Export it again")
    with contextlib.suppress(ValueError):
        table = np.loadtxt((line[1] for line in _ROW.finditer(text)), ndmin=2)
        if table.shape[1] == 3 and (np.abs(table) < _MOST).all():
            return table
    return np.array([_numbers(line, line[1].split(), 3) for line in _ROW.finditer(text)])  # which names the bad line


def _domains(header: dict[str, list[float]], has_curves: bool) -> np.ndarray:
    """Adobe's keywords are for the input of the whole LUT, and Resolve's for that of each table."""
    domains = Lut._field_defaults["domains"].copy()
    domains[0 if has_curves else 1] = header.get("DOMAIN_MIN", [0] * 3), header.get("DOMAIN_MAX", [1] * 3)
    for domain, keyword in zip(domains, ("LUT_1D_INPUT_RANGE", "LUT_3D_INPUT_RANGE"), strict=True):
        if keyword in header:
            domain.T[:] = header[keyword]
        if not (domain[1] - domain[0] > 1e-20).all():
            raise FormatError(f"has a domain from {domain[0].tolist()} to {domain[1].tolist()}, which does not rise")
    return domains
