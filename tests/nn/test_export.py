"""The ways that a model is traced and shipped."""

import io
import warnings

import onnx
import onnxruntime
import pytest
import torch

from tests.helpers import WILD, random_hdrnet, sprinkle
from tests.nn.cases import CLOSE, OPS, Model, make_inputs, step
from warpcli import flow as flows
from warpcli import nn
from warpcli.enhance.network import Config
from warpcli.ops.warp import reference

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "error::torch.jit.TracerWarning")

SIZES = {0: "batch", 2: "height", 3: "width"}


class Network(torch.nn.Module):
    """Every module. HDRNet brings the slice, and the splat the bilinear taps."""

    def __init__(self):
        super().__init__()
        self.look, self.shift = random_hdrnet(Config(luma_bins=2)), nn.Shift(3)
        self.warp, self.splat, self.match = nn.FlowWarp("nearest"), nn.Splat("softmax"), nn.Correlation(1)
        self.shift.offsets = make_inputs("shift")[1]

    def forward(self, image, flow):
        return self.match(self.splat(self.warp(self.shift(self.look(image)), flow), flow, image[:, 0]), image)


def frames(**options):
    image, flow = (tensor.detach() for tensor in make_inputs("flow_warp", **options))
    return image, sprinkle(flow, WILD)


def in_onnxruntime(model, inputs):
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""} and not model.functions
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    feed = {slot.name: tensor.numpy() for slot, tensor in zip(session.get_inputs(), inputs, strict=True)}
    return torch.from_numpy(session.run(None, feed)[0])


def through_torchscript(module, inputs):
    file, axes = io.BytesIO(), {"image": SIZES, "flow": SIZES}
    torch.onnx.export(module, inputs, file, dynamo=False, input_names=list(axes), dynamic_axes=axes)
    return onnx.load_from_string(file.getvalue())


def needs_the_new_exporter():
    if torch.__version__ < "2.7":
        pytest.skip("torch 2.6 exports only with dynamo=False, as the manual says")


def through_dynamo(module, inputs):
    needs_the_new_exporter()
    return torch.onnx.export(module, inputs, dynamo=True, dynamic_shapes=[SIZES] * 2, verbose=False).model_proto


@pytest.mark.parametrize("export", [through_dynamo, through_torchscript])
def test_onnx_has_standard_operators_and_dynamic_sizes(export):
    network = Network().eval()
    model = export(network, frames(batch=1))
    for inputs in (frames(batch=3, size=(9, 33)), frames(batch=1, size=(1, 1920))):
        torch.testing.assert_close(in_onnxruntime(model, inputs), network(*inputs), **CLOSE)


@pytest.mark.parametrize(
    ("interpolation", "border", "dtype"), [("bicubic", "reflect", torch.float32), ("nearest", "edge", torch.int64)]
)
def test_onnx_with_the_warps_other_options(interpolation, border, dtype):
    example, (image, flow) = frames(), frames(batch=3, size=(9, 5))
    image = image if dtype.is_floating_point else torch.randint(-(2**62), 2**62, image.shape)
    model = through_torchscript(nn.FlowWarp(interpolation, border), (example[0].to(dtype), example[1]))
    expected = reference.flow_warp(image, flow, interpolation, border)
    torch.testing.assert_close(in_onnxruntime(model, (image, flow)), expected)


def test_onnx_from_a_program_that_was_exported_earlier():
    needs_the_new_exporter()
    shift, inputs = Network().shift.eval(), frames()[:1]
    model = torch.onnx.export(torch.export.export(shift, inputs), dynamo=True, verbose=False).model_proto
    assert torch.equal(in_onnxruntime(model, inputs), shift(*inputs))


def test_an_exported_program_keeps_the_ops_and_their_gradients():
    batch = {0: torch.export.Dim("batch")}
    inputs, others = make_inputs("model"), make_inputs("model", batch=3)
    inputs[3] = others[3] = make_inputs("model", batch=1)[3]  # one grid, for a batch of any size
    program = torch.export.export(Model(), tuple(inputs), dynamic_shapes=[batch, batch, batch, None, None])
    assert all(f"warpcli.{name}" in str(program.graph) for name in OPS)
    torch.testing.assert_close(step(program.module(), others), step(Model(), others), **CLOSE)


HAS_TORCHSCRIPT = hasattr(torch.jit, "script")  # torch 2.16 has none
NEEDS_TORCHSCRIPT = pytest.mark.skipif(not HAS_TORCHSCRIPT, reason="this torch has no TorchScript")


def saved_trace(module):
    file = io.BytesIO()
    torch.jit.save(torch.jit.trace(module, frames()), file)
    return torch.jit.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("trace", [torch.fx.symbolic_trace, pytest.param(saved_trace, marks=NEEDS_TORCHSCRIPT)])
def test_a_trace_keeps_the_ops_and_serves_other_shapes(trace):
    network, (image, flow) = Network().eval(), frames(batch=3, size=(9, 33))
    traced = trace(network)
    assert str(getattr(traced, "inlined_graph", traced.graph)).count("warpcli") >= len(OPS)
    torch.testing.assert_close(traced(image, flow[:1]), network(image, flow[:1]), **CLOSE)


def test_fx_traces_the_functions():
    inputs = make_inputs("model")
    torch.testing.assert_close(step(torch.fx.symbolic_trace(Model()), inputs), step(Model(), inputs), **CLOSE)


@NEEDS_TORCHSCRIPT
def test_torchscript_names_the_way_out():
    for thing in (*(getattr(nn, name) for name in OPS), *Network().children(), nn.BilateralSlice(), Model()):
        with pytest.raises(RuntimeError, match=r"use torch\.jit\.trace or torch\.export"):
            torch.jit.script(thing)


class Scores(torch.nn.Module):
    def forward(self, image, flow):
        finer = flows.resize(flow, 2 * flow.shape[2], 2 * flow.shape[3])[:, 0, ::2, ::2]
        coarser = flows.resize(flow, flow.shape[2] * 2 // 3, flow.shape[3] * 2 // 3)
        finer = finer + flows.resize(coarser, flow.shape[2], flow.shape[3])[:, 1]
        errors = flows.epe(flow, image[:, :2], reduction="none")
        masks = flows.valid(flow).float(), flows.occlusion(flow, -flow).float()
        return torch.stack([*masks, errors, finer, flows.chain(flow, flow / 2)[:, 0]], 1).nan_to_num(-1)


@NEEDS_TORCHSCRIPT
def test_the_flow_helpers_serve_other_sizes():
    inputs = frames(batch=3, size=(9, 33))
    with warnings.catch_warnings(action="ignore", category=torch.jit.TracerWarning):  # of the sizes being checked
        traced, exported = saved_trace(Scores()), through_torchscript(Scores(), frames())
    torch.testing.assert_close([traced(*inputs), in_onnxruntime(exported, inputs)], [Scores()(*inputs)] * 2, **CLOSE)


class Thumbnail(torch.nn.Module):
    def forward(self, image, flow):
        return image.mean() + flows.resize(flow, 12, 16).nan_to_num(-1)


@pytest.mark.parametrize("export", [through_dynamo, through_torchscript])
@pytest.mark.parametrize("example", [(5, 7), (30, 40)])
def test_an_exported_resize_both_grows_and_shrinks(export, example):
    with warnings.catch_warnings(action="ignore", category=torch.jit.TracerWarning):
        model = export(Thumbnail().eval(), frames(size=example))
    for size in ((3, 5), (12, 16), (9, 50), (41, 37)):
        inputs = frames(size=size)[0], torch.randn(2, 2, *size)
        torch.testing.assert_close(in_onnxruntime(model, inputs), Thumbnail()(*inputs), **CLOSE)
