"""Checks a case's results, and then times it."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from warpcli.bench import peers
from warpcli.bench.cases import Case
from warpcli.errors import WarpcliError

Call = Callable[[], Any]

_CACHE_BYTES = {"cpu": 32 << 20, "cuda": 128 << 20}  # inputs are rotated until a cache of this size holds none of them
_MOST_SETS = 16
_SECONDS_EACH = 0.5
_COPY_BYTES = 256 << 20


def seconds(calls: Sequence[Call], device: torch.device, budget_s: float = _SECONDS_EACH) -> float:
    """Of one call. The calls take turns, and must have run before."""
    samples: list[float] = []
    deadline = time.perf_counter() + budget_s
    while len(samples) < 2 or (time.perf_counter() < deadline and len(samples) < 30):
        samples.append(_on_gpu(calls) if device.type == "cuda" else _on_host(calls[len(samples) % len(calls)]))
    # Other processes only ever add to a CPU's time.
    return statistics.median(samples) if device.type == "cuda" else min(samples)


def _on_host(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _on_gpu(calls: Sequence[Call]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    # The GPU idles for this many cycles while the host queues the calls, so that the host's time is not counted.
    torch.cuda._sleep(4_000_000 * len(calls))
    start.record()
    for call in [*calls, *calls]:
        call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1000 / (2 * len(calls))


def copy_rate(device: torch.device) -> float:
    """Bytes read and written in a second, by a copy far larger than any cache."""
    source = torch.ones(_COPY_BYTES // 4, device=device)
    target = source.clone()
    return 2 * _COPY_BYTES / seconds([lambda: target.copy_(source)], device)


def measure(
    case: Case,
    device: torch.device,
    compiled: bool = False,
    make: Callable[[], list[Any]] | None = None,
    budget_s: float = _SECONDS_EACH,
) -> dict[str, Any]:
    """Each contender's seconds, and the bytes that the op must move. `make` stands in for the case's own inputs."""
    torch.manual_seed(0)
    make = make or (lambda: case.inputs(device))
    sets = [make()]
    sets += [make() for _ in range(min(_CACHE_BYTES[device.type] // _nbytes(sets[0]) + 1, _MOST_SETS))]
    functions = dict(zip(("warpcli", "torch"), case.functions, strict=True))
    grads = [torch.randn_like(functions["warpcli"](*inputs)) if case.backward else None for inputs in sets]
    if compiled:
        torch.compiler.reset()
        torch._functorch.config.donated_buffer = False  # each graph is differentiated many times
        functions["torch.compile"] = torch.compile(functions["torch"], dynamic=False)

    times, first = {}, {}
    for name in reversed(functions):  # ours last, so that its results are checked before it is timed
        calls = [_bind(functions[name], inputs, grad) for inputs, grad in zip(sets, grads, strict=True)]
        first[name] = calls[0]()
        if name == "warpcli":
            _check(case, first[name], first["torch"])
        times[name] = seconds(calls, device, budget_s)
    if (
        case.name == "warp"
        and device.type == "cpu"
        and case.dtype in ("uint8", "uint16", "float32")
        and not case.options
        and case.shape[1] <= 4
        and max(case.shape[2:]) < 2**15 - 1
    ):
        times["cv2.remap"] = seconds([peers.remap(*inputs) for inputs in sets], device, budget_s)

    read = [] if case.name == "shift backward" else sets[0]
    moved = _nbytes([*read, *first["warpcli"], grads[0]])
    return {"seconds": dict(sorted(times.items(), key=lambda item: item[0] != "warpcli")), "bytes": moved}


def _nbytes(tensors: Iterable[Tensor | None]) -> int:
    return sum(tensor.nbytes for tensor in tensors if tensor is not None)


def _bind(function: Callable[..., Tensor], inputs: list[Any], grad: Tensor | None) -> Callable[[], Sequence[Tensor]]:
    if grad is None:
        return lambda: [function(*inputs)]
    inputs = [one if one is None else one.detach().requires_grad_(one.is_floating_point()) for one in inputs]
    out, wanted = function(*inputs), [one for one in inputs if one is not None and one.requires_grad]
    return lambda: torch.autograd.grad(out, wanted, grad, retain_graph=True)


def _check(case: Case, ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> None:
    """Torch's coordinates are rounded to float32, so where the op has a jump a few of its values are far off."""
    for found, expected in zip(ours, theirs, strict=True):
        rounding = 1e-4 if found.is_floating_point() else 1  # which is all that torch gives for a gradient of 0
        slack = 0.02 * float(expected.float().abs().mean()) + rounding
        share = 1 - float(torch.isclose(found.float(), expected.float(), rtol=0.02, atol=slack).float().mean())
        if share > 0.005:
            raise WarpcliError(f"{case.name}: {share:.1%} of the result differs from torch's. Run warpcli doctor")
