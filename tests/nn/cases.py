"""Small inputs for each op, and one model that holds them all. They share a few kernels, to keep compiling short."""

from functools import partial

import torch

from warpcli import nn

# Each op's function, and the options that its schema takes after the tensors.
OPS = {
    "flow_warp": (nn.flow_warp, ("bilinear", "blank")),
    "bilateral_slice": (nn.bilateral_slice, (True,)),
    "shift": (nn.shift, (1,)),
    "splat": (partial(nn.splat, mode="softmax"), ("softmax",)),
    "correlation": (partial(nn.correlation, radius=1), (1, 1)),
}
CLOSE = {"rtol": 1e-4, "atol": 1e-4}


def make_inputs(name, device="cpu", dtype=torch.float32, size=(6, 20), batch=2):
    torch.manual_seed(0)
    image, other = torch.rand(2, batch, 3, *size, dtype=dtype)
    flow, plane = 2 * torch.randn(batch, 2, *size, dtype=dtype), torch.rand(batch, *size, dtype=dtype)
    grid, offsets = torch.randn(batch, 12, 8, 2, 2, dtype=dtype), torch.tensor([[1, 0], [0, -1], [-2, 1]])
    others = {
        "flow_warp": [flow],
        "bilateral_slice": [plane, grid],
        "shift": [offsets],
        "splat": [flow, plane],
        "correlation": [other],
        "model": [flow, plane, grid, offsets],
    }[name]
    return [t.to(device, copy=True).requires_grad_(t.is_floating_point()) for t in (image, *others)]


class Model(torch.nn.Module):
    def forward(self, image, flow, plane, grid, offsets):
        features = nn.shift(nn.bilateral_slice(nn.flow_warp(image * 2, flow), plane, grid), offsets)
        return nn.correlation(nn.splat(features, flow, plane, mode="softmax"), image, radius=1).square()


def step(function, inputs):
    """The result, and the gradients of its sum."""
    out = function(*inputs)
    return [out.detach(), *torch.autograd.grad(out.sum(), [t for t in inputs if t.requires_grad])]
