"""Runs an op on arrays, and times each stage of it."""

import importlib.util
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import DTypeLike

from warpcli.errors import BuildError
from warpcli.ops.arrays import NAMES, Array, as_batch
from warpcli.ops.jit import compiler, driver
from warpcli.ops.jit.array import GpuArray
from warpcli.ops.jit.cpu import Cpu, default_cpu
from warpcli.ops.jit.cuda import Gpu, find_gpu
from warpcli.ops.jit.kernel import MAX_ALIGNMENT, Launch, Layout
from warpcli.ops.jit.stream import Stream
from warpcli.stopwatch import Stopwatch
from warpcli.warning import warn

if TYPE_CHECKING:
    from torch import Tensor


class Planner(Protocol):
    """A kernel and its options. Hashable, so that a plan is made once for each set of layouts."""

    def __hash__(self) -> int: ...

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        """Chooses and builds the kernel for these tensors: the inputs, then the outputs."""


class Op(Planner, Protocol):
    def reference(self, inputs: Sequence["Tensor"]) -> "Tensor | list[Tensor]":
        """The same output, or outputs, from plain torch."""


@lru_cache(maxsize=1024)
def plan(planner: Planner, device: Cpu | Gpu, layouts: tuple[Layout, ...]) -> Launch:
    return planner.plan(device, layouts)


@cache
def warn_of_reference(reason: str) -> None:
    warn(f"running the slow torch reference, since {reason}", RuntimeWarning, stacklevel=2)


def cpu_or_warn() -> Cpu | None:
    cpu = default_cpu()
    if cpu is None:
        reason = f"no C++ compiler is in use: {compiler.install_advice()}"
        if not importlib.util.find_spec("torch"):
            raise BuildError(f"{reason}. Or install torch, whose reference is slow but needs none")
        warn_of_reference(reason)
    return cpu


class Engine:
    """A device to run ops on, for one thread at a time. A result lies where the op's image lay: host or card."""

    device: str
    backend: str

    def __init__(self) -> None:
        self.stopwatch = Stopwatch()

    def in_use(self) -> AbstractContextManager[None]:
        """Within it, a run of calls costs less."""
        return nullcontext()

    def upload(self, array: Array) -> Array:
        """The array on this device, where what is made from it then stays."""
        return array

    def download(self, array: Array) -> np.ndarray:
        if isinstance(array, np.ndarray):
            return array
        with self.stopwatch.stage("download"):
            return np.asarray(array)

    def empty(self, shape: Sequence[int], dtype: DTypeLike) -> Array:
        return np.empty(shape, dtype)

    def run(self, op: Op, inputs: Sequence[Array], shape: Sequence[int], scratch: Sequence[Array] = ()) -> Array:
        """The inputs have the four axes that the kernel expects, the image first, as 1,C,H,W.

        The result has the image's dtype and the given shape, H,W or H,W,C.
        """
        out = self.empty(shape, inputs[0].dtype)
        if 0 not in shape:
            self.fill(op, inputs, [as_batch(out)], scratch)
        return self.beside(inputs[0], out)

    def beside(self, image: Array, result: Array) -> Array:
        return result if isinstance(image, GpuArray) else self.download(result)

    def fill(self, op: Op, inputs: Sequence[Array], outputs: Sequence[Array], scratch: Sequence[Array] = ()) -> None:
        """The outputs and the scratch come from `empty`. The kernel gets the scratch before the outputs."""
        raise NotImplementedError


class CpuEngine(Engine):
    def __init__(self, cpu: Cpu, threads: int) -> None:
        super().__init__()
        self.device, self.backend = "cpu", cpu.backend
        self._cpu, self._threads = cpu, threads

    def fill(
        self, op: Planner, inputs: Sequence[Array], outputs: Sequence[Array], scratch: Sequence[Array] = ()
    ) -> None:
        arrays = (*inputs, *scratch, *outputs)
        addresses = [array.ctypes.data for array in arrays]
        with self.stopwatch.stage("compile"):
            launch = plan(op, self._cpu, tuple(map(_layout, arrays, addresses)))
        with self.stopwatch.stage("kernel"):
            launch(addresses, self._threads)


class GpuEngine(Engine):
    def __init__(self, gpu: Gpu) -> None:
        super().__init__()
        self.device, self.backend, self.ordinal = f"cuda:{gpu.ordinal}", gpu.backend, gpu.ordinal
        self._gpu, self._stream = gpu, Stream.current(gpu.ordinal)

    def in_use(self) -> AbstractContextManager[None]:
        return driver.on_device(self.ordinal)

    def upload(self, array: Array) -> Array:
        if isinstance(array, GpuArray):
            return array
        with self.stopwatch.stage("upload"):
            return GpuArray.upload(self.ordinal, array)

    def empty(self, shape: Sequence[int], dtype: DTypeLike) -> Array:
        return GpuArray.empty(self.ordinal, shape, dtype)

    def fill(
        self, op: Planner, inputs: Sequence[Array], outputs: Sequence[Array], scratch: Sequence[Array] = ()
    ) -> None:
        arrays = (*map(self._upload_tensor, inputs), *scratch, *outputs)
        addresses = [array.address for array in arrays]
        with self.stopwatch.stage("compile"):
            launch = plan(op, self._gpu, tuple(map(_layout, arrays, addresses)))
        self.stopwatch.add("kernel", self._stream.run(launch, addresses))

    def _upload_tensor(self, tensor: Array) -> GpuArray:
        """Dense planes stay planes, and anything else is interleaved."""
        if isinstance(tensor, GpuArray) or tensor.flags.c_contiguous:
            return self.upload(tensor)
        return self.upload(tensor.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)


class ReferenceEngine(Engine):
    device, backend = "cpu", "reference"

    def fill(self, op: Op, inputs: Sequence[Array], outputs: Sequence[Array], scratch: Sequence[Array] = ()) -> None:
        with self.stopwatch.stage("compile"):
            import torch
        with self.stopwatch.stage("kernel"):
            results = op.reference([torch.from_numpy(array.copy()) for array in inputs])
            for out, result in zip(outputs, results if isinstance(results, list) else [results], strict=True):
                out[...] = result.numpy()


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


def _layout(array: Array, address: int) -> Layout:
    strides = tuple(stride // array.dtype.itemsize for stride in array.strides)
    return Layout(NAMES[array.dtype], array.shape, strides, address % MAX_ALIGNMENT)
