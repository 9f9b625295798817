"""The splat on NumPy arrays, as the command runs it."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import assert_rounds, noise, random_image, set_seed, uniform_flow
from tests.nn.test_warp import wild_flow
from warpcli import ops
from warpcli.ops.engine import open_engine
from warpcli.ops.splatting import Splat

PATHS = [("uint8", 3, "average"), ("uint16", 1, "sum"), ("float16", 20, "linear"), ("uint8", 3, "nearest")]


@pytest.mark.parametrize(("dtype", "channels", "mode"), PATHS)
@settings(max_examples=15)
@given(height=st.integers(1, 40), width=st.integers(1, 70), reach=st.sampled_from([0.3, 3, 100]))
def test_agrees_with_the_reference(device, dtype, channels, mode, height, width, reach):
    set_seed(height + width)
    image, weight = random_image((1, channels, height, width), getattr(torch, dtype)), torch.rand(1, 1, height, width)
    flow = (wild_flow(1, height, width, reach) * 8).round() / 8  # with ties, and shares that float32 holds exactly
    arrays = [tensor[0].permute(1, 2, 0).numpy() for tensor in (image, flow)]
    out = Splat(mode)(open_engine(device, 2), *arrays, weight[0, 0].numpy() if mode == "linear" else None)
    assert_rounds(torch.from_numpy(out).permute(2, 0, 1)[None], Splat(mode).reference([image.double(), flow, weight]))


def test_a_whole_step_leaves_a_hole(device):
    out = ops.splat(np.uint16([[10, 20, 30, 40]]), uniform_flow(1, 4, 1), mode="sum", device=device)
    assert out.tolist() == [[0, 10, 20, 30]]


def test_a_single_column(device):
    out = ops.splat(np.uint16([10, 20, 30])[:, None], uniform_flow(3, 1, 0, 0.5), mode="sum", device=device)
    assert out.tolist() == [[5], [15], [25]]


def test_the_fastest_pixel_is_in_front(device):
    image, flow = np.uint8([[[10] * 3, [20] * 3, [30] * 3, [40] * 3]]), uniform_flow(1, 4)
    flow[0, :, 0] = 1.5, 1, 0, -1
    assert Splat("nearest")(open_engine(device, 1), image, flow)[..., 0].tolist() == [[0, 0, 10, 0]]


def test_pixels_that_collide_are_averaged_the_same_way_every_time(device):
    image = noise((200, 300, 3), np.float32)
    flow = 50.25 - np.dstack(np.meshgrid(np.arange(300), np.arange(200))).astype(np.float32)
    first, second = (ops.splat(image, flow, device=device) for _ in range(2))
    np.testing.assert_allclose(first[50, 51], image.mean((0, 1), np.float64), rtol=1e-6)
    assert np.count_nonzero(first) == 12 and np.array_equal(first, second)
