"""How the GPU kernels that follow a flow divide their work among threads (see include/cuda_patch.h)."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import MAX_ALIGNMENT, Kernel, Launch, Layout, ceil_div, pixel_step


class Schedule(NamedTuple):
    """Each field is one of the kernel's constants, in capitals."""

    group: int
    rows: int = 1
    columns: int = 1
    lanes: int = 1
    passes: int = 1
    packed: bool = False
    threads: int = 128
    band: int = 32
    resident: int = 0
    ahead: int = 0
    lead_bytes: int = 6 << 20
    shortcut: bool = False
    margin: int = 2

    def for_width(self, image: Layout) -> "Schedule":
        """Where the bands would leave many threads idle, a block runs on from one row into the next."""
        across = ceil_div(image.shape[3], self.columns) * self.lanes
        wasteful = -across % self.band > across // 10
        return self._replace(band=0) if wasteful and image.small else self

    def slabs(self, image: Layout) -> int:
        return ceil_div(image.shape[1], self.group * self.lanes * self.passes)

    def lead(self, image: Layout, other_bytes: int) -> tuple[int, int]:
        _, c, h, w = image.shape
        row_bytes = w * (c * image.itemsize + other_bytes) // self.slabs(image)
        return divmod(ceil_div(self.lead_bytes, row_bytes), h)

    def prepare(
        self,
        gpu: Gpu,
        source: str,
        layouts: Sequence[Layout],
        scalars: Iterable[int],
        constants: dict[str, object],
        slabs: int = 1,
    ) -> Launch:
        n, c, h, w = layouts[0].shape
        own = {name.upper(): value for name, value in self._asdict().items() if name != "lead_bytes"}
        index = "int" if all(layout.small for layout in layouts) else "i64"
        kernel = Kernel.of(source, **constants, **own, RAGGED=c % self.group > 0, INDEX=index, PIXEL=layouts[0].ctype)
        across, down = ceil_div(w, self.columns) * self.lanes, ceil_div(h, self.rows)
        band = self.band or across
        grid = (ceil_div(across, band), ceil_div(down * band, self.threads), n * slabs)
        return gpu.prepare(kernel, layouts, scalars, grid=grid, block=(self.threads, 1))


def paired(*flows: Layout) -> bool:
    """Whether each vector of these flows can move as one word."""
    return pixel_step(*flows) == 2 and all(flow.rows_aligned(2 * flow.itemsize) for flow in flows)


def widest_group(layouts: Sequence[Layout], most: int) -> int:
    """The most channels that each of these interleaved tensors can move as one aligned word."""
    group = math.gcd(layouts[0].shape[1], most, MAX_ALIGNMENT // layouts[0].itemsize)
    while not all(layout.rows_aligned(min(group * layout.itemsize, MAX_ALIGNMENT)) for layout in layouts):
        group //= 2
    return group


def even_group(channels: int, most: int) -> int:
    """The size of the fewest groups, all about equal, that hold these channels."""
    return ceil_div(channels, ceil_div(channels, most))
