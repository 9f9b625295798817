"""Registers the ops with torch, and sends each call to the kernels, the dispatcher or the reference."""

import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

from warpcli.nn import bridge
from warpcli.nn.autograd import as_tuple, gradients_of, make_function

Arguments = tuple[Any, ...]
Public = TypeVar("Public")

_LIBRARY = torch.library.Library("warpcli", "DEF")
_PLAIN_TYPES = (Tensor, torch.nn.Parameter)


class Op:
    """One of `torch.ops.warpcli`, made from four functions of the schema's arguments.

    `prepare` checks the arguments, and returns them as the other three take them. `allocate` makes the empty results,
    which is all that tracing needs. `launch` takes a processor and those results before the arguments, and fills them.
    `reference` gives the same results from plain torch, to whatever must see inside the op.

    `torch.library.custom_op` and `register_autograd` would not do: they lose tangents in silence, refuse `torch.func`,
    and cost more than a small kernel.
    """

    def __init__(
        self,
        schema: str,
        prepare: Callable[..., Arguments],
        allocate: Callable[..., Any],
        launch: Callable[..., None],
        reference: Callable[..., Any],
    ) -> None:
        self._prepare, self._allocate, self._launch, self._reference = prepare, allocate, launch, reference
        self._arguments, self._results = (re.findall(r"[\w?\]] (\w+)", part) for part in schema.split("->"))
        self._function: Any = None
        self._name = _LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag, torch.Tag.needs_fixed_stride_order))
        self.dispatch = getattr(torch.ops.warpcli, self._name).default
        # A traced or exported graph passes on whatever it is given, so each of these prepares its arguments.
        _LIBRARY.impl(self._name, lambda *arguments: self._run(*prepare(*arguments)), "CompositeExplicitAutograd")
        _LIBRARY.impl(self._name, self._autograd, "Autograd")
        _LIBRARY.impl(self._name, self._decompose, "FuncTorchDynamicLayerFrontMode")  # under all of `torch.func`
        torch.library.register_fake(self.dispatch, self._fake, lib=_LIBRARY)

    def __call__(self, *arguments: Any) -> Any:
        if _is_plain(arguments):  # the dispatcher would only add half again to a small call's time
            arguments = self._prepare(*arguments)
            return self._function.apply(self._run, *arguments) if _is_recorded(arguments) else self._run(*arguments)
        if torch.onnx.is_in_onnx_export():
            return self._for_onnx(*arguments)
        if torch.jit.is_tracing() or any(isinstance(argument, torch.fx.Proxy) for argument in arguments):
            return self.dispatch(*arguments)  # these graphs serve any shape and dtype, so nothing is decided yet
        return self.dispatch(*self._prepare(*arguments))

    def differentiate(
        self,
        backward: Callable[..., Sequence[Tensor]],
        takes: Sequence[str],
        keeps_results: Callable[..., bool] = lambda *_: False,
    ) -> None:
        """`backward` gives the gradients of the leading arguments, and only what it takes is kept for it.

        `takes` names its parameters from among `grad`, `needs` (which gradients are wanted), and the schema's arguments
        and results. The results are None unless `keeps_results` of the arguments is true.
        """
        self._function = make_function(self._name, self._arguments + self._results, backward, takes, keeps_results)

    def define_backward(
        self,
        schema: str,
        allocate: Callable[..., Any],
        launch: Callable[..., None],
        keeps_results: Callable[..., bool] = lambda *_: False,
    ) -> None:
        """Differentiates by a second op, whose schema names what it takes. Its reference is derived from this op's."""

        def reference(*arguments: Any) -> tuple[Tensor, ...]:
            named = dict(zip(backward._arguments, arguments, strict=False))  # the dispatcher leaves defaults out
            inputs = [named[name] for name in self._arguments if name in named]
            return gradients_of(self._decompose, inputs, named["needs"], named["grad"])

        backward = _BackwardOp(schema, lambda *arguments: arguments, allocate, launch, reference)
        self.differentiate(backward.dispatch, backward._arguments, keeps_results)

    def _run(self, *arguments: Any) -> Any:
        out, first = self._allocate(*arguments), arguments[0]
        if not first.numel():
            for result in as_tuple(out):
                result.zero_()
        elif (on := bridge.processor(first.device)) is None:
            for result, values in zip(as_tuple(out), as_tuple(self._reference(*arguments)), strict=True):
                result.copy_(values)
        else:
            self._launch(on, out, *arguments)
        return out

    def _decompose(self, *arguments: Any) -> Any:
        return self._reference(*self._prepare(*arguments))

    def _for_onnx(self, *arguments: Any) -> Any:
        with warnings.catch_warnings(action="ignore", category=torch.jit.TracerWarning):  # of the sizes being checked
            arguments = self._prepare(*arguments)
        # To reshape a strided view, torch would ask whether its batch is 1, and then fix it at that. ONNX has no
        # strides, so these copies leave nothing in the graph.
        dense = torch.contiguous_format
        return self._reference(*[x.clone(memory_format=dense) if isinstance(x, Tensor) else x for x in arguments])

    def _fake(self, *arguments: Any) -> Any:
        # A tangent that the compiler can see has been sent to the reference by now.
        if _in_dual_level() and not arguments[0].is_meta:
            warnings.warn(
                f"torch.compile loses the tangents of dual tensors that are made outside it. If warpcli's {self._name} "
                "should get any, make them inside the compiled function, or use torch.func.jvp",
                stacklevel=1,
            )
        return self._allocate(*self._prepare(*arguments))

    def _autograd(self, *arguments: Any) -> Any:
        if type(arguments[0]) is not Tensor and torch.onnx.is_in_onnx_export():  # of a program exported earlier
            return self._for_onnx(*arguments)
        if self._needs_reference(arguments):
            return self._decompose(*arguments)
        if _is_recorded(arguments):
            return self._function.apply(self._redispatch, *self._prepare(*arguments))
        return self._redispatch(*arguments)

    def _needs_reference(self, arguments: Arguments) -> bool:
        return any(map(_has_tangent, arguments))

    def _redispatch(self, *arguments: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():  # an op's own autograd kernel has no public way to go on
            return self.dispatch(*arguments)


class _BackwardOp(Op):
    """Only its reference has derivatives. That uses autograd, so it must be chosen before autograd is left behind."""

    def _needs_reference(self, arguments: Arguments) -> bool:
        grad = arguments[0]
        if _is_recorded(arguments) or (not grad.is_meta and bridge.processor(grad.device) is None):
            return True
        # The search for tangents is slow, and an ordinary backward pass is spared it.
        return (_in_dual_level() or type(grad) is not Tensor) and super()._needs_reference(arguments)


def unscriptable(public: Public) -> Public:
    """Has `torch.jit.script` name the way out, where it would stumble on a detail of this function or module."""

    def refuse(*_: object) -> NoReturn:
        raise RuntimeError("torch.jit.script cannot compile warpcli's layers: use torch.jit.trace or torch.export")

    public.__prepare_scriptable__ = refuse  # type: ignore[attr-defined]
    return public


def like(tensor: Tensor | None, needed: bool, placeholder: Tensor) -> Tensor:
    """An op cannot return None, so a gradient that is not needed has no elements."""
    return torch.empty_like(tensor) if needed and tensor is not None else placeholder.new_empty(0)


def only_needed(gradients: Sequence[Tensor], needs: Sequence[bool]) -> list[Tensor | None]:
    return [gradient if need else None for gradient, need in zip(gradients, needs, strict=True)]


def _is_plain(arguments: Arguments) -> bool:
    """The tensors are just memory, and nothing traces, transforms or watches the call."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or torch.overrides.has_torch_function(arguments):
        return False
    # torch has no public way to ask whether `torch.func`, a dispatch mode or the profiler is at work.
    if (
        torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack()
        or torch.autograd._profiler_enabled()
    ):
        return False
    for value in arguments:
        if type(value) in _PLAIN_TYPES:
            if value.is_meta or value.is_neg():
                return False
        elif isinstance(value, Tensor):
            return False
    return not _in_dual_level()


def _is_recorded(arguments: Arguments) -> bool:
    if torch.is_grad_enabled():
        for value in arguments:
            if getattr(value, "requires_grad", False):
                return True
    return False


def _in_dual_level() -> bool:
    return forward_ad._current_level >= 0  # the public `unpack_dual` can speak only of one tensor, and not of a fake


def _has_tangent(value: object) -> bool:
    if not isinstance(value, Tensor) or value.is_inference():
        return False
    # The level is given because a compiled graph enters it without telling `forward_ad`. There is only the one.
    return forward_ad.unpack_dual(value, level=0).tangent is not None
