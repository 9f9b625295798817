from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import (
    assert_gradients,
    assert_same_on_threads,
    deterministic,
    gradients,
    lay_out,
    random_image,
    set_seed,
)
from tests.nn.test_warp import SIZES, converging_flow, wild_flow
from warpcli import nn
from warpcli.ops.warp import BORDERS, INTERPOLATIONS, reference

BOTH, IMAGE, FLOW = (True, True), (True, False), (False, True)
PATHS = [
    ("float32", 3, "planar", "bilinear", BOTH),
    ("float32", 3, "interleaved", "bilinear", BOTH),
    ("float32", 3, "planar", "bilinear", IMAGE),
    ("float32", 3, "interleaved", "bilinear", FLOW),
    ("float32", 1, "interleaved", "bilinear", BOTH),
    ("float32", 6, "planar crop", "bilinear", BOTH),
    ("float32", 24, "interleaved", "bilinear", BOTH),
    ("float32", 35, "interleaved crop", "bicubic", BOTH),
    ("float32", 5, "strided", "nearest", BOTH),
    ("float16", 6, "interleaved", "bilinear", BOTH),
    ("bfloat16", 2, "planar", "bicubic", BOTH),
    ("float64", 4, "planar", "bilinear", BOTH),
]
# On a GPU, eight or more channels are splatted, where the border and the dtype allow it.
GPU_PATHS = [
    ("float16", 40, "planar", "bilinear", BOTH),
    ("bfloat16", 48, "interleaved", "bilinear", BOTH),
    ("float32", 9, "interleaved crop", "bilinear", IMAGE),
    ("float32", 8, "strided", "bilinear", BOTH),
    ("float64", 8, "strided", "bilinear", BOTH),
]


@pytest.mark.parametrize(
    ("dtype", "channels", "layout", "interpolation", "needs"),
    [*PATHS, *(pytest.param(*path, marks=pytest.mark.gpu) for path in GPU_PATHS)],
)
@settings(max_examples=20)
@given(size=SIZES, reach=st.sampled_from([0.3, 3, 100]), border=st.sampled_from(BORDERS), exact=st.booleans())
def test_agrees_with_the_reference(backend, dtype, channels, layout, interpolation, needs, size, reach, border, exact):
    set_seed(sum(size))
    n, h, w = size
    image, flow = random_image((n, channels, h, w), getattr(torch, dtype)), wild_flow(n, h, w, reach)
    flow = flow.double() if dtype == "float64" else flow
    grad, options = torch.randn_like(image), {"interpolation": interpolation, "border": border}
    *inputs, placed_grad = (lay_out(t, layout, backend) for t in (image, flow, grad))
    with deterministic(exact):
        found = gradients(partial(nn.flow_warp, **options), inputs, placed_grad, needs)
    expected = gradients(partial(reference.flow_warp, **options), [image.double(), flow.double()], grad.double(), needs)
    assert_gradients(found, expected)


@pytest.mark.parametrize("border", ["blank", "zeros"])
def test_agrees_with_the_reference_where_the_flow_converges(device, border):
    torch.manual_seed(0)
    image, flow, grad = torch.rand(2, 24, 70, 91), converging_flow(2, 70, 91), torch.rand(2, 24, 70, 91)
    *inputs, placed_grad = (lay_out(t, "interleaved", device) for t in (image, flow, grad))
    expected = gradients(partial(reference.flow_warp, border=border), [image.double(), flow.double()], grad.double())
    assert_gradients(gradients(nn.FlowWarp(border=border), inputs, placed_grad), expected)


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize("border", BORDERS)
def test_gradcheck(device, interpolation, border):
    torch.manual_seed(0)
    inputs = [(scale * torch.randn(1, 2, 4, 5, dtype=torch.float64)).to(device).requires_grad_() for scale in (1, 2)]
    assert torch.autograd.gradcheck(nn.FlowWarp(interpolation, border), inputs, nondet_tol=1e-12)


@pytest.mark.parametrize("case", ["warp_a", "warp_b"])
def test_agrees_with_flownet2(backend, original, case):
    saved = original(case)
    *inputs, grad = (torch.from_numpy(saved[name]).to(backend) for name in ("image", "flow", "grad"))
    for name, found in zip(("d_image", "d_flow"), gradients(nn.flow_warp, inputs, grad), strict=True):
        np.testing.assert_allclose(found.cpu(), saved[name], atol=1e-4, rtol=0)


@pytest.mark.parametrize("border", BORDERS)
def test_cpu_gradients_do_not_depend_on_the_threads(border):
    torch.manual_seed(0)
    inputs, grad = [torch.rand(1, 3, 700, 400), wild_flow(1, 700, 400, 3)], torch.randn(1, 3, 700, 400)
    inputs[1] = inputs[1].nan_to_num(0, 0, 0).clamp(-9, 9)
    inputs[1][0, 1] += 300 * torch.randn(700, 1)
    assert_same_on_threads(lambda: gradients(nn.FlowWarp(border=border), inputs, grad), (1, 5, 2))


@pytest.mark.parametrize("layout", ["planar", "interleaved"])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_pixel_between_two_threads_is_rounded_like_any_other(channels, layout):
    """No vector is a whole number of pixels, so that all four taps of each count."""
    torch.manual_seed(0)
    image, grad = torch.rand(2, 1, channels, 600, 480)
    flow = lay_out(3 * torch.randn(1, 2, 600, 480), layout)
    assert_same_on_threads(lambda: gradients(nn.flow_warp, [image, flow], grad), (1, 3))


def test_half_precision_sums_in_float32(device):
    """4,096 ones land on one pixel. A float16 sum would stop at 2,048."""
    y, x = torch.meshgrid(torch.arange(64.0), torch.arange(64.0), indexing="ij")
    image = torch.ones(1, 1, 64, 64, dtype=torch.float16, device=device)
    d_image, _ = gradients(nn.flow_warp, [image, -torch.stack([x, y])[None].to(device)], image)
    assert d_image[0, 0, 0, 0] == 4096


def test_gradient_descent_recovers_a_flow(device):
    torch.manual_seed(0)
    image = F.interpolate(torch.rand(1, 8, 8, 8), size=48, mode="bicubic").to(device)
    truth = F.interpolate(torch.randn(1, 2, 3, 3) * 0.7, size=48, mode="bilinear").to(device)
    target, flow = nn.flow_warp(image, truth, border="edge"), torch.zeros_like(truth, requires_grad=True)
    optimiser = torch.optim.Adam([flow], 0.05)
    for _ in range(200):
        optimiser.zero_grad()
        F.mse_loss(nn.flow_warp(image, flow, border="edge"), target, reduction="sum").backward()
        optimiser.step()
    assert (flow - truth)[..., 6:-6, 6:-6].abs().mean() < 0.01
