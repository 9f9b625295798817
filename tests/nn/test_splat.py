"""The splat's kernels against the float64 reference, and the reference against the definition."""

import itertools
import math
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import (
    WILD,
    assert_gradients,
    assert_rounds,
    assert_same_on_threads,
    deterministic,
    gradients,
    lay_out,
    random_image,
    set_seed,
    sprinkle,
)
from tests.nn.test_warp import SIZES, converging_flow, wild_flow
from warpcli import nn
from warpcli.ops.splatting import MODES, reference

ALL = (True, True, True)
# dtype, channels, layout, mode, and which gradients are wanted.
PATHS = [
    ("float32", 3, "planar", "sum", ALL),
    ("float32", 3, "interleaved", "softmax", ALL),
    ("float32", 19, "planar crop", "linear", ALL),
    ("float32", 24, "interleaved", "average", (False, True, False)),
    ("float32", 5, "strided", "softmax", (False, False, True)),
    ("float16", 48, "interleaved", "sum", ALL),
    ("bfloat16", 9, "interleaved crop", "linear", (True, False, False)),
    ("bfloat16", 3, "interleaved", "softmax", ALL),
    ("float64", 2, "planar", "softmax", ALL),
]
GPU_PATHS = [("float16", 40, "interleaved", "softmax", ALL), ("bfloat16", 20, "planar", "average", ALL)]
CASES = {"size": SIZES, "reach": st.sampled_from([0.3, 3, 100]), "exact": st.booleans()}


def make_case(dtype, channels, mode, size, reach):
    set_seed(sum(size))
    n, h, w = size
    real = torch.float64 if dtype == "float64" else torch.float32
    flow = (wild_flow(n, h, w, reach) * 64).round() / 64  # float32 then holds each share exactly
    weight = {"linear": torch.rand(n, 1, h, w) + 0.01, "softmax": 15 * torch.randn(n, 1, h, w)}.get(mode)
    return random_image((n, channels, h, w), getattr(torch, dtype)), flow.to(real), place(weight, dtype=real)


def place(tensor, layout="planar", device="cpu", dtype=None):
    return tensor if tensor is None else lay_out(tensor.to(dtype or tensor.dtype), layout, device)


def twin(image, flow, weight=None, *, mode):
    return reference.splat(image, flow, weight, mode)[0]


@pytest.mark.parametrize(
    ("dtype", "channels", "layout", "mode", "needs"),
    [*PATHS, *(pytest.param(*path, marks=pytest.mark.gpu) for path in GPU_PATHS)],
)
@settings(max_examples=15)
@given(**CASES)
def test_agrees_with_the_reference(backend, dtype, channels, layout, mode, needs, size, reach, exact):
    inputs = make_case(dtype, channels, mode, size, reach)
    placed, doubles = [place(t, layout, backend) for t in inputs], [place(t, dtype=torch.float64) for t in inputs]
    grad, needs = torch.randn_like(inputs[0]), [need and t is not None for need, t in zip(needs, inputs, strict=True)]
    with deterministic(exact):
        out = nn.splat(*placed, mode=mode)
        found = gradients(nn.Splat(mode), placed, place(grad, layout, backend), needs)
    assert out.dtype == inputs[0].dtype and out.stride() == torch.empty_like(placed[0]).stride()
    assert_rounds(out, twin(*doubles, mode=mode))
    assert_gradients(found, gradients(partial(twin, mode=mode), doubles, grad.double(), needs))


@settings(max_examples=10)
@given(**CASES)
def test_agrees_with_the_reference_on_wild_weights(device, size, reach, exact):
    """What is not finite reaches the pixels that it has a share in, and no others."""
    image, flow, weight = make_case("float32", 3, "softmax", size, reach)
    inputs = sprinkle(image, WILD[:1], 0.01), flow, sprinkle(weight, WILD)
    placed = [place(t, "interleaved", device) for t in inputs]
    with deterministic(exact):
        out = nn.splat(*placed, mode="softmax")
        d_image, *_ = gradients(nn.Splat("softmax"), placed, torch.ones_like(out))
    torch.testing.assert_close(out.cpu(), twin(*(t.double() for t in inputs), mode="softmax").float(), equal_nan=True)
    assert not d_image.cpu()[flow[:, :1].isnan().expand_as(image)].any()


@pytest.mark.parametrize(("dtype", "channels", "layout", "mode"), [path[:4] for path in PATHS])
@pytest.mark.parametrize("exact", [False, True])
def test_agrees_with_the_reference_where_the_flow_converges(device, dtype, channels, layout, mode, exact):
    image, _, weight = make_case(dtype, channels, mode, (2, 70, 91), 0)
    inputs = image, converging_flow(2, 70, 91), weight
    with deterministic(exact):
        out = nn.splat(*(place(t, layout, device) for t in inputs), mode=mode)
    assert_rounds(out, twin(*(place(t, dtype=torch.float64) for t in inputs), mode=mode))


def test_a_weight_that_has_overflowed_shows(device):
    image, weight = torch.ones(1, 19, 1, 3, device=device), torch.tensor([[[1, torch.inf, 1]]], device=device)
    out = nn.splat(image, torch.zeros_like(image[:, :2]), weight, mode="linear")
    assert out[0, 0, 0].isnan().tolist() == [False, True, False]


def test_what_lands_outside_has_no_gradient_whatever_its_weight(device):
    image, flow, weight = (place(torch.full((1, c, 2, 2), 50.0), "interleaved", device) for c in (3, 2, 1))
    assert not any(t.any() for t in gradients(nn.Splat("softmax"), [image, flow, weight * torch.nan], image))


@pytest.mark.parametrize("mode", MODES)
def test_the_reference_is_the_definition(mode):
    image, flow, weight = make_case("float64", 1, mode, (1, 5, 6), 2)
    sums = torch.zeros(2, 5, 6, dtype=torch.float64)
    for y, x, row, column in itertools.product(range(5), range(6), repeat=2):
        u, v = flow[0, :, y, x].tolist()
        share = max(0, 1 - abs(x + u - column)) * max(0, 1 - abs(y + v - row))
        mass = 1 if weight is None else float(weight[0, 0, y, x])
        share *= math.exp(min(max(mass, -30), 30)) if mode == "softmax" else mass
        sums[:, row, column] += torch.tensor([share * image[0, 0, y, x], share], dtype=torch.float64)
    expected = sums[0] if mode == "sum" else (sums[0] / sums[1]).nan_to_num(0)
    torch.testing.assert_close(twin(image, flow, weight, mode=mode)[0, 0], expected)


def test_gradcheck(device):
    set_seed(0)
    inputs = [torch.randn(1, c, 4, 5, dtype=torch.float64).to(device).requires_grad_() for c in (2, 2, 1)]
    assert torch.autograd.gradcheck(nn.Splat("softmax"), inputs, nondet_tol=1e-12)


def test_no_epsilon_darkens_a_pixel_of_little_weight(device):
    image = lay_out(torch.rand(1, 3, 2, 2), "interleaved", device)
    weight = torch.full((1, 2, 2), -100.0, device=device)
    torch.testing.assert_close(nn.splat(image, torch.zeros_like(image[:, :2]), weight, mode="softmax"), image)


@pytest.mark.parametrize("exact", [False, True])
def test_a_pixel_that_lands_alone_gives_its_flow_and_weight_no_gradient(device, exact):
    """Each has a tiny share in a pixel of its own, and dividing by that must not magnify the mean's rounding."""
    image, flow, weight = make_case("float32", 3, "softmax", (1, 1, 64), 0)
    flow[:, 0], flow[:, 1] = 2 * torch.arange(64) + 1e-4, 0
    placed = [place(t, "interleaved", device) for t in (image, flow, weight)]
    with deterministic(exact):
        d_image, d_flow, d_weight = gradients(nn.Splat("softmax"), placed, torch.ones_like(placed[0]))
    assert d_image.any() and not d_flow.any() and not d_weight.any()


def test_deterministic_mode_gives_the_same_bits(device):
    image, flow, weight = (t.to(device) for t in make_case("float64", 2, "softmax", (2, 200, 300), 20))
    with deterministic():
        first, *others = (nn.splat(image, flow, weight, mode="softmax") for _ in range(4))
    assert all(torch.equal(first, other) for other in others)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_cpu_gives_the_same_bits_on_any_number_of_threads(dtype):
    """The one sample is large enough for three threads to link it."""
    inputs = make_case(dtype, 2, "softmax", (1, 400, 500), 20)
    assert_same_on_threads(
        lambda: [nn.splat(*inputs, mode="softmax"), *gradients(nn.Splat("softmax"), inputs, inputs[0])], (1, 2, 3)
    )


@pytest.mark.parametrize("channels", [1, 4, 7, 8, 16])
def test_a_mean_agrees_with_the_reference_wherever_its_total_falls_in_a_chunk(channels):
    """A CPU adds up the total as one more channel. The rows are longer than its batches and strips."""
    inputs = make_case("float32", channels, "linear", (1, 5, 300), 3)
    doubles, grad = [t.double() for t in inputs], torch.randn_like(inputs[0])
    assert_rounds(nn.splat(*inputs, mode="linear"), twin(*doubles, mode="linear"))
    expected = gradients(partial(twin, mode="linear"), doubles, grad.double())
    assert_gradients(gradients(nn.Splat("linear"), inputs, grad), expected)


@pytest.mark.parametrize("backend", ["avx512", "avx2", "portable"], indirect=True)
def test_a_cpus_own_exponential_is_accurate_over_the_whole_range(backend):
    """Two pixels meet, and the one that carries 1 has the given weight."""
    exponents = torch.linspace(-30, 30, 2001)
    image, flow, weight = (torch.zeros(1, c, len(exponents), 2) for c in (3, 2, 1))
    image[..., 0], flow[:, 0, :, 1], weight[..., 0] = 1, -1, exponents
    out = nn.splat(*(place(t, "interleaved", backend) for t in (image, flow, weight)), mode="softmax")
    torch.testing.assert_close(out[0, 0, :, 0].cpu().double(), exponents.double().sigmoid(), rtol=5e-7, atol=0)


def test_an_interpolator_trains_as_with_plain_torch(device):
    """Softmax splatting: a network gives each frame a flow to the middle, and an importance."""

    def train(splat):
        set_seed(0)
        scene = F.interpolate(torch.rand(2, 3, 6, 7), (24, 28), mode="bicubic").to(device)
        first, middle, last = (scene[..., start : start + 24].contiguous() for start in range(3))
        network = torch.nn.Sequential(torch.nn.Conv2d(6, 8, 3, padding=1), torch.nn.Tanh(), torch.nn.Conv2d(8, 6, 1))
        optimiser, losses = torch.optim.Adam(network.to(device).parameters(), 0.01), []
        for _ in range(60):
            fields = network(torch.cat([first, last], 1)).split([2, 1, 2, 1], 1)
            made = (splat(first, *fields[:2], mode="softmax") + splat(last, *fields[2:], mode="softmax")) / 2
            loss = F.mse_loss(made[..., 3:-3, 3:-3], middle[..., 3:-3, 3:-3])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        return losses

    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        ours, plain = train(nn.splat), train(twin)
    assert ours[-1] < ours[0] / 3 and ours == pytest.approx(plain, rel=0.02)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"mode": "softmax"}, ValueError, "mode is 'softmax', which needs a weight"),
        ({"weight": torch.zeros(1, 4, 5)}, ValueError, "mode is 'average', which takes no weight"),
        ({"mode": "max"}, ValueError, "mode is 'max'"),
        ({"weight": torch.zeros(1, 3, 4, 5), "mode": "linear"}, ValueError, r"weight has shape \(1, 3, 4, 5\)"),
        ({"weight": torch.zeros(1, 4, 5).long(), "mode": "linear"}, TypeError, "weight has dtype int64"),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=message):
        nn.splat(**{"image": torch.zeros(1, 3, 4, 5), "flow": torch.zeros(1, 2, 4, 5), **change})
