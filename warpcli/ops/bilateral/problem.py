"""What a slice's plans need to know about one call."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from warpcli.ops.jit.kernel import ABSENT, Kernel, Layout

if TYPE_CHECKING:
    from warpcli.ops.bilateral import Slice

_OPTIONAL = ("NEED_IMAGE", "NEED_GUIDE", "NEED_GRID", "FIXED_POINT")  # one for each of the gradients' later tensors


class Problem:
    def __init__(self, layouts: Sequence[Layout], op: "Slice") -> None:
        self.layouts, self.op = layouts, op
        self.image, self.guide, self.grid, self.out = layouts[:4]  # in the backward pass, `out` is its gradient
        self.n, self.inputs, self.h, self.w = self.image.shape
        _, self.bins, self.node_rows, self.nodes = self.grid.shape
        self.outputs, self.columns = self.out.shape[1], self.inputs + op.has_offset
        self.coefficients = 3 if op.form == "gains" else self.outputs * self.columns
        self.given = op.guide_kind == "given"
        self.scalars = [int(op.align_corners)]
        # The tuned kernels work in float32, and gain only where several pixels share a cell.
        self.tunable = self.image.dtype != "float64" and 2 * self.nodes <= self.w

    def kernel(self, source: str, **constants: object) -> Kernel:
        return Kernel.of(
            f"bilateral/{source}",
            PIXEL=self.image.ctype,
            GUIDE_PIXEL=self.guide.ctype,
            INPUTS=self.inputs,
            OUTPUTS=self.outputs,
            HAS_OFFSET=self.op.has_offset,
            FORM=self.op.form,
            GUIDE=self.op.guide_kind,
            KNOTS=self.op.knots,
            **{name: layout is not ABSENT for name, layout in zip(_OPTIONAL, self.layouts[4:], strict=False)},
            **constants,
        )
