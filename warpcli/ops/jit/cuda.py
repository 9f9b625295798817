"""The CUDA backend: loads what NVRTC built and launches it through the driver."""

import struct
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

from warpcli.errors import DeviceError
from warpcli.once import once
from warpcli.ops.jit import driver, nvidia, nvrtc
from warpcli.ops.jit.kernel import Arguments, Kernel, Launch, Layout, Struct, ceil_div

_MAX_GRID_YZ = 65535
_PLAIN_BLOCK = (32, 4)
_MAX_DYNAMIC_SHARED_BYTES = 8  # an attribute of a function, from cuda.h
_CONFIG = struct.Struct("3I 3I I P P I 4x")  # CUlaunchConfig: grid, block, shared bytes, stream, and no attributes
OLDEST_CARD = 60  # Pascal, the first that adds doubles atomically
REGISTERS = 1 << 16  # of a multiprocessor


@dataclass(frozen=True)
class Gpu:
    ordinal: int
    compiler: nvrtc.Nvrtc
    target: str  # as in sm_90
    most_shared_bytes: int  # that a block may have
    backend: ClassVar[str] = "cuda"

    def prepare(
        self,
        kernel: Kernel,
        layouts: Sequence[Layout],
        scalars: Iterable[int] = (),
        *,
        grid: tuple[int, int, int],
        block: tuple[int, int],
        shared_bytes: int = 0,
    ) -> Launch:
        """The kernel is `entry(Args, Origin)`. A grid past CUDA's limits is launched in parts, each with its origin."""
        function, members = _load(self, kernel)
        arguments = Arguments(members, layouts, scalars)
        cuda, context = driver.api(), driver.primary_context(self.ordinal)
        if shared_bytes:
            with driver.on_device(self.ordinal):
                cuda.cuFuncSetAttribute(function, _MAX_DYNAMIC_SHARED_BYTES, self.most_shared_bytes)
        parts = [
            (array("i", (y, z)), (grid[0], min(_MAX_GRID_YZ, grid[1] - y), min(_MAX_GRID_YZ, grid[2] - z), *block, 1))
            for z in range(0, grid[2], _MAX_GRID_YZ)
            for y in range(0, grid[1], _MAX_GRID_YZ)
        ]

        # For a small tensor this function is the cost of the op, so it does without `on_device`.
        def launch(addresses: Sequence[int], stream: int) -> None:
            words = arguments.bind(addresses)
            # Each call to the driver gives up the interpreter lock, and a job's threads then queue for it.
            if is_elsewhere := not driver.is_current(self.ordinal):
                cuda.cuCtxPushCurrent_v2(context)
            try:
                for origin, dimensions in parts:
                    parameters = array("q", (words.buffer_info()[0], origin.buffer_info()[0]))
                    config = _CONFIG.pack(*dimensions, shared_bytes, stream, 0, 0)
                    cuda.cuLaunchKernelEx(config, function, parameters.buffer_info()[0], None)
            finally:
                if is_elsewhere:
                    cuda.cuCtxPopCurrent_v2(None)

        return launch

    def prepare_each(
        self,
        kernel: Kernel,
        layouts: Sequence[Layout],
        height: int,
        width: int,
        count: int = 1,
        *,
        scalars: Iterable[int] = (),
    ) -> Launch:
        """A thread for each place in `count` planes of this size, in blocks of BLOCK_X by BLOCK_Y."""
        x, y = _PLAIN_BLOCK
        kernel = Kernel.of(kernel.source, **dict(kernel.constants), BLOCK_X=x, BLOCK_Y=y)
        grid = (ceil_div(width, x), ceil_div(height, y), count)
        return self.prepare(kernel, layouts, scalars, grid=grid, block=(x, y))


@cache
def find_gpu(ordinal: int) -> Gpu:
    """Raises DeviceError, with the cause and the way out, unless the GPU is there and kernels can be built for it."""
    count = driver.device_count()
    if ordinal >= count:
        raise DeviceError(f"there is no GPU {ordinal}: this machine shows {count}, numbered from 0")
    architecture = driver.architecture(ordinal)
    if architecture < OLDEST_CARD:
        card = f"{driver.device_name(ordinal)} (sm_{architecture})"
        raise DeviceError(f"the {card} is too old for the kernels: use a card of sm_{OLDEST_CARD} (Pascal) or later")
    for compiler in nvrtc.installed(driver.majors()):
        if target := compiler.target_for(architecture):
            return Gpu(ordinal, compiler, target, driver.most_shared_bytes(ordinal))
    raise DeviceError(_lack_of_compiler(architecture))


def _lack_of_compiler(architecture: int) -> str:
    """Why no NVRTC that is installed serves this card and its driver, and the cure."""
    wanted = next(major for major in driver.majors() if nvidia.OLDEST_CARD[major] <= architecture)
    install, found = nvidia.install_advice(wanted), next(nvrtc.installed(), None)
    if found is None:
        return f"NVRTC is not installed: {install}"
    if found.target_for(architecture) is None:
        return f"NVRTC {found.version} no longer builds for this sm_{architecture} card: {install}"
    return f"NVRTC is {found.version}, but {driver.too_old_for(found.major)}, or {install}"


@once
def _load(gpu: Gpu, kernel: Kernel) -> tuple[int, Struct]:
    binary, cuda = gpu.compiler.build(kernel, gpu.target), driver.api()
    with driver.on_device(gpu.ordinal):
        module = cuda.cuModuleLoadData(binary)
        return cuda.cuModuleGetFunction(module, kernel.name.encode()), Struct.read(kernel, binary)
