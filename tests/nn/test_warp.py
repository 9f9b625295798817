"""Every warp kernel against the float64 reference, and the reference against others."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import WILD, assert_rounds, lay_out, random_image, relative_error, set_seed, sprinkle
from warpcli import nn
from warpcli.ops.warp import BORDERS, INTERPOLATIONS, reference

# One for each way through the kernels: dtype, channels, layout, interpolation.
PATHS = [
    ("uint8", 3, "interleaved", "bilinear"),
    ("uint8", 3, "interleaved crop", "bilinear"),
    ("uint8", 1, "planar", "bilinear"),
    ("uint8", 2, "interleaved", "bilinear"),
    ("uint8", 4, "interleaved", "bilinear"),
    ("uint8", 9, "interleaved", "bilinear"),
    ("uint16", 3, "interleaved", "bilinear"),
    ("uint16", 2, "planar crop", "bilinear"),
    ("float16", 2, "interleaved", "bilinear"),
    ("float16", 24, "interleaved", "bilinear"),
    ("bfloat16", 5, "planar", "bilinear"),
    ("bfloat16", 5, "interleaved", "bilinear"),
    ("float32", 3, "interleaved", "bilinear"),
    ("float32", 2, "interleaved crop", "bilinear"),
    ("float32", 3, "planar", "bilinear"),
    ("float32", 19, "planar crop", "bilinear"),
    ("float32", 3, "strided", "bilinear"),
    ("float64", 4, "interleaved", "bilinear"),
    ("uint8", 3, "interleaved", "nearest"),
    ("float32", 6, "planar", "nearest"),
    ("uint8", 3, "interleaved", "bicubic"),
    ("float32", 8, "interleaved", "bicubic"),
    ("float64", 1, "strided", "bicubic"),
]
SIZES = st.tuples(st.integers(1, 2), st.integers(1, 40), st.integers(1, 70) | st.sampled_from([64, 128, 257, 300]))


def converging_flow(n, h, w):
    """Nine pixels in ten land in one of three cells: inside, and across the first and the last corner."""
    place = torch.stack(torch.meshgrid(torch.arange(w), torch.arange(h), indexing="xy"))
    cells = torch.tensor([[w // 3, h // 2], [-1, -1], [w - 1, h - 1]])[torch.randint(3, (n, h, w))].movedim(3, 1)
    return torch.where(torch.rand(n, 1, h, w) < 0.9, cells - place, 0) + torch.randint(1, 64, (n, 2, h, w)) / 64


def wild_flow(n, h, w, reach):
    flow = reach * torch.randn(n, 2, h, w)
    return sprinkle(torch.where(torch.rand(flow.shape) < 0.1, flow.round(), flow), WILD, share=0.01)


@pytest.mark.parametrize(("dtype", "channels", "layout", "interpolation"), PATHS)
@given(size=SIZES, reach=st.sampled_from([0.3, 3, 100]), border=st.sampled_from(BORDERS), seed=st.integers(0, 99))
def test_agrees_with_the_reference(backend, dtype, channels, layout, interpolation, size, reach, border, seed):
    set_seed(seed)
    n, h, w = size
    image, flow = random_image((n, channels, h, w), getattr(torch, dtype)), wild_flow(n, h, w, reach)
    out = nn.flow_warp(
        lay_out(image, layout, backend), lay_out(flow, layout, backend), interpolation=interpolation, border=border
    )
    assert out.dtype == image.dtype
    assert_rounds(out, reference.flow_warp(image.double(), flow, interpolation, border))


@pytest.mark.parametrize("layouts", [("planar", "interleaved"), ("interleaved", "planar")], ids="-".join)
def test_keeps_the_memory_format(backend, layouts):
    image, flow = random_image((2, 3, 9, 40), torch.float32), wild_flow(2, 9, 40, 2)
    placed = lay_out(image, layouts[0], backend)
    out = nn.flow_warp(placed, lay_out(flow, layouts[1], backend))
    assert out.stride() == placed.stride()
    assert_rounds(out, reference.flow_warp(image.double(), flow))


@pytest.mark.parametrize("layout", ["planar", "interleaved"])
def test_keeps_its_digits_at_1080p(backend, layout):
    torch.manual_seed(0)
    image, flow = torch.rand(1, 3, 1080, 1920), 10 * torch.randn(1, 2, 1080, 1920)
    out = nn.flow_warp(lay_out(image, layout, backend), lay_out(flow, layout, backend))
    assert relative_error(out, reference.flow_warp(image.double(), flow)) < 1e-6


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize(("border", "padding"), [("zeros", "zeros"), ("edge", "border"), ("reflect", "reflection")])
def test_the_reference_is_grid_sample(interpolation, border, padding):
    torch.manual_seed(0)
    image, flow = torch.rand(2, 3, 9, 13).double(), 12 * torch.randn(2, 2, 9, 13).double()
    x, y = torch.arange(13) + flow[:, 0], torch.arange(9)[:, None] + flow[:, 1]
    expected = F.grid_sample(image, torch.stack([x / 6 - 1, y / 4 - 1], -1), interpolation, padding, align_corners=True)
    torch.testing.assert_close(reference.flow_warp(image, flow, interpolation, border), expected)


@pytest.mark.parametrize("case", ["warp_a", "warp_b"])
def test_agrees_with_flownet2(backend, original, case):
    saved = original(case)
    image, flow = (torch.from_numpy(saved[name]).to(backend) for name in ("image", "flow"))
    np.testing.assert_allclose(nn.flow_warp(image, flow).cpu(), saved["out"], atol=1e-4, rtol=0)


def test_empty_batch(device):
    assert nn.flow_warp(torch.zeros(0, 3, 4, 5, device=device), torch.zeros(0, 2, 4, 5, device=device)).shape == (
        0,
        3,
        4,
        5,
    )


def test_a_batch_past_cudas_grid_limit(device):
    image, flow = torch.rand(70000, 3, 2, 2, device=device), torch.ones(70000, 2, 2, 2, device=device)
    assert torch.equal(nn.flow_warp(image, flow)[..., 0, 0], image[..., 1, 1])


@pytest.mark.large
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_more_than_2_to_the_31_elements(device, memory_format):
    strides = torch.empty(1, 34, 8101, 8101, device="meta", memory_format=memory_format).stride()
    zeros = torch.from_numpy(np.zeros(34 * 8101**2, np.uint8))  # NumPy leaves the zeroing to the system
    image = zeros.to(device).as_strided((1, 34, 8101, 8101), strides)
    image[0, -1, -1, -1] = 7
    out = nn.flow_warp(image, torch.ones(1, 2, 8101, 8101, device=device))
    assert out[0, -1, -2:, -2:].tolist() == [[7, 0], [0, 0]]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"image": torch.zeros(3, 4, 5)}, ValueError, r"image has shape \(3, 4, 5\); expected N,C,H,W"),
        ({"image": np.zeros((1, 3, 4, 5))}, TypeError, "image is a ndarray; expected a torch.Tensor"),
        ({"image": torch.zeros(1, 3, 4, 5).long()}, TypeError, "image has dtype int64"),
        (
            {"flow": torch.zeros(1, 4, 5, 2)},
            ValueError,
            r"flow has shape \(1, 4, 5, 2\); expected N,2,H,W = \(1, 2, 4, 5\)",
        ),
        (
            {"flow": torch.zeros(1, 2, 4, 5, device="meta")},
            ValueError,
            "flow is on meta; expected the image's device, cpu",
        ),
        ({"border": "border"}, ValueError, "border is 'border'"),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=message):
        nn.flow_warp(**{"image": torch.zeros(1, 3, 4, 5), "flow": torch.zeros(1, 2, 4, 5), **change})
