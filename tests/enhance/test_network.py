"""`nn.HDRNet`, its NumPy twin, and the kernels that compute its guide."""

import dataclasses

import numpy as np
import pytest
import torch

from tests.helpers import noise, random_hdrnet
from warpcli import nn
from warpcli.enhance.looks import view_of
from warpcli.enhance.network import Config, Network
from warpcli.ops.bilateral import Slice
from warpcli.ops.engine import open_engine


def twins(config):
    model = random_hdrnet(config)
    return model, Network(config, {name: value.numpy() for name, value in model.state_dict().items()})


def check_fused(device, config, dtype, size):
    (model, network), image = twins(config), noise((*size, 3), dtype)
    white = 1 if dtype == "float32" else np.iinfo(dtype).max
    with torch.no_grad():
        exact = (
            model.double()(torch.from_numpy(image / np.float64(white)).permute(2, 0, 1)[None])[0]
            .permute(1, 2, 0)
            .numpy()
        )
    out = Slice.run(open_engine(device, 2), image, network.guide, network.grid(view_of(image, 256)), True)
    assert np.abs(exact - image / white).mean() > 0.02
    np.testing.assert_allclose(
        out, exact if white == 1 else white * exact.clip(0, 1), atol=(white > 1) / 2 + 3e-5 * white
    )


@pytest.mark.parametrize("guide", ["curves", "pointwise"])
@pytest.mark.parametrize(("dtype", "size"), [("uint8", (70, 332)), ("uint16", (40, 301)), ("float32", (9, 13))])
def test_the_fused_kernel_agrees_with_the_reference(backend, guide, dtype, size):
    check_fused(backend, Config(guide), dtype, size)


@pytest.mark.filterwarnings("ignore:running the slow")
@pytest.mark.parametrize("guide", ["curves", "pointwise"])
def test_without_a_compiler(no_kernels, guide):
    check_fused("cpu", Config(guide), "uint8", (20, 30))


@pytest.mark.parametrize("config", [Config(), Config("pointwise", 2, 4)])
def test_the_twins_have_the_same_state(config):
    state = nn.HDRNet(**dataclasses.asdict(config)).state_dict()
    assert {name: tuple(value.shape) for name, value in state.items() if value.is_floating_point()} == config.shapes()
    check_fused("cpu", config, "uint8", (40, 50))


def test_it_is_the_authors_size_and_starts_near_the_identity():
    torch.manual_seed(0)
    model, image = nn.HDRNet(), torch.rand(2, 3, 50, 70)
    assert sum(parameter.numel() for parameter in model.parameters()) == 482_080
    assert (model(image) - image).abs().mean() < 0.05
    with pytest.raises(ValueError, match=r"image has shape \(2, 1, 50, 70\); expected N,3,H,W"):
        model(image[:, :1])


@pytest.mark.parametrize("guide", ["curves", "pointwise"])
def test_every_parameter_gets_a_gradient(device, guide):
    model = random_hdrnet(Config(guide)).to(device).train()
    with torch.autocast(device, torch.bfloat16):
        out = model(torch.rand(2, 3, 50, 70, device=device))
    out.square().mean().backward()
    assert out.dtype == torch.float32 and all(parameter.grad.abs().sum() > 0 for parameter in model.parameters())


@pytest.mark.parametrize("config", [Config(), Config("pointwise", 3, 1)], ids=str)
def test_the_networks_kernel_agrees_with_the_reference(backend, config):
    network, view = twins(config)[1], noise((256, 256, 3), np.float32)
    np.testing.assert_allclose(network.grid(view), network.grid_in_numpy(view), atol=1e-5)
