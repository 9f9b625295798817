"""The GPU kernels compile, for old cards and new. This needs NVRTC but no GPU."""

from dataclasses import dataclass

import pytest
import torch

from tests.helpers import gradients, lay_out
from tests.nn import test_bilateral, test_correlation, test_shift, test_splat, test_warp, test_warp_gradients
from warpcli import nn
from warpcli.bench.cases import Case
from warpcli.errors import BuildError
from warpcli.nn import bridge
from warpcli.ops import tween
from warpcli.ops.bilateral import Slice
from warpcli.ops.bilateral.guides import KINDS
from warpcli.ops.bilateral.yuv import SliceYuv
from warpcli.ops.channel_shift.yuv import ShiftYuv
from warpcli.ops.dis import Search
from warpcli.ops.grey import Grey
from warpcli.ops.jit import nvrtc
from warpcli.ops.jit.cuda import OLDEST_CARD, Gpu
from warpcli.ops.jit.kernel import SOURCE_ROOT, Arguments, Kernel, Layout, Struct
from warpcli.ops.lut import Lookup
from warpcli.ops.resize import Resize
from warpcli.ops.tracking import Flicker, Follow
from warpcli.ops.warp import Warp
from warpcli.ops.yuv import Convert, Lattice

NVRTC = next(nvrtc.installed(), None)
pytestmark = pytest.mark.skipif(NVRTC is None, reason="NVRTC is not installed")


class Hasty(Kernel):
    """It goes through every stage of the compiler, with fewer optimisations."""

    @property
    def flags(self):
        return [*super().flags, *(["-minimal", "-Ofc=mid"] if NVRTC.major >= 13 else [])]


def build_for(target, monkeypatch, kind=Hasty):
    """Makes `nn` plan for a GPU and compile, but launch nothing. Gives the kernels' names."""
    names = []

    @dataclass(frozen=True)
    class AbsentGpu(Gpu):
        def prepare(self, kernel, layouts, scalars=(), **_):
            binary = NVRTC.build(kind(kernel.source, kernel.constants), self.target)
            assert binary.startswith(b"\x7fELF" if target.startswith("sm") else b"//")
            Arguments(Struct.read(kernel, binary), layouts, scalars)
            names.append(kernel.name)
            return lambda *_: None

    monkeypatch.setattr(bridge, "processor", lambda _: AbsentGpu(0, NVRTC, target, 64 << 10))
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: 0, raising=False)
    return names


def run_both_ways(function, inputs, needs=None):
    if (out := function(*inputs)).is_floating_point():
        gradients(function, inputs, out, needs)


@pytest.fixture
def built(monkeypatch):
    """The tuned paths are built for the card that has the most of them."""
    return build_for("sm_90", monkeypatch)


# The oldest card that this NVRTC builds for, a recent one, and one that NVRTC does not know.
# The recent one gets exactly the builds that users get.
@pytest.mark.parametrize("architecture", [OLDEST_CARD, 120, 999])
def test_every_source_compiles_for_every_card(architecture, monkeypatch):
    target = NVRTC.target_for(max(architecture, NVRTC.architectures()[0]))
    names = build_for(target, monkeypatch, Kernel if architecture == 120 else Hasty)
    cpu = torch.device("cpu")
    for case in (
        Case("warp", (1, 3, 8, 64), "uint8", interleaved=True),
        Case("warp", (1, 3, 8, 64)),
        Case("warp", (1, 4, 8, 64), "bfloat16", interleaved=True),
        Case("slice", (1, 1, 8, 64)),
        Case("slice", (1, 1, 8, 8)),
        Case("shift", (1, 3, 8, 64)),
        Case("shift", (1, 3, 8, 64), "uint8", interleaved=True),
        Case("splat", (1, 3, 8, 64), "uint8", interleaved=True),
        Case("splat", (1, 1, 8, 64), options={"mode": "softmax"}),
        Case("correlation", (1, 8, 8, 16)),
    ):
        inputs, (function, _) = case.inputs(cpu), case.functions
        run_both_ways(function, inputs)
    gpu, plane = bridge.processor(None), Layout("uint8", (1, 1, 8, 64), (0, 0, 64, 1))
    planes, floats = [plane] * 3, Layout("float32", (12, 8, 4, 4), (128, 16, 4, 1))
    Convert(Lattice((2, 2), (0, 0.5)), Lattice((2, 1)), deep=False).plan(gpu, [*planes, floats, *planes])
    SliceYuv(Slice(True, "luma"), (2, 2)).plan(gpu, [*planes, *[floats] * 3, *planes])
    for form, guide in (("gains", "tone"), ("brightness", "curves")):
        SliceYuv(Slice(True, guide, form=form), (2, 2)).plan(gpu, [*planes, *[floats] * 3, *planes])
    Lookup(True, True, 0.5).plan(gpu, [plane, floats, plane])
    Lookup(True, True, 0.5, (2, 2)).plan(gpu, [*planes, floats, floats, *planes])
    ShiftYuv((2, 2)).plan(gpu, [*planes, *[floats] * 2, *planes])
    flow = Layout("float32", (1, 2, 8, 64), (0, 1, 128, 2))
    Warp(levels=(16, 255)).plan(gpu, [plane, flow, plane])
    Resize(8, 64).plan(gpu, [plane, plane])
    Search(skipped=0, stride=2, rounds=1, sweeps=1).plan(gpu, [plane, plane, plane, flow])
    Grey().plan(gpu, [plane, plane])
    landings = Layout("int64", (2, 1, 8, 64), (512, 0, 64, 1))
    tween.Rank().plan(gpu, [plane, plane, flow, flow, plane, plane])
    tween.Project(1).plan(gpu, [flow, plane, flow, plane, landings])
    tween.Blend(1, False, False, (2, 2), 255).plan(gpu, [*[plane, flow, plane] * 2, landings, plane])
    Follow(True).plan(gpu, [plane, plane, *[flow] * 4])
    Flicker().plan(gpu, [plane, plane, flow, flow, plane._replace(dtype="float64")])
    stages = [path for path in SOURCE_ROOT.glob("*/*.h") if path.read_text().endswith("\nSTAGE\n")]
    assert set(names) == {f"{path.parent.name}_{path.stem}" for path in (*SOURCE_ROOT.glob("*/*.cu"), *stages)}


@pytest.mark.parametrize("guide", KINDS)
def test_the_learnt_guides_compile(built, guide):
    for width in (8, 64):
        image, grid = torch.zeros(1, 3, 8, width, dtype=torch.uint8), torch.zeros(12, 8, 16, 16)
        bridge.launch(Slice(True, guide), bridge.processor(None), (image, torch.zeros(1, 1, 1, 112), grid, image))
    assert built == ["bilateral_cuda", "bilateral_cuda_tile"]


def test_the_warp_compiles(built):
    for dtype, channels, layout, interpolation in test_warp.PATHS:
        image = lay_out(torch.zeros(1, channels, 8, 64, dtype=getattr(torch, dtype)), layout)
        nn.flow_warp(image, lay_out(torch.zeros(1, 2, 8, 64), layout), interpolation=interpolation)
    assert set(built) == {"warp_cuda", "warp_cuda_rgb8"}


def test_the_warps_gradients_compile(built):
    for dtype, channels, layout, interpolation, needs in test_warp_gradients.PATHS:
        image, flow = (lay_out(torch.zeros(1, c, 8, 64, dtype=getattr(torch, dtype)), layout) for c in (channels, 2))
        gradients(nn.FlowWarp(interpolation), [image, flow], image, needs)
    assert set(built) >= {"warp_cuda_backward", "warp_cuda_backward_tile", "splatting_cuda"}


def test_the_slice_compiles(built):
    for path in test_bilateral.PATHS:
        inputs = test_bilateral.place(test_bilateral.make_case(path, (1, 8, 64), (2, 2)), path[5], "cpu")
        run_both_ways(nn.BilateralSlice(path[3]), inputs)
    assert set(built) == {f"bilateral_cuda{kind}" for kind in ("", "_tile", "_backward", "_backward_tile")}


def test_the_shift_compiles(built):
    for dtype, layout in test_shift.PATHS:
        nn.shift(lay_out(torch.zeros(1, 16, 4, 16, dtype=getattr(torch, dtype)), layout), torch.zeros(16, 2).int())
    assert set(built) == {"channel_shift_cuda", "channel_shift_cuda_interleaved"}


def test_the_splat_compiles(built):
    for dtype, channels, layout, mode, needs in test_splat.PATHS + test_splat.GPU_PATHS:
        inputs = [test_splat.place(t, layout) for t in test_splat.make_case(dtype, channels, mode, (1, 8, 64), 1)]
        run_both_ways(nn.Splat(mode), inputs, [need and t is not None for need, t in zip(needs, inputs, strict=True)])
    assert set(built) == {f"splatting_cuda{kind}" for kind in ("", "_link", "_shortcuts", "_exact", "_backward")}


def test_the_correlation_compiles(built):
    for path in test_correlation.PATHS:
        run_both_ways(nn.Correlation(*path[3:]), test_correlation.make_case(*path[:4])[:2])
    assert set(built) == {"cost_volume_cuda", "cost_volume_cuda_backward"}


@pytest.mark.parametrize("op", ["warp", "shift", "splat", "correlation"])
def test_offsets_past_32_bits_compile(built, op):
    case = Case(op, (1, 3, 8, 64), "float16")
    image, *others = case.inputs(torch.device("cpu"))
    spread = image.new_empty(2**30 + 512).as_strided(image.shape, (0, 2**29, 64, 1))  # never touched
    run_both_ways(case.functions[0], [spread, *others])
    assert built


def test_a_failed_build_shows_nvrtcs_message():
    with pytest.raises(BuildError, match='identifier "no_such_type" is undefined'):
        NVRTC.build(Kernel.of("warp/cuda.cu", PIXEL="no_such_type"), "sm_90")
