"""Pictures in OpenEXR files. Every other channel is a layer, and goes back to its own part under its own name."""

from typing import Any, NamedTuple

import numpy as np

from warpcli.io.files import FormatError, listed
from warpcli.io.images.exr_file import File, write_parts
from warpcli.io.images.metadata import Metadata, Native, Resolution
from warpcli.io.images.picture import Layer, Picture, with_depth
from warpcli.io.libraries import unsupported

_LAYOUTS = {1: "Y", 2: "YA", 3: "RGB", 4: "RGBA"}
_SPELLINGS = ("RGBA", "rgba", ("red", "green", "blue", "alpha"))
_OF_THE_PIXELS = {"channels", "chunkCount", "dataWindow", "lineOrder", "preview", "tiles", "type", "version"}
_REQUIRED = {"compression", "displayWindow", "name", "pixelAspectRatio", "screenWindowCenter", "screenWindowWidth"}


class _Origin(NamedTuple):
    """Where a picture lay in its file."""

    headers: list[dict[str, Any]]  # of each part
    part: int
    dtypes: dict[str, np.dtype]  # of its channels, by name


def decode(data: memoryview, max_pixels: int) -> Picture:
    file = File(data, max_pixels)
    names, alpha = _choose(file)
    pixels, part = file.planes(names, outside=0), file.channels[names[0]][0]
    others = {name: own for name, own in file.channels.items() if name not in names}
    unread = [f"the deep or subsampled channel {name}" for name, own in others.items() if not file.is_flat(*own)][:6]
    unread += ["the pixels outside the display window"] * any(map(file.has_overscan, range(len(file.headers))))
    layers = tuple(_layer(file, *own, main=part) for own in others.values() if file.is_flat(*own))

    headers = [{key: value for key, value in header.items() if key not in _OF_THE_PIXELS} for header in file.headers]
    extras = dict.fromkeys(key for header in headers for key in header if key not in _REQUIRED)
    origin = _Origin(headers, part, {own: file.dtype(part, own) for _, own in map(file.channels.__getitem__, names)})
    tags = Metadata(
        resolution=Resolution.of(1, headers[part].get("pixelAspectRatio", 1), per_inch=False),
        natives=(Native("EXR", f"the attributes ({listed(extras, 6)})" if extras else "", origin),),
        unread=tuple(unread),
    )
    return Picture(pixels if pixels.shape[2] > 1 else pixels[..., 0], alpha, alpha, layers=layers, metadata=tags)


def _choose(file: File) -> tuple[list[str], bool]:
    """The picture's channels, all of one part, and whether the last is alpha.

    It is the main colours, or else Blender's combined pass, or else the first layer that has colours, or else grey.
    """
    channels = file.channels
    if {"Y", "RY"} <= channels.keys():
        raise unsupported("EXR", "it holds luminance and chroma")
    choices = [
        [layer + letter for letter in letters]
        for layer in dict.fromkeys(name[: name.rfind(".") + 1] for name in channels)
        for letters in _SPELLINGS
    ]
    choices.sort(key=lambda names: ("." in names[0], "combined." not in names[0].lower()))
    if not any(name.endswith((".u", ".v")) or name in ("u", "v") for name in channels):
        choices += [["Y", "A"], *([name, ""] for name in channels)]
    for *colours, alpha in [*choices, ["Y", "A"]]:
        parts = {channels[name][0] if name in channels else None for name in colours}
        if len(parts) == 1 and None not in parts:
            has_alpha = alpha in channels and channels[alpha][0] in parts
            return colours + [alpha] * has_alpha, has_alpha
    raise FormatError(f"has no picture among {listed(channels)}. Export R, G and B; a flow comes second")


def _layer(file: File, part: int, name: str, main: int) -> Layer:
    pixels = file.plane(part, name, outside=0)
    # A Cryptomatte's floats are hashes, and the shares that belong to them.
    mattes = [
        own for key, own in file.headers[part].items() if key.startswith("cryptomatte/") and key.endswith("/name")
    ]
    is_label = pixels.dtype.kind == "u" or "crypto" in name.lower() or name.startswith(tuple(map(str, mattes)))
    group = name.rpartition(".")[0] if part == main else file.headers[part].get("name", "")
    return Layer(name, pixels, part, is_label, group)


def encode(picture: Picture) -> bytes:
    tags = picture.metadata
    own = {"pixelAspectRatio": tags.resolution.pixel_aspect} if tags.resolution else {}
    headers, part, dtypes = next(iter(tags.native("EXR")), _Origin([own], 0, {}))
    planes: list[dict[str, np.ndarray]] = [{} for _ in headers]
    for layer in picture.layers:
        is_spare = layer.part is None
        planes[layer.part or 0][layer.name] = (
            with_depth(layer.pixels, picture.pixels.dtype) if is_spare else layer.pixels
        )
    if len(dtypes) != picture.channels:
        dtypes = dict.fromkeys(_LAYOUTS[picture.channels], picture.pixels.dtype)
    for (name, dtype), plane in zip(dtypes.items(), np.moveaxis(np.atleast_3d(picture.pixels), 2, 0), strict=True):
        planes[part][name] = with_depth(plane, dtype)
    low = headers[0].get("displayWindow", [(0, 0)])[0]
    window = np.int32(low), np.int32(np.add(low, picture.pixels.shape[1::-1]) - 1)
    windows = {"dataWindow": window, "displayWindow": window}
    return write_parts([(header | windows, own) for header, own in zip(headers, planes, strict=True) if own])
