"""Flows in OpenEXR files, as Nuke and Blender write them."""

from typing import NamedTuple

import numpy as np

from warpcli.io.files import FormatError, listed
from warpcli.io.flows import FlowOptions
from warpcli.io.images.exr import File, write


class _Component(NamedTuple):
    channel: str
    sign: int = 1


def decode_flow(data: memoryview, options: FlowOptions, max_pixels: int) -> np.ndarray:
    file = File(data, max_pixels)
    u, v = _choose(file, options.key)
    return file.planes([u.channel, v.channel], outside=np.nan) * np.array([u.sign, v.sign], np.float32)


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
    problem = (
        f"has no one flow named {key!r}"
        if key
        else "can be read as several flows"
        if choices
        else "has no flow that is known"
    )
    named = f"one of {listed(choices)}, or " if choices else ""
    raise FormatError(f"{problem}. Give --flow-key {named}two of its channels, as in R,-G: {listed(names)}")


def encode_flow(flow: np.ndarray, options: FlowOptions) -> bytes:
    return write({"forward.u": flow[..., 0], "forward.v": -flow[..., 1]})
