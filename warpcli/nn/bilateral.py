"""The bilateral slice as a torch op."""

from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from warpcli.nn import bridge, library
from warpcli.nn.sums import Sums, largest
from warpcli.ops.bilateral import Slice, SliceGradients, output_channels, reference
from warpcli.ops.checks import FLOATS, PIXELS, check_shape


def bilateral_slice(
    image: Tensor,  # N,C,H,W
    guide: Tensor | None,  # N,H,W
    grid: Tensor,  # N,K,D,Gh,Gw
    *,
    has_offset: bool = True,
    align_corners: bool = False,
) -> Tensor:
    """Puts each pixel through the affine map that `grid` holds at its position and its guide value (0..1).

    The options are those of `warpcli.ops.bilateral_slice`. Gradients go to the image, the guide and the grid.
    The result is N,Cout,H,W, in the image's dtype and memory format.
    """
    bridge.check_image(image)
    n, c, h, w = image.shape
    if guide is not None:
        bridge.check_tensor("guide", guide, PIXELS, image)
        check_shape("guide", guide.shape, "N,H,W", n, h, w)
        if guide.dtype == torch.float64:
            guide = bridge.as_real(guide, image)
    bridge.check_tensor("grid", grid, FLOATS, image)
    check_shape("grid", grid.shape, "N,K,D,Gh,Gw", n, None, None, None, None)
    output_channels(grid.shape, c, has_offset)
    function = library.route(_forward_op, _run_forward, reference.bilateral_slice, image, guide, grid)
    return function(image, guide, bridge.as_real(grid, image), bool(has_offset), bool(align_corners))


class BilateralSlice(torch.nn.Module):
    """`bilateral_slice` with its options fixed."""

    align_corners = False  # for a module that was pickled before it had this option

    def __init__(self, has_offset: bool = True, align_corners: bool = False) -> None:
        super().__init__()
        self.has_offset = has_offset
        self.align_corners = align_corners

    def forward(self, image: Tensor, guide: Tensor | None, grid: Tensor) -> Tensor:
        return bilateral_slice(image, guide, grid, has_offset=self.has_offset, align_corners=self.align_corners)

    def extra_repr(self) -> str:
        return f"has_offset={self.has_offset}, align_corners={self.align_corners}"


@cache
def _slice(has_offset: bool, align_corners: bool, guided: bool) -> Slice:
    return Slice(has_offset, "given" if guided else "luma", align_corners=align_corners)


def _four_axes(image: Tensor, guide: Tensor | None, grid: Tensor) -> tuple[Tensor | None, ...]:
    return image, None if guide is None else guide.unsqueeze(1), grid.contiguous().flatten(0, 1)


def _allocate(
    image: Tensor, guide: Tensor | None, grid: Tensor, has_offset: bool, align_corners: bool = False
) -> Tensor:
    n, c, h, w = image.shape
    memory_format = torch.channels_last if c > 1 and image.stride(1) < image.stride(3) else torch.contiguous_format
    shape = (n, grid.shape[1] // (c + int(has_offset)), h, w)
    return torch.empty(shape, dtype=image.dtype, device=image.device, memory_format=memory_format)


def _run_forward(
    image: Tensor, guide: Tensor | None, grid: Tensor, has_offset: bool, align_corners: bool = False
) -> Tensor:
    out = _allocate(image, guide, grid, has_offset)
    if (on := bridge.processor(image.device)) is None:
        out.copy_(reference.bilateral_slice(image, guide, grid, has_offset, align_corners))
    elif out.numel():
        bridge.launch(_slice(has_offset, align_corners, guide is not None), on, (*_four_axes(image, guide, grid), out))
    return out


def _allocate_gradients(
    grad: Tensor,
    image: Tensor,
    guide: Tensor | None,
    grid: Tensor,
    has_offset: bool,
    needs: list[bool],
    align_corners: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    d_grid = grid.new_empty(grid.shape if needs[2] else 0)
    return library.like(image, needs[0], grad), library.like(guide, needs[1], grad), d_grid


def _run_backward(
    grad: Tensor,
    image: Tensor,
    guide: Tensor | None,
    grid: Tensor,
    has_offset: bool,
    needs: list[bool],
    align_corners: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    d_image, d_guide, d_grid = _allocate_gradients(grad, image, guide, grid, has_offset, needs)
    if not image.numel():
        return d_image, d_guide, d_grid.zero_()

    def launch(sums: Tensor | None, scale: Tensor | None = None) -> None:
        pixels = (d_image if needs[0] else None, d_guide.unsqueeze(1) if needs[1] else None)
        tensors = (*_four_axes(image, guide, grid), grad, *pixels, None if sums is None else sums.flatten(0, -4), scale)
        op = SliceGradients(_slice(has_offset, align_corners, guide is not None))
        bridge.launch(op, bridge.kernels_for(image), tensors)

    if not needs[2]:
        launch(None)
    elif image.is_cuda:
        sums = Sums(d_grid, lambda: largest(grad) * largest(image).clamp(min=1) * (image.shape[2] * image.shape[3]))
        launch(sums.memory, sums.scale)
        sums.finish()
    else:
        halves = grid.new_zeros(2, *grid.shape)
        launch(halves)
        torch.sum(halves, 0, out=d_grid)
    return d_image, d_guide, d_grid


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    *tensors, ctx.has_offset, ctx.align_corners = inputs
    ctx.save_for_backward(*tensors)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    inputs, needs = ctx.saved_tensors, list(ctx.needs_input_grad[:3])
    if library.needs_reference_gradients(grad):
        function = partial(reference.bilateral_slice, has_offset=ctx.has_offset, align_corners=ctx.align_corners)
        return *library.reference_gradients(function, inputs, needs, grad), None, None
    return (
        *library.only_needed(_backward_op(grad, *inputs, ctx.has_offset, needs, ctx.align_corners), needs),
        None,
        None,
    )


_forward_op = library.define(
    "bilateral_slice(Tensor image, Tensor? guide, Tensor grid, bool has_offset, bool align_corners=False) -> Tensor",
    _run_forward,
    _allocate,
)
_backward_op = library.define(
    "bilateral_slice_backward(Tensor grad, Tensor image, Tensor? guide, Tensor grid, bool has_offset, bool[] needs,"
    " bool align_corners=False) -> (Tensor, Tensor, Tensor)",
    _run_backward,
    _allocate_gradients,
)
library.differentiate(_forward_op, _backward, _save)
