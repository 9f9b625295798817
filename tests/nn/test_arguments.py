"""What the ops take beside pixels in full batches: a batch of 1, labels, and other libraries' words."""

import warnings

import numpy as np
import pytest
import torch

from tests.helpers import WILD, sprinkle
from tests.nn.cases import CLOSE, OPS, make_inputs, step
from warpcli import nn, ops
from warpcli.nn import bridge
from warpcli.ops.channel_shift import reference as shift_reference
from warpcli.ops.warp import reference as warp_reference

LABELS = [torch.bool, torch.int8, torch.int16, torch.int32, torch.int64]
SHARED = [("flow_warp", 1), ("bilateral_slice", 1), ("bilateral_slice", 2), ("splat", 1), ("splat", 2)]


@pytest.mark.parametrize(("name", "place"), SHARED)
@pytest.mark.parametrize("batch", [0, 3])
def test_a_batch_of_one_serves_all(device, name, place, batch):
    function, inputs = OPS[name][0], make_inputs(name, device, size=(40, 64), batch=batch)
    inputs[place] = make_inputs(name, device, size=(40, 64), batch=1)[place]

    def repeating(*tensors):
        return function(*(t.repeat_interleave(batch, 0) if i == place else t for i, t in enumerate(tensors)))

    torch.testing.assert_close(step(function, inputs), step(repeating, inputs), **CLOSE)


@pytest.mark.parametrize(("name", "place"), [case for case in SHARED if case != ("bilateral_slice", 2)])
def test_a_shared_flow_guide_or_weight_is_not_copied(name, place, monkeypatch):
    inputs, launches = make_inputs(name, batch=3), []
    inputs[place] = make_inputs(name, batch=1)[place]
    monkeypatch.setattr(bridge, "launch", lambda planner, on, tensors: launches.append(tensors))
    step(OPS[name][0], inputs)
    assert [tensors[place].data_ptr() for tensors in launches] == [inputs[place].data_ptr()] * 2


@pytest.mark.parametrize(("name", "place"), [("bilateral_slice", 1), ("splat", 2)])
def test_a_guide_or_weight_may_have_a_channel_axis(device, name, place):
    function, inputs = OPS[name][0], make_inputs(name, device)
    found = step(lambda *x: function(*x[:place], x[place][:, None], *x[place + 1 :]), inputs)
    torch.testing.assert_close(found, step(function, inputs), **CLOSE)


@pytest.mark.parametrize(("name", "place"), SHARED)
def test_any_other_batch_is_refused(name, place):
    inputs = make_inputs(name, batch=4)
    inputs[place] = inputs[place][:2]
    with pytest.raises(ValueError, match=r"has shape \(2, .* = \(4, "):
        OPS[name][0](*inputs)


def labels_and_motion(dtype):
    """Random bits with the extremes among them; a flow; offsets; and where each of the two takes each label from."""
    image, flow, offsets = (*make_inputs("flow_warp", batch=1), make_inputs("shift")[1])
    labels, flow = image > 0.5, sprinkle(flow.detach(), WILD)
    if dtype != torch.bool:
        low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
        labels = sprinkle(torch.randint(low, high, image.shape, dtype=dtype), [low, high, -1], 0.2)
    numbers = torch.arange(1.0, labels.numel() + 1).view(labels.shape)
    sources = warp_reference.flow_warp(numbers, flow, "nearest"), shift_reference.shift(numbers, offsets)
    table = torch.cat([labels.new_zeros(1), labels.flatten()])
    return labels, flow, offsets, [table[source.long()] for source in sources]


def move_both_ways(labels, flow, offsets, device):
    """Through `nn`, and then through `ops`."""
    arrays = [tensor[0].permute(1, 2, 0).numpy() for tensor in (labels, flow)]
    moved = ops.flow_warp(*arrays, interpolation="nearest", device=device), ops.shift(arrays[0], offsets, device=device)
    labels, flow, offsets = (tensor.to(device) for tensor in (labels, flow, offsets))
    tensors = nn.flow_warp(labels, flow, interpolation="nearest"), nn.shift(labels, offsets)
    return [*(tensor.cpu() for tensor in tensors), *(torch.from_numpy(array).permute(2, 0, 1)[None] for array in moved)]


@pytest.mark.parametrize("dtype", LABELS, ids=str)
def test_moving_labels_agrees_with_the_reference_exactly(device, dtype):
    *inputs, expected = labels_and_motion(dtype)
    torch.testing.assert_close(move_both_ways(*inputs, device), expected * 2, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", LABELS, ids=str)
def test_the_references_move_labels_exactly(no_kernels, dtype):
    *inputs, expected = labels_and_motion(dtype)
    with warnings.catch_warnings(action="ignore"):
        torch.testing.assert_close(move_both_ways(*inputs, "cpu"), expected * 2, rtol=0, atol=0)


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_labels_are_never_blended(interpolation):
    with pytest.raises(TypeError, match=r"image has dtype int64.*interpolation='nearest'"):
        nn.flow_warp(torch.zeros(1, 1, 4, 5).long(), torch.zeros(1, 2, 4, 5), interpolation=interpolation)
    with pytest.raises(TypeError, match=r"image has dtype bool.*interpolation='nearest'"):
        ops.flow_warp(np.zeros((4, 5), bool), np.zeros((4, 5, 2)), interpolation=interpolation)


@pytest.mark.parametrize(
    ("layer", "option", "theirs", "ours"),
    [
        (nn.FlowWarp, "border", "border", "edge"),
        (nn.FlowWarp, "border", "replicate", "edge"),
        (nn.FlowWarp, "border", "reflection", "reflect"),
        (nn.FlowWarp, "border", "constant", "zeros"),
        (nn.FlowWarp, "interpolation", "linear", "bilinear"),
        (nn.FlowWarp, "interpolation", "CUBIC", "bicubic"),
        (nn.Splat, "mode", "summation", "sum"),
        (nn.Splat, "mode", "avg", "average"),
        (nn.Splat, "mode", "soft", "softmax"),
    ],
)
def test_another_librarys_word_gets_a_hint(layer, option, theirs, ours):
    with pytest.raises(ValueError, match=f"{option} is '{theirs}'; .*word for it is '{ours}'"):
        layer(**{option: theirs})


def test_a_word_for_another_option_gets_no_hint():
    with pytest.raises(ValueError, match=r"'reflect'$"):
        nn.FlowWarp(border="linear")
