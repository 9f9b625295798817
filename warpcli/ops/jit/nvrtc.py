"""Compiles CUDA sources with NVRTC, which needs neither a toolkit nor a GPU."""

import os
from functools import cache
from pathlib import Path

from warpcli.errors import BuildError, DeviceError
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


def architectures() -> list[int]:
    from cuda.bindings import nvrtc

    return sorted(nvrtc.nvrtcGetSupportedArchs()[1])


def target_for(architecture: int) -> str:
    """Machine code, since a driver older than NVRTC cannot read its PTX; but PTX for a card newer than NVRTC."""
    known = [other for other in architectures() if other <= architecture]
    if not known:
        raise DeviceError(f"NVRTC {version()} cannot build for this sm_{architecture} card: install an older CUDA")
    return f"sm_{architecture}" if architecture in known else f"compute_{known[-1]}"


def build(kernel: Kernel, target: str) -> bytes:
    flags = [f"-arch={target}", "-default-device", *kernel.flags]
    key = [kernel.text, *flags, str(version())]
    return disk.fetch(kernel.name, key, ".cubin", lambda: _compile(kernel, flags), Path.read_bytes)


def _compile(kernel: Kernel, flags: list[str]) -> bytes:
    from cuda.bindings import nvrtc

    _, program = nvrtc.nvrtcCreateProgram(kernel.unit, b"kernel.cu", 0, [], [])
    try:
        options = [os.fsencode(flag) for flag in (*flags, f"-I{SOURCE_ROOT}")]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        if status:
            log = bytes(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            message = log.rstrip(b"\0").decode(errors="replace").strip() or status.name
            raise BuildError(f"NVRTC {version()} could not build {kernel.source} with {flags[0]}. It said:\n{message}")
        kind = "CUBIN" if flags[0].startswith("-arch=sm_") else "PTX"
        binary = bytes(getattr(nvrtc, f"nvrtcGet{kind}Size")(program)[1])
        getattr(nvrtc, f"nvrtcGet{kind}")(program, binary)
        return binary
    finally:
        nvrtc.nvrtcDestroyProgram(program)
