"""Records an op for autograd, and differentiates its reference where a kernel cannot serve."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def as_tuple(results: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return results if isinstance(results, tuple) else (results,)


def make_function(
    title: str,
    names: Sequence[str],
    gradients: Callable[..., Sequence[Tensor]],
    takes: Sequence[str],
    keeps_results: Callable[..., bool],
) -> type:
    """An autograd function of a way to run an op, and then of its arguments, among which the tensors come first.

    `names` are those of the arguments and then of the results. Only the first result has a gradient.
    """

    def forward(ctx: Any, run: Callable[..., Any], *arguments: Any) -> Any:
        results = as_tuple(out := run(*arguments))
        values = (*arguments, *results) if keeps_results(*arguments) else arguments
        kept = [(name, value) for name, value in zip(names, values, strict=False) if name in takes]
        tensors = {name: value for name, value in kept if isinstance(value, Tensor)}
        ctx.options, ctx.tensor_names = {name: value for name, value in kept if name not in tensors}, list(tensors)
        ctx.inputs = sum(value is None or isinstance(value, Tensor) for value in arguments)
        ctx.save_for_backward(*tensors.values())
        ctx.mark_non_differentiable(*results[1:])
        ctx.set_materialize_grads(False)  # or those results would get gradients of zeros, at the cost of a memset
        return out

    def backward(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
        needs = [need and grad is not None for need in ctx.needs_input_grad[1:]]
        named = dict(zip(ctx.tensor_names, ctx.saved_tensors, strict=True))
        named |= {**ctx.options, "grad": grad, "needs": needs[: ctx.inputs]}
        found = gradients(*[named.get(name) for name in takes]) if any(needs) else ()
        return None, *[found[place] if need else None for place, need in enumerate(needs)]

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type(title, (torch.autograd.Function,), methods)


def gradients_of(
    function: Callable[..., Any], arguments: Sequence[Any], needs: Sequence[bool], grad: Tensor
) -> tuple[Tensor, ...]:
    """What a backward op gives. `torch.func.vjp` would be shorter, but refuses to run under saved-tensor hooks."""
    create_graph, arguments = torch.is_grad_enabled(), list(arguments)
    places = [place for place, need in enumerate(needs) if need]
    with torch.enable_grad():
        for place in places:
            # A fresh tensor, so that an input which was computed from another does not add its gradient to that one's.
            tensor = arguments[place]
            arguments[place] = tensor.view_as(tensor) if tensor.requires_grad else tensor.clone().requires_grad_()
        out, wanted = as_tuple(function(*arguments))[0], [arguments[place] for place in places]
        found = iter(torch.autograd.grad(out, wanted, grad, create_graph=create_graph))
    return tuple(next(found) if need else grad.new_empty(0) for need in needs)
