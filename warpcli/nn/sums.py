"""Memory for a gradient that a kernel adds to, term by term (see ops/include/sums.h)."""

from collections.abc import Callable

import torch
from torch import Tensor


def largest(tensor: Tensor) -> Tensor:
    """Each sample's largest magnitude, without a temporary of the tensor's size."""
    return torch.linalg.vector_norm(tensor, torch.inf, dim=tuple(range(1, tensor.ndim))).double()


class Sums:
    """Zeroed sums for `result`, in at least float32.

    Where torch is asked to be deterministic, those on a GPU are 64-bit fixed point. `bound()` must then
    give, for each sample, a magnitude that no sum can pass; it is scaled to 2^62. An infinity or NaN in
    it makes that sample's whole gradient non-finite, so a gradient scaler still sees the overflow.
    """

    def __init__(self, result: Tensor, bound: Callable[[], Tensor]) -> None:
        self._result = result
        self.scale = None
        dtype = torch.promote_types(result.dtype, torch.float32)
        if result.is_cuda and torch.are_deterministic_algorithms_enabled():
            dtype, self.scale = torch.int64, (2.0**62 / bound().clamp(min=1e-280)).view(-1, 1, 1, 1)
        self.memory = result.zero_() if dtype == result.dtype else torch.zeros_like(result, dtype=dtype)

    def finish(self) -> None:
        if self.scale is not None:
            self._result.copy_(self.memory / self.scale.view(-1, *[1] * (self.memory.ndim - 1)))
        elif self.memory is not self._result:
            self._result.copy_(self.memory)
