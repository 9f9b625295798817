"""The GPU kernels compile, for old cards and new. This needs NVRTC but no GPU."""

from dataclasses import dataclass

import pytest
import torch

from tests.helpers import gradients, lay_out
from tests.nn import test_bilateral, test_shift, test_warp, test_warp_gradients
from warpcli import nn
from warpcli.errors import BuildError
from warpcli.nn import bridge
from warpcli.ops.jit import nvrtc
from warpcli.ops.jit.cuda import Gpu
from warpcli.ops.jit.kernel import Kernel

pytestmark = pytest.mark.skipif(nvrtc.version() is None, reason="NVRTC is not installed")


@pytest.fixture(params=[75, 90], ids="sm_{}".format)
def built(request, monkeypatch):
    """Makes `nn` plan for a GPU and compile, but launch nothing. Gives the kernels' names."""
    names = []

    @dataclass(frozen=True)
    class AbsentGpu(Gpu):
        def prepare(self, kernel, *_, **__):
            assert nvrtc.cubin(kernel, self.architecture).startswith(b"\x7fELF")
            names.append(kernel.name)
            return lambda *_: None

    monkeypatch.setattr(bridge, "processor", lambda _: AbsentGpu(0, request.param))
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: 0, raising=False)
    return names


def test_the_warp_compiles(built):
    for dtype, channels, layout, interpolation in test_warp.PATHS:
        image = lay_out(torch.zeros(1, channels, 8, 64, dtype=getattr(torch, dtype)), layout)
        nn.flow_warp(image, lay_out(torch.zeros(1, 2, 8, 64), layout), interpolation=interpolation)
    assert set(built) == {"warp_cuda", "warp_cuda_rgb8"}


def test_the_warps_gradients_compile(built):
    for dtype, channels, layout, interpolation, needs in test_warp_gradients.PATHS:
        image, flow = (lay_out(torch.zeros(1, c, 8, 64, dtype=getattr(torch, dtype)), layout) for c in (channels, 2))
        gradients(nn.FlowWarp(interpolation), [image, flow], image, needs)
    assert set(built) >= {"warp_cuda_backward", "warp_cuda_backward_tile"}


def test_the_slice_compiles(built):
    for path in test_bilateral.PATHS:
        inputs = test_bilateral.place(test_bilateral.make_case(path, (1, 8, 64), (2, 2)), path[5], "cpu")
        out = nn.bilateral_slice(*inputs, has_offset=path[3])
        if out.is_floating_point():
            gradients(nn.BilateralSlice(path[3]), inputs, out)
    assert set(built) == {f"bilateral_cuda{kind}" for kind in ("", "_row", "_backward", "_backward_tile")}


def test_the_shift_compiles(built):
    for dtype, layout in test_shift.PATHS:
        nn.shift(lay_out(torch.zeros(1, 16, 4, 16, dtype=getattr(torch, dtype)), layout), torch.zeros(16, 2).int())
    assert set(built) == {"channel_shift_cuda"}


def test_a_failed_build_shows_nvrtcs_message():
    with pytest.raises(BuildError, match='identifier "no_such_type" is undefined'):
        nvrtc.cubin(Kernel.of("warp/cuda.cu", PIXEL="no_such_type"), 90)
