"""LUTs in `.cube` files, as Adobe specifies them and as Resolve extends them: curves, a cube, or both in turn."""

import codecs
import re
from typing import NamedTuple

import numpy as np

from warpcli.io.files import MAX_PIXELS, FormatError, PathLike, naming, read_file
from warpcli.warning import warn

SUFFIX = ".cube"

_LARGEST = {"LUT_1D_SIZE": 65536, "LUT_3D_SIZE": 256}
_COUNTS = {"DOMAIN_MIN": 3, "DOMAIN_MAX": 3, "LUT_1D_INPUT_RANGE": 2, "LUT_3D_INPUT_RANGE": 2} | dict.fromkeys(
    _LARGEST, 1
)
_VIDEO_RANGES = ("LUT_IN_VIDEO_RANGE", "LUT_OUT_VIDEO_RANGE")
_IS_KEYWORD = re.compile(r"(?!nan|inf)[a-z]", re.IGNORECASE).match
_MOST = 1e30  # of any number, so that float32 holds what is made of it


class Lut(NamedTuple):
    curves: np.ndarray | None  # N,3
    cube: np.ndarray | None  # B,G,R,3
    domains: np.ndarray = np.array([[[0.0] * 3, [1.0] * 3]] * 2)  # of each of them: the lowest input, and the highest

    def encode(self, path: str) -> bytes:
        """A cube over 0..1, and nothing else, is what every program reads alike."""
        assert self.cube is not None and self.curves is None
        rows = "%.6f %.6f %.6f\n" * (self.cube.size // 3) % tuple(self.cube.ravel().tolist())
        return f'TITLE "warpcli fit"\nLUT_3D_SIZE {len(self.cube)}\n{rows}'.encode()


def is_named(path: PathLike) -> bool:
    return str(path).lower().endswith(SUFFIX)


def read_lut(path: PathLike, max_pixels: int = MAX_PIXELS) -> Lut:
    data = bytes(read_file(path))
    text = data.decode("utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig", "replace")
    with naming(path):
        if "\0" in text[:1024]:
            raise FormatError("is not text, so it is no .cube. Export the LUT again")
        lines = [line.partition("#")[0].strip() for line in re.split(r"\r\n?|\n", text)]
        header = _header(lines)
        curve_size, cube_size = (_size(header, keyword) for keyword in _LARGEST)
        if not (curve_size or cube_size):
            raise FormatError("has neither LUT_3D_SIZE nor LUT_1D_SIZE, so it is no .cube")
        rows, domains = _rows(lines, curve_size + cube_size**3), _domains(header, bool(curve_size))
    if ranges := [keyword for keyword in _VIDEO_RANGES if keyword in header]:
        warn(f"{path}: {' and '.join(ranges)} is not followed. The LUT was applied from black at 0 to white at 1")
    cube = rows[curve_size:].reshape(cube_size, cube_size, cube_size, 3) if cube_size else None
    return Lut(rows[:curve_size] if curve_size else None, cube, domains)


def _header(lines: list[str]) -> dict[str, list[float]]:
    header: dict[str, list[float]] = {}
    for number, line in enumerate(lines, 1):
        if not _IS_KEYWORD(line) or (keyword := line.split()[0].upper()).startswith("TITLE"):
            continue
        if keyword not in (*_COUNTS, *_VIDEO_RANGES):
            raise FormatError(f"line {number} is {line[:40]!r}, which is neither a keyword of a .cube nor a row")
        values = _numbers(number, line, line.split()[1:], _COUNTS[keyword]) if keyword in _COUNTS else []
        if header.setdefault(keyword, values) != values:
            raise FormatError(f"line {number} gives {keyword} a second value")
    return header


def _numbers(number: int, line: str, words: list[str], count: int) -> list[float]:
    try:
        values = [float(word) for word in words]
    except ValueError:
        values = []
    if len(values) != count or not all(abs(value) < _MOST for value in values):
        wanted = f"{count} finite number{'s' * (count > 1)}{', with no commas' * (',' in line)}"
        raise FormatError(f"line {number} is {line[:60]!r}; it takes {wanted}")
    return values


def _size(header: dict[str, list[float]], keyword: str) -> int:
    (size,) = header.get(keyword, [0])
    if keyword in header and not (2 <= size <= _LARGEST[keyword] and size == int(size)):
        raise FormatError(f"has a {keyword} of {size:g}; it is a whole number from 2 to {_LARGEST[keyword]}")
    return int(size)


def _rows(lines: list[str], count: int) -> np.ndarray:
    rows = {number: line for number, line in enumerate(lines, 1) if line and not _IS_KEYWORD(line)}
    if len(rows) != count:
        fault = "is cut short" if len(rows) < count else "is too long"
        raise FormatError(f"{fault}: it has {len(rows):,} rows, where its size takes {count:,}. Export it again")
    try:
        table = np.loadtxt(rows.values(), ndmin=2)
        if table.shape[1] == 3 and (np.abs(table) < _MOST).all():
            return table
    except ValueError:
        pass
    return np.array([_numbers(number, line, line.split(), 3) for number, line in rows.items()])  # which names the line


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
