"""The ops on torch tensors, on the tensor's own device and the current stream."""

from warpcli.nn.warp import flow_warp

__all__ = ["flow_warp"]
