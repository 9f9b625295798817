"""Random edits of a batch. Each draws its numbers once, so that two samplings of a crop can be edited alike."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

Edit = Callable[[Tensor], Tensor]


class _Dice:
    def __init__(self, like: Tensor) -> None:
        self._count, self._device = len(like), like.device

    def between(self, low: float, high: float, channels: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(self._count, channels, 1, 1, device=self._device)

    def chance(self, probability: float) -> Tensor:
        return self.between(0, 1) < probability


def to_linear(image: Tensor) -> Tensor:
    return torch.where(image <= 0.04045, image / 12.92, ((image + 0.055) / 1.055) ** 2.4)


def to_srgb(light: Tensor) -> Tensor:
    light = light.clamp(0, 1)
    return torch.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def another_photo(like: Tensor) -> Edit:
    """Makes good photos into other good photos. From so few, the network would otherwise learn each by heart."""
    dice = _Dice(like)
    # Any hue may be any other, so the only sure signs of a cast are in the highlights and the greys.
    turn = dice.between(0, 2 * math.pi) * dice.chance(0.85)
    mirrored = dice.chance(0.4)
    saturation, gamma = dice.between(0.6, 1.3) * dice.chance(0.95), 2 ** dice.between(-0.35, 0.35)
    seam = torch.where(dice.chance(0.5), dice.between(0.3, 0.7), 1)

    def edit(image: Tensor) -> Tensor:
        image = torch.where(mirrored, image.flip(1), image)
        grey, across = image.mean(1, keepdim=True), (image.roll(1, 1) - image.roll(-1, 1)) / math.sqrt(3)
        image = (grey + saturation * (turn.cos() * (image - grey) + turn.sin() * across)).clamp(0, 1) ** gamma
        x = (torch.arange(image.shape[3], device=image.device) + 0.5) / image.shape[3]
        return torch.where(x < seam, image, image.roll(1, 0))

    return edit


def degradation(like: Tensor) -> Edit:
    """Wrong exposure, a colour cast, haze and noise, in linear light; or nothing at all."""
    dice = _Dice(like)
    touched = dice.chance(0.8)
    dark = torch.where(dice.chance(0.7), dice.between(-3.5, -1), dice.between(-7, -3.5))
    stops = torch.where(dice.chance(0.88), dark, dice.between(0.5, 1.3)) * dice.chance(0.7)
    cast = dice.between(-0.7, 0.7, 3) * dice.chance(0.5)
    gain = 2 ** (stops + cast - cast.amax(1, keepdim=True))
    haze = dice.between(0.03, 0.2) * dice.chance(0.25)
    shot_noise = 10 ** dice.between(-5.5, -4) * dice.chance(0.5)

    def edit(image: Tensor) -> Tensor:
        light = gain * torch.lerp(to_linear(image), torch.full_like(haze, 0.4), haze)
        light = light + torch.randn_like(light) * (shot_noise * (light + 1e-3)).sqrt()
        return (255 * torch.where(touched, to_srgb(light), image)).round() / 255

    return edit
