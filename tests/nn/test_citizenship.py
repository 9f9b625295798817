"""All three ops work with the rest of torch."""

import warnings

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from tests.helpers import deterministic, gradients
from warpcli import nn

OPS = ["flow_warp", "bilateral_slice", "shift"]
EXTRA_ARGUMENTS = {"flow_warp": ("bilinear", "blank"), "bilateral_slice": (True,), "shift": (1,)}


def make_inputs(name, device, dtype=torch.float32, size=(6, 20), batch=2):
    torch.manual_seed(0)
    image = torch.rand(batch, 3, *size, dtype=dtype)
    others = {
        "flow_warp": [2 * torch.randn(batch, 2, *size, dtype=dtype)],
        "bilateral_slice": [torch.rand(batch, *size, dtype=dtype), torch.randn(batch, 12, 8, 2, 2, dtype=dtype)],
        "shift": [torch.tensor([[1, 0], [0, -1], [-2, 1]])],
    }[name]
    return [t.to(device).requires_grad_(t.is_floating_point()) for t in (image, *others)]


def model(image, flow, grid, offsets):
    return nn.shift(nn.bilateral_slice(nn.flow_warp(image * 2, flow), None, grid), offsets).square()


def model_inputs(device, **options):
    return [
        *make_inputs("flow_warp", device, **options),
        *(make_inputs(name, device, **options)[-1] for name in OPS[1:]),
    ]


def step(function, inputs):
    out = function(*inputs)
    return [out.detach(), *torch.autograd.grad(out.sum(), [t for t in inputs if t.requires_grad])]


@pytest.mark.parametrize("name", OPS)
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_opcheck(device, name, memory_format):
    image, *others = make_inputs(name, device)
    arguments = (
        image.detach().contiguous(memory_format=memory_format).requires_grad_(),
        *others,
        *EXTRA_ARGUMENTS[name],
    )
    assert set(torch.library.opcheck(getattr(torch.ops.warpcli, name), arguments).values()) == {"SUCCESS"}


@pytest.mark.parametrize(("compiler", "dynamic"), [("inductor", False), ("aot_eager", True)])
def test_compiles_to_one_graph(device, compiler, dynamic):
    torch.compiler.reset()
    inputs = model_inputs(device)
    compiled = torch.compile(model, fullgraph=True, backend=compiler, dynamic=dynamic)
    torch.testing.assert_close(step(compiled, inputs), step(model, inputs), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", OPS)
def test_second_derivatives(device, name):
    inputs = make_inputs(name, device, torch.float64, size=(3, 4), batch=1)
    assert torch.autograd.gradgradcheck(getattr(nn, name), inputs, nondet_tol=1e-10, fast_mode=True)


def test_create_graph_with_one_input_made_from_another():
    image, _, grid = make_inputs("bilateral_slice", "cpu", torch.float64)
    found = [
        torch.autograd.grad(nn.bilateral_slice(image, image.mean(1), grid).sum(), image, create_graph=c)
        for c in (True, False)
    ]
    torch.testing.assert_close(*found)


def test_torch_func():
    image, *others = inputs = model_inputs("cpu")
    d_image = step(model, inputs)[1]
    torch.testing.assert_close(torch.func.grad(lambda x: model(x, *others).sum())(image), d_image, rtol=1e-4, atol=1e-4)
    _, slope = torch.func.jvp(lambda x: model(x, *others).sum(), (image,), (torch.ones_like(image),))
    torch.testing.assert_close(slope, d_image.sum(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_without_gradients(device, mode):
    inputs = model_inputs(device)
    with mode():
        out = model(*inputs)
    assert not out.requires_grad and torch.equal(out, model(*inputs))


def test_autocast_keeps_the_flows_precision(device):
    image, flow = make_inputs("flow_warp", device)
    convolution = torch.nn.Conv2d(3, 3, 1).to(device)
    with torch.autocast(device, torch.bfloat16):
        features = convolution(image)
        out = nn.flow_warp(features, flow)
    torch.testing.assert_close(out, nn.flow_warp(features.float(), flow).bfloat16())
    out.sum().backward()
    assert flow.grad.dtype == torch.float32 and convolution.weight.grad.any()


@pytest.mark.parametrize("name", OPS)
def test_an_empty_batch_has_gradients(device, name):
    inputs = make_inputs(name, device, batch=0)
    assert [t.shape for t in step(getattr(nn, name), inputs)[1:]] == [t.shape for t in inputs if t.requires_grad]


def test_the_reference_stands_in_without_kernels(request):
    inputs = model_inputs("cpu")
    expected = step(model, inputs)
    request.getfixturevalue("no_kernels")
    with warnings.catch_warnings(action="ignore"):
        torch.testing.assert_close(step(model, inputs), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", OPS[:2])
@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_deterministic_gradients(device, name, scale):
    inputs = make_inputs(name, device, size=(200, 300))
    grad = scale * torch.randn_like(inputs[0])
    with deterministic():
        first, *others = (gradients(getattr(nn, name), inputs, grad) for _ in range(4))
    assert all(torch.equal(a, b) for other in others for a, b in zip(first, other, strict=True))
    for exact, usual in zip(first, gradients(getattr(nn, name), inputs, grad), strict=True):
        torch.testing.assert_close(exact / scale, usual / scale, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("name", OPS[:2])
def test_deterministic_gradients_show_an_overflow(device, name):
    inputs = make_inputs(name, device)
    grad = torch.ones_like(inputs[0])
    grad[0, :, 2:4] = torch.inf
    with deterministic():
        found = gradients(getattr(nn, name), inputs, grad)
    assert all(not t[0].isfinite().all() and t[1].isfinite().all() for t in found)


@pytest.mark.gpu
@pytest.mark.parametrize("exact", [False, True])
def test_cuda_graphs(exact):
    """Capture fails on any synchronisation, and on any launch outside the current stream."""
    inputs, graph = model_inputs("cuda", size=(7 + exact, 24)), torch.cuda.CUDAGraph()
    with deterministic(exact), torch.cuda.graph(graph):
        results = step(model, inputs)
    with torch.no_grad():
        inputs[0].uniform_()
    graph.replay()
    torch.testing.assert_close(results, step(model, inputs), rtol=1e-4, atol=1e-4)


def test_whatever_watches_a_call_sees_the_op():
    inputs = torch.rand(1, 3, 4, 5), torch.rand(1, 2, 4, 5)
    assert "warpcli.flow_warp" in make_fx(nn.FlowWarp())(*inputs).code
    assert "warpcli.flow_warp" in str(torch.export.export(nn.FlowWarp(), inputs).graph)
    with torch.profiler.profile() as profile:
        nn.flow_warp(*inputs)
    assert "warpcli::flow_warp" in {event.name for event in profile.events()}
    assert nn.flow_warp(*(tensor.to("meta") for tensor in inputs)).is_meta
