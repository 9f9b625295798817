"""`torch.func` and forward-mode differentiation agree with the kernels' gradients, however the ops are reached."""

from functools import cache

import pytest
import torch
from torch import func
from torch.autograd import forward_ad

from tests.nn.cases import CLOSE, Model, make_inputs
from warpcli import nn

*INPUTS, OFFSETS = (tensor.detach() for tensor in make_inputs("model", batch=1))
INPUTS, ALL = tuple(INPUTS), tuple(range(len(INPUTS)))
TANGENTS = tuple(map(torch.randn_like, INPUTS))


def as_loss(model):
    return lambda *inputs: model(*inputs, OFFSETS).sum()


@cache
def kernels_gradients():
    return torch.autograd.functional.jacobian(as_loss(Model()), INPUTS)


def slope(gradients):
    return sum((gradient * tangent).sum() for gradient, tangent in zip(gradients, TANGENTS, strict=True))


def dual(loss, inputs):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(loss(*map(forward_ad.make_dual, inputs, TANGENTS))).tangent


# Each is a way to the loss's slope along the tangents.
WAYS = {
    "jvp": lambda loss, inputs: func.jvp(loss, inputs, TANGENTS)[1],
    "grad": lambda loss, inputs: slope(func.grad(loss, ALL)(*inputs)),
    "vjp": lambda loss, inputs: slope(func.vjp(loss, *inputs)[1](torch.ones(()))),
    "jacrev": lambda loss, inputs: slope(func.jacrev(loss, ALL)(*inputs)),
    "jacfwd": lambda loss, inputs: slope(func.jacfwd(loss, ALL)(*inputs)),
    "dual": dual,
}


@pytest.fixture(scope="module", params=["module", "exported"])
def loss(request):
    exported = request.param == "exported"
    return as_loss(torch.export.export(Model(), (*INPUTS, OFFSETS)).module() if exported else Model())


@pytest.mark.parametrize("way", WAYS)
def test_derivatives(loss, way):
    torch.testing.assert_close(WAYS[way](loss, INPUTS), slope(kernels_gradients()), **CLOSE)


def small_loss(image, flow, plane, grid):
    """Of the two ops whose references are quick to compile."""
    return nn.correlation(nn.shift(image, OFFSETS), image * plane[:, None], radius=1).square().sum()


@pytest.mark.parametrize(("way", "function"), [("jvp", as_loss(Model())), ("grad", small_loss), ("dual", small_loss)])
def test_compiled_derivatives(way, function):
    torch.compiler.reset()
    compiled = torch.compile(lambda *inputs: WAYS[way](function, inputs), fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(*INPUTS), slope(torch.autograd.functional.jacobian(function, INPUTS)), **CLOSE)


def test_a_function_compiled_among_dual_tensors_runs_and_warns_of_their_tangents():
    torch.compiler.reset()
    advice = r"make them inside the compiled function, or use torch\.func\.jvp"
    with forward_ad.dual_level(), pytest.warns(UserWarning, match=advice):
        found = torch.compile(as_loss(Model()), backend="aot_eager")(*INPUTS)
    torch.testing.assert_close(found, as_loss(Model())(*INPUTS), **CLOSE)


@pytest.mark.parametrize("place", ALL)
def test_vmap_over_any_one_input(loss, place):
    def of_one(tensor):
        return loss(*INPUTS[:place], tensor, *INPUTS[place + 1 :])

    tensors = torch.stack([INPUTS[place], TANGENTS[place]])
    torch.testing.assert_close(func.vmap(of_one)(tensors), torch.stack([*map(of_one, tensors)]), **CLOSE)


def test_a_backward_pass_takes_batched_and_dual_gradients():
    inputs = [tensor.clone().requires_grad_() for tensor in INPUTS]
    out, scales = as_loss(Model())(*inputs), torch.tensor([1.0, 2.0])

    def backward(grad, **options):
        return torch.autograd.grad(out, inputs, grad, retain_graph=True, **options)

    with forward_ad.dual_level():
        pairs = [torch.stack(forward_ad.unpack_dual(t)) for t in backward(forward_ad.make_dual(*scales))]
    expected = [torch.stack([gradient, 2 * gradient]) for gradient in kernels_gradients()]
    for found in (pairs, func.vmap(backward)(scales), backward(scales, is_grads_batched=True)):
        torch.testing.assert_close(found, expected, **CLOSE)
