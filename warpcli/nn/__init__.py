"""The ops on torch tensors: differentiable, compilable, and launched on the tensor's device and the current stream."""

from warpcli.nn.bilateral import BilateralSlice, bilateral_slice
from warpcli.nn.channel_shift import Shift, shift
from warpcli.nn.hdrnet import HDRNet
from warpcli.nn.warp import FlowWarp, flow_warp

__all__ = ["BilateralSlice", "FlowWarp", "HDRNet", "Shift", "bilateral_slice", "flow_warp", "shift"]
