"""The ops on torch tensors: differentiable, compilable, and launched on the tensor's device and the current stream."""

from warpcli.nn.bilateral import BilateralSlice, bilateral_slice
from warpcli.nn.channel_shift import Shift, shift
from warpcli.nn.cost_volume import Correlation, correlation
from warpcli.nn.hdrnet import HDRNet
from warpcli.nn.splatting import Splat, splat
from warpcli.nn.warp import FlowWarp, flow_warp

__all__ = [
    "BilateralSlice",
    "Correlation",
    "FlowWarp",
    "HDRNet",
    "Shift",
    "Splat",
    "bilateral_slice",
    "correlation",
    "flow_warp",
    "shift",
    "splat",
]
