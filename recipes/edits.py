"""Random edits of N,3,H,W pictures in 0..1, another for each."""

import math

import torch
from torch import Tensor


class _Dice:
    def __init__(self, like: Tensor) -> None:
        self._count, self._device = len(like), like.device

    def between(self, low: float, high: float, channels: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(self._count, channels, 1, 1, device=self._device)

    def chance(self, probability: float) -> Tensor:
        return self.between(0, 1) < probability


def _power(values: Tensor, exponent: Tensor | float) -> Tensor:
    """Several times as fast as `**` on a CPU."""
    return (values.clamp(min=1e-12).log() * exponent).exp()


def to_linear(image: Tensor) -> Tensor:
    return torch.where(image <= 0.04045, image / 12.92, _power((image + 0.055) / 1.055, 2.4))


def to_srgb(light: Tensor) -> Tensor:
    light = light.clamp(0, 1)
    return torch.where(light <= 0.0031308, light * 12.92, 1.055 * _power(light, 1 / 2.4) - 0.055)


def another_photo(image: Tensor) -> Tensor:
    """Makes good photos into other good photos. From so few, a network would otherwise learn each by heart."""
    dice = _Dice(image)
    # Any hue may become any other, so the only sure signs of a cast are in the highlights and the greys.
    turn, saturation = dice.between(0, 2 * math.pi) * dice.chance(0.7), dice.between(0.6, 1.3) * dice.chance(0.95)
    grey, across = image.mean(1, keepdim=True), (image.roll(1, 1) - image.roll(-1, 1)) / math.sqrt(3)
    image = grey + saturation * turn.cos() * (image - grey) + saturation * turn.sin() * across
    image = _power(image.clamp(max=1), 2 ** dice.between(-0.35, 0.35))
    x = (torch.arange(image.shape[3], device=image.device) + 0.5) / image.shape[3]
    return torch.where(x < torch.where(dice.chance(0.5), dice.between(0.3, 0.7), 1), image, image.roll(1, 0))


def degraded(image: Tensor) -> Tensor:
    """Wrong exposure, a colour cast, haze and noise, in linear light; or nothing at all."""
    dice = _Dice(image)
    dark = torch.where(dice.chance(0.6), dice.between(-3.5, -1), dice.between(-7, -3.5))
    stops = torch.where(dice.chance(0.92), dark, dice.between(0.5, 1.3)) * dice.chance(0.55)
    cast = dice.between(-0.7, 0.7, 3) * dice.chance(0.5)
    haze = dice.between(0.03, 0.2) * dice.chance(0.35)
    light = 2 ** (stops + cast - cast.amax(1, keepdim=True)) * ((1 - haze) * to_linear(image) + 0.4 * haze)
    shot_noise = 10 ** dice.between(-5.5, -4) * dice.chance(0.5)
    light = light + torch.randn_like(light[:1]) * (shot_noise * (light + 1e-3)).sqrt()
    return (255 * torch.where(dice.chance(0.85), to_srgb(light), image)).round() / 255


def _ramp(value: Tensor, start: float, end: float) -> Tensor:
    return ((value - start) / (end - start)).clamp(0, 1)


def corrected(image: Tensor) -> Tensor:
    """Makes the shadows black and the highlights white, but only where they are clearly not."""
    light = to_linear(image)
    peak = light.amax((1, 2, 3), keepdim=True).clamp(min=1e-6)
    highlights = peak * _power(_power(light / peak + 1e-3, 10).mean((2, 3), keepdim=True), 1 / 10)
    white = 1.3 * highlights.amax(1, keepdim=True)
    greys = to_linear(image.mean(1)).flatten(1)
    darkest = greys.topk(greys.shape[1] // 50, largest=False).values.mean(1).view(-1, 1, 1, 1)
    black = darkest.minimum(0.15 * white) * _ramp(darkest / white, 0.012, 0.045)

    cast = (white / 1.3 / highlights).log2()
    cast = cast.clamp(max=1.3) * _ramp(cast.amax(1, keepdim=True), 0.3, 1.0)
    # A pale or a flat picture must not be driven to white.
    stops = (0.95 / white).minimum(0.3 / light.mean((1, 2, 3), keepdim=True).clamp(min=1e-6)).log2().clamp(0, 6.5)
    return to_srgb((light - black) / (1 - black / white) * 2 ** (cast + stops * _ramp(stops, 0.4, 1.3)))
