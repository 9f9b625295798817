"""Compiles CUDA sources with NVRTC, which needs neither a toolkit nor a GPU."""

import contextlib
import ctypes
import os
from collections.abc import Iterable, Iterator
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from functools import cache, partial
from pathlib import Path
from typing import Any, NoReturn

from warpcli.errors import BuildError
from warpcli.ops.jit import cache as disk
from warpcli.ops.jit import nvidia
from warpcli.ops.jit.kernel import SOURCE_ROOT, Kernel
from warpcli.ops.jit.nvidia import Out
from warpcli.threads import Threads

_PRODUCTS = ("ProgramLog", "CUBIN", "PTX")
# From nvrtc.h.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "nvrtcVersion": (Out(c_int), Out(c_int)),
    "nvrtcGetNumSupportedArchs": (Out(c_int),),
    "nvrtcGetSupportedArchs": (c_void_p,),
    "nvrtcCreateProgram": (Out(c_void_p), c_char_p, c_char_p, c_int, c_void_p, c_void_p),
    "nvrtcCompileProgram": (c_void_p, c_int, c_void_p),
    "nvrtcDestroyProgram": (c_void_p,),
    **{f"nvrtcGet{product}Size": (c_void_p, Out(c_size_t)) for product in _PRODUCTS},
    **{f"nvrtcGet{product}": (c_void_p, c_char_p) for product in _PRODUCTS},
}


class Nvrtc:
    """One release of the library."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._api = nvidia.Functions(library, _SIGNATURES, _fail)
        self.major, minor = self._api.nvrtcVersion()
        self.version = f"{self.major}.{minor}"

    def architectures(self) -> list[int]:
        found = (c_int * self._api.nvrtcGetNumSupportedArchs())()
        self._api.nvrtcGetSupportedArchs(found)
        return sorted(found)

    def target_for(self, architecture: int) -> str | None:
        """None if the card is too old for this release.

        The target is machine code, since a driver that is older than NVRTC cannot read its PTX. Only a card that
        is newer than NVRTC gets PTX, which its driver then compiles.
        """
        known = [other for other in self.architectures() if other <= architecture]
        if not known:
            return None
        return f"sm_{architecture}" if architecture in known else f"compute_{known[-1]}"

    def build(self, kernel: Kernel, target: str) -> bytes:
        flags = [f"-arch={target}", "-default-device", *kernel.flags]
        key = [kernel.text, *flags, self.version]
        return disk.fetch(kernel.name, key, ".cubin", lambda: self._compile(kernel, flags), Path.read_bytes)

    def _compile(self, kernel: Kernel, flags: list[str]) -> bytes:
        options = (c_char_p * (len(flags) + 1))(*map(os.fsencode, [*flags, f"-I{SOURCE_ROOT}"]))
        program = self._api.nvrtcCreateProgram(kernel.unit, b"kernel.cu", 0, None, None)
        try:
            # NVRTC 12.4 leaves its caller's thread in the C locale, where Python would read text files as ASCII.
            with contextlib.closing(Threads(1, "warpcli-nvrtc")) as spare:
                spare.submit(partial(self._api.nvrtcCompileProgram, program, len(options), options)).result()
            return self._get("CUBIN" if flags[0].startswith("-arch=sm_") else "PTX", program)
        except BuildError as error:
            log = self._get("ProgramLog", program).rstrip(b"\0").decode(errors="replace").strip()
            problem = f"NVRTC {self.version} could not build {kernel.source} with {flags[0]}"
            raise BuildError(f"{problem}. It said:\n{log or error}") from None
        finally:
            self._api.nvrtcDestroyProgram(byref(c_void_p(program)))

    def _get(self, product: str, program: int) -> bytes:
        buffer = ctypes.create_string_buffer(getattr(self._api, f"nvrtcGet{product}Size")(program))
        getattr(self._api, f"nvrtcGet{product}")(program, buffer)
        return buffer.raw


def _fail(function: str, status: int) -> NoReturn:
    raise BuildError(f"{function} failed with status {status}")


def installed(majors: Iterable[int] = nvidia.MAJORS) -> Iterator[Nvrtc]:
    """Each is loaded only when its turn comes."""
    return filter(None, map(_load, majors))


@cache
def _load(major: int) -> Nvrtc | None:
    library = nvidia.load("nvrtc", major)
    return Nvrtc(library) if library else None
