"""How the GPU kernels that follow a flow divide their work among threads (see include/cuda_patch.h)."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from warpcli.ops.jit.cuda import REGISTERS, Gpu
from warpcli.ops.jit.kernel import (
    ABSENT,
    MAX_ALIGNMENT,
    Kernel,
    Launch,
    Layout,
    ceil_div,
    index_type,
    pixel_step,
    widest_word,
)

_LEAD_BYTES = 4 << 20  # a little more than an H100 has in hand, and a small part of its L2


class Schedule(NamedTuple):
    group: int
    rows: int = 1
    lanes: int = 1
    packed: bool = False  # the channels lie side by side, and so do the lanes
    passes: int = 1  # the groups that a thread takes in turn; 0 for all that there are
    threads: int = 256
    band: int = 64
    registers: int = 64  # for each thread; 0 leaves it to the compiler

    @classmethod
    def interleaved(cls, images: Sequence[Layout]) -> "Schedule":
        """A lane for each word of a pixel; but a few channels that make no words stay with one thread."""
        channels = images[0].shape[1]
        group = widest_word(images, most=min(8, *(MAX_ALIGNMENT // image.itemsize for image in images)))
        if group == 1 and channels <= 8:
            return cls(channels, rows=2, band=32)
        return cls(group, lanes=channels // group, packed=True, threads=128, band=32)

    def for_width(self, image: Layout) -> "Schedule":
        """Where the bands would leave many threads idle, they are narrower, or a block runs on into the next row."""
        across = self._across(image)
        band = next((band for band in (self.band, 32) if -across % band <= across // 8), 0)
        return self._replace(band=band) if image.small else self

    def _across(self, image: Layout) -> int:
        """The threads that lie side by side in a row."""
        return image.shape[3] * (self.lanes if self.packed else 1)

    def slabs(self, image: Layout) -> int:
        return ceil_div(image.shape[1], self.group * self.lanes * self.passes) if self.passes else 1

    def lead(self, *read: Layout) -> tuple[int, int]:
        """The slabs and rows over which the blocks read _LEAD_BYTES of these tensors, the image first."""
        _, _, h, w = read[0].shape
        row_bytes = ceil_div(w * sum(layout.shape[1] * layout.itemsize for layout in read), self.slabs(read[0]))
        return divmod(ceil_div(_LEAD_BYTES, row_bytes), h)

    def prepare(
        self, gpu: Gpu, source: str, layouts: Sequence[Layout], scalars: Iterable[int], constants: dict[str, object]
    ) -> Launch:
        image = layouts[0]
        n, c, h, _ = image.shape
        kernel = Kernel.of(
            source,
            **constants,
            PIXEL=image.ctype,
            THREADS=self.threads,
            ROWS=self.rows,
            GROUP=self.group,
            BAND=self.band,
            LANES=self.lanes,
            PACKED=self.packed,
            PASSES=self.passes,
            RAGGED=c % self.group > 0,
            RESIDENT=REGISTERS // (self.threads * self.registers) if self.registers and image.itemsize < 8 else 0,
            INDEX=index_type(*layouts),
        )
        across, threads = self._across(image), self.threads // (1 if self.packed else self.lanes)
        band = self.band or across
        grid = (ceil_div(across, band), ceil_div(ceil_div(h, self.rows) * band, threads), n * self.slabs(image))
        return gpu.prepare(kernel, layouts, scalars, grid=grid, block=(self.threads, 1))


def strides_of(images: Sequence[Layout], flows: Sequence[Layout]) -> dict[str, object]:
    """The constants that say how these tensors lie."""
    aligned = all(flow is ABSENT or flow.rows_aligned(2 * flow.itemsize) for flow in flows)
    return {"STEP": pixel_step(*images), "PAIRED_FLOW": pixel_step(*flows) == 2 and aligned}
