"""The flow warp as a torch op."""

import torch
from torch import Tensor

from warpcli.nn import bridge
from warpcli.ops.checks import FLOATS, check_shape
from warpcli.ops.warp import Border, Interpolation, Warp


def flow_warp(
    image: Tensor,  # N,C,H,W
    flow: Tensor,  # N,2,H,W
    *,
    interpolation: Interpolation = "bilinear",
    border: Border = "blank",
) -> Tensor:
    bridge.check_image(image)
    bridge.check_tensor("flow", flow, FLOATS, image)
    n, _, h, w = image.shape
    check_shape("flow", flow.shape, "N,2,H,W", n, 2, h, w)
    op, flow = Warp(interpolation, border), bridge.as_real(flow, image)
    if (on := bridge.processor(image.device)) is None:
        return op.reference([image, flow])
    out = torch.empty_like(image)
    if out.numel():
        bridge.launch(op, on, (image, flow, out))
    return out
