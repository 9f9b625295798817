"""A video's planes in plain torch. Each plane is 1,1,H,W."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

from warpcli.ops.precision import narrow
from warpcli.ops.yuv import Lattice


def convert(planes: Sequence[Tensor], packed: Tensor, source: Lattice, target: Lattice, deep: bool) -> list[Tensor]:
    matrix, top = packed.flatten()[:12].view(3, 4), packed.flatten()[12]
    height, width = planes[0].shape[2:]
    outs = []
    for row, to in zip(matrix, (Lattice(), target, target), strict=True):
        total = row[3]
        for weight, plane, lattice in zip(row[:3], planes, (Lattice(), source, source), strict=True):
            for axis, count in enumerate(reversed(to.shape(height, width))):
                places = (to.steps[axis] * torch.arange(count) + to.sites[axis] - lattice.sites[axis]).double()
                stretch = max(to.steps[axis] // lattice.steps[axis], 1)
                plane = _resample(plane.float(), 3 - axis, places / lattice.steps[axis], stretch)
            total = total + weight * plane
        outs.append(narrow(total.clamp(max=top), torch.uint16 if deep else torch.uint8))
    return outs


def _resample(plane: Tensor, axis: int, places: Tensor, stretch: int) -> Tensor:
    """By Catmull-Rom's cubic, `stretch` times as wide, with the outer samples repeated."""
    total = plane.new_zeros(())
    for tap in range(1 - 2 * stretch, 1 + 2 * stretch):
        index = places.floor() + tap
        t = (places - index).abs().float() / stretch
        weight = torch.where(t < 1, (1.5 * t - 2.5) * t * t + 1, ((-0.5 * t + 2.5) * t - 4) * t + 2) / stretch
        samples = plane.index_select(axis, index.long().clamp(0, plane.shape[axis] - 1))
        total = total + samples * (weight if axis == 3 else weight[:, None])
    return total


def through_rgb(
    planes: Sequence[Tensor], coding: Tensor, steps: tuple[int, int], change: Callable[[Tensor], Tensor]
) -> list[Tensor]:
    """Puts the planes through `change`, which takes and gives 1,3,H,W as 0..1 (see include/yuv.h)."""

    def transform(matrix: Tensor, values: Tensor) -> Tensor:
        return torch.einsum("oi,nihw->nohw", matrix[:, :3], values) + matrix[:, 3, None, None]

    (to_rgb, from_rgb), top = coding.flatten()[:24].view(2, 3, 4), coding.flatten()[24]
    (step_x, step_y), (height, width) = steps, planes[0].shape[2:]
    chroma = torch.cat([plane.float() for plane in planes[1:]], 1)
    chroma = chroma.repeat_interleave(step_y, 2).repeat_interleave(step_x, 3)[..., :height, :width]
    changed = transform(from_rgb, change(transform(to_rgb, torch.cat([planes[0].float(), chroma], 1))))
    means = avg_pool2d(pad(changed[:, 1:], (0, -width % step_x, 0, -height % step_y), "replicate"), (step_y, step_x))
    return [narrow(plane.clamp(max=top), planes[0].dtype) for plane in (changed[:, :1], *means.split(1, 1))]
