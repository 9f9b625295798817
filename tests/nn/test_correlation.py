import itertools
import warnings
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import (
    assert_gradients,
    assert_rounds,
    assert_same_on_threads,
    gradients,
    lay_out,
    set_seed,
    sprinkle,
)
from warpcli import nn, ops
from warpcli.ops.cost_volume import MAX_DILATION, MAX_RADIUS, reference

# dtype, layout, shape, radius, dilation. A GPU's schedule depends on the shape, so each path has its own.
PATHS = [
    ("float32", "planar", (15, 33, 5, 50), 4, 1),
    ("float32", "interleaved", (2, 35, 7, 37), 4, 1),
    ("float32", "planar crop", (1, 33, 7, 45), 10, 2),
    ("float32", "strided", (3, 196, 6, 8), 4, 1),
    ("float32", "interleaved crop", (1, 2, 3, 37), MAX_RADIUS, 1),
    ("float32", "planar", (2, 1, 7, 300), 0, 3),
    ("float16", "interleaved", (2, 24, 10, 33), 3, 1),
    ("bfloat16", "planar", (1, 9, 17, 18), 1, 5),
    ("float64", "planar", (2, 5, 11, 21), 2, 2),
]


def make_case(dtype, layout, shape, radius, device="cpu"):
    """The two inputs, and a gradient for the result."""
    set_seed(sum(shape))
    shapes = shape, shape, (shape[0], (2 * radius + 1) ** 2, *shape[2:])
    return [lay_out(torch.randn(one).to(getattr(torch, dtype)), layout, device) for one in shapes]


def by_definition(first, second, radius, dilation=1):
    h, w = first.shape[2:]
    padded, starts = F.pad(second, [radius * dilation] * 4), range(0, 2 * radius * dilation + 1, dilation)
    return torch.stack([(first * padded[..., y : y + h, x : x + w]).mean(1) for y in starts for x in starts], 1)


def assert_agrees(first, second, grad, radius, dilation):
    layer, twin = nn.Correlation(radius, dilation), partial(reference.correlation, radius=radius, dilation=dilation)
    *exact, exact_grad = (tensor.double() for tensor in (first, second, grad))
    out = layer(first, second)
    assert out.dtype == first.dtype
    assert_rounds(out, twin(*exact).cpu())
    assert_gradients(gradients(layer, [first, second], grad), [one.cpu() for one in gradients(twin, exact, exact_grad)])


@pytest.mark.parametrize(("dtype", "layout", "shape", "radius", "dilation"), PATHS, ids=str)
def test_agrees_with_the_reference(backend, dtype, layout, shape, radius, dilation):
    assert_agrees(*make_case(dtype, layout, shape, radius, backend), radius, dilation)


@settings(max_examples=8)
@given(
    shape=st.tuples(st.integers(1, 2), st.integers(1, 20), st.integers(1, 20), st.integers(1, 80)),
    dilation=st.integers(1, 4) | st.just(11),
    layouts=st.lists(st.sampled_from(["planar", "interleaved", "planar crop", "strided"]), min_size=3, max_size=3),
)
def test_any_size_agrees_with_the_reference(device, shape, dilation, layouts):
    tensors = make_case("float32", "planar", shape, 4)
    assert_agrees(*map(partial(lay_out, device=device), tensors, layouts), 4, dilation)


def test_a_pair_in_two_layouts_agrees_with_the_reference(device):
    first, second, grad = make_case("float32", "planar", (2, 8, 9, 20), 4, device)
    assert_agrees(first, lay_out(second, "interleaved", device), grad, 4, 1)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("dtype", "layout", "shape", "radius", "dilation"),
    [
        ("float32", "planar", (8, 96, 24, 32), 4, 1),
        ("float16", "planar", (8, 128, 12, 15), 4, 1),
        ("bfloat16", "interleaved", (4, 64, 47, 39), 4, 1),
        ("float32", "interleaved", (3, 64, 24, 64), 10, 2),
        ("float32", "planar", (2, 5, 70, 250), 1, 1),
        ("float32", "planar", (1, 2, 9, 300), 1, MAX_DILATION),
        ("float64", "interleaved", (1, 18, 3, 40), MAX_RADIUS, 1),
        ("float32", "planar", (66000, 1, 1, 2), 1, 1),
    ],
    ids=str,
)
def test_each_gpu_schedule_agrees_with_the_reference(dtype, layout, shape, radius, dilation):
    assert_agrees(*make_case(dtype, layout, shape, radius, "cuda"), radius, dilation)


@pytest.mark.gpu
@pytest.mark.large
def test_offsets_past_32_bits():
    first, second, grad = make_case("float16", "planar", (1, 3, 5, 40), 4, "cuda")
    spread = first.new_empty(2**31 + 200).as_strided(first.shape, (0, 2**30, 40, 1))
    assert_agrees(spread.copy_(first), second, grad, 4, 1)


@pytest.mark.parametrize(("radius", "dilation"), [(0, 1), (2, 1), (3, 2), (1, MAX_DILATION)])
def test_the_reference_follows_the_definition(radius, dilation):
    first, second, _ = make_case("float64", "planar", (2, 3, 5, 9), radius)
    arguments = first, second, radius, dilation
    torch.testing.assert_close(reference.correlation(*arguments), by_definition(*arguments))


def test_the_best_match_is_at_the_displacement(device):
    first = F.normalize(torch.randn(1, 16, 12, 20, device=device))
    costs = nn.correlation(first, first.roll((-2, 6), (2, 3)), radius=4, dilation=2)
    assert costs[0, :, 2:, :-6].argmax(0).unique().tolist() == [(-1 + 4) * 9 + (3 + 4)]


@pytest.mark.parametrize("needs", [(True, False), (False, True)], ids=str)
def test_either_gradient_alone(device, needs):
    *inputs, grad = make_case(*PATHS[0][:4], device)
    (found,) = gradients(nn.Correlation(4), inputs, grad, needs)
    torch.testing.assert_close(found, gradients(nn.Correlation(4), inputs, grad)[needs.index(True)])


def test_an_expanded_input_and_gradient(device):
    first, second, _ = make_case(*PATHS[0][:4], device)
    assert_agrees(first, second[:1, :, :1].expand_as(first), first.new_ones(()).expand(15, 81, 5, 50), 4, 1)


@pytest.mark.parametrize("path", PATHS[:3], ids=str)
@pytest.mark.parametrize("spoilt", range(3), ids=["first", "second", "grad"])
def test_what_is_not_finite_reaches_only_what_the_definition_says(device, path, spoilt):
    tensors = make_case(*path[:4])
    tensors[spoilt] = sprinkle(tensors[spoilt], [torch.nan, torch.inf, -torch.inf], 8 / tensors[spoilt].numel())
    tensors[spoilt][0, 0, 0, 0] = tensors[spoilt][-1, -1, -1, -1] = torch.inf
    results = []
    for function, on in ((nn.correlation, device), (reference.correlation, "cpu")):
        *inputs, grad = (lay_out(tensor, path[1], on) for tensor in tensors)
        layer = partial(function, radius=path[3], dilation=path[4])
        results.append([layer(*inputs), *gradients(layer, inputs, grad)])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4, equal_nan=True, check_device=False)


def test_halves_are_summed_in_float32(device):
    """Each product overflows float16, and so would their sum."""
    first = lay_out(torch.full((2, 24, 10, 33), 300.0, dtype=torch.float16), "interleaved", device)
    second = first.clone()
    second[:, 16:] = -300
    assert nn.correlation(first, second, radius=3)[:, 24].unique().tolist() == [30000]


def test_the_results_are_the_same_every_time(device):
    *inputs, grad = make_case("float32", "planar", (3, 40, 37, 90), 4, device)
    assert_same_on_threads(
        lambda: [nn.correlation(*inputs, radius=4), *gradients(nn.Correlation(4), inputs, grad)], (1, 2, 3)
    )


@pytest.mark.parametrize(
    "formats", list(itertools.permutations([torch.contiguous_format, torch.channels_last])), ids=str
)
def test_the_result_has_the_memory_format_of_first(formats):
    first, second = (torch.rand(2, 3, 4, 5).contiguous(memory_format=one) for one in formats)
    assert nn.correlation(first, second, radius=4).is_contiguous(memory_format=formats[0])


@pytest.mark.parametrize("shape", [(0, 3, 4, 5), (2, 3, 0, 5), (2, 3, 4, 0)], ids=str)
def test_empty_tensors(device, shape):
    inputs = [torch.empty(shape, device=device)] * 2
    out = nn.correlation(*inputs, radius=1)
    assert out.shape == (shape[0], 9, *shape[2:])
    assert [found.shape for found in gradients(nn.Correlation(1), inputs, out)] == [shape, shape]


def test_first_and_second_derivatives(device):
    inputs = [tensor.requires_grad_() for tensor in make_case("float64", "planar", (1, 2, 4, 5), 2, device)[:2]]
    assert torch.autograd.gradcheck(nn.Correlation(2, 2), inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(nn.Correlation(2, 2), inputs, fast_mode=True)


def test_autocast_takes_the_wider_dtype(device):
    """A convolution gives one input in half precision, where `grid_sample` or a mask gives the other in float32."""
    first, second, grad = make_case(*PATHS[0][:4], device)
    with torch.autocast(device, torch.bfloat16):
        out = nn.correlation(first.bfloat16(), second, radius=4)
        found = gradients(nn.Correlation(4), [first.bfloat16(), second], grad)
    assert torch.equal(out, nn.correlation(first.bfloat16().float(), second, radius=4))
    assert [gradient.dtype for gradient in found] == [torch.bfloat16, torch.float32]


@pytest.mark.parametrize("shape", [(7, 9), (7, 9, 5), (0, 9, 5)], ids=str)
def test_numpy_agrees_with_the_reference(device, shape):
    first, second = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
    first = first[::-1]
    out = ops.correlation(first, second, radius=np.int64(4), dilation=2, device=device)
    tensors = (torch.from_numpy(np.atleast_3d(array).copy()).permute(2, 0, 1)[None] for array in (first, second))
    torch.testing.assert_close(torch.from_numpy(out), reference.correlation(*tensors, 4, 2)[0].permute(1, 2, 0))


def test_the_reference_stands_in_without_kernels(no_kernels):
    first, second, grad = make_case(*PATHS[-1][:4])
    with warnings.catch_warnings(action="ignore"):
        assert_agrees(first, second, grad, 2, 2)
        out = ops.correlation(first[0, 0].numpy(), second[0, 0].numpy(), radius=1)
    np.testing.assert_allclose(out, by_definition(first[:1, :1], second[:1, :1], 1)[0].permute(1, 2, 0))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"radius": -1}, ValueError, "radius is -1; expected 0 to 32"),
        ({"radius": 10**9}, ValueError, "radius is 1000000000; expected 0 to 32"),
        ({"radius": True}, TypeError, "radius is True, a bool; expected an int"),
        ({"radius": 4.0}, TypeError, "radius is 4.0, a float; expected an int"),
        ({"radius": 4, "dilation": 0}, ValueError, "dilation is 0; expected 1 to 128"),
        ({"radius": 4, "dilation": 129}, ValueError, "dilation is 129; expected 1 to 128"),
        ({"radius": 4, "dilation": (2, 2)}, TypeError, r"dilation is \(2, 2\), a tuple; expected an int"),
    ],
)
def test_a_bad_window_is_refused(options, error, message):
    tensor, array = torch.zeros(1, 2, 3, 4), np.zeros((3, 4, 2))
    for call in (partial(nn.correlation, tensor, tensor), nn.Correlation, partial(ops.correlation, array, array)):
        with pytest.raises(error, match=message):
            call(**options)


@pytest.mark.parametrize(
    ("first", "second", "error", "message"),
    [
        (torch.zeros(1, 2, 3, 4), torch.zeros(1, 2, 3, 5), ValueError, "second has shape .* expected that of first"),
        (torch.zeros(1, 2, 3, 4), torch.zeros(1, 2, 3, 4).half(), TypeError, "second has dtype .*16; expected that of"),
        (torch.zeros(1, 2, 3, 4).byte(), torch.zeros(1, 2, 3, 4), TypeError, "first has dtype uint8; expected one of"),
        (torch.zeros(1, 2, 3, 4), torch.zeros(1, 2, 3, 4).int(), TypeError, "second has dtype int32; expected one of"),
        (torch.zeros(1, 0, 3, 0), torch.zeros(1, 0, 3, 0), ValueError, "first has no channels"),
        (torch.zeros(1, 1, 2, 3, 4), torch.zeros(1, 1, 2, 3, 4), ValueError, "first has shape .* expected .*H,W"),
    ],
)
def test_bad_inputs_are_refused(first, second, error, message):
    with pytest.raises(error, match=message):
        nn.correlation(first, second, radius=1)
    with pytest.raises(error, match=message):
        ops.correlation(first[0].numpy(), second[0].numpy(), radius=1)


def test_too_many_channels_are_refused():
    with pytest.raises(ValueError, match="first has 65537 channels; expected at most 65536"):
        nn.correlation(*torch.zeros(2, 1, 65537, 1, 1), radius=1)


def test_inputs_on_two_devices_are_refused():
    with pytest.raises(ValueError, match="second is on meta; expected"):
        nn.correlation(torch.zeros(1, 2, 3, 4), torch.zeros(1, 2, 3, 4, device="meta"), radius=1)


def warp_by_grid_sample(image, flow):
    h, w = image.shape[2:]
    ys, xs = (torch.arange(size, device=flow.device) for size in (h, w))
    grid = torch.stack([(xs + flow[:, 0]) / (w - 1), (ys[:, None] + flow[:, 1]) / (h - 1)], -1)
    return F.grid_sample(image, 2 * grid - 1, align_corners=True)


class SmallPwcNet(torch.nn.Module):
    """A pyramid of two levels. The finer one warps by the flow so far, correlates, and corrects that flow."""

    def __init__(self, correlate, warp):
        super().__init__()
        self.correlate, self.warp = correlate, warp
        self.encoders = torch.nn.ModuleList(torch.nn.Conv2d(c, 8, 4, 2, 1) for c in (3, 8))
        self.decoders = torch.nn.ModuleList(torch.nn.Conv2d(25, 2, 3, 1, 1) for _ in range(2))

    def forward(self, frames):
        fine = self.encoders[0](frames).tanh()
        coarse = self.encoders[1](fine).tanh()
        flow = 2 * F.interpolate(self.decoders[1](self.correlate(*coarse.chunk(2))), scale_factor=2.0)
        first, second = fine.chunk(2)
        return flow + self.decoders[0](self.correlate(first, self.warp(second, flow)))


def test_a_small_pwc_net_trains_as_with_plain_torch(device):
    def train(correlate, warp):
        set_seed(0)
        model, moves = SmallPwcNet(correlate, warp).to(device, torch.float64), torch.randint(-2, 3, (6, 2))
        first = F.interpolate(torch.randn(6, 3, 6, 6), size=24, mode="bilinear")
        second = torch.stack([a.roll((2 * v, 2 * u), (1, 2)) for a, (u, v) in zip(first, moves.tolist(), strict=True)])
        frames, target = torch.cat([first, second]).to(device).double(), moves[:, :, None, None].to(device)
        optimiser, losses = torch.optim.Adam(model.parameters(), 0.02), []
        for _ in range(25):
            loss = (model(frames) - target).square().mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        return losses

    losses = train(nn.Correlation(2), nn.FlowWarp(border="zeros"))
    assert losses[-1] < losses[0] / 4
    assert losses == pytest.approx(train(partial(by_definition, radius=2), warp_by_grid_sample), rel=1e-6)
