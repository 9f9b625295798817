"""Finds NVIDIA's libraries, and calls their C functions through ctypes.

Every CUDA build of torch brings NVRTC, but not NVIDIA's Python bindings, and some builds pin those to one release.
So no one requirement on the bindings can be met beside every torch, whereas the C interface is the same in CUDA 12
and 13.
"""

import contextlib
import ctypes
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

# Each release of CUDA that warpcli runs on, newest first, with its oldest driver and card, and its extra.
MAJORS = (13, 12)
LEAST_DRIVER = {13: 580, 12: 525}
OLDEST_CARD = {13: 75, 12: 50}
_EXTRAS = {13: "cuda", 12: "cuda12"}

_WINDOWS_NAMES = {"nvrtc": "nvrtc64_{}0_0.dll", "nvjpeg": "nvjpeg64_{}.dll"}


class Out(NamedTuple):
    """In a signature, a value that the function writes through a pointer. A call returns it."""

    ctype: Any


def install_advice(major: int) -> str:
    return f"install the {_EXTRAS[major]} extra (pip install '.[{_EXTRAS[major]}]' in warpcli's folder)"


def places(name: str, major: int) -> Iterator[Path]:
    """Where `nvrtc` or `nvjpeg` may lie: in a wheel, in conda, in a toolkit, or on the system's own path."""
    wheels = (f"nvidia/cu{major}", f"nvidia/cuda_{name}", "torch")
    tops = [Path(site, wheel) for site in sys.path for wheel in wheels]
    tops += [Path(sys.prefix), Path(sys.prefix, "Library")]
    tops += map(Path, filter(None, map(os.environ.get, ("CUDA_HOME", "CUDA_PATH"))))
    if sys.platform == "win32":
        file, folders = _WINDOWS_NAMES[name].format(major), ("bin/x86_64", "bin/x64", "bin", "lib")
    else:
        file, folders = f"lib{name}.so.{major}", ("lib", "lib64")
    yield from filter(os.path.isfile, (top / folder / file for top in tops for folder in folders))
    yield Path(file)


def load(name: str, major: int) -> ctypes.CDLL | None:
    """None where this release of the library is not installed."""
    for path in places(name, major):
        with contextlib.suppress(OSError):
            if name == "nvrtc" and path.name != str(path):
                # NVRTC later opens this by its bare name, which finds it only if it is loaded already.
                for builtins in path.parent.glob(f"*nvrtc-builtins*[._]{major}*"):
                    ctypes.CDLL(str(builtins))
            return ctypes.CDLL(str(path))
    return None


class Functions:
    """A library's functions as attributes. Each returns its `Out` values, and passes a failed status to `fail`."""

    def __init__(
        self, library: ctypes.CDLL, signatures: Mapping[str, Sequence[Any]], fail: Callable[[str, int], None]
    ) -> None:
        self._library, self._signatures, self._fail = library, signatures, fail

    def __getattr__(self, name: str) -> Any:
        """Binds a function on its first use, since an old library may lack some."""
        signature = self._signatures[name]
        types = [ctypes.POINTER(one.ctype) if isinstance(one, Out) else one for one in signature]
        directions = tuple((2 if isinstance(one, Out) else 1,) for one in signature)
        function = ctypes.CFUNCTYPE(ctypes.c_int, *types)((name, self._library), directions)

        def check(status: Any, _: Any, arguments: Any) -> Any:
            if status:
                self._fail(name, status)
            return arguments  # which has ctypes return the outputs among them

        function.errcheck = check
        setattr(self, name, function)
        return function
