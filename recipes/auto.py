"""Trains `auto` on random degradations: python -m recipes.auto PHOTOS OUT.safetensors [STEPS]

Left free, HDRNet tells so few photos apart by their shapes, and never finds the rule that highlights are white and
shadows black. So this trains a part of it that sees only pooled colours, and writes that out as a whole HDRNet.
"""

import sys
from itertools import pairwise
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import warpcli.nn
from recipes import edits, photos
from warpcli.enhance import pairs, training

_BATCH = 48
_SEEN_SIDE = 64  # what is left of HDRNet's view after two layers that each take one tap
_LAYERS = [*(f"splat.{i}" for i in range(4)), "global_conv.0", "global_conv.1", *(f"global_fc.{i}" for i in range(3))]
_WIDTHS = (3, 8, 16, 32, 64, 64, 64, 256, 128, 64)
# How many values of the layer before each one averages, along a side.
_POOLING = (1, 1, 2, 2, 2, 2, 4, 1, 1)


def _mixed(mix: nn.Conv2d, features: Tensor) -> Tensor:
    """On a CPU, a product is several times as fast as a convolution of so few channels."""
    if features.shape[2] < 16:
        return F.linear(features.movedim(1, 3), mix.weight.flatten(1)).movedim(3, 1)
    return (mix.weight.flatten(1).expand(len(features), -1, -1) @ features.flatten(2)).unflatten(2, features.shape[2:])


class Pooled(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mixes = nn.ModuleList(nn.Conv2d(*pair, 1, bias=False) for pair in pairwise(_WIDTHS))
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for width in _WIDTHS[1:])
        self.prediction = nn.Conv2d(_WIDTHS[-1], 96, 1)
        with torch.no_grad():
            self.prediction.weight.mul_(0.01)
            self.prediction.bias.copy_(torch.eye(3, 4).flatten().repeat_interleave(8))
            nn.init.uniform_(self.norms[1].bias, -2, 0.5)  # thresholds far out, for highlights and shadows

    def forward(self, features: Tensor) -> Tensor:
        for side, mix, norm in zip(_POOLING, self.mixes, self.norms, strict=True):
            features = _mixed(mix, F.avg_pool2d(features, side) if side > 1 else features)
            features = norm(features).relu_()
        return self.prediction(features).unflatten(1, (12, 8))

    def as_hdrnet(self) -> dict[str, Tensor]:
        """Its guide stays as it starts, the mean of the channels, and its local path stays shut."""
        state = {name: value * name.startswith("guide.") for name, value in warpcli.nn.HDRNet().state_dict().items()}
        for name, side, mix, norm in zip(_LAYERS, _POOLING, self.mixes, self.norms, strict=True):
            fused = nn.utils.fuse_conv_bn_eval(mix.eval(), norm.eval())
            taps = fused.weight.expand(-1, -1, side, side) / side**2
            spread = taps.permute(0, 2, 3, 1).flatten(1) if "fc" in name else F.pad(taps, (0, 3 - side, 0, 3 - side))
            state |= {f"{name}.weight": spread, f"{name}.bias": fused.bias}
        return state | {f"prediction.{name}": value for name, value in self.prediction.state_dict().items()}


def main(folder: str, out: str, steps: str = "7000") -> None:
    torch.manual_seed(0)
    squares, model = photos.for_training(folder), Pooled()
    optimiser = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.99), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, int(steps), pct_start=0.05, cycle_momentum=False)
    for _ in range(int(steps)):
        (crops,) = pairs.random_crops(squares, _BATCH, squares.device, smallest=0.7, sides=[_SEEN_SIDE])
        targets = edits.another_photo(crops.contiguous())
        views = edits.degraded(targets)
        inputs, targets = views[..., ::4, ::4], targets[..., ::4, ::4]
        loss = training.loss_of(
            warpcli.nn.bilateral_slice(inputs, inputs.mean(1), model(views)),
            targets,
            floor=0.02,
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    photos.write_small(Path(out), {name: value.detach().numpy() for name, value in model.as_hdrnet().items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
