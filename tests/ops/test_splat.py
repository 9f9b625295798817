import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import assert_rounds, noise, random_image, uniform_flow
from tests.nn.test_warp import wild_flow
from warpcli.ops.engine import open_engine
from warpcli.ops.splat import Splat, reference

PATHS = [("uint8", 3), ("uint16", 1), ("float16", 4), ("float32", 3), ("float32", 7), ("float64", 2)]


@pytest.mark.parametrize(("dtype", "channels"), PATHS)
@given(height=st.integers(1, 40), width=st.integers(1, 70), reach=st.sampled_from([0.3, 3, 100]))
def test_agrees_with_the_reference(device, dtype, channels, height, width, reach):
    torch.manual_seed(height + width)
    image = random_image((1, channels, height, width), getattr(torch, dtype))
    flow = (wild_flow(1, height, width, reach) * 1024).round() / 1024  # float32 then holds each 1 - t exactly
    out = Splat()(open_engine(device, 2), *(tensor[0].permute(1, 2, 0).numpy() for tensor in (image, flow)))
    assert_rounds(torch.from_numpy(out).permute(2, 0, 1)[None], reference.splat(image.double(), flow))


def test_a_whole_step_leaves_a_hole(device):
    assert Splat()(open_engine(device, 1), np.uint8([[10, 20, 30, 40]]), uniform_flow(1, 4, 1)).tolist() == [
        [0, 10, 20, 30]
    ]


def test_pixels_that_collide_are_averaged_the_same_way_every_time(device):
    image, engine = noise((200, 300, 3), np.float32), open_engine(device, 2)
    flow = 50.25 - np.dstack(np.meshgrid(np.arange(300), np.arange(200))).astype(np.float32)
    first, second = (Splat()(engine, image, flow) for _ in range(2))
    np.testing.assert_allclose(first[50, 51], image.mean((0, 1), np.float64), rtol=1e-6)
    assert np.count_nonzero(first) == 12 and np.array_equal(first, second)
