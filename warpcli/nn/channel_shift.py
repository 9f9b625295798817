"""The channel shift as a torch op."""

import torch
from torch import Tensor

from warpcli.nn import bridge, library
from warpcli.ops import channel_shift
from warpcli.ops.channel_shift import reference
from warpcli.ops.checks import MOVABLE, check_shape


@library.unscriptable
def shift(
    image: Tensor,  # N,C,H,W
    offsets: Tensor,  # C,2
) -> Tensor:
    """Moves each channel by its integer `(dx, dy)`, to the right and down. Zeros move in.

    The result keeps the image's dtype and memory format.
    """
    return _OP(image, offsets, 1)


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


def _prepare(image: Tensor, offsets: Tensor, sign: int) -> library.Arguments:
    bridge.check_image(image, MOVABLE)
    bridge.check_tensor("offsets", offsets, ("int8", "int16", "int32", "int64", "uint8"), image)
    check_shape("offsets", offsets.shape, "C,2", image.shape[1], 2)
    return image, offsets if offsets.dtype in (torch.int32, torch.int64) else offsets.int(), sign


def _launch(on: bridge.Processor, out: Tensor, image: Tensor, offsets: Tensor, sign: int) -> None:
    bridge.launch(channel_shift.Shift(sign), on, (image, offsets[None, None], out))


_OP = library.Op(
    "shift(Tensor image, Tensor offsets, int sign) -> Tensor",
    _prepare,
    lambda image, *_: torch.empty_like(image),
    _launch,
    reference.shift,
)
_OP.differentiate(lambda grad, offsets, sign: [_OP.dispatch(grad, offsets, -sign)], ("grad", "offsets", "sign"))
