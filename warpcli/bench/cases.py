"""What is timed: an op, and inputs like those of real footage."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from warpcli import nn
from warpcli.bench import peers
from warpcli.ops.precision import white

# Enough work that a launch or a call counts for nothing: eight 1080p frames on a GPU, one on a CPU.
_BATCH_PIXELS = {"cpu": 1080 * 1920, "cuda": 8 * 1080 * 1920}
# The ops on features: their usual channels, width and height, as in ShiftNet and at PWC-Net's finest level.
_FEATURES = {"shift": (256, 56, 56), "correlation": (32, 256, 112)}
_RADIUS = 4


@dataclass(frozen=True)
class Case:
    op: str
    shape: tuple[int, int, int, int]
    dtype: str = "float32"
    backward: bool = False
    interleaved: bool = False
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.op} backward" if self.backward else self.op

    @property
    def functions(self) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
        """Ours, and torch's."""
        pair: Any = {
            "warp": (nn.flow_warp, peers.warp),
            "slice": (nn.bilateral_slice, peers.bilateral_slice),
            "shift": (nn.shift, peers.shift),
            "splat": (nn.splat, peers.splat),
            "correlation": (partial(nn.correlation, radius=_RADIUS), partial(peers.correlation, radius=_RADIUS)),
        }[self.op]
        return partial(pair[0], **self.options), partial(pair[1], **self.options)

    def inputs(self, device: torch.device) -> list[Tensor]:
        (n, c, h, w), dtype = self.shape, getattr(torch, self.dtype)
        layout = torch.channels_last if self.interleaved else torch.contiguous_format
        with device:
            image = (torch.rand(self.shape) * white(dtype)).to(dtype, memory_format=layout)
            if self.op == "shift":
                return [image, torch.randint(-1, 2, (c, 2), dtype=torch.int32)]
            if self.op == "correlation":
                return [torch.randn_like(image), torch.randn_like(image)]
            if self.op == "slice":
                guide = (0.5 + 0.2 * _hills(n, 1, h, w, 64)[:, 0] + 0.03 * torch.randn(n, h, w)).clamp(0, 1)
                return [image, guide, torch.randn(n, c * (c + 1), 8, 16, 16)]
            # A moving camera, objects with sharp edges, and an estimator's noise.
            objects = (_hills(n, 1, h, w, h // 6) > 0.8) * torch.randn(n, 2, 1, 1)
            flow = (12 * _hills(n, 2, h, w, h // 3) + 25 * objects) * w / 1920 + 0.1 * torch.randn(n, 2, h, w)
            weights = [_hills(n, 1, h, w, 32).abs()] if self.options.get("mode") in ("linear", "softmax") else []
            return [image, flow.contiguous(memory_format=layout), *weights]


def usual_cases(
    ops: list[str], device: torch.device, size: tuple[int, int] | None, dtype: str, interleaved: bool
) -> list[Case]:
    """Forward and, where there is one, backward. `size` is the width and the height."""
    cases = []
    for op in ops:
        most_channels, *usual_size = _FEATURES.get(op, (3, 1920, 1080))
        width, height = size or usual_size
        # A cost volume has 81 channels of its own, and torch takes a pass for each.
        elements = 3 * _BATCH_PIXELS[device.type] // (6 if op == "correlation" else 1)
        channels = min(most_channels, max(elements // (width * height), 3))
        count = min(max(round(elements / (channels * width * height)), 1), 64)
        directions = [False, True] if "float" in dtype else [False]
        cases += [Case(op, (count, channels, height, width), dtype, back, interleaved) for back in directions]
    return cases


def _hills(n: int, c: int, h: int, w: int, cell: int) -> Tensor:
    cell = max(cell, 1)
    return F.interpolate(torch.randn(n, c, h // cell + 2, w // cell + 2), (h, w), mode="bicubic")
