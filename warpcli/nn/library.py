"""Registers the ops with torch, and says when plain torch must stand in for a kernel."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from warpcli.nn import bridge

Function = Callable[..., Tensor]

_LIBRARY = torch.library.Library("warpcli", "DEF")


def define(schema: str, run: Callable[..., Any], allocate: Callable[..., Any]) -> Any:
    """`allocate` makes the op's empty results, which is all that tracing needs.

    This is `torch.library.custom_op` without its per-call checks, which cost more than a small kernel.
    """
    name = _LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag, torch.Tag.needs_fixed_stride_order))
    _LIBRARY.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"warpcli::{name}", allocate, lib=_LIBRARY)
    return getattr(torch.ops.warpcli, name).default


def differentiate(op: Any, backward: Callable[..., Any], save: Callable[..., None]) -> None:
    torch.library.register_autograd(op, backward, setup_context=save, lib=_LIBRARY)


def route(op: Function, run: Function, reference: Function, *tensors: Tensor | None) -> Function:
    """The registered op, unless something else is right or as right and quicker."""
    if torch.compiler.is_compiling():
        return op
    # Under `torch.func` or forward-mode differentiation, a custom op would be refused or lose its tangents.
    if forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active():
        return reference
    # Where nothing records or watches the call, the dispatcher would only add half again to a small one's time.
    recording = torch.is_grad_enabled()
    for tensor in tensors:
        if tensor is not None and (
            type(tensor) is not Tensor or (recording and tensor.requires_grad) or not _is_plain(tensor)
        ):
            return op
    watched = torch._C._len_torch_dispatch_stack() or torch._C._len_torch_function_stack() or torch._C._is_tracing()
    return op if watched or torch.autograd._profiler_enabled() else run


def _is_plain(tensor: Tensor) -> bool:
    return not (tensor.is_meta or tensor.is_neg() or torch._is_functional_tensor(tensor))


def needs_reference_gradients(grad: Tensor) -> bool:
    """With `create_graph`, the gradients must have gradients of their own, which only the reference gives."""
    return torch.is_grad_enabled() or (not grad.is_meta and bridge.processor(grad.device) is None)


def reference_gradients(
    reference: Callable[..., Tensor], inputs: Sequence[Tensor | None], needs: Sequence[bool], grad: Tensor
) -> list[Tensor | None]:
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        # Fresh views, so that an input which was computed from another does not add its gradient to that one's.
        inputs = [t if t is None else t.view_as(t) if create_graph else t.detach().requires_grad_() for t in inputs]
        wanted = [t for t, need in zip(inputs, needs, strict=True) if need and t is not None]
        found = iter(torch.autograd.grad(reference(*inputs), wanted, grad, create_graph=create_graph))
    return [next(found) if need else None for need in needs]


def like(tensor: Tensor | None, needed: bool, placeholder: Tensor) -> Tensor:
    """An op cannot return None, so a gradient that is not needed has no elements."""
    return torch.empty_like(tensor) if needed and tensor is not None else placeholder.new_empty(0)


def only_needed(gradients: Sequence[Tensor], needs: Sequence[bool]) -> list[Tensor | None]:
    return [gradient if need else None for gradient, need in zip(gradients, needs, strict=True)]
