"""Trains `levels` on random degradations: python -m recipes.levels PHOTOS OUT.safetensors [STEPS]

Asked to restore so few photos, HDRNet tells them apart by their shapes, and cannot learn whether a warm picture is a
cast or a sunset. So each degraded picture's target is `edits.corrected`, a rule that depends on the picture alone,
and only a part of the network is trained, which sees pooled colours. That part is written out as a whole HDRNet.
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

_BATCH = 64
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
        self._fix_thresholds()

    @torch.no_grad()
    def _fix_thresholds(self) -> None:
        """The first two layers are not learnt. They measure how far a pixel is above four levels, and below four."""

        def fix(layer: int, weights: Tensor, biases: list[float]) -> None:
            self.mixes[layer].requires_grad_(False).get_parameter("weight").copy_(weights[..., None, None])
            self.norms[layer].requires_grad_(False).eval().get_parameter("bias").copy_(torch.tensor(biases))

        # R, G and B; their excess over 0.8; and grey.
        fix(0, torch.cat([torch.eye(3), torch.eye(3), torch.full((2, 3), 1 / 3)]), [0] * 3 + [-0.8] * 3 + [0] * 2)
        above, below = torch.eye(8)[[0, 1, 2] * 3 + [3, 4, 5]], -torch.eye(8)[[6] * 4]
        fix(1, torch.cat([above, below]), [-0.05] * 3 + [-0.3] * 3 + [-0.55] * 3 + [0] * 3 + [0.04, 0.1, 0.2, 0.35])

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


def main(folder: str, out: str, steps: str = "4000") -> None:
    torch.manual_seed(0)
    squares, model = photos.for_training(folder)[:, ::4, ::4].contiguous(), Pooled()
    optimiser = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.99), weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, int(steps), pct_start=0.05, cycle_momentum=False)
    for _ in range(int(steps)):
        (crops,) = pairs.random_crops(squares, _BATCH, squares.device, smallest=0.7, sides=[_SEEN_SIDE])
        views = edits.degraded(edits.another_photo(crops.contiguous()))
        inputs, targets = views[..., ::4, ::4], edits.corrected(views)[..., ::4, ::4]
        out_pixels = warpcli.nn.bilateral_slice(inputs, inputs.mean(1), model(views))
        optimiser.zero_grad()
        training.loss_of(out_pixels, targets, floor=0.01).backward()
        optimiser.step()
        schedule.step()
    photos.write_small(Path(out), {name: value.detach().numpy() for name, value in model.as_hdrnet().items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
