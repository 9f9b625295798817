"""Ops that are a series of small kernels, each of which is one source for both devices (see include/stage.h)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import Kernel, Launch, Layout, ceil_div

Extent = tuple[int, int, int]  # the samples, rows and columns that a stage visits

_ALIGNMENT = 256
_EFFORT = 8  # a stage does several times the work of a warp for each element


def prepare(
    device: Cpu | Gpu, kernel: Kernel, layouts: Sequence[Layout], *scalars: int, extent: Extent | None = None
) -> Launch:
    """By default, the stage visits each place of its last tensor."""
    n, _, height, width = layouts[-1].shape
    n, height, width = extent = extent or (n, height, width)
    if isinstance(device, Gpu):
        return device.prepare_each(kernel, layouts, height, width, n, scalars=(*scalars, *extent))
    return device.prepare(kernel, layouts, (*scalars, *extent), tasks=n * height, effort=_EFFORT)


class Part(NamedTuple):
    """A tensor that lies in one of those that a series is launched on."""

    layout: Layout
    tensor: int
    offset: int = 0  # in bytes

    @property
    def size(self) -> tuple[int, int]:
        return self.layout.shape[2], self.layout.shape[3]

    def sample(self, n: int) -> "Part":
        layout, offset = self.layout, self.offset + n * self.layout.strides[0] * self.layout.itemsize
        return self._replace(layout=layout._replace(shape=(1, *layout.shape[1:])), offset=offset)


def parts_of(layouts: Sequence[Layout]) -> list[Part]:
    return [Part(layout, tensor) for tensor, layout in enumerate(layouts)]


class Series:
    """Stages that run in turn."""

    def __init__(self) -> None:
        self.scratch_bytes = 0
        self._stages: list[tuple[Kernel, Sequence[Part], tuple[int, ...], Extent | None]] = []

    def scratch(self, n: int, size: tuple[int, int], channels: int = 1) -> Part:
        """Floats in tensor 0, with the channels of a place side by side."""
        height, width = size
        layout = Layout("float32", (n, channels, *size), (height * width * channels, 1, width * channels, channels))
        part = Part(layout, 0, self.scratch_bytes)
        self.scratch_bytes += ceil_div(math.prod(layout.shape) * layout.itemsize, _ALIGNMENT) * _ALIGNMENT
        return part

    def add(self, kernel: Kernel, parts: Sequence[Part], *scalars: int, extent: Extent | None = None) -> None:
        self._stages.append((kernel, parts, scalars, extent))

    def prepare(self, device: Cpu | Gpu) -> Launch:
        stages = [
            (prepare(device, kernel, [part.layout for part in parts], *scalars, extent=extent), parts)
            for kernel, parts, scalars, extent in self._stages
        ]

        def launch(addresses: Sequence[int], queue: int) -> None:
            for stage, parts in stages:
                stage([addresses[part.tensor] + part.offset for part in parts], queue)

        return launch
