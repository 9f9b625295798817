"""The GPU kernels compile, for old cards and new. This needs NVRTC but no GPU."""

from dataclasses import dataclass

import pytest
import torch

from tests.helpers import lay_out
from tests.nn.test_warp import PATHS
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
    for dtype, channels, layout, interpolation in PATHS:
        image = lay_out(torch.zeros(1, channels, 8, 64, dtype=getattr(torch, dtype)), layout)
        nn.flow_warp(image, lay_out(torch.zeros(1, 2, 8, 64), layout), interpolation=interpolation)
    assert set(built) == {"warp_cuda", "warp_cuda_rgb8"}


def test_a_failed_build_shows_nvrtcs_message():
    with pytest.raises(BuildError, match='identifier "no_such_type" is undefined'):
        nvrtc.cubin(Kernel.of("warp/cuda.cu", PIXEL="no_such_type"), 90)
