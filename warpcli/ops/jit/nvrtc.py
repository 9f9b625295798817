"""Compiles CUDA sources with NVRTC, which needs neither a toolkit nor a GPU."""

import os
from functools import cache
from pathlib import Path

from warpcli.errors import BuildError
from warpcli.ops.jit import cache as disk
from warpcli.ops.jit.kernel import SOURCE_ROOT, Kernel


@cache
def version() -> str | None:
    """None where NVRTC is not installed."""
    try:
        from cuda.bindings import nvrtc

        _, major, minor = nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError, OSError):
        return None
    return f"{major}.{minor}"


def cubin(kernel: Kernel, architecture: int) -> bytes:
    """Machine code rather than PTX, which a driver older than NVRTC could not read."""
    flags = [f"-arch=sm_{architecture}", "-default-device", *kernel.flags]
    key = [kernel.text, *flags, str(version())]
    return disk.fetch(kernel.name, key, ".cubin", lambda: _compile(kernel, flags), Path.read_bytes)


def _compile(kernel: Kernel, flags: list[str]) -> bytes:
    from cuda.bindings import nvrtc

    _, program = nvrtc.nvrtcCreateProgram(kernel.path.read_bytes(), kernel.path.name.encode(), 0, [], [])
    try:
        options = [os.fsencode(flag) for flag in (*flags, f"-I{SOURCE_ROOT}")]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        if status:
            log = bytes(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            message = log.rstrip(b"\0").decode(errors="replace").strip() or status.name
            raise BuildError(f"NVRTC {version()} could not build {kernel.source} with {flags[0]}. It said:\n{message}")
        binary = bytes(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, binary)
        return binary
    finally:
        nvrtc.nvrtcDestroyProgram(program)
