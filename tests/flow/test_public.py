"""`warpcli.flow` on arrays and on tensors: known answers, the commands' results, gradients and refusals."""

import json
import math

import numpy as np
import pytest
import torch

from tests.helpers import run_python, uniform_flow
from warpcli import flow, io


def as_tensor(*arrays):
    return torch.from_numpy(np.stack(arrays)).permute(0, 3, 1, 2).contiguous()


def first_sample(result):
    result = result.detach().cpu()
    return float(result) if result.ndim == 0 else (result[0].movedim(0, -1) if result.ndim == 4 else result[0]).numpy()


@pytest.fixture(params=["array", "cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def call(request):
    """Calls a function on arrays, or on the tensors that hold the same, and gives its result as an array's."""

    def convert(value):
        if not isinstance(value, np.ndarray):
            return value
        return (as_tensor(value) if value.ndim == 3 else torch.from_numpy(value)[None]).to(request.param)

    def on_tensors(function, *arguments, **options):
        result = function(*map(convert, arguments), **options)
        assert result.device.type == request.param
        return first_sample(result)

    def on_arrays(function, *arguments, **options):
        return function(*arguments, **options)

    return on_arrays if request.param == "array" else on_tensors


def rough_flow(seed, sign=1):
    """A drift with noise, in which a fifth of the vectors are unknown, in each way that they can be."""
    random = np.random.default_rng(seed)
    vectors = (sign * np.array([2, -1]) + random.normal(0, 0.4, (24, 36, 2))).astype(np.float32)
    holes = random.random(vectors.shape) < 0.1
    vectors[holes] = random.choice([np.nan, np.inf, 2e9, -1e10], holes.sum())
    return vectors


def test_epe_scores_what_both_know_and_the_mask_keeps(call):
    ours = np.float32([[(3, 4), (1, 1), (np.nan, 0), (0, 0), (0, 1)]])
    truth = np.float32([[(0, 0), (1, 1), (0, 0), (0, 2e9), (0, 0)]])
    assert call(flow.epe, ours, truth) == 2
    assert call(flow.epe, ours, truth, np.array([[True, False, True, True, True]])) == 3
    np.testing.assert_array_equal(call(flow.epe, ours, truth, reduction="none"), [[5, 0, np.nan, np.nan, 1]])
    assert math.isnan(call(flow.epe, ours, truth, np.zeros((1, 5))))


def test_valid_vectors_are_known_and_end_between_the_outer_pixels(call):
    vectors = np.float32([[(4, 1), (-1.01, 0), (2.01, 0), (0, np.nan), (0, -0.01)], [(0, -1)] * 4 + [(0, 0.01)]])
    assert call(flow.valid, vectors).tolist() == [[True, False, False, False, False], [True] * 4 + [False]]


def test_a_pixel_that_is_covered_unknown_or_leaves_is_occluded(call):
    forward = np.float32([[(0, 0), (1, 0), (0, 0), (0, 0), (2e9, 0), (0, 0)]])
    backward = np.float32([[(0, 0), (0, 0), (-1, 0), (0, 0), (0, 0), (np.nan, 0)]])
    assert call(flow.occlusion, forward, backward).tolist() == [[False, False, True, False, True, True]]
    panned = call(flow.occlusion, uniform_flow(1, 5, 2), uniform_flow(1, 5, -2))
    assert panned.tolist() == [[False, False, False, True, True]]


def test_the_results_are_those_of_the_commands(call, cli):
    ours, truth, back = rough_flow(0), rough_flow(1), rough_flow(2, -1)
    given = ours.copy()
    for name, vectors in (("ours", ours), ("truth", truth), ("back", back)):
        np.save(f"{name}.npy", vectors)
    io.write_flow("small.flo", small := uniform_flow(10, 14, 1))

    def score(*arguments):
        return pytest.approx(json.loads(cli("flow", "eval", *arguments, "--json").out)["epe"], rel=1e-6)

    assert call(flow.epe, ours, truth) == score("ours.npy", "truth.npy")
    assert flow.epe(call(flow.resize, ours, 10, 14), small) == score("ours.npy", "small.flo", "--resize-flow")

    leaving = json.loads(cli("flow", "info", "ours.npy", "--json").out)
    assert 100 * np.mean(~call(flow.valid, ours)) == pytest.approx(
        leaving["unknown_percent"] + leaving["leaving_percent"]
    )

    cli("flow", "occlusion", "ours.npy", "back.npy", "-o", "hidden.png")
    hidden = call(flow.occlusion, ours, back)
    assert 0.1 < hidden.mean() < 0.9 and np.array_equal(hidden, io.read_image("hidden.png") == 255)

    for max_flow, flags in ((None, []), (2.5, ["--max-flow", 2.5])):
        cli("flow", "show", "ours.npy", *flags, "-y", "-o", "shown.png")
        pixels = call(flow.to_colour, ours, max_flow)
        difference = abs(pixels.astype(int) - io.read_image("shown.png"))
        assert pixels.dtype == np.uint8 and difference.max() <= 1 and difference.mean() < 0.01
    assert ours.tobytes() == given.tobytes()


@pytest.mark.parametrize("size", [(24, 36), (12, 18), (4, 6), (7, 25), (24, 5), (1, 1), (36, 54), (50, 37), (9, 80)])
def test_a_tensor_is_resized_as_an_array_is(size, device):
    dense = np.random.default_rng(0).normal(0, 3, (24, 36, 2)).astype(np.float32)
    half_known = np.where(np.indices((24, 36, 1)).sum(0) % 2, dense, np.float32(np.nan))
    arrays = dense, rough_flow(0), half_known
    resized = flow.resize(as_tensor(*arrays).to(device), *size)
    for array, ours in zip(arrays, resized, strict=True):
        np.testing.assert_allclose(first_sample(ours[None]), flow.resize(array, *size), rtol=1e-5, atol=1e-4)
    assert flow.resize(as_tensor(*arrays).contiguous().to(device), *size).is_contiguous()


def test_a_tensor_stays_on_its_device_whatever_the_default_is():
    vectors = as_tensor(rough_flow(0))
    expected = flow.resize(vectors, 4, 6), flow.to_colour(vectors)
    with torch.device("meta"):
        found = flow.resize(vectors, 4, 6), flow.to_colour(vectors)
    torch.testing.assert_close(found, expected, equal_nan=True)


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_other_precisions(call, dtype):
    vectors = uniform_flow(2, 3000, 0.5).astype(dtype)  # wider than float16 can count
    resized = call(flow.resize, vectors, 4, 1500)
    assert resized.dtype == dtype and np.array_equal(resized, uniform_flow(4, 1500, 0.25))
    assert np.count_nonzero(~call(flow.valid, vectors)) == 2
    assert call(flow.epe, vectors + 100, vectors) == pytest.approx(100 * 2**0.5)
    assert np.array_equal(call(flow.to_colour, vectors)[0, 0], (255, 0, 0))


def test_a_batch_has_one_mean_and_one_scale():
    slow, fast = uniform_flow(1, 4, 1), uniform_flow(1, 4, 2)
    slow[0, 1:] = np.nan
    batch = as_tensor(slow, fast)
    assert flow.epe(batch, torch.zeros_like(batch), torch.ones(2, 1, 1, 4)) == pytest.approx(9 / 5)
    assert flow.to_colour(batch)[:, :, 0, 0].tolist() == [[255, 127, 127], [255, 0, 0]]


def test_no_pixels_and_no_motion(call):
    nothing = np.zeros((0, 4, 2), np.float32)
    assert call(flow.valid, nothing).shape == call(flow.occlusion, nothing, nothing).shape == (0, 4)
    assert call(flow.to_colour, nothing).shape == (0, 4, 3) and math.isnan(call(flow.epe, nothing, nothing))
    assert (call(flow.to_colour, uniform_flow(2, 2, 0)) == 255).all()


def test_the_loss_has_no_nan_gradient(device):
    ours = as_tensor(np.float32([[(3, 4), (1, 1), (np.nan, 0), (0, 0), (np.inf, 0)]])).to(device).requires_grad_()
    truth = as_tensor(np.float32([[(0, 0), (1, 1), (0, 0), (np.nan, 0), (np.inf, 0)]])).to(device).requires_grad_()
    d_ours, d_truth = torch.autograd.grad(flow.epe(ours, truth), (ours, truth))
    np.testing.assert_allclose(first_sample(d_ours), [[(0.3, 0.4), *[(0, 0)] * 4]], rtol=1e-6)
    assert torch.equal(d_truth, -d_ours)
    nothing_scored = flow.epe(ours, truth, torch.zeros(1, 1, 5, device=device))
    assert not torch.autograd.grad(nothing_scored, ours)[0].any()


@pytest.mark.parametrize("size", [(3, 4), (7, 9)])
def test_gradients_pass_through_a_resized_flow_with_holes(size):
    ours, truth = (as_tensor(rough_flow(seed)[:h, :w]).double() for seed, (h, w) in enumerate([(5, 6), size]))
    assert torch.autograd.gradcheck(lambda x: flow.epe(flow.resize(x, *size), truth), ours.requires_grad_())


def test_a_loss_compiles_as_one_graph():
    def loss(ours, truth):
        return flow.epe(flow.resize(ours, 10, 14), truth, flow.valid(truth))

    inputs = as_tensor(rough_flow(0)), as_tensor(rough_flow(1)[:10, :14])
    assert torch.compile(loss, fullgraph=True, backend="eager")(*inputs) == loss(*inputs)


ARRAY, TENSOR = np.zeros((4, 5, 2), np.float32), torch.zeros(1, 2, 4, 5)


@pytest.mark.parametrize(
    ("error", "message", "attempt"),
    [
        (ValueError, r"flow has shape \(4, 5, 2\); expected N,2,H,W", lambda: flow.valid(torch.zeros(4, 5, 2))),
        (ValueError, r"flow has shape \(2, 4, 5\); expected H,W,2", lambda: flow.to_colour(np.zeros((2, 4, 5)))),
        (ValueError, r"truth has shape \(1, 5, 2\); .* = \(4, 5, 2\)", lambda: flow.epe(ARRAY, ARRAY[:1])),
        (ValueError, r"backward has shape .* = \(1, 2, 4, 5\)", lambda: flow.occlusion(TENSOR, TENSOR.mT)),
        (ValueError, r"mask has shape \(4, 5\); expected N,H,W", lambda: flow.epe(TENSOR, TENSOR, TENSOR[0, 0])),
        (TypeError, "truth is a NumPy array; expected a tensor", lambda: flow.epe(TENSOR, ARRAY)),
        (ValueError, "truth is on meta", lambda: flow.epe(TENSOR, TENSOR.to("meta"))),
        (TypeError, "flow has dtype int32", lambda: flow.valid(TENSOR.int())),
        (ValueError, "reduction is 'sum'", lambda: flow.epe(ARRAY, ARRAY, reduction="sum")),
        (ValueError, "width is 0", lambda: flow.resize(ARRAY, 4, 0)),
        (TypeError, "height is 2.5; expected an integer", lambda: flow.resize(ARRAY, 2.5, 4)),
        (TypeError, "width is True; expected an integer", lambda: flow.resize(ARRAY, 2, True)),
        (ValueError, "expected at least one pixel", lambda: flow.resize(ARRAY[:0], 4, 4)),
        (ValueError, "max_flow is nan", lambda: flow.to_colour(ARRAY, math.nan)),
    ],
)
def test_bad_arguments_are_named(error, message, attempt):
    with pytest.raises(error, match=message):
        attempt()


def test_arrays_need_no_torch():
    program = """
import sys, numpy as np
from warpcli import flow
print("cv2" in sys.modules)
still = np.zeros((4, 4, 2), np.float32)
flow.epe(still, still), flow.valid(still), flow.occlusion(still, still), flow.resize(still, 2, 2), flow.to_colour(still)
print("torch" in sys.modules)
"""
    assert run_python("-c", program)[0] == "False\nFalse\n"
