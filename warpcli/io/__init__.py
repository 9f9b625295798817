"""Image and flow files. Channels are RGB(A); a flow is float32 H,W,2 with NaN where it is unknown."""

from warpcli.io.flows import read_flow, write_flow
from warpcli.io.images import read_image, write_image

__all__ = ["read_flow", "read_image", "write_flow", "write_image"]
