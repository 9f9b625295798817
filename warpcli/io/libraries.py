"""What every codec needs around other people's decoders."""

import contextlib
import importlib
import re
from collections.abc import Iterator
from types import ModuleType

from warpcli.errors import is_out_of_memory
from warpcli.io.files import FormatError

DEFLATE_RATIO = 1032  # the best that there can be
_NOT_DAMAGE = re.compile(
    "unsupported|not (yet )?(supported|implemented)|cannot handle|requires the|palette size|exceeds limit",
    re.IGNORECASE,
)


def extra(module: str, name: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise FormatError(f"this format needs {module}: pip install '.[{name}]' in warpcli's folder") from None


def check_plausible(kind: str, claimed_bytes: int, file_bytes: int, best_ratio: int = DEFLATE_RATIO) -> None:
    if claimed_bytes > best_ratio * file_bytes:
        raise damaged(kind, f"its header claims {claimed_bytes:,} bytes of pixels, which {file_bytes:,} cannot hold")


def damaged(kind: str, detail: object = "") -> FormatError:
    detail = " ".join(str(detail).split())
    return FormatError(f"is a damaged or cut {kind} file{f' ({detail})' if detail else ''}. Copy or export it again")


def ends_early(kind: str, length: int) -> FormatError:
    return damaged(kind, f"it ends early, after {length} bytes")


def unsupported(kind: str, detail: object) -> FormatError:
    detail = " ".join(str(detail).split())
    return FormatError(f"is an unsupported kind of {kind} file ({detail}). Export it again, or in another format")


@contextlib.contextmanager
def decoding(kind: str) -> Iterator[None]:
    """Other people's decoders raise errors of every type on bad bytes."""
    try:
        yield
    except FormatError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise MemoryError from None
        is_valid = isinstance(error, NotImplementedError) or _NOT_DAMAGE.search(str(error))
        raise (unsupported if is_valid else damaged)(kind, error) from None
