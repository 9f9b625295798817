"""Takes the ops' figures in docs/performance.md.

python benchmarks/ops.py main|layers|shapes|slow|cpu [SUBSTRING]

All but `cpu` need a GPU. `main` also times torch.compile, which takes a few minutes.
"""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import cv2
import torch
from torch import Tensor

from warpcli import nn
from warpcli.bench import peers
from warpcli.bench.cases import Case
from warpcli.bench.measure import copy_rate, measure

Change = Callable[[list[Tensor]], list[Tensor | None]]
Row = tuple[Case, str, Change]

HD, FEATURES = (8, 3, 1080, 1920), (8, 64, 270, 480)
FLOWNET_C = {"radius": 10, "dilation": 2}


def forward(op: str, shape: tuple, dtype: str = "float32", last: bool = False, note: str = "", change=list, **options):
    """`last` is for channels last, and `change` makes other inputs from the usual ones."""
    yield Case(op, shape, dtype, False, last, options), note, change


def both(*arguments, **options) -> Iterator[Row]:
    for case, note, change in forward(*arguments, **options):
        yield from ((replace(case, backward=backward), note, change) for backward in (False, True))


def by_luma(inputs: list[Tensor]) -> list[Tensor | None]:
    """The image is the usual guide with a little colour, so that its luma is smooth as a photo's is."""
    image, guide, grid = inputs
    return [(0.1 * (image - 0.5)).add_(guide[:, None]).clamp(0.01, 0.99), None, grid]


def with_grid(bins: int, nodes: int, inputs: list[Tensor]) -> list[Tensor | None]:
    return [*inputs[:2], inputs[2].new_empty(*inputs[2].shape[:2], bins, nodes, nodes).normal_()]


def rough(inputs: list[Tensor]) -> list[Tensor | None]:
    """As from a network that has not been trained yet."""
    return [inputs[0], inputs[1] + 2 * torch.randn_like(inputs[1])]


def shrinking(factor: float, inputs: list[Tensor]) -> list[Tensor | None]:
    """A flow that leads every pixel towards the middle."""
    sides = [torch.arange(side, device=inputs[1].device) - side / 2 + 0.3 for side in inputs[1].shape[2:]]
    return [
        inputs[0],
        (torch.stack(torch.meshgrid(sides, indexing="ij")[::-1]) * (factor - 1)).expand_as(inputs[1]).clone(),
    ]


TABLES = {
    "main": [
        forward("warp", HD, "uint8", last=True),
        both("warp", HD, last=True),
        both("warp", HD),
        forward("warp", FEATURES, "float16", last=True),
        forward("warp", FEATURES),
        both("warp", FEATURES, last=True),
        both("slice", HD),
        both("slice", (16, 3, 512, 512)),
        both("shift", (64, 256, 56, 56)),
        forward("shift", (64, 256, 56, 56), "float16"),
    ],
    "layers": [
        *(both("splat", shape, mode=mode) for mode in ("sum", "softmax") for shape in (HD, FEATURES)),
        *(both("splat", FEATURES, "float16", last, mode="softmax") for last in (False, True)),
        both("correlation", (8, 32, 112, 256)),
        both("correlation", (8, 128, 28, 64)),
        both("correlation", (8, 256, 48, 64), **FLOWNET_C),
        both("slice", (1, 3, 1080, 1920), last=True, note="by luma", change=by_luma, align_corners=True),
    ],
    "shapes": [
        both("warp", (32, 48, 72, 72)),
        both("warp", (8, 96, 181, 321), "float16"),
        both("warp", (8, 3, 1440, 2560), "bfloat16"),
        both("warp", (8, 48, 144, 256), "float16", last=True),
        both("warp", (24, 3, 437, 1023)),
        both("warp", (12, 3, 540, 960), note="a rough flow", change=rough),
        forward("warp", (8, 4, 1200, 1600), "uint8", last=True),
        forward("warp", (12, 1, 1440, 2560), "uint8"),
        both("slice", (4, 3, 840, 1297), last=True),
        both("slice", (4, 3, 1440, 2560), "bfloat16"),
        both("slice", (4, 3, 1200, 1600), note="24x24x12 grid", change=partial(with_grid, 12, 24)),
        both("slice", (8, 4, 640, 640)),
        both("slice", (8, 5, 480, 480)),
        forward("shift", (32, 288, 64, 64), "bfloat16", last=True),
        forward("shift", (128, 144, 28, 28), last=True),
        forward("shift", (384, 900, 9, 9), "float16"),
    ],
    "slow": [
        *(both("warp", FEATURES, note=f"sides times {f}", change=partial(shrinking, f)) for f in (0.5, 0.1, 0)),
        forward("splat", (1, 3, 1080, 1920), note="onto one point", change=partial(shrinking, 0)),
        both("warp", FEATURES, "float16", last=True),
        both("warp", FEATURES, "float16", last=True, border="edge"),
        both("warp", FEATURES, note="deterministic"),
        forward("splat", HD, note="deterministic", mode="sum"),
        *(both("slice", (2, channels, 480, 480)) for channels in (12, 16, 20)),
        both("slice", (2, 8, 480, 480), note="64x64x16 grid", change=partial(with_grid, 16, 64)),
        both("correlation", (8, 32, 112, 256), "float64"),
        both("correlation", (8, 32, 112, 256), dilation=8),
    ],
    "cpu": [
        *(forward("warp", (1, *HD[1:]), dtype, last=True) for dtype in ("uint8", "float32")),
        both("warp", (1, *HD[1:])),
        both("slice", (1, *HD[1:])),
        forward("shift", (8, 256, 56, 56)),
        *(both("splat", (1, *HD[1:]), mode=mode) for mode in ("sum", "softmax")),
        both("splat", (1, *FEATURES[1:]), mode="softmax"),
        both("correlation", (1, 32, 112, 256)),
        both("correlation", (1, 256, 48, 64), **FLOWNET_C),
    ],
}


def host_cost(function: Callable[..., Tensor]) -> float:
    """Of one call on a frame so small that the GPU is always waiting."""
    inputs, times = Case("warp", (1, 3, 64, 64)).inputs(torch.device("cuda")), []
    for _ in range(3):
        start = time.perf_counter()
        for _ in range(1000):
            function(*inputs)
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / 1000)
    return min(times)


def main(table: str, only: str = "") -> None:
    device, (unit, per_second) = torch.device("cuda"), ("us", 1e6)
    if table == "cpu":
        device, (unit, per_second) = torch.device("cpu"), ("ms", 1e3)
        torch.set_num_threads(1)
        cv2.setNumThreads(1)
    rate = copy_rate(device)
    print(f"A copy moves {rate / 1e9:,.0f} GB/s. Times are in {unit}.")
    for case, note, change in (row for rows in TABLES[table] for row in rows):
        details = [case.dtype, "channels last" * case.interleaved, *(f"{k}={v}" for k, v in case.options.items()), note]
        if only in (title := " ".join([case.name, "x".join(map(str, case.shape)), *filter(None, details)])):
            torch.use_deterministic_algorithms(note == "deterministic", warn_only=True)
            make = partial(lambda case, change: change(case.inputs(device)), case, change)
            found = measure(case, device, compiled=table == "main", make=make, budget_s=0.2 if unit == "us" else 1)
            times = "  ".join(f"{who} {per_second * seconds:,.1f}" for who, seconds in found["seconds"].items())
            print(f"{title:70} {found['bytes'] / rate / found['seconds']['warpcli']:4.0%} of copy  {times}", flush=True)
    if table == "main":
        ours, theirs = (1e6 * host_cost(function) for function in (nn.flow_warp, peers.warp))
        print(f"A call on a 64x64 frame costs the host {ours:.0f} us, and torch's version {theirs:.0f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
