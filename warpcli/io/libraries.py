"""OpenCV and Pillow, made to behave as the codecs need."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from warpcli.io.files import FormatError, check_size

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile


def damaged(kind: str, detail: object = "") -> FormatError:
    detail = " ".join(str(detail).split())
    return FormatError(f"is a damaged or cut {kind} file{f' ({detail})' if detail else ''}. Copy or export it again")


@contextlib.contextmanager
def decoding(kind: str) -> Iterator[None]:
    """Other people's decoders raise errors of every type on bad bytes."""
    try:
        yield
    except (FormatError, MemoryError):
        raise
    except Exception as error:
        raise damaged(kind, error) from None


def opencv_decode(data: bytes | memoryview, kind: str) -> np.ndarray:
    """Keeps depth and alpha, and gives RGB(A)."""
    import cv2

    with decoding(kind):
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise damaged(kind)
    if pixels.ndim == 3:
        cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA, dst=pixels)
    return pixels


def pillow_open(reader: type["ImageFile"], data: bytes | memoryview, max_pixels: int) -> "ImageFile":
    """Reads the header alone. `Image.open` would apply Pillow's process-wide size limit instead of ours."""
    with decoding(str(reader.format)), warnings.catch_warnings(action="ignore"):
        image = reader(io.BytesIO(data))
    check_size(*image.size, max_pixels)
    return image
