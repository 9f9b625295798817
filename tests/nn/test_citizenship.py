"""Every op works with the rest of torch."""

import warnings

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from tests.helpers import deterministic, gradients, run_python
from tests.nn.cases import CLOSE, OPS, Model, make_inputs, step
from warpcli import nn

model = Model()


@pytest.mark.parametrize("name", OPS)
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_opcheck(device, name, memory_format):
    image, *others = make_inputs(name, device)
    arguments = (
        image.detach().contiguous(memory_format=memory_format).requires_grad_(),
        *others,
        *OPS[name][1],
    )
    assert set(torch.library.opcheck(getattr(torch.ops.warpcli, name), arguments).values()) == {"SUCCESS"}


@pytest.mark.parametrize(("compiler", "dynamic"), [("inductor", False), ("aot_eager", True)])
def test_compiles_to_one_graph(device, compiler, dynamic):
    torch.compiler.reset()
    inputs = make_inputs("model", device)
    compiled = torch.compile(model, fullgraph=True, backend=compiler, dynamic=dynamic)
    torch.testing.assert_close(step(compiled, inputs), step(model, inputs), **CLOSE)


@pytest.mark.parametrize("name", OPS)
def test_second_derivatives(device, name):
    inputs = make_inputs(name, device, torch.float64, size=(3, 4), batch=1)
    assert torch.autograd.gradgradcheck(OPS[name][0], inputs, nondet_tol=1e-10, fast_mode=True)


def test_create_graph_with_one_input_made_from_another():
    image, _, grid = make_inputs("bilateral_slice", "cpu", torch.float64)
    found = [
        torch.autograd.grad(nn.bilateral_slice(image, image.mean(1), grid).sum(), image, create_graph=c)
        for c in (True, False)
    ]
    torch.testing.assert_close(*found)


def test_second_derivatives_under_saved_tensor_hooks():
    inputs = make_inputs("model")
    with torch.autograd.graph.save_on_cpu():
        found = torch.autograd.grad(model(*inputs).sum(), inputs[:4], create_graph=True)
    assert all(gradient.requires_grad for gradient in found)
    torch.testing.assert_close(found, step(model, inputs)[1:], **CLOSE)


@pytest.mark.parametrize("function", [nn.flow_warp, nn.Splat("sum")])
def test_a_result_that_the_gradients_do_not_need_may_be_changed_in_place(function):
    inputs = make_inputs("flow_warp")
    torch.testing.assert_close(step(lambda *x: function(*x).mul_(2), inputs), step(lambda *x: 2 * function(*x), inputs))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_without_gradients(device, mode):
    inputs = make_inputs("model", device)
    with deterministic():
        with mode():
            out = model(*inputs)
        assert not out.requires_grad and torch.equal(out, model(*inputs))


def test_autocast_casts_nothing(device):
    inputs = make_inputs("model", device)
    with torch.autocast(device, torch.bfloat16):
        found = step(model, inputs)
    torch.testing.assert_close(found, step(model, inputs), **CLOSE)


@pytest.mark.parametrize(
    ("on", "name"), [("cpu", "flow_warp"), *(pytest.param("cuda", name, marks=pytest.mark.gpu) for name in OPS)]
)
def test_autocast_keeps_the_precision_of_the_other_inputs(on, name):
    (function, _), (image, *others) = OPS[name], make_inputs(name, on)
    convolution = torch.nn.Conv2d(3, 3, 1).to(on)
    with torch.autocast(on, torch.bfloat16):
        features = convolution(image)
        out = function(features, *others)
    assert out.dtype == (torch.float32 if name == "correlation" else torch.bfloat16)
    torch.testing.assert_close(out, function(features.float(), *others).to(out.dtype))
    out.sum().backward()
    assert convolution.weight.grad.any() and all(t.grad.dtype == torch.float32 for t in others if t.requires_grad)


@pytest.mark.parametrize("name", OPS)
def test_an_empty_batch_has_gradients(device, name):
    inputs = make_inputs(name, device, batch=0)
    assert [t.shape for t in step(OPS[name][0], inputs)[1:]] == [t.shape for t in inputs if t.requires_grad]


def test_the_reference_stands_in_without_kernels(request):
    inputs = make_inputs("model", "cpu")
    expected = step(model, inputs)
    request.getfixturevalue("no_kernels")
    with warnings.catch_warnings(action="ignore"):
        torch.testing.assert_close(step(model, inputs), expected, **CLOSE)


@pytest.mark.parametrize("name", OPS)
@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_deterministic_gradients(device, name, scale):
    inputs = make_inputs(name, device, size=(200, 300))
    if name == "splat":  # a mean's gradient divides its rounding error by the weight, so no pixel gets a mere sliver
        inputs[1] = (inputs[1] * 64).round() / 64
    grad = scale * torch.randn_like(OPS[name][0](*inputs))
    with deterministic():
        first, *others = (gradients(OPS[name][0], inputs, grad) for _ in range(4))
    assert all(torch.equal(a, b) for other in others for a, b in zip(first, other, strict=True))
    for exact, usual in zip(first, gradients(OPS[name][0], inputs, grad), strict=True):
        torch.testing.assert_close(exact / scale, usual / scale, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("name", ["flow_warp", "bilateral_slice"])
def test_deterministic_gradients_show_an_overflow(device, name):
    inputs = make_inputs(name, device)
    grad = torch.ones_like(inputs[0])
    grad[0, :, 2:4] = torch.inf
    with deterministic():
        found = gradients(OPS[name][0], inputs, grad)
    assert all(not t[0].isfinite().all() and t[1].isfinite().all() for t in found)


@pytest.mark.gpu
@pytest.mark.parametrize("exact", [False, True])
def test_cuda_graphs(exact):
    """Capture fails on any synchronisation, and on any launch outside the current stream."""
    inputs, graph = make_inputs("model", "cuda", size=(7 + exact, 24)), torch.cuda.CUDAGraph()
    with deterministic(exact), torch.cuda.graph(graph):
        results = step(model, inputs)
    with torch.no_grad():
        inputs[0].uniform_()
    graph.replay()
    torch.testing.assert_close(results, step(model, inputs), **CLOSE)


def test_whatever_watches_a_call_sees_the_op():
    inputs = [tensor.detach() for tensor in make_inputs("model")]
    with torch.profiler.profile() as profile:
        model(*inputs)
    assert {event.name for event in profile.events()} >= {f"warpcli::{name}" for name in OPS}
    code = make_fx(model)(*inputs).code
    assert all(f"warpcli.{name}" in code for name in OPS)
    assert model(*(tensor.to("meta") for tensor in inputs)).is_meta


@pytest.mark.parametrize("name", OPS)
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_the_registered_op_checks_its_arguments(name, mode):
    """A traced graph calls it with tensors that nothing else has checked."""
    image, other, *rest = make_inputs(name)
    with mode(), pytest.raises(ValueError, match="has shape"):
        getattr(torch.ops.warpcli, name)(image, other[..., :1], *rest, *OPS[name][1])


LATE_THREAD = """
import sys, threading, torch
from warpcli import nn, ops

def work():
    threading.main_thread().join()
    torch.set_num_threads(2)
    image = torch.ones(1, 4, 300, 400, device=sys.argv[1], requires_grad=True)  # enough to be shared among threads
    nn.shift(image, torch.ones(4, 2, dtype=torch.int32, device=sys.argv[1])).sum().backward()
    moved = ops.shift(torch.ones(300, 400, 4).numpy(), [(1, 1)] * 4, device=sys.argv[1])
    print(int(image.grad.sum()), int(moved.sum()))

threading.Thread(target=work).start()
"""


def test_a_thread_that_outlives_the_main_one_can_compile_and_run_an_op(device, tmp_path):
    out, err = run_python("-c", LATE_THREAD, device, WARPCLI_CACHE_DIR=tmp_path)
    assert out.split() == [str(4 * 299 * 399)] * 2, err
    assert any(tmp_path.iterdir())
