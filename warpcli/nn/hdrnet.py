"""HDRNet (Gharbi et al., "Deep Bilateral Learning for Real-Time Image Enhancement", 2017)."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from warpcli.nn import bridge, library
from warpcli.nn.bilateral import bilateral_slice
from warpcli.ops.bilateral import guides
from warpcli.ops.checks import check_choice, check_shape
from warpcli.ops.precision import to_unit

_VIEW_SIDE = 256


@library.unscriptable
class HDRNet(nn.Module):
    """Predicts a 16x16 bilateral grid from a small view of an image, and applies it at full size.

    `guide` is `curves` or `pointwise`. A new network is close to the identity. A model file from `warpcli train`
    is this module's `state_dict`, so `safetensors.torch.load_file` gives what `load_state_dict` takes.
    """

    def __init__(self, guide: guides.Kind = "curves", channel_multiplier: int = 1, luma_bins: int = 8) -> None:
        super().__init__()
        check_choice("guide", guide, guides.KINDS)
        for name, value in (("channel_multiplier", channel_multiplier), ("luma_bins", luma_bins)):
            if value < 1:
                raise ValueError(f"{name} is {value}; expected at least 1")
        unit = channel_multiplier * luma_bins
        width = 8 * unit
        self.splat = nn.ModuleList(_Halving(*pair) for pair in pairwise((3, unit, 2 * unit, 4 * unit, width)))
        self.local = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1, bias=first) for first in (True, False))
        self.global_conv = nn.ModuleList(_Halving(width, width) for _ in range(2))
        self.global_fc = nn.ModuleList(nn.Linear(*pair) for pair in pairwise((16 * width, 4 * width, 2 * width, width)))
        self.prediction = nn.Conv2d(width, 12 * luma_bins, 1)
        self.guide = _Curves() if guide == "curves" else _Pointwise()

        with torch.no_grad():
            for name, parameter in self.named_parameters():
                if not name.startswith("guide."):
                    nn.init.zeros_(parameter) if name.endswith("bias") else nn.init.kaiming_normal_(parameter)
            self.prediction.weight.mul_(0.01)
            self.get_parameter("prediction.bias").copy_(torch.eye(3, 4).flatten().repeat_interleave(luma_bins))

    def forward(self, image: Tensor) -> Tensor:
        """N,3,H,W in and out, in the same dtype. Floats are 0..1, and are not clipped."""
        grid = self.grid(image)
        return bilateral_slice(image, self.guide(to_unit(image).to(self.prediction.weight.dtype)), grid)

    def grid(self, image: Tensor) -> Tensor:
        """N,12,D,16,16, for `bilateral_slice`."""
        features = _small_view(image).to(self.prediction.weight.dtype)
        for layer in self.splat:
            features = layer(features).relu()
        local = self.local[1](self.local[0](features).relu())
        for layer in self.global_conv:
            features = layer(features).relu()
        scene = self.global_fc[0](features.permute(0, 2, 3, 1).flatten(1))
        scene = self.global_fc[2](self.global_fc[1](scene.relu()).relu())
        return self.prediction((local + scene[:, :, None, None]).relu()).unflatten(1, (12, -1))


def _small_view(image: Tensor) -> Tensor:
    bridge.check_image(image)
    if not torch.jit.is_tracing():  # which would warn of the comparison
        check_shape("image", image.shape, "N,3,H,W", None, 3, None, None)
    centres = 2 * torch.arange(_VIEW_SIDE, device=image.device) + 1
    rows, columns = (centres * side // (2 * _VIEW_SIDE) for side in image.shape[2:])
    return to_unit(image)[:, :, rows[:, None], columns]


# These look at shapes and dtypes, which `torch.fx` does not know, so it must record them as calls.
torch.fx.wrap("_small_view")
torch.fx.wrap("to_unit")


class _Halving(nn.Conv2d):
    """Pads only the bottom and the right, as TensorFlow does, so that the authors' weights fit."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, stride=2)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(F.pad(input, (0, 1, 0, 1)))


class _Curves(nn.Module):
    """A colour matrix, a piecewise-linear curve for each channel, and a mix of the three."""

    def __init__(self) -> None:
        super().__init__()
        self.ccm, self.ccm_bias = nn.Parameter(torch.eye(3)), nn.Parameter(torch.zeros(3))
        self.shifts = nn.Parameter((torch.arange(guides.FEATURES) / guides.FEATURES).repeat(3, 1))
        self.slopes = nn.Parameter(torch.eye(1, guides.FEATURES).repeat(3, 1))
        self.mix, self.mix_bias = nn.Parameter(torch.full((3,), 1 / 3)), nn.Parameter(torch.zeros(1))

    def forward(self, image: Tensor) -> Tensor:
        # Products and sums, not matmul, which autocast and TF32 would round enough to band the picture.
        colours = (image[:, :, None] * self.ccm[:, :, None, None]).sum(1) + self.ccm_bias[:, None, None]
        ramps = (colours[:, :, None] - self.shifts[:, :, None, None]).relu()
        return ((ramps * (self.slopes * self.mix[:, None])[:, :, None, None]).sum((1, 2)) + self.mix_bias).clamp(0, 1)


class _Pointwise(nn.Module):
    """A network of one hidden layer, on each pixel."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Conv2d(3, guides.FEATURES, 1, bias=False)
        self.norm = nn.BatchNorm2d(guides.FEATURES, eps=guides.NORM_EPSILON)
        self.out = nn.Conv2d(guides.FEATURES, 1, 1)

    def forward(self, image: Tensor) -> Tensor:
        return self.out(self.norm(self.hidden(image)).relu())[:, 0].sigmoid()
