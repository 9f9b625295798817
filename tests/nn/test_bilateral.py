from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import (
    WILD,
    assert_gradients,
    assert_rounds,
    deterministic,
    gradients,
    lay_out,
    random_image,
    set_seed,
    sprinkle,
)
from warpcli import nn, ops
from warpcli.ops.bilateral import reference

# dtype, inputs, outputs, has_offset, bins, layout, guided
PATHS = [
    ("float32", 3, 3, True, 8, "planar", True),
    ("float32", 3, 3, True, 8, "interleaved", False),
    ("float32", 2, 3, False, 5, "interleaved crop", True),
    ("float32", 1, 1, True, 1, "planar crop", False),
    ("float32", 9, 8, True, 3, "strided", True),
    ("float32", 3, 1, True, 40, "planar", True),
    ("float16", 3, 3, True, 16, "planar", True),
    ("bfloat16", 4, 4, True, 11, "interleaved", False),
    ("float64", 3, 2, True, 4, "planar", True),
    ("uint8", 3, 3, True, 8, "interleaved", False),
    ("uint16", 3, 3, True, 8, "planar", True),
]
FLOAT_PATHS = [path for path in PATHS if "float" in path[0]]
SIZES = st.tuples(
    st.integers(1, 2), st.integers(1, 40) | st.just(300), st.integers(1, 70) | st.sampled_from([64, 300, 1100])
)
GRIDS = st.tuples(st.integers(1, 5) | st.just(50), st.integers(1, 9) | st.just(90))


def make_case(path, size, nodes, most_pixels=20000):
    dtype, inputs, outputs, has_offset, bins, _, guided = path
    n, h, w = size[0], size[1], min(size[2], most_pixels // size[1])
    set_seed(h + w)
    image = random_image((n, inputs, h, w), getattr(torch, dtype))
    guide = random_image((n, h, w), image.dtype) if guided else None
    if guided and guide.is_floating_point():
        guide = sprinkle(guide.double(), [*WILD, -0.1, 0, 1, 1.1]).to(image.dtype)
    # Smooth along x and y: float32 places a pixel to 1e-5 of a cell, which a rough, fine grid would magnify.
    coarse = torch.randn(n, outputs * (inputs + has_offset), bins, *(min(count, 5) for count in nodes)) / (inputs + 1)
    grid = F.interpolate(coarse, (bins, *nodes), mode="trilinear")
    return image, guide, grid.double() if dtype == "float64" else grid


def place(inputs, layout, device):
    image, guide, grid = inputs
    return [
        lay_out(image, layout, device),
        guide if guide is None else lay_out(guide[:, None], layout, device)[:, 0],
        grid.to(device),
    ]


def white(tensor):
    return 1 if tensor.is_floating_point() else torch.iinfo(tensor.dtype).max


def in_float64(inputs):
    return [t if t is None else t.double() / white(t) for t in inputs]


def check_forward(device, path, inputs, aligned):
    out = nn.bilateral_slice(*place(inputs, path[5], device), has_offset=path[3], align_corners=aligned)
    assert out.dtype == inputs[0].dtype
    assert_rounds(out, reference.bilateral_slice(*in_float64(inputs), path[3], aligned).cpu() * white(out), slack=4)


def check_gradients(device, path, inputs, aligned, exact):
    """Returns a function that finds the gradients again."""
    image, guide, _ = inputs
    # The guide's gradient jumps at each bin centre, so rounding decides it there.
    values = reference.luma(image.double()) if guide is None else guide.double()
    depth = values * (path[4] - 1) if aligned else values * path[4] - 0.5
    grad = torch.randn(len(image), path[2], *image.shape[2:]).to(image)
    grad *= ~((depth - depth.round()).abs() < 1e-4)[:, None]

    def find():
        layer = nn.BilateralSlice(path[3], aligned)
        with deterministic(exact):
            return gradients(layer, place(inputs, path[5], device), lay_out(grad, path[5], device))

    twin = partial(reference.bilateral_slice, has_offset=path[3], align_corners=aligned)
    assert_gradients(find(), [t.cpu() for t in gradients(twin, in_float64(inputs), grad.double())])
    return find


@pytest.mark.parametrize("path", PATHS, ids=str)
@settings(max_examples=15)
@given(size=SIZES, nodes=GRIDS, aligned=st.booleans())
def test_agrees_with_the_reference(backend, path, size, nodes, aligned):
    check_forward(backend, path, make_case(path, size, nodes), aligned)


@pytest.mark.parametrize("path", FLOAT_PATHS, ids=str)
@settings(max_examples=12)
@given(size=SIZES, nodes=GRIDS, aligned=st.booleans(), exact=st.booleans())
def test_gradient_agrees_with_the_reference(backend, path, size, nodes, aligned, exact):
    check_gradients(backend, path, make_case(path, size, nodes), aligned, exact)


# Each is a path, a size and the grid's nodes.
TILINGS = {
    "several bands to a block": (PATHS[0], (3, 1100, 1301), (5, 6)),
    "cells of exactly 32 rows": (PATHS[1], (2, 96, 200), (3, 4)),
    "more rows of nodes than of pixels": (PATHS[1], (1, 20, 130), (50, 60)),
    "five channels, in fewer lines": (("float32", 5, 5, True, 8, "planar", True), (2, 120, 481), (4, 16)),
    "six channels, in pairs": (("float16", 6, 6, True, 8, "interleaved", True), (1, 100, 333), (3, 7)),
    "seven channels, in uneven groups": (("float32", 7, 7, True, 6, "planar crop", False), (1, 70, 150), (2, 3)),
    "a table that needs narrow tiles": (("float32", 8, 8, True, 16, "interleaved", True), (1, 90, 400), (2, 16)),
    "the most channels for a tile": (("float32", 16, 16, False, 3, "interleaved", True), (1, 40, 100), (2, 3)),
    "too many channels for a tile": (("float32", 17, 2, True, 4, "planar", True), (1, 40, 100), (2, 3)),
    "a table too large for a tile": (("float32", 4, 4, True, 32, "planar", True), (1, 20, 100), (2, 50)),
}


@pytest.mark.gpu
@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("tiling", TILINGS)
def test_each_tiling_agrees_with_the_reference(tiling, aligned):
    path, size, nodes = TILINGS[tiling]
    inputs = [t if t is None else t.cuda() for t in make_case(path, size, nodes, most_pixels=2**21)]
    check_forward("cuda", path, inputs, aligned)
    check_gradients("cuda", path, inputs, aligned, exact=False)
    again = check_gradients("cuda", path, inputs, aligned, exact=True)
    torch.testing.assert_close(again(), again(), rtol=0, atol=0)


@pytest.mark.parametrize("needs", [(True, False, False), (False, True, True), (False, False, True)], ids=str)
def test_gradients_one_by_one(device, needs):
    inputs = place(make_case(PATHS[0], (2, 30, 50), (3, 4)), "planar", device)
    grad = torch.randn_like(inputs[0])
    expected = [found for found, need in zip(gradients(nn.bilateral_slice, inputs, grad), needs, strict=True) if need]
    torch.testing.assert_close(list(gradients(nn.bilateral_slice, inputs, grad, needs)), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("guided", [True, False])
def test_gradcheck(device, guided):
    torch.manual_seed(0)
    shapes = [(1, 3, 4, 5), (1, 4, 5), (1, 8, 4, 2, 2)]
    image, guide, grid = (torch.rand(shape, dtype=torch.float64).to(device).requires_grad_() for shape in shapes)
    assert torch.autograd.gradcheck(nn.bilateral_slice, (image, guide if guided else None, grid), nondet_tol=1e-12)


def by_grid_sample(image, guide, grid, align_corners):
    guide = torch.einsum("nchw,c->nhw", image, image.new_tensor([0.299, 0.587, 0.114])) if guide is None else guide
    y, x = torch.meshgrid([(torch.arange(size).to(image) + 0.5) / size for size in image.shape[2:]], indexing="ij")
    at = torch.stack([x, y, guide[0]], -1)[None, None] * 2 - 1
    maps = F.grid_sample(grid, at, padding_mode="border", align_corners=align_corners).view(1, 3, 4, *x.shape)
    return (maps[:, :, :3] * image[:, None]).sum(2) + maps[:, :, 3]


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("guided", [False, True])
def test_is_grid_sample(backend, guided, aligned):
    image, guide, grid = make_case(PATHS[0], (1, 14, 20), (3, 5))
    image[..., 0], guide = 0, guide.nan_to_num().clamp(-1, 2)  # with `align_corners`, black lies on the first bin
    inputs, grad = [image, guide if guided else None, grid], torch.randn_like(image)
    twin = partial(by_grid_sample, align_corners=aligned)
    for function in (nn.bilateral_slice, reference.bilateral_slice):
        function, placed = (
            partial(function, align_corners=aligned),
            place(inputs, "planar" if guided else "interleaved", backend),
        )
        assert_rounds(function(*placed), twin(*in_float64(inputs)), slack=4)
        found = gradients(function, placed, grad.to(backend))
        assert_gradients(found, gradients(twin, in_float64(inputs), grad.double()))


@pytest.mark.parametrize("case", ["slice_a", "slice_b"])
def test_agrees_with_paddle(backend, original, case):
    saved = original(case)
    *inputs, grad = (torch.from_numpy(saved[name]).to(backend) for name in ("image", "guide", "grid", "grad"))
    d_image, d_guide, d_grid = gradients(nn.bilateral_slice, inputs, grad)
    for name, found in (("out", nn.bilateral_slice(*inputs)), ("d_image", d_image), ("d_grid", d_grid)):
        assert np.linalg.norm(found.cpu().numpy() - saved[name]) < 1e-4 * np.linalg.norm(saved[name])
    depth = saved["guide"] * saved["grid"].shape[2] - 0.5
    clear = np.abs(depth - depth.round()) > 0.02
    assert np.linalg.norm((d_guide.cpu().numpy() - saved["d_guide"])[clear]) < 2e-3 * np.linalg.norm(
        saved["d_guide"][clear]
    )


def test_an_identity_grid_on_bin_centres(backend):
    image, guide = torch.rand(1, 3, 20, 50, device=backend), (torch.randint(8, (1, 20, 50), device=backend) + 0.5) / 8
    grid = torch.eye(3, 4, device=backend).view(1, 12, 1, 1, 1).expand(1, 12, 8, 3, 4)
    torch.testing.assert_close(nn.bilateral_slice(image, guide, grid), image, rtol=3e-7, atol=0)
    assert not gradients(nn.bilateral_slice, [image, guide, grid], torch.randn_like(image))[1].any()


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_keeps_the_memory_format(device, memory_format):
    image = torch.rand(2, 3, 8, 8, device=device).contiguous(memory_format=memory_format)
    assert nn.bilateral_slice(image, None, torch.rand(2, 12, 8, 2, 2, device=device)).stride() == image.stride()


@pytest.mark.parametrize("aligned", [False, True])
def test_numpy_gives_the_same(device, aligned):
    image, _, grid = make_case(PATHS[-2], (1, 20, 50), (3, 4))
    out = ops.bilateral_slice(
        image[0].permute(1, 2, 0).numpy(), None, grid[0].numpy(), align_corners=aligned, device=device
    )
    expected = nn.bilateral_slice(*place([image, None, grid], "interleaved", device), align_corners=aligned)
    assert np.array_equal(out, expected[0].permute(1, 2, 0).cpu())
    grey = np.full((4, 6), 100, np.uint8)
    assert (
        ops.bilateral_slice(grey, grey, np.float64([2, 0.2]).reshape(2, 1, 1, 1), device=device).tolist()
        == [[251] * 6] * 4
    )


def test_stores_no_coefficients_by_pixel(device):
    inputs = [
        torch.rand(shape, device=device).requires_grad_()
        for shape in [(1, 3, 1080, 1920), (1, 1080, 1920), (1, 12, 8, 16, 16)]
    ]
    grad = torch.rand(1, 3, 1080, 1920, device=device)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
        out = nn.bilateral_slice(*inputs)
        results = [out, *torch.autograd.grad(out, inputs, grad)]
    allocated = sum(max(e.self_cpu_memory_usage, 0) + max(e.self_device_memory_usage, 0) for e in profile.events())
    assert 0.99 <= allocated / sum(t.nbytes for t in results) <= 1.1


def test_gradient_descent_recovers_a_grid(device):
    torch.manual_seed(0)
    image, guide, truth = (torch.rand(shape).to(device) for shape in [(1, 3, 48, 48), (1, 48, 48), (1, 12, 3, 2, 2)])
    target, grid = nn.bilateral_slice(image, guide, truth), torch.zeros_like(truth, requires_grad=True)
    optimiser = torch.optim.Adam([grid], 0.05)
    for _ in range(1000):
        optimiser.zero_grad()
        F.mse_loss(nn.bilateral_slice(image, guide, grid), target).backward()
        optimiser.step()
    assert (grid - truth).abs().max() < 0.01


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (
            {"grid": torch.zeros(1, 10, 2, 2, 2)},
            ValueError,
            r"grid has 10 channels; expected a multiple of 4 .*12 for three\)$",
        ),
        ({"grid": torch.zeros(1, 9, 2, 2, 2)}, ValueError, "or has_offset=False"),
        ({"grid": torch.zeros(1, 12, 0, 2, 2)}, ValueError, "at least 1"),
        ({"grid": torch.zeros(2, 12, 2, 2, 2)}, ValueError, r"grid has shape \(2, 12, 2, 2, 2\); expected N,K,D,Gh,Gw"),
        ({"grid": torch.zeros(1, 12, 2, 2, 2).int()}, TypeError, "grid has dtype int32"),
        (
            {"guide": torch.zeros(1, 3, 4, 5)},
            ValueError,
            r"guide has shape \(1, 3, 4, 5\); expected N,1,H,W = \(1, 1, 4, 5\)",
        ),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=message):
        nn.bilateral_slice(
            **{"image": torch.zeros(1, 3, 4, 5), "guide": None, "grid": torch.zeros(1, 12, 2, 2, 2), **change}
        )
