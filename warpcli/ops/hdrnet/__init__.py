"""HDRNet's network as one call. In NumPy it is 150 small ones, and threads queue for the interpreter after each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from warpcli.ops.arrays import as_batch
from warpcli.ops.engine import CpuEngine
from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import Kernel, Launch, Layout

# In the order in which they run.
LAYERS = (
    *(f"splat.{i}" for i in range(4)),
    *(f"{scope}.{i}" for scope in ("local", "global_conv") for i in range(2)),
    *(f"global_fc.{i}" for i in range(3)),
    "prediction",
)
_PADDED_CHANNELS = 16


def pack(layers: Mapping[str, np.ndarray]) -> np.ndarray:
    """Each layer is a matrix with a row for each number of a patch, then one for the bias, and a column per output."""
    padded = (np.pad(layers[name], ((0, 0), (0, -layers[name].shape[1] % _PADDED_CHANNELS))) for name in LAYERS)
    return np.concatenate([matrix.ravel() for matrix in padded])


@dataclass(frozen=True)
class Predict:
    """Tensors: the view (1,3,256,256), the packed weights, and the grid (1,12*bins,16,16)."""

    unit: int
    bins: int

    def __call__(self, engine: CpuEngine, view: np.ndarray, weights: np.ndarray) -> np.ndarray:
        grid = np.empty((1, 12 * self.bins, 16, 16), np.float32)
        engine.fill(self, [as_batch(np.ascontiguousarray(view, np.float32)), weights[None, None, None]], [grid])
        return grid.reshape(12, self.bins, 16, 16)

    def plan(self, device: Cpu | Gpu, layouts: Sequence[Layout]) -> Launch:
        assert isinstance(device, Cpu)
        return device.prepare(Kernel.of("hdrnet/cpu.cpp", UNIT=self.unit, BINS=self.bins), layouts, tasks=1)
