"""Spares the tests the compiler's work that would show nothing new, since compiling is half of a cold run."""

import contextlib
import os
import platform
import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from warpcli.errors import BuildError
from warpcli.nn import bridge
from warpcli.once import once
from warpcli.ops.jit import cache as disk
from warpcli.ops.jit import cpu
from warpcli.ops.jit.compiler import find_compiler
from warpcli.ops.jit.kernel import SOURCE_ROOT

_load, _compile = cpu._load, cpu._compile
# Here Python has loaded whatever a kernel calls, so the linker need not read the system's libraries.
_NO_LIBRARIES = ["-pipe", "-nostdlib"] if (sys.platform, platform.machine()) == ("linux", "x86_64") else []


def install():
    cpu._load, cpu._compile = _load_shared, _compile_with_header


@contextlib.contextmanager
def in_haste():
    """Within it, kernels are built with little optimisation, in this process and in those that it starts."""
    try:
        with pytest.MonkeyPatch.context() as patch:
            # CXX is left alone: it is the user's choice, and torch.compile keeps the first value that it sees.
            if sys.platform == "linux" and not os.environ.get("CXX") and (compiler := find_compiler()):
                patch.setenv("REAL_CXX", compiler[0])
                patch.setenv("PATH", str(Path(__file__).with_name("hasty")), prepend=os.pathsep)
            _forget_the_compiler()
            yield
    finally:
        _forget_the_compiler()


def _forget_the_compiler():
    cpu.default_cpu.cache_clear()
    bridge.processor.cache_clear()


@cache
def _source(path):
    """A file, with all of the project's headers that it may include."""
    text = path.read_text()
    return text + "".join(_source(SOURCE_ROOT / name) for name in re.findall(r'#include "(.+)"', text))


def _load_shared(processor, kernel):
    """A kernel that never asks for the vectors' width is the same program with AVX2 as with AVX-512."""
    if processor.vectorised and "__AVX" not in _source(kernel.path):
        processor = replace(processor, backend=cpu.supported_backends()[0])
    return _load(processor, kernel)


def _compile_with_header(command, kernel):
    """Reading immintrin.h is a third to a half of a SIMD kernel's build. Precompiled, it gives the same binary."""
    command = [*command, *_NO_LIBRARIES]
    if "<immintrin.h>" in _source(kernel.path) and any(flag.startswith("-mavx") for flag in command):
        # If the compiler cannot do it this way, or the kernel is wrong, the plain build has the last word.
        with contextlib.suppress(BuildError, subprocess.CalledProcessError):
            header = _precompiled(*(word for word in command if not word.startswith("-D")))
            return _compile([*command, "-include", str(header.with_suffix(""))], kernel)
    return _compile(command, kernel)


@once
def _precompiled(*command):
    def build():
        with tempfile.TemporaryDirectory() as folder:
            source, binary = Path(folder, "header.h"), Path(folder, "header.gch")
            source.write_text("#include <immintrin.h>\n")
            subprocess.run([*command, "-x", "c++-header", source, "-o", binary], capture_output=True, check=True)
            return binary.read_bytes()

    return disk.fetch("immintrin", [*command, str(Path(command[0]).stat().st_mtime_ns)], ".gch", build, Path)
