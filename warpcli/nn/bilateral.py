"""The bilateral slice as a torch op."""

from functools import cache

import torch
from torch import Tensor

from warpcli.nn import bridge, library
from warpcli.nn.sums import Sums, largest
from warpcli.ops.bilateral import Slice, SliceGradients, output_channels, reference
from warpcli.ops.checks import FLOATS, PIXELS


@library.unscriptable
def bilateral_slice(
    image: Tensor,  # N,C,H,W
    guide: Tensor | None,  # N,H,W or N,1,H,W
    grid: Tensor,  # N,K,D,Gh,Gw
    *,
    has_offset: bool = True,
    align_corners: bool = False,
) -> Tensor:
    """Puts each pixel through the affine map that `grid` holds at its position and its guide value (0..1).

    The options are those of `warpcli.ops.bilateral_slice`. Gradients go to the image, the guide and the grid, and the
    last two may have a batch of 1. The result is N,Cout,H,W, in the image's dtype and memory format.
    """
    return _OP(image, guide, grid, has_offset, align_corners)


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


def _prepare(
    image: Tensor, guide: Tensor | None, grid: Tensor, has_offset: bool, align_corners: bool = False
) -> library.Arguments:
    bridge.check_image(image)
    n, c, _, _ = image.shape
    if guide is not None:
        bridge.check_tensor("guide", guide, PIXELS, image)
        if guide.dtype == torch.float64:
            guide = bridge.as_real(guide, image)
        guide = bridge.as_plane("guide", guide, image, keepdim=False)
    bridge.check_tensor("grid", grid, FLOATS, image)
    batch = bridge.as_batch("grid", bridge.as_real(grid, image), "N,K,D,Gh,Gw", n, None, None, None, None)
    output_channels(grid.shape, c, has_offset)
    return image, guide, batch, bool(has_offset), bool(align_corners)


def _allocate(image: Tensor, guide: Tensor | None, grid: Tensor, has_offset: bool, align_corners: bool) -> Tensor:
    return bridge.empty_planes(image, grid.shape[1] // (image.shape[1] + int(has_offset)))


def _launch(
    on: bridge.Processor,
    out: Tensor,
    image: Tensor,
    guide: Tensor | None,
    grid: Tensor,
    has_offset: bool,
    align_corners: bool,
) -> None:
    bridge.launch(_slice(has_offset, align_corners, guide is not None), on, (*_four_axes(image, guide, grid), out))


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


def _launch_backward(
    on: bridge.Processor,
    gradients: tuple[Tensor, Tensor, Tensor],
    grad: Tensor,
    image: Tensor,
    guide: Tensor | None,
    grid: Tensor,
    has_offset: bool,
    needs: list[bool],
    align_corners: bool = False,
) -> None:
    d_image, d_guide, d_grid = gradients

    def launch(sums: Tensor | None, scale: Tensor | None = None) -> None:
        pixels = (d_image if needs[0] else None, d_guide.unsqueeze(1) if needs[1] else None)
        tensors = (*_four_axes(image, guide, grid), grad, *pixels, None if sums is None else sums.flatten(0, -4), scale)
        bridge.launch(SliceGradients(_slice(has_offset, align_corners, guide is not None)), on, tensors)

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


_OP = library.Op(
    "bilateral_slice(Tensor image, Tensor? guide, Tensor grid, bool has_offset, bool align_corners=False) -> Tensor",
    _prepare,
    _allocate,
    _launch,
    reference.bilateral_slice,
)
_OP.define_backward(
    "bilateral_slice_backward(Tensor grad, Tensor image, Tensor? guide, Tensor grid, bool has_offset, bool[] needs,"
    " bool align_corners=False) -> (Tensor, Tensor, Tensor)",
    _allocate_gradients,
    _launch_backward,
)
