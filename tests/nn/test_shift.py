import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import gradients, lay_out, random_image, set_seed, sprinkle
from warpcli import nn, ops
from warpcli.ops.channel_shift import reference

PATHS = [
    ("uint8", "interleaved"),
    ("uint8", "planar"),
    ("float16", "planar"),
    ("float16", "interleaved crop"),
    ("float32", "planar"),
    ("float32", "planar crop"),
    ("float64", "strided"),
]
SIDES = st.integers(1, 20) | st.sampled_from([16, 48, 130])


@pytest.mark.parametrize(("dtype", "layout"), PATHS)
@given(
    shape=st.tuples(st.integers(1, 2), st.sampled_from([1, 3, 16, 70]), SIDES, SIDES), reach=st.sampled_from([1, 25])
)
def test_agrees_with_the_reference(device, dtype, layout, shape, reach):
    set_seed(sum(shape))
    image = random_image(shape, getattr(torch, dtype))
    offsets = sprinkle(torch.randint(-reach, reach + 1, (shape[1], 2)), [2**63 - 1, -(2**63), 2**32, -(2**31)])
    assert torch.equal(
        nn.shift(lay_out(image, layout, device), offsets.to(device)).cpu(), reference.shift(image, offsets)
    )


def test_the_direction(device):
    image = np.arange(1, 7, dtype=np.uint8).reshape(2, 3)
    assert ops.shift(image, [(1, 0)], device=device).tolist() == [[0, 1, 2], [0, 4, 5]]
    assert ops.shift(np.dstack([image] * 2), [(0, 1), (-2, 0)], device=device).transpose(2, 0, 1).tolist() == [
        [[0, 0, 0], [1, 2, 3]],
        [[3, 0, 0], [6, 0, 0]],
    ]


def test_the_gradient_moves_back(device):
    grad = torch.rand(1, 1, 4, 7, device=device)
    (found,) = gradients(nn.shift, [torch.zeros_like(grad), torch.tensor([[1, 0]], device=device)], grad)
    assert torch.equal(found[..., :-1], grad[..., 1:]) and not found[..., -1].any()


def test_agrees_with_shiftnet(device, original):
    saved = original("shift_a")
    image, offsets = (torch.from_numpy(saved[name]).to(device) for name in ("image", "offsets"))
    assert np.array_equal(nn.shift(image, offsets).cpu(), saved["out"])


def test_the_modules_table():
    table = nn.Shift(11, dilation=2).state_dict()["offsets"].tolist()
    assert table == [[dx, dy] for dy in (2, 0, -2) for dx in (2, 0, -2)] + [[0, 0]] * 2


@pytest.mark.parametrize(
    ("offsets", "error", "message"),
    [
        (torch.zeros(3, 2), TypeError, "offsets has dtype float32"),
        (torch.zeros(2, 3).int(), ValueError, r"offsets has shape \(2, 3\); expected C,2 = \(3, 2\)"),
    ],
)
def test_bad_arguments(offsets, error, message):
    with pytest.raises(error, match=message):
        nn.shift(torch.zeros(1, 3, 4, 5), offsets)
