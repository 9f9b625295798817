"""Reads the HDRNet authors' frozen graphs and checkpoints, without TensorFlow."""

import math
from pathlib import Path

import numpy as np

from warpcli.enhance.network import Config
from warpcli.enhance.protobuf import message, table
from warpcli.io.files import FormatError, read_file
from warpcli.io.libraries import decoding
from warpcli.ops.bilateral.guides import FEATURES, NORM_EPSILON

Variables = dict[str, np.ndarray]

_FLOAT = [1]
_SCOPE = "inference/"
# ours: theirs, under coefficients/
_LAYERS = {
    **{f"splat.{i}": f"splat/conv{i + 1}" for i in range(4)},
    **{f"local.{i}": f"local/conv{i + 1}" for i in range(2)},
    **{f"global_conv.{i}": f"global/conv{i + 1}" for i in range(2)},
    **{f"global_fc.{i}": f"global/fc{i + 1}" for i in range(3)},
    "prediction": "prediction/conv1",
}


def graph_constants(data: memoryview) -> Variables:
    found = {}
    with decoding("TensorFlow"):
        for node in map(message, message(data)[1]):
            name, attributes = bytes(node[1][0]).decode(), {bytes(a[1][0]): a[2][0] for a in map(message, node[5])}
            if name.startswith(_SCOPE) and b"value" in attributes:
                tensor = message(message(attributes[b"value"])[8][0])
                if tensor[1] == _FLOAT:
                    shape, values = _shape(tensor[2]), np.frombuffer(b"".join(tensor[4] or tensor[5]), "<f4")
                    # A list of floats may stop where they begin to repeat.
                    repeats = np.broadcast_to(values[-1] if values.size else np.float32(0), shape)
                    found[name.removeprefix(_SCOPE)] = repeats if values.size <= 1 else values.reshape(shape)
    return found


def checkpoint_variables(index: memoryview, path: Path) -> Variables:
    found = {}
    with decoding("TensorFlow"):
        entries = {key.decode(): message(value) for key, value in table(index)}
        shards = entries.pop("")[1]
    if shards != [1]:
        raise FormatError("is a checkpoint in several shards, which is not supported. Freeze it into a .pb")
    data_path = path.with_suffix(".data-00000-of-00001")
    if not data_path.is_file():
        raise FormatError(f"is only the index of a checkpoint. Its weights are in {data_path.name}, which is missing")
    data = read_file(data_path)
    with decoding("TensorFlow"):
        for name, entry in entries.items():
            start, length = sum(entry[4]), sum(entry[5])
            if start + length > len(data):
                raise FormatError(
                    f"its {data_path.name} is cut short: {len(data)} bytes, where {name} ends at {start + length}"
                )
            if name.startswith(_SCOPE) and entry[1] == _FLOAT:
                found[name.removeprefix(_SCOPE)] = np.frombuffer(data[start : start + length], "<f4").reshape(
                    _shape(entry[2])
                )
    return found


def _shape(field: list[memoryview]) -> tuple[int, ...]:
    shape = tuple(sum(message(axis)[1]) for own in field for axis in message(own)[2])
    if math.prod(shape) > 2**26:
        raise ValueError(f"it claims a tensor of shape {shape}")
    return shape


def convert(variables: Variables) -> tuple[Config, Variables]:
    """To the state of `nn.HDRNet`."""
    _refuse_variants(variables)
    try:
        with np.errstate(all="ignore"):
            state = {}
            for ours, theirs in _LAYERS.items():
                state[f"{ours}.weight"], state[f"{ours}.bias"] = _layer(variables, f"coefficients/{theirs}")
            # Their channel is (in * 3 + out) * bins + z, and ours (out * 4 + in) * bins + z.
            for name in ("prediction.weight", "prediction.bias"):
                state[name] = state[name].reshape(4, 3, -1).swapaxes(0, 1).reshape(state[name].shape)
            bins = len(state["prediction.bias"]) // 12
            config = Config(
                "curves" if "guide/ccm" in variables else "pointwise", len(state["splat.0.bias"]) // bins, bins
            )
            guide = _curves(variables) if config.guide == "curves" else _pointwise(variables)
    except KeyError as error:
        raise FormatError(f"is cut short, or is not the authors' HDRNet: it has no {_SCOPE}{error.args[0]}") from None
    except (ValueError, IndexError, ZeroDivisionError) as error:
        raise FormatError(f"is a variant of HDRNet whose layers have other shapes ({error})") from None
    return config, state | {f"guide.{name}": value for name, value in guide.items()}


def _refuse_variants(variables: Variables) -> None:
    if any(name.startswith("guide/level_") for name in variables):
        raise FormatError(
            "is an HDRNetGaussianPyrNN, which is not supported; HDRNetCurves and HDRNetPointwiseNNGuide are"
        )
    splats = sum(name.startswith("coefficients/splat/") and name.endswith("/weights") for name in variables)
    if splats > 4 or (splats == 3 and "coefficients/splat/conv4/biases" not in variables):
        raise FormatError(f"has {splats} splat layers, not 4: another spatial_bin or net_input_size is not supported")


def _layer(variables: Variables, scope: str) -> tuple[np.ndarray, np.ndarray]:
    """In torch's layout, with any batch norm folded in."""
    weights = variables[f"{scope}/weights"]
    bias = variables.get(f"{scope}/biases", np.zeros(weights.shape[-1], np.float32))
    if (variance := variables.get(f"{scope}/BatchNorm/moving_variance")) is not None:
        gain = variables.get(f"{scope}/BatchNorm/gamma", 1) / np.sqrt(variance + NORM_EPSILON)
        weights = weights * gain
        bias = (bias - variables[f"{scope}/BatchNorm/moving_mean"]) * gain + variables[f"{scope}/BatchNorm/beta"]
    elif scope != "coefficients/local/conv2":
        bias = variables[f"{scope}/biases"]
    return np.moveaxis(weights, (-1, -2), (0, 1)), bias


def _curves(variables: Variables) -> Variables:
    return {
        **{name: variables[f"guide/{name}"] for name in ("ccm", "ccm_bias")},
        **{name: variables[f"guide/{name}"].reshape(3, -1) for name in ("shifts", "slopes")},
        "mix": variables["guide/channel_mixing/weights"].reshape(3),
        "mix_bias": variables["guide/channel_mixing/biases"],
    }


def _pointwise(variables: Variables) -> Variables:
    (hidden, bias), (out, out_bias) = _layer(variables, "guide/conv1"), _layer(variables, "guide/conv2")
    ones = np.ones(FEATURES, np.float32)
    norm = {"weight": ones, "bias": bias, "running_mean": 0 * ones, "running_var": ones - NORM_EPSILON}
    return {"hidden.weight": hidden, "out.weight": out, "out.bias": out_bias} | {
        f"norm.{k}": v for k, v in norm.items()
    }
