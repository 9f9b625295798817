"""Runs an op on NumPy arrays, and times each stage of it."""

import re
import warnings
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Protocol

import numpy as np

from warpcli.ops.jit.cpu import Cpu, default_cpu
from warpcli.ops.jit.cuda import Gpu, find_gpu
from warpcli.ops.jit.kernel import MAX_ALIGNMENT, Launch, Layout
from warpcli.ops.jit.stream import Stream
from warpcli.stopwatch import Stopwatch

if TYPE_CHECKING:
    from torch import Tensor

INSTALL_COMPILER = "install g++ or clang++ (apt install g++; on macOS, xcode-select --install), or name one in CXX"


class Planner(Protocol):
    """A kernel and its options. Hashable, so that a plan is made once for each set of layouts."""

    def __hash__(self) -> int: ...

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        """Chooses and builds the kernel for these tensors: the inputs, then the outputs."""


class Op(Planner, Protocol):
    def reference(self, inputs: Sequence["Tensor"]) -> "Tensor":
        """The same result from plain torch."""


@lru_cache(maxsize=1024)
def plan(planner: Planner, device: Cpu | Gpu, layouts: tuple[Layout, ...]) -> Launch:
    return planner.plan(device, layouts)


@cache
def warn_of_reference(reason: str) -> None:
    warnings.warn(f"running the slow torch reference, since {reason}", RuntimeWarning, stacklevel=2)


def cpu_or_warn() -> Cpu | None:
    cpu = default_cpu()
    if cpu is None:
        warn_of_reference(f"no C++ compiler is in use: {INSTALL_COMPILER}")
    return cpu


class Engine:
    """A device to run ops on, for one thread at a time."""

    device: str
    backend: str

    def __init__(self) -> None:
        self.stopwatch = Stopwatch()
        self.moved_bytes = 0  # what a GPU has to copy

    def run(
        self, op: Op, inputs: Sequence[np.ndarray], channels: int | None = None, scratch: np.ndarray | None = None
    ) -> np.ndarray:
        """The inputs have the four axes that the kernel expects, the image first, as 1,C,H,W.

        The result is H,W,C, with the image's size and dtype, and with its channels unless told otherwise.
        A kernel that needs `scratch` gets memory of that shape between its inputs and its output.
        """
        _, c, h, w = inputs[0].shape
        out = np.empty((h, w, c if channels is None else channels), inputs[0].dtype)
        self.moved_bytes += sum(array.nbytes for array in (*inputs, out))
        if out.size:
            self._fill(op, inputs, [] if scratch is None else [scratch], as_batch(out))
        return out

    def _fill(self, op: Op, inputs: Sequence[np.ndarray], scratch: list[np.ndarray], out: np.ndarray) -> None:
        raise NotImplementedError


class CpuEngine(Engine):
    def __init__(self, cpu: Cpu, threads: int) -> None:
        super().__init__()
        self.device, self.backend = "cpu", cpu.backend
        self._cpu, self._threads = cpu, threads

    def _fill(self, op: Op, inputs: Sequence[np.ndarray], scratch: list[np.ndarray], out: np.ndarray) -> None:
        arrays = (*inputs, *scratch, out)
        with self.stopwatch.stage("compile"):
            launch = plan(op, self._cpu, tuple(map(_layout, arrays)))
        with self.stopwatch.stage("kernel"):
            launch([array.ctypes.data for array in arrays], self._threads)


class GpuEngine(Engine):
    def __init__(self, gpu: Gpu) -> None:
        super().__init__()
        self.device, self.backend = f"cuda:{gpu.ordinal}", gpu.backend
        self._gpu, self._stream = gpu, Stream(gpu.ordinal)

    def _fill(self, op: Op, inputs: Sequence[np.ndarray], scratch: list[np.ndarray], out: np.ndarray) -> None:
        with self._stream.round_trip() as trip:
            with self.stopwatch.stage("upload"):
                staged = [*map(trip.stage, inputs), *map(trip.reserve, scratch), trip.reserve(out)]
            with self.stopwatch.stage("compile"):
                launch = plan(op, self._gpu, tuple(map(_layout, staged)))
            for stage, seconds in trip.run(launch, uploads=len(inputs)).items():
                self.stopwatch.seconds[stage] += seconds
            with self.stopwatch.stage("download"):
                np.copyto(out, staged[-1])


class ReferenceEngine(Engine):
    device, backend = "cpu", "reference"

    def _fill(self, op: Op, inputs: Sequence[np.ndarray], scratch: list[np.ndarray], out: np.ndarray) -> None:
        with self.stopwatch.stage("compile"):
            import torch
        with self.stopwatch.stage("kernel"):
            out[...] = op.reference([torch.from_numpy(array.copy()) for array in inputs]).numpy()


def gpu_ordinal(device: str) -> int | None:
    """None for the CPU."""
    match = re.fullmatch(r"cpu|cuda(?::([0-9]+))?", device)
    if not match:
        raise ValueError(f"device is {device!r}; expected 'cpu', 'cuda' or 'cuda:N'")
    return None if device == "cpu" else int(match[1] or 0)


def open_engine(device: str, threads: int) -> Engine:
    ordinal = gpu_ordinal(device)
    if ordinal is not None:
        return GpuEngine(find_gpu(ordinal))
    cpu = cpu_or_warn()
    return CpuEngine(cpu, threads) if cpu else ReferenceEngine()


def as_batch(image: np.ndarray) -> np.ndarray:
    """A 1,C,H,W view of an H,W or H,W,C array."""
    return (image[..., None] if image.ndim == 2 else image).transpose(2, 0, 1)[None]


def _layout(array: np.ndarray) -> Layout:
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return Layout(array.dtype.name, array.shape, strides, array.ctypes.data % MAX_ALIGNMENT)
