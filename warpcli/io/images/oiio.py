"""OpenImageIO, for DPX and JPEG XL: no other library gives their headers, their depth and their colour space."""

import atexit
import contextlib
import gc
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO

from warpcli.io.files import FormatError, check_size
from warpcli.io.libraries import damaged, decoding

_TYPES = {"uint8": "uint8", "uint16": "uint16", "float16": "half", "float32": "float"}
_STRAIGHT = "oiio:UnassociatedAlpha"

OpenImageIO.attribute("threads", 1)  # a job already has a frame on each core
atexit.register(gc.unfreeze)  # its bindings would print every object that a job has frozen as a leak

Attributes = Mapping[str, tuple[Any, Any]]  # by name: the library's type, and the value


@contextlib.contextmanager
def _scratch(suffix: str) -> Iterator[Path]:
    """Its Python interface takes only the names of files."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, f"picture{suffix}")


@contextlib.contextmanager
def opened(kind: str, suffix: str, data: bytes | memoryview, max_pixels: int) -> Iterator[Any]:
    """Reads the header alone."""
    config = OpenImageIO.ImageSpec()
    config.attribute(_STRAIGHT, 1)
    with _scratch(suffix) as path:
        path.write_bytes(data)
        with decoding(kind):
            if not (file := OpenImageIO.ImageInput.open(str(path), config)):
                raise ValueError(OpenImageIO.geterror().replace(str(path), "it"))
            with contextlib.closing(file):
                check_size(file.spec().width, file.spec().height, max_pixels)
                yield file


def pixels_of(kind: str, file: Any) -> np.ndarray:
    if (pixels := file.read_image(file.spec().format)) is None:
        raise damaged(kind, file.geterror())
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def encode(kind: str, suffix: str, pixels: np.ndarray, attributes: Attributes) -> bytes:
    pixels = np.ascontiguousarray(pixels).reshape(*pixels.shape[:2], -1)
    height, width, channels = pixels.shape
    spec = OpenImageIO.ImageSpec(width, height, channels, OpenImageIO.TypeDesc(_TYPES[pixels.dtype.name]))
    spec.attribute(_STRAIGHT, 1)
    for name, (its_type, value) in attributes.items():
        if isinstance(value, str):
            spec.attribute(name, value.encode(errors="surrogateescape"))
        else:
            spec.attribute(name, OpenImageIO.TypeDesc(its_type), value)
    with _scratch(suffix) as path:
        file: Any = OpenImageIO.ImageOutput.create(str(path))
        if not (file.open(str(path), spec) and file.write_image(pixels) and file.close()):
            problem = " ".join(file.geterror().split())
            del file  # which closes it, since Windows cannot remove a file that is open
            raise FormatError(f"cannot be encoded as {kind} ({problem}). Write a .tif")
        return path.read_bytes()
