"""`flow.estimate` for tensors. Those on a GPU are searched there."""

import numpy as np
import torch
from torch import Tensor

from warpcli.flow import estimation
from warpcli.flow.estimation import Preset
from warpcli.nn import bridge
from warpcli.ops.checks import PIXELS, check_shape
from warpcli.ops.engine import GpuEngine, gpu_ordinal
from warpcli.ops.grey import LUMA, LUMA_BITS
from warpcli.ops.jit.array import GpuArray
from warpcli.ops.jit.cuda import find_gpu
from warpcli.ops.precision import narrow, to_unit


@torch.compiler.disable
@torch.no_grad()
def estimate(first: Tensor, second: Tensor, preset: Preset, device: str | None) -> Tensor:
    for name, frames in (("first", first), ("second", second)):
        bridge.check_tensor(name, frames, PIXELS)
        check_shape(name, frames.shape, "N,C,H,W", len(first) if first.ndim == 4 else None, None, None, None)
    estimation.check_frames(*((*frames.shape[2:], frames.shape[1]) for frames in (first, second)))
    ordinal = gpu_ordinal(str(device or (first.device if first.is_cuda else "cpu")))
    flows = torch.empty((len(first), *first.shape[2:], 2), dtype=torch.float32, device=first.device)
    for flow, a, b in zip(flows, first, second, strict=True):
        greys = _greys(a, b)
        if first.is_cuda and ordinal == first.device.index:
            _search_in_place(greys, flow, preset)
        else:
            place = "cpu" if ordinal is None else f"cuda:{ordinal}"
            flow.copy_(
                torch.from_numpy(estimation.of_arrays(greys[0].cpu().numpy(), greys[1].cpu().numpy(), preset, place))
            )
    return flows.movedim(3, 1)


def _greys(first: Tensor, second: Tensor) -> list[Tensor]:
    """As `estimation.to_grey` makes them, from C,H,W."""
    pair = [first[:3], second[:3]]
    if not first.dtype == second.dtype == torch.uint8:
        pair = [to_unit(colours).float().nan_to_num(posinf=0, neginf=0).clamp(min=0) for colours in pair]
        step = estimation.SAMPLED
        white, gamma = estimation.tone_curve([colours[:, ::step, ::step].cpu().numpy() for colours in pair])
        pair = [narrow((colours / white) ** gamma * 255, torch.uint8) for colours in pair]

    def grey(colours: Tensor) -> Tensor:
        if len(colours) < 3:
            return colours[0].contiguous()
        red, green, blue = (plane.int() * weight for plane, weight in zip(colours, LUMA, strict=True))
        return (red + green + blue + (1 << LUMA_BITS - 1) >> LUMA_BITS).byte().contiguous()

    return [*map(grey, pair)]


def _search_in_place(greys: list[Tensor], flow: Tensor, preset: Preset) -> None:
    ordinal = flow.device.index
    first, second = (GpuArray.borrow(ordinal, grey.data_ptr(), grey.shape, np.uint8) for grey in greys)
    out = GpuArray.borrow(ordinal, flow.data_ptr(), flow.shape, np.float32)
    torch.cuda.current_stream(ordinal).synchronize()  # the search runs on a stream of its own, and waits for itself
    estimation.ON_A_GPU[preset].fill(GpuEngine(find_gpu(ordinal)), first, second, [out])
