"""The warp's known answers, through NumPy."""

import numpy as np
import pytest

from tests.helpers import noise, uniform_flow
from warpcli import ops
from warpcli.ops.warp import BORDERS, INTERPOLATIONS


@pytest.mark.parametrize(
    ("border", "right", "left"),
    [
        ("blank", [15, 25, 35, 40], [0, 15, 25, 35]),
        ("zeros", [15, 25, 35, 20], [5, 15, 25, 35]),
        ("edge", [15, 25, 35, 40], [10, 15, 25, 35]),
        ("reflect", [15, 25, 35, 35], [15, 15, 25, 35]),
    ],
)
def test_borders(device, border, right, left):
    row = np.array([[10, 20, 30, 40]], np.float32)
    for u, expected in ((0.5, right), (-0.5, left)):
        assert ops.flow_warp(row, uniform_flow(1, 4, u), border=border, device=device).tolist() == [expected]
        assert ops.flow_warp(row.T, uniform_flow(4, 1, 0, u), border=border, device=device).T.tolist() == [expected]


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float16", "float32", "float64"])
@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_zero_flow_returns_every_bit(device, dtype, interpolation):
    for shape in [(1, 1, 3), (7, 45, 3)]:
        image = noise(shape, dtype)
        if image.dtype.kind == "f":
            image.flat[::7], image.flat[1::11], image.flat[2::13] = np.inf, -0.0, np.finfo(dtype).smallest_subnormal
        for border in BORDERS:
            out = ops.flow_warp(
                image, uniform_flow(*shape[:2]), interpolation=interpolation, border=border, device=device
            )
            assert out.tobytes() == image.tobytes()


def test_every_float16_survives(backend):
    image = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(-1, 256)
    np.testing.assert_array_equal(ops.flow_warp(image, uniform_flow(256, 256), device=backend), image)


def test_wide_float16_ramp(backend):
    ramp = np.tile(np.arange(3840, dtype=np.float16), (2, 1))
    assert np.array_equal(ops.flow_warp(ramp, np.zeros((2, 3840, 2), np.float16), device=backend), ramp)


def test_a_dot_moves_against_the_flow(backend):
    image = np.zeros((256, 256), np.float32)
    image[133, 133] = 1
    assert np.argwhere(ops.flow_warp(image, uniform_flow(256, 256, 5, 5), device=backend)).tolist() == [[128, 128]]


@pytest.mark.parametrize("channels", [1, 2, 5])
def test_small_fractions_are_not_rounded(backend, channels):
    image = np.zeros((1, 2, channels), np.float32)
    image[0, 1] = 1000
    assert ops.flow_warp(image, uniform_flow(1, 2, 0.01), device=backend)[0, 0] == pytest.approx(10, rel=1e-6)


@pytest.mark.parametrize("shape", [(2, 40000), (40000, 2), (2, 99999), (99999, 2)])
def test_long_sides(backend, shape):
    image = noise((*shape, 3))
    assert np.array_equal(ops.flow_warp(image, uniform_flow(*shape, 1, 1), device=backend)[:-1, :-1], image[1:, 1:])


@pytest.mark.parametrize("border", BORDERS)
def test_unknown_flow_gives_zero(backend, border):
    flow = uniform_flow(4, 40)
    flow[1, 5, 0], flow[1, 6, 1], flow[2, 7, 0], flow[2, 8, 1] = np.nan, np.inf, 1.67e9, -1e10
    out = ops.flow_warp(np.ones((4, 40), np.float32), flow, border=border, device=backend)
    assert np.argwhere(out != 1).tolist() == [[1, 5], [1, 6], [2, 7], [2, 8]]
    assert out.sum() == 156


def test_nearest_rounds_halves_up(device):
    row = np.array([[10, 20, 30, 40]], np.uint8)
    for u, expected in ((0.5, [20, 30, 40, 40]), (-0.5, [10, 20, 30, 40]), (0.49, [10, 20, 30, 40])):
        out = ops.flow_warp(row, uniform_flow(1, 4, u), interpolation="nearest", border="edge", device=device)
        assert out.tolist() == [expected]


def test_bicubic_overshoot_saturates(device):
    step = np.array([[0, 0, 0, 255, 255, 255]], np.uint8)
    out = ops.flow_warp(step, uniform_flow(1, 6, 0.5), interpolation="bicubic", device=device)
    assert out.tolist() == [[0, 0, 128, 255, 255, 255]]


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[::-1],
        lambda a: a[:, ::-1, ::-1],
        np.asfortranarray,
        lambda a: a.astype(a.dtype.newbyteorder()),
        lambda a: np.broadcast_to(a[:1], a.shape),
        lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
    ],
    ids=["upside down", "mirrored", "fortran", "byte-swapped", "broadcast", "misaligned"],
)
def test_any_numpy_view(backend, view):
    image, flow = view(noise((9, 40, 3), np.float32)), view(4 * noise((9, 40, 2), np.float32) - 2)
    expected = ops.flow_warp(np.array(image.tolist(), np.float32), np.array(flow.tolist()), device=backend)
    np.testing.assert_allclose(ops.flow_warp(image, flow, device=backend), expected, atol=1e-6)


def test_empty_image(device):
    assert ops.flow_warp(np.zeros((0, 5, 3), np.uint8), uniform_flow(0, 5), device=device).shape == (0, 5, 3)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"image": np.zeros((4, 5), np.uint32)}, TypeError, "image has dtype uint32; expected one of uint8"),
        ({"image": np.zeros(5)}, ValueError, r"image has shape \(5,\); expected H,W or H,W,C"),
        ({"image": np.zeros((1, 3, 4, 5))}, ValueError, r"warpcli\.nn takes batches"),
        ({"flow": np.zeros((2, 4, 5))}, ValueError, r"flow has shape \(2, 4, 5\); expected H,W,2 = \(4, 5, 2\)"),
        ({"flow": np.zeros((4, 5, 2), int)}, TypeError, "flow has dtype int64"),
        ({"border": "wrap"}, ValueError, "border is 'wrap'; expected one of 'blank'"),
        ({"interpolation": "area"}, ValueError, "interpolation is 'area'"),
        ({"device": "tpu"}, ValueError, "device is 'tpu'"),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=message):
        ops.flow_warp(**{"image": np.zeros((4, 5)), "flow": uniform_flow(4, 5), **change})
