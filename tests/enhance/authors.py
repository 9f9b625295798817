"""The HDRNet authors' network as TensorFlow computes and stores it, for random weights."""

import numpy as np

from tests.nn.originals import paddle
from warpcli.enhance import tensorflow


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, payload):
    if isinstance(payload, int):
        return varint(8 * number) + varint(payload)
    return varint(8 * number + 2) + varint(len(payload)) + payload


def _described(value):
    """Its dtype and its shape."""
    dtype = {"int32": 3, "int64": 9}.get(value.dtype.name, 1)
    return field(1, dtype) + field(2, b"".join(field(2, field(1, size)) for size in value.shape))


def _stored(value):
    return (value if value.dtype.kind == "i" else value.astype("<f4")).tobytes()


def frozen_graph(variables):
    """A lone float is stored as a list of floats, and the rest as bytes. The input is a node without a value."""

    def node(name, value):
        tensor = _described(value) + field(5 if value.size == 1 else 4, _stored(value))
        attribute = field(1, b"value") + field(2, field(8, tensor))
        return field(1, field(1, f"inference/{name}".encode()) + field(2, b"Const") + field(5, attribute))

    given = field(1, field(1, b"lowres_input") + field(2, b"Placeholder"))
    return given + b"".join(node(*item) for item in variables.items())


def _block(entries):
    """Of a LevelDB table. A key leaves out what it shares with the one before, except at every sixteenth."""
    body, restarts, last = b"", [], b""
    for count, (key, value) in enumerate(entries):
        if count % 16 == 0:
            restarts, last = [*restarts, len(body)], b""
        shared = max(length for length in range(len(key) + 1) if last.startswith(key[:length]))
        last = key
        body += varint(shared) + varint(len(key) - shared) + varint(len(value)) + key[shared:] + value
    restarts = restarts or [0]
    return body + np.array([*restarts, len(restarts)], "<u4").tobytes()


def checkpoint(variables):
    """Its index and its data, with the optimiser's state beside each variable. The checksums are zeros."""
    stored = {"global_step": np.array(7, np.int64), "optimizer/beta1_power": np.array(0.9)}
    for name, value in variables.items():
        stored |= {f"inference/{name}": value, f"inference/{name}/Adam": np.ones_like(value)}
    entries, data = [(b"", field(1, 1) + field(3, field(1, 1)))], bytearray()
    for name, value in sorted(stored.items()):
        start = field(4, len(data)) if data else b""
        entries.append((name.encode(), _described(value) + start + field(5, len(_stored(value))) + b"5" + bytes(4)))
        data += _stored(value)
    index = bytearray()

    def append(entries):
        start, block = len(index), _block(entries)
        index.extend(block + bytes(5))  # not compressed, and a checksum
        return varint(start) + varint(len(block))

    blocks = [(part[-1][0], append(part)) for part in (entries[:40], entries[40:])]
    footer = append([]) + append(blocks)
    return bytes(index + footer.ljust(40, b"\0") + bytes.fromhex("57fb808b247547db")), bytes(data)


def as_tensorflow(model):
    """A network with the pointwise guide, under the authors' names and in their layouts."""
    state, variables = {name: value.numpy() for name, value in model.state_dict().items()}, {}
    for name in ("prediction.weight", "prediction.bias"):
        state[name] = state[name].reshape(3, 4, -1).swapaxes(0, 1).reshape(state[name].shape)
    scopes = {ours: f"coefficients/{theirs}" for ours, theirs in tensorflow._LAYERS.items()}
    for ours, scope in (scopes | {"guide.hidden": "guide/conv1", "guide.out": "guide/conv2"}).items():
        weight = state[f"{ours}.weight"]
        variables[f"{scope}/weights"] = weight.T if weight.ndim == 2 else weight.transpose(2, 3, 1, 0)
        variables |= {f"{scope}/biases": state[f"{ours}.bias"]} if f"{ours}.bias" in state else {}
    norm = {"gamma": "weight", "beta": "bias", "moving_mean": "running_mean", "moving_variance": "running_var"}
    return variables | {f"guide/conv1/BatchNorm/{theirs}": state[f"guide.norm.{ours}"] for theirs, ours in norm.items()}


def random_variables():
    """Of a network with the curves for a guide, under the names and in the shapes that the authors' files have."""
    random, variables = np.random.default_rng(0), {}
    layers = {
        **{f"splat/conv{k + 1}": (3, 3, 4 << k if k else 3, 8 << k) for k in range(4)},
        **{f"{path}/conv{k}": (3, 3, 64, 64) for path in ("local", "global") for k in (1, 2)},
        "global/fc1": (1024, 256),
        "global/fc2": (256, 128),
        "global/fc3": (128, 64),
        "prediction/conv1": (1, 1, 64, 96),
    }
    for scope, shape in layers.items():
        variables[f"coefficients/{scope}/weights"] = random.normal(0, np.sqrt(2 / np.prod(shape[:-1])), shape)
        variables[f"coefficients/{scope}/biases"] = random.normal(0, 0.05, shape[-1])
    del variables["coefficients/local/conv2/biases"]
    variables["coefficients/prediction/conv1/weights"] *= 0.1
    variables["coefficients/prediction/conv1/biases"] += np.eye(4, 3).repeat(8)
    for name, usual in {
        "ccm": np.eye(3),
        "ccm_bias": np.zeros(3),
        "shifts": np.tile(np.arange(16) / 16, (1, 1, 3, 1)),
        "slopes": np.tile(np.eye(1, 16), (1, 1, 1, 3, 1)),
        "channel_mixing/weights": np.full((1, 1, 3, 1), 1 / 3),
        "channel_mixing/biases": np.zeros(1),
    }.items():
        variables[f"guide/{name}"] = usual + random.normal(0, 0.05, usual.shape)
    return variables


def enhanced(variables, photo):
    """What that network makes of H,W,3 bytes."""

    def layer(scope, values, stride=1, relu=True):
        weights = variables[f"coefficients/{scope}/weights"]
        if weights.shape[:2] == (3, 3):  # padded as little as will do, and rather after than before
            side, padded = len(values), np.pad(values, [(2 - stride, 1), (2 - stride, 1), (0, 0)])
            taps = (padded[y : y + side : stride, x : x + side : stride] @ weights[y, x] for y, x in np.ndindex(3, 3))
            values = sum(taps)
        else:
            values = values @ weights.squeeze()
        values = values + variables.get(f"coefficients/{scope}/biases", 0)
        return values.clip(0) if relu else values

    image = photo / 255
    features = image[np.ix_(*(((np.arange(256) + 0.5) * side / 256).astype(int) for side in image.shape[:2]))]
    for k in range(4):
        features = layer(f"splat/conv{k + 1}", features, 2)
    local = layer("local/conv2", layer("local/conv1", features), relu=False)
    scene = layer("global/conv2", layer("global/conv1", features, 2), 2).ravel()
    scene = layer("global/fc3", layer("global/fc2", layer("global/fc1", scene)), relu=False)
    nodes = layer("prediction/conv1", (local + scene).clip(0), relu=False).reshape(16, 16, 4, 3, 8)  # in, out, bin
    grid = nodes.transpose(3, 2, 4, 0, 1).reshape(1, 12, 8, 16, 16)

    own = {name.removeprefix("guide/"): value.squeeze() for name, value in variables.items()}
    ramps = ((image @ own["ccm"] + own["ccm_bias"])[..., None] - own["shifts"]).clip(0)
    guide = ((ramps * own["slopes"]).sum(-1) @ own["channel_mixing/weights"] + own["channel_mixing/biases"]).clip(0, 1)
    planes = image.transpose(2, 0, 1)[None]
    out = paddle(planes, guide[None], grid, planes)["out"][0].transpose(1, 2, 0)
    return np.rint(255 * out.clip(0, 1)).astype(np.uint8)
