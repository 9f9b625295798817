"""Looks for inputs on which an op is slower than torch. Exits with 1 if there is one.

python benchmarks/cliffs.py [cpu|cuda] [SUBSTRING]
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from warpcli.bench.cases import Case
from warpcli.bench.measure import copy_rate, measure

Change = Callable[[list[Tensor]], list[Tensor]]


def unaligned(inputs: list[Tensor]) -> list[Tensor]:
    """The image as a crop that starts one pixel into each row."""
    image, *rest = inputs
    return [torch.cat([image[..., :1], image], 3)[..., 1:], *rest]


def variations(count: int, height: int, width: int) -> Iterator[tuple[str, Case, Change]]:
    for op in ("warp", "slice", "shift", "splat", "correlation"):
        shape = {"shift": (24, height, width), "correlation": (32, height // 8, width // 8)}.get(op, (3, height, width))
        plain = Case(op, (count, *shape))
        for layout, case in (("planar", plain), ("interleaved", replace(plain, interleaved=True))):
            for channels in (1, 2, 3, 4, 5, 8):
                yield f"{layout}, {channels} channels", replace(case, shape=(count, channels, *shape[1:])), list
            for dtype in ("float16",) if op == "correlation" else ("uint8", "uint16", "float16"):
                yield f"{layout}, {dtype}", replace(case, dtype=dtype), list
            yield f"{layout}, odd width", replace(case, shape=(*case.shape[:3], shape[2] - 1)), list
            yield f"{layout}, unaligned", case, unaligned
            yield f"{layout}, one 64x64 frame", replace(case, shape=(1, case.shape[1], 64, 64)), list
            if op == "warp":
                for name, values in (
                    ("border", ("zeros", "edge", "reflect")),
                    ("interpolation", ("nearest", "bicubic")),
                ):
                    yield from ((f"{layout}, {value}", replace(case, options={name: value}), list) for value in values)
            if op == "splat":
                for mode in ("sum", "linear", "softmax"):
                    yield f"{layout}, {mode}", replace(case, options={"mode": mode}), list
            if op in ("warp", "splat"):
                yield f"{layout}, large flow", case, lambda inputs: [inputs[0], 12 * inputs[1]]
                yield f"{layout}, rough flow", case, lambda inputs: [inputs[0], 40 * torch.randn_like(inputs[1])]
            if op == "slice":
                yield f"{layout}, rough guide", case, lambda inputs: [inputs[0], torch.rand_like(inputs[1]), inputs[2]]


def main(device_name: str = "cpu", only: str = "") -> None:
    device, least = torch.device(device_name), float("inf")
    rate = copy_rate(device)
    for title, forward, change in variations(*((4, 1080, 1920) if device.type == "cuda" else (1, 360, 640))):
        if only in (line := f"{forward.op}: {title}"):
            for case in [forward, replace(forward, backward=True)][: 1 + ("float" in forward.dtype)]:
                found = measure(
                    case, device, make=lambda case=case, change=change: change(case.inputs(device)), budget_s=0.03
                )
                ours, theirs = found["seconds"]["warpcli"], found["seconds"]["torch"]
                line, least = (
                    f"{line:42} {theirs / ours:6.1f}x torch, {found['bytes'] / rate / ours:4.0%} of copy",
                    min(least, theirs / ours),
                )
            print(line, flush=True)
    print(f"Forward, then backward. The least is {least:.2f}x torch.")
    sys.exit(int(least < 1))


if __name__ == "__main__":
    main(*sys.argv[1:])
