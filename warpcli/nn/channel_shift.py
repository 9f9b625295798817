"""The channel shift as a torch op."""

from typing import Any

import torch
from torch import Tensor

from warpcli.nn import bridge, library
from warpcli.ops import channel_shift
from warpcli.ops.channel_shift import reference
from warpcli.ops.checks import check_shape


def shift(
    image: Tensor,  # N,C,H,W
    offsets: Tensor,  # C,2
) -> Tensor:
    """Moves each channel by its integer `(dx, dy)`, to the right and down. Zeros move in.

    The result keeps the image's dtype and memory format.
    """
    bridge.check_image(image)
    bridge.check_tensor("offsets", offsets, ("int8", "int16", "int32", "int64", "uint8"), image)
    check_shape("offsets", offsets.shape, "C,2", image.shape[1], 2)
    function = library.route(_op, _run, reference.shift, image, offsets)
    return function(image, offsets if offsets.element_size() >= 4 else offsets.int(), 1)


class Shift(torch.nn.Module):
    """ShiftNet's layer: the channels take the offsets of a `kernel_size` square in turn, and those left over stay."""

    offsets: Tensor

    def __init__(self, channels: int, kernel_size: int = 3, dilation: int = 1) -> None:
        super().__init__()
        for name, value in (("channels", channels), ("kernel_size", kernel_size), ("dilation", dilation)):
            if value < 1:
                raise ValueError(f"{name} is {value}; expected at least 1")
        self.channels, self.kernel_size, self.dilation = channels, kernel_size, dilation
        c, k = torch.arange(channels, dtype=torch.int32), kernel_size
        offsets = -dilation * (torch.stack([c % k, c // k % k], 1) - k // 2)
        offsets[channels - channels % k**2 :] = 0
        self.register_buffer("offsets", offsets)

    def forward(self, image: Tensor) -> Tensor:
        return shift(image, self.offsets)

    def extra_repr(self) -> str:
        return f"{self.channels}, kernel_size={self.kernel_size}, dilation={self.dilation}"


def _run(image: Tensor, offsets: Tensor, sign: int) -> Tensor:
    out = torch.empty_like(image)
    if (on := bridge.processor(image.device)) is None:
        out.copy_(reference.shift(image, offsets, sign))
    elif out.numel():
        bridge.launch(channel_shift.Shift(sign), on, (image, offsets[None, None], out))
    return out


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, offsets, ctx.sign = inputs
    ctx.save_for_backward(offsets)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return _op(grad, *ctx.saved_tensors, -ctx.sign), None, None


_op = library.define(
    "shift(Tensor image, Tensor offsets, int sign) -> Tensor", _run, lambda image, *_: torch.empty_like(image)
)
library.differentiate(_op, _backward, _save)
