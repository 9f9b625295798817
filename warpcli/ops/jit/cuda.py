"""The CUDA backend: loads what NVRTC built and launches it through the driver."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from warpcli.errors import DeviceError
from warpcli.once import once
from warpcli.ops.jit import driver, nvrtc
from warpcli.ops.jit.kernel import Arguments, Kernel, Launch, Layout, Struct, ceil_div

_MAX_GRID_YZ = 65535
_PLAIN_BLOCK = (32, 4)
REGISTERS = 1 << 16  # of a multiprocessor
MAX_SHARED_BYTES = 64 << 10  # what sm_75 offers a block


@dataclass(frozen=True)
class Gpu:
    ordinal: int
    target: str  # as in sm_90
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
        function, struct = _load(self, kernel)
        arguments = Arguments(struct, layouts, scalars)
        cuda, context = driver.api(), driver.primary_context(self.ordinal)
        if shared_bytes:
            limit = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            with driver.on_device(self.ordinal):
                driver.call("cuFuncSetAttribute", function, limit, MAX_SHARED_BYTES)
        parts = [
            (array("i", (y, z)), (grid[0], min(_MAX_GRID_YZ, grid[1] - y), min(_MAX_GRID_YZ, grid[2] - z), *block, 1))
            for z in range(0, grid[2], _MAX_GRID_YZ)
            for y in range(0, grid[1], _MAX_GRID_YZ)
        ]

        # The bindings are called directly here: for a small tensor, this function is the cost of the op.
        def launch(addresses: Sequence[int], stream: int) -> None:
            words = arguments.bind(addresses)
            # Each call to the driver gives up the interpreter lock, and a job's threads then queue for it.
            if is_elsewhere := not driver.is_current(self.ordinal):
                cuda.cuCtxPushCurrent(context)
            try:
                for origin, dimensions in parts:
                    parameters = array("q", (words.buffer_info()[0], origin.buffer_info()[0]))
                    (status,) = cuda.cuLaunchKernel(
                        function, *dimensions, shared_bytes, stream, parameters.buffer_info()[0], 0
                    )
                    if status:
                        raise DeviceError(f"the GPU refused to launch {kernel.name}: {status.name}")
            finally:
                if is_elsewhere:
                    cuda.cuCtxPopCurrent()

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
    if nvrtc.version() is None:
        raise DeviceError(f"NVRTC is not installed: {driver.INSTALL_CUDA}")
    return Gpu(ordinal, nvrtc.target_for(driver.architecture(ordinal)))


@once
def _load(gpu: Gpu, kernel: Kernel) -> tuple[Any, Struct]:
    binary = nvrtc.build(kernel, gpu.target)
    with driver.on_device(gpu.ordinal):
        module = driver.call("cuModuleLoadData", binary)
        return driver.call("cuModuleGetFunction", module, kernel.name.encode()), Struct.read(kernel, binary)
