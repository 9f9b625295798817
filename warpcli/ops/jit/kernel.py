"""What an op tells the JIT: which kernel to build, and how its tensors lie in memory."""

import math
import re
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

from warpcli.conventions import LARGEST_FLOW
from warpcli.errors import BuildError

SOURCE_ROOT = Path(__file__).resolve().parent.parent

# dtype: (its name in include/tensor.h, its size in bytes)
ELEMENTS = {
    "uint8": ("u8", 1),
    "uint16": ("u16", 2),
    "int32": ("int", 4),
    "int64": ("i64", 8),
    "float16": ("f16", 2),
    "bfloat16": ("bf16", 2),
    "float32": ("float", 4),
    "float64": ("double", 8),
}
MAX_ALIGNMENT = 16


class Layout(NamedTuple):
    """All of a tensor but its address, so that a launch can be planned once for many calls."""

    dtype: str
    shape: tuple[int, ...]  # N, C, H, W
    strides: tuple[int, ...]  # in elements
    misalignment: int = 0  # the address modulo MAX_ALIGNMENT

    @property
    def ctype(self) -> str:
        return ELEMENTS[self.dtype][0]

    @property
    def itemsize(self) -> int:
        return ELEMENTS[self.dtype][1]

    @property
    def planar(self) -> bool:
        """Each row of each channel is dense."""
        return self.strides[3] == 1

    @property
    def interleaved(self) -> bool:
        """Each row is dense, with the channels of a pixel side by side."""
        channels = self.shape[1]
        return self.strides[3] == channels and (self.strides[1] == 1 or channels == 1)

    @property
    def small(self) -> bool:
        """A byte offset within one sample fits 32 bits."""
        span = sum(size * abs(stride) for size, stride in zip(self.shape[1:], self.strides[1:], strict=True))
        return span * self.itemsize < 2**31

    def rows_aligned(self, nbytes: int) -> bool:
        """Every dense row starts on a multiple of `nbytes`."""
        axes = (0, 2) if self.interleaved else (0, 1, 2)
        steps = [self.strides[axis] * self.itemsize for axis in axes if self.shape[axis] > 1]
        return all(step % nbytes == 0 for step in (self.misalignment, *steps))


# Stands for an optional tensor that a call does not have.
ABSENT = Layout("float32", (0, 0, 0, 0), (0, 0, 0, 0))


def pixel_step(*layouts: Layout) -> int:
    """The distance between pixels where these tensors all have dense rows of one kind, else 0."""
    present = [layout for layout in layouts if layout is not ABSENT]
    _, c, _, w = present[0].shape
    if all(layout.interleaved for layout in present) and c * w < 2**31:
        return c
    return 1 if all(layout.planar for layout in present) else 0


def index_type(*layouts: Layout) -> str:
    """The C++ type that holds any offset within a sample of these tensors."""
    return "int" if all(layout.small for layout in layouts) else "i64"


def widest_word(layouts: Sequence[Layout], most: int) -> int:
    """The most channels that each of these interleaved tensors can move as one aligned word."""
    group = math.gcd(layouts[0].shape[1], most, MAX_ALIGNMENT // layouts[0].itemsize)
    while not all(layout.rows_aligned(min(group * layout.itemsize, MAX_ALIGNMENT)) for layout in layouts):
        group //= 2
    return group


@dataclass(frozen=True)
class Kernel:
    """One specialisation of one source file, whose entry point is named after the file."""

    source: str  # relative to SOURCE_ROOT
    constants: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, source: str, **constants: object) -> "Kernel":
        return cls(
            source,
            tuple(
                (name, str(value).lower() if isinstance(value, bool) else str(value))
                for name, value in constants.items()
            ),
        )

    @property
    def path(self) -> Path:
        return SOURCE_ROOT / self.source

    @property
    def name(self) -> str:
        return f"{self.path.parent.name}_{self.path.stem}"

    @property
    def flags(self) -> list[str]:
        macros = [("ENTRY", self.name), ("LARGEST_FLOW", LARGEST_FLOW), *self.constants]
        return ["-std=c++17", *(f"-D{name}={value}" for name, value in macros)]

    @property
    def unit(self) -> bytes:
        """What the compiler is given."""
        return f'#include "{self.source}"\n#include "include/arguments.h"\n'.encode()

    @property
    def text(self) -> str:
        """All the source that the kernel can include."""
        return _folder_text(self.path.parent) + _folder_text(SOURCE_ROOT / "include")


@cache
def _folder_text(folder: Path) -> str:
    return "".join(path.read_text("utf-8") for path in sorted(folder.iterdir()) if path.suffix in {".h", ".cpp", ".cu"})


class Struct(NamedTuple):
    """A kernel's `Args`, as the compiler saw it. include/arguments.h has checked that these members fill it."""

    source: str
    members: tuple[int, ...]  # the size of each tensor's elements, and 0 for each scalar

    @classmethod
    def read(cls, kernel: Kernel, binary: bytes) -> "Struct":
        record = re.search(rb"warpcli_arguments6recordIJ((?:Li\dE)+)E", binary)
        if record is None:
            raise BuildError(f"the build of {kernel.source} holds no record of its arguments")
        return cls(kernel.source, tuple(map(int, re.findall(rb"\d", record[1]))))

    def mismatch(self, layouts: Sequence[Layout], scalars: int) -> str | None:
        """How it differs from a struct of these tensors and then so many scalars."""
        sizes = [size for size in self.members if size]
        if 0 in self.members[: len(sizes)]:
            return "has a scalar before a tensor, but Python passes the tensors first"
        for kind, held, passed in (("tensor", len(sizes), len(layouts)), ("scalar", self.members.count(0), scalars)):
            if held != passed:
                return f"has {held} {kind}{'s' * (held != 1)}, but Python passes {passed}"
        for index, (size, layout) in enumerate(zip(sizes, layouts, strict=True)):
            if layout != ABSENT and layout.itemsize != size:
                return f"has {size}-byte elements in tensor {index} (from 0), but Python passes {layout.dtype}"
        return None


class Arguments:
    """The twin of a kernel's `Args`: tensors (see include/tensor.h), then integers, all of 64-bit words."""

    _TENSOR_WORDS = 9

    def __init__(self, struct: Struct, layouts: Sequence[Layout], scalars: Iterable[int]) -> None:
        scalars = tuple(scalars)
        if mismatch := struct.mismatch(layouts, len(scalars)):
            raise BuildError(f"the argument struct of {struct.source} {mismatch}")
        self._words = array("q", [word for layout in layouts for word in (0, *layout.shape, *layout.strides)])
        self._addresses = slice(0, len(self._words), self._TENSOR_WORDS)
        self._words.extend(scalars)

    def bind(self, addresses: Sequence[int]) -> "array[int]":
        words = self._words[:]
        words[self._addresses] = array("q", addresses)
        return words


class Launch(Protocol):
    """A compiled kernel with everything decided but the addresses of its tensors."""

    def __call__(self, addresses: Sequence[int], queue: int, /) -> None:
        """`queue` is a stream on a GPU, and the most threads to use on a CPU."""


def in_turn(*launches: Launch) -> Launch:
    """Several kernels on the same tensors, one after the other."""

    def launch(addresses: Sequence[int], queue: int) -> None:
        for one in launches:
            one(addresses, queue)

    return launch


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def even_group(count: int, most: int) -> int:
    """The size of the fewest groups, all about equal, that hold `count` things."""
    return ceil_div(count, ceil_div(count, most))


def power_of_two(most: int) -> int:
    """The greatest that is at most `most`."""
    return 1 << most.bit_length() - 1
