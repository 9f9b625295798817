"""OpenEXR. A picture has the size of the display window, whatever the data window is."""

import io
import re
from typing import Any

import numpy as np

from warpcli.io.files import FormatError, check_size, listed
from warpcli.io.images.picture import Picture
from warpcli.io.libraries import check_plausible, damaged, decoding, extra

_LAYOUTS = {1: "Y", 2: "YA", 3: "RGB", 4: "RGBA"}
_ATTRIBUTE = re.compile(rb"[^\0]+\0[^\0]+\0(....)", re.DOTALL)
_BEST_RATIO = 50_000  # DWAB, on a flat picture


class File:
    def __init__(self, data: memoryview, max_pixels: int) -> None:
        self._library, self._data = extra("OpenEXR", "exr"), data
        with decoding("EXR"):
            _check_whole(data)
            headers = [part.header for part in self._library.File(io.BytesIO(data), header_only=True).parts]
            for header in headers:
                for window in ("displayWindow", "dataWindow"):
                    width, height = _size(header[window])
                    check_size(width, height, max_pixels)
                check_plausible("EXR", 2 * width * height * len(header["channels"]), len(data), _BEST_RATIO)
            # channel: (its part, its own name); a later part's channels are named after it where they would clash
            self.channels: dict[str, tuple[int, str]] = {}
            for index, header in enumerate(headers):
                for name in (channel.name for channel in header["channels"]):
                    self.channels[f"{header.get('name')}.{name}" if name in self.channels else name] = index, name

    def planes(self, names: list[str], outside: float) -> np.ndarray:
        with decoding("EXR"):
            parts = self._library.File(io.BytesIO(self._data), separate_channels=True).parts
            wanted = [self.channels[name] for name in names]
            if len(parts) <= max(index for index, _ in wanted):  # the library drops a part that it cannot read
                raise damaged("EXR")
            return np.dstack([_displayed(parts[i].header, parts[i].channels[own].pixels, outside) for i, own in wanted])


def _check_whole(data: memoryview) -> None:
    """The library would refuse a cut file too, but only after printing its own complaints."""
    tiled, multipart, at = bool(data[5] & 0x02), bool(data[5] & 0x10), 8
    while True:  # each part's attributes, and a zero byte
        while attribute := _ATTRIBUTE.match(data, at):
            at = attribute.end() + int.from_bytes(attribute[1], "little")
        at += 1
        if not multipart or data[at : at + 1] in (b"", b"\0"):
            break
    at, first = at + multipart, len(data)
    last = 0
    while at < first:  # the table of chunks, which ends where the first of them starts
        start = int.from_bytes(data[at : at + 8], "little")
        at, first, last = at + 8, min(first, start), max(last, start)
    size_at = last + (16 if tiled else 8 if multipart else 4)
    length = 0 if multipart else int.from_bytes(data[size_at : size_at + 4], "little")  # a part may be tiled or not
    if first < at or size_at + 4 + length > len(data):
        raise damaged("EXR", f"it ends early, after {len(data)} bytes")


def _size(window: Any) -> tuple[int, int]:
    return int(window[1][0]) - int(window[0][0]) + 1, int(window[1][1]) - int(window[0][1]) + 1


def _displayed(header: dict[str, Any], pixels: np.ndarray, outside: float) -> np.ndarray:
    if pixels.shape[::-1] != _size(header["dataWindow"]) or pixels.dtype.kind != "f":
        raise FormatError("has deep, subsampled or integer channels, which are not supported. Export flat floats")
    canvas = np.full(_size(header["displayWindow"])[::-1], outside, pixels.dtype)
    left, top = (int(a) - int(b) for a, b in zip(header["dataWindow"][0], header["displayWindow"][0], strict=True))
    inside = pixels[max(-top, 0) : max(canvas.shape[0] - top, 0), max(-left, 0) : max(canvas.shape[1] - left, 0)]
    canvas[max(top, 0) :, max(left, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    return canvas


def write(planes: dict[str, np.ndarray]) -> bytes:
    library, data = extra("OpenEXR", "exr"), io.BytesIO()
    header = {"compression": library.ZIP_COMPRESSION, "type": library.scanlineimage}
    library.File(header, {name: np.ascontiguousarray(plane) for name, plane in planes.items()}).write(data)
    return data.getvalue()


def decode(data: memoryview, max_pixels: int) -> Picture:
    """The main colours, or else Blender's combined pass, or else the one layer that has any."""
    file = File(data, max_pixels)
    layers = [
        name[:-1]
        for name in file.channels
        if name[-2:] in ("R", ".R") and {name[:-1] + c for c in "GB"} <= file.channels.keys()
    ]
    best: list[str] = (
        [layer for layer in layers if not layer] or [layer for layer in layers if layer.endswith("Combined.")] or layers
    )
    if len(best) == 1:
        layer, names = best[0], [best[0] + letter for letter in "RGB"]
    elif "Y" in file.channels and "RY" not in file.channels:
        layer, names = "", ["Y"]
    else:
        raise FormatError(f"has no one picture among {listed(file.channels)}. Export R, G and B; a flow comes second")
    alpha = f"{layer}A" in file.channels
    pixels = file.planes(names + [f"{layer}A"] * alpha, outside=0)
    return Picture(pixels if pixels.shape[2] > 1 else pixels[..., 0], alpha=alpha, premultiplied=alpha)


def encode(picture: Picture) -> bytes:
    return write(dict(zip(_LAYOUTS[picture.channels], np.moveaxis(np.atleast_3d(picture.pixels), 2, 0), strict=True)))
