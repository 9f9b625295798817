"""The CPU backend: the system's C++ compiler builds a plain C library, and ctypes calls it without the GIL."""

import ctypes
import importlib
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from warpcli.errors import BuildError, DeviceError
from warpcli.once import once
from warpcli.ops.jit import cache as disk
from warpcli.ops.jit.compiler import find_compiler, library_flags, library_suffix
from warpcli.ops.jit.kernel import SOURCE_ROOT, Arguments, Kernel, Launch, Layout, Struct
from warpcli.threads import Threads

# backend: the instructions that it needs, by NumPy's names; the fastest comes first
_FEATURES = {
    "avx512": ("AVX2", "FMA3", "F16C", "AVX512F", "AVX512BW", "AVX512DQ", "AVX512VL"),
    "avx2": ("AVX2", "FMA3", "F16C"),
    "portable": (),
}
_FLAGS = (
    "-O3",
    "-fno-exceptions",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-strict-aliasing",
    "-ffp-contract=fast",
)

# Waking a thread takes about as long as a kernel needs for this many elements.
_ELEMENTS_PER_THREAD = 1 << 17


def supported_backends() -> list[str]:
    """The backends that this processor can run, fastest first."""
    present = importlib.import_module("numpy._core._multiarray_umath").__cpu_features__
    return [name for name, needs in _FEATURES.items() if all(present.get(need) for need in needs)]


@dataclass(frozen=True)
class Cpu:
    backend: str
    compiler: tuple[str, ...]

    @property
    def vectorised(self) -> bool:
        return self.backend != "portable"

    def prepare(
        self, kernel: Kernel, layouts: Sequence[Layout], scalars: Iterable[int] = (), *, tasks: int, effort: int = 1
    ) -> Launch:
        """The kernel is `void entry(const Args*, i64 first, i64 last)`, over `tasks` independent tasks.

        `effort` is how many times as long as the usual op it takes for each element of the first tensor.
        """
        function, struct = _load(self, kernel)
        arguments = Arguments(struct, layouts, scalars)
        n, c, h, w = layouts[0].shape
        useful_threads = max(1, min(tasks, effort * n * c * h * w // _ELEMENTS_PER_THREAD))

        def launch(addresses: Sequence[int], threads: int) -> None:
            words = arguments.bind(addresses)
            _share_out(function, words.buffer_info()[0], tasks, min(threads, useful_threads))

        return launch


@cache
def default_cpu() -> Cpu | None:
    """The fastest backend, or the one in $WARPCLI_CPU_BACKEND. None means that the reference must run."""
    supported = supported_backends()
    backend = os.environ.get("WARPCLI_CPU_BACKEND") or supported[0]
    if backend not in (*supported, "reference"):
        raise DeviceError(f"WARPCLI_CPU_BACKEND is {backend!r}; this CPU runs {', '.join(supported)} or reference")
    compiler = find_compiler()
    return Cpu(backend, compiler) if compiler and backend != "reference" else None


def _share_out(function: Callable[[int, int, int], None], args: int, tasks: int, threads: int) -> None:
    if threads == 1:
        function(args, 0, tasks)
        return
    helpers = [
        _pool(os.getpid()).submit(partial(function, args, tasks * i // threads, tasks * (i + 1) // threads))
        for i in range(1, threads)
    ]
    try:
        function(args, 0, tasks // threads)
    finally:  # even on Ctrl-C: the caller is about to free the memory that they write
        for helper in helpers:
            helper.result()


@cache
def _pool(_pid: int) -> Threads:
    """Keyed on the process, since a forked child (a DataLoader worker) inherits a pool but not its threads."""
    return Threads(os.cpu_count() or 1, "warpcli-kernel")


@once
def _load(cpu: Cpu, kernel: Kernel) -> tuple[Callable[[int, int, int], None], Struct]:
    instructions = [f"-m{feature.lower().replace('fma3', 'fma')}" for feature in _FEATURES[cpu.backend]]
    command = [*cpu.compiler, *_FLAGS, *library_flags(), *instructions, *kernel.flags]
    program = Path(cpu.compiler[0]).stat()  # tells compilers apart without the cost of running one
    libc = platform.libc_ver() if sys.platform == "linux" else ()
    host = [sys.platform, platform.machine(), *libc, str(program.st_size), str(program.st_mtime_ns)]
    library, binary = disk.fetch(
        kernel.name,
        [kernel.text, *command, *host],
        library_suffix(),
        lambda: _compile(command, kernel),
        lambda path: (ctypes.CDLL(str(path)), path.read_bytes()),
    )
    function = library[kernel.name]
    function.argtypes, function.restype = (ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64), None
    return function, Struct.read(kernel, binary)


def _compile(command: list[str], kernel: Kernel) -> bytes:
    wanted = "MinGW-w64's g++ 12+" if sys.platform == "win32" else "GCC 9+ or Clang 10+"
    advice = f"Set CXX to {wanted}, or WARPCLI_CPU_BACKEND=reference to do without"
    try:
        with tempfile.TemporaryDirectory(prefix="warpcli-") as folder:
            source, library = Path(folder, "kernel.cpp"), Path(folder, f"kernel{library_suffix()}")
            source.write_bytes(kernel.unit)
            command = [*command, f"-I{SOURCE_ROOT}", str(source), "-o", str(library)]
            result = subprocess.run(
                command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", check=False
            )
            if result.returncode == 0:
                return library.read_bytes()
            message = result.stdout.strip() or f"exit status {result.returncode}"
    except OSError as error:
        message = str(error)
    raise BuildError(f"{command[0]} could not build {kernel.source}. {advice}. It said:\n{message}")
