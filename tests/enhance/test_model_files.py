import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch

from tests.enhance import authors
from tests.enhance.authors import as_tensorflow, frozen_graph
from tests.helpers import SAMPLES, random_hdrnet
from warpcli import io, nn
from warpcli.enhance import model_files, protobuf, tensorflow
from warpcli.enhance.network import Config
from warpcli.flow.metrics import psnr

PHOTO = SAMPLES / "frame_a.png"


def torch_result(model):
    with torch.no_grad():
        return model(torch.from_numpy(io.read_image(PHOTO)).permute(2, 0, 1)[None])[0].permute(1, 2, 0).numpy()


@pytest.mark.parametrize("name", ["edge", "hdr"])
def test_the_authors_graphs(cli, data, device, name):
    folder = data / "hdrnet"
    cli("enhance", folder / "coffee.png", "--model", folder / f"optimized_{name}.pb", "--device", device)
    assert psnr(io.read_image("coffee_enhanced.png"), io.read_image(folder / f"coffee_{name}.png")) >= 52


def test_a_graph_in_the_authors_layout(cli, device):
    variables, photo = authors.random_variables(), io.read_image(PHOTO)[::7, ::7]
    shapes = {"coefficients/global/Reshape/shape": np.int32([1, 1024])}
    Path("model.pb").write_bytes(frozen_graph(variables | shapes))
    io.write_image("photo.png", photo)
    cli("enhance", "photo.png", "--model", "model.pb", "--device", device)
    expected = authors.enhanced(variables, photo)
    assert psnr(expected, photo) < 25 and psnr(io.read_image("photo_enhanced.png"), expected) >= 52


def test_the_authors_checkpoint(cli, refused, data):
    graph, weights = data / "hdrnet/optimized_hdr.pb", bytearray(5_784_984)
    index = (data / "hdrnet/hdrp.ckpt.index").read_bytes()
    constants = tensorflow.graph_constants(memoryview(graph.read_bytes()))
    for key, entry in protobuf.table(memoryview(index)):
        if (value := constants.get(key.decode().removeprefix("inference/"))) is not None:
            (start,) = protobuf.message(entry)[4]
            weights[start : start + value.nbytes] = value.tobytes()
    check_checkpoint(cli, refused, graph, index, weights)


def test_a_checkpoint_in_the_authors_layout(cli, refused):
    variables = authors.random_variables()
    Path("model.pb").write_bytes(frozen_graph(variables))
    check_checkpoint(cli, refused, "model.pb", *authors.checkpoint(variables))


def check_checkpoint(cli, refused, graph, entries, weights):
    """Under each of its names it does what the graph does, unless its weights are missing or cut."""
    Path("run").mkdir()
    (index := Path("run/hdrp.ckpt.index")).write_bytes(entries)
    assert "hdrp.ckpt.data-00000-of-00001, which is missing" in refused("enhance", PHOTO, "--model", index)
    index.with_suffix(".data-00000-of-00001").write_bytes(weights)
    cli("enhance", PHOTO, "--model", graph, "-o", "graph.png")
    for name in ("run", "run/hdrp.ckpt", index, "run/hdrp.ckpt.data-00000-of-00001"):
        cli("enhance", PHOTO, "--model", name, "-o", "checkpoint.png", "-y")
        assert Path("checkpoint.png").read_bytes() == Path("graph.png").read_bytes()
    index.with_suffix(".data-00000-of-00001").write_bytes(weights[:1000])
    assert "is cut short" in refused("enhance", PHOTO, "--model", index)


def test_a_graph_with_the_pointwise_guide(cli, refused):
    model = random_hdrnet(Config("pointwise"))
    variables = as_tensorflow(model)
    Path("model.pb").write_bytes(frozen_graph(variables))
    cli("enhance", PHOTO, "--model", "model.pb", "-o", "out.png")
    assert psnr(io.read_image("out.png"), torch_result(model)) > 70
    for name, variant in (
        ("guide/level_0/conv1/weights", "HDRNetGaussianPyrNN"),
        ("coefficients/splat/conv5/weights", "spatial_bin"),
    ):
        Path("model.pb").write_bytes(frozen_graph(variables | {name: np.zeros(3)}))
        assert variant in refused("enhance", PHOTO, "--model", "model.pb")


def test_a_model_file_is_the_modules_state(cli):
    model = nn.HDRNet()
    model.load_state_dict(safetensors.torch.load_file(model_files.BUNDLED["detail"]))
    cli("enhance", PHOTO, "--model", "detail", "-o", "out.png")
    assert psnr(io.read_image("out.png"), torch_result(model)) > 70


def changed_model(change):
    tensors, metadata = model_files.decode(memoryview(model_files.BUNDLED["levels"].read_bytes()), model_files.MODEL)
    change(tensors, metadata)
    return safetensors.numpy.save(tensors, metadata)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: model_files.BUNDLED["auto"].read_bytes()[:-9], "damaged or cut model"),
        (
            lambda: changed_model(lambda _, metadata: metadata.update(format_version="2")),
            "format version 2, which is newer",
        ),
        (lambda: changed_model(lambda _, metadata: metadata.clear()), "foreign"),
        (lambda: changed_model(lambda tensors, _: tensors.pop("guide.ccm")), "guide.ccm is missing"),
        (lambda: changed_model(lambda tensors, _: tensors["guide.ccm"].fill(np.nan)), "NaN"),
        (lambda: frozen_graph(as_tensorflow(nn.HDRNet("pointwise")))[:99_999], "damaged or cut TensorFlow"),
        (lambda: frozen_graph({"other": np.zeros(3)}), "not the authors' HDRNet"),
        (lambda: pickle.dumps({}), "pickle, which is never loaded"),
        (lambda: b"<html>", "is not a model"),
    ],
)
def test_a_bad_model(refused, make, message):
    Path("model").write_bytes(make())
    error = refused("enhance", PHOTO, "--model", "model")
    assert error.startswith("error: model: ") and message in error


def test_an_unknown_name(refused):
    assert "Those are auto, detail, levels" in refused("enhance", PHOTO, "--model", "vivid")
