"""Flows in OpenEXR files, as Nuke and Blender write them, and ST-maps."""

from typing import NamedTuple

import numpy as np

from warpcli.io.files import FormatError, listed
from warpcli.io.flows import FlowOptions, stmap
from warpcli.io.images.exr_file import File, write


class _Component(NamedTuple):
    channel: str
    sign: int = 1


def decode_flow(data: memoryview, options: FlowOptions, max_pixels: int) -> np.ndarray:
    file = File(data, max_pixels)
    if options.format == "stmap":
        return stmap.to_flow(file.planes(_stmap_channels(file, options.key), outside=np.nan))
    u, v = _choose(file, options.key)
    flow = file.planes([u.channel, v.channel], outside=np.nan)
    flow *= np.array([u.sign, v.sign], flow.dtype)
    return flow


def _stmap_channels(file: File, key: str | None) -> list[str]:
    """The two that `key` names, or its layer's, or the main red and green, or those of the only layer."""
    names = file.channels.keys()
    layers = {
        name.removesuffix(s).removesuffix("."): [name, name.removesuffix(s) + t]
        for s, t in (("u", "v"), ("red", "green"), ("R", "G"))
        for name in names
        if name.rpartition(".")[2] == s and name.removesuffix(s) + t in names
    }
    only = next(iter(layers)) if len(layers) == 1 else ""
    chosen = key.split(",") if key and key.count(",") == 1 else layers.get(key or only)
    if not chosen or not set(chosen) <= names:
        raise FormatError(f"has no one ST-map. Give --flow-key a layer, or two of its channels: {listed(names)}")
    return chosen


def _choose(file: File, key: str | None) -> list[_Component]:
    names, choices = file.channels.keys(), {}
    for layer in dict.fromkeys(name[:-1] for name in names if name[-2:-1] in ("", ".")):
        if {f"{layer}u", f"{layer}v"} <= names:  # Nuke's y points up
            choices[layer[:-1] or "uv"] = [_Component(f"{layer}u"), _Component(f"{layer}v", -1)]
    for layer in dict.fromkeys(name[:-1] for name in names):
        for letters in ("XYZW", "RGBA"):
            # Blender's vector pass, which its File Output node writes as a plain picture.
            if (layer.endswith("Vector.") or len(names) == 4) and {layer + letter for letter in letters} <= names:
                x, y, z, w = (layer + letter for letter in letters)
                choices[f"{layer}previous"] = [_Component(x), _Component(y, -1)]
                choices[f"{layer}next"] = [_Component(z, -1), _Component(w)]

    if key and key.count(",") == 1:
        asked = [_Component(name.removeprefix("-"), -1 if name.startswith("-") else 1) for name in key.split(",")]
        if all(component.channel in names for component in asked):
            return asked
    matching = [key] if key in choices else [name for name in choices if key is None or name.endswith(f".{key}")]
    if len(matching) == 1:
        return choices[matching[0]]
    if key:
        problem = f"has no one flow named {key!r}"
    else:
        problem = "can be read as several flows" if choices else "has no flow that is known"
    named = f"one of {listed(choices)}, or " if choices else ""
    hint = ". For an ST-map, give --flow-format stmap" if not key and {"R", "G"} <= names else ""
    raise FormatError(f"{problem}. Give --flow-key {named}two of its channels, as in R,-G: {listed(names)}{hint}")


def encode_flow(flow: np.ndarray, options: FlowOptions) -> bytes:
    if options.format == "stmap":
        return write(dict(zip("RGB", np.moveaxis(stmap.from_flow(flow), 2, 0), strict=True)))
    return write({"forward.u": flow[..., 0], "forward.v": -flow[..., 1]})
