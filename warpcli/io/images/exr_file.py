"""OpenEXR files, as parts with channels. Each channel is given the size of the display window."""

import io
import math
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from warpcli.io.buffers import opened
from warpcli.io.files import check_size
from warpcli.io.libraries import check_plausible, damaged, decoding, ends_early, extra, unsupported

_ATTRIBUTE = re.compile(rb"[^\0]+\0[^\0]+\0(....)", re.DOTALL)
_BEST_RATIO = 50_000  # DWAB, on a flat picture


class File:
    def __init__(self, data: memoryview, max_pixels: int) -> None:
        self._library, self._data = extra("OpenEXR", "exr"), data
        with decoding("EXR"):
            _check_whole(data)
            self.headers = self._read_headers()
            claimed = 0
            for header in self.headers:
                for window in ("displayWindow", "dataWindow"):
                    check_size(*_size(header[window]), max_pixels)
                claimed += 2 * math.prod(_size(header["dataWindow"])) * len(header["channels"])
            check_plausible("EXR", claimed, len(data), _BEST_RATIO)
        # Each channel's part, and its name there. If names clash, the lesser part's all get that part's name in front.
        self.channels: dict[str, tuple[int, str]] = {}
        for index, header in sorted(enumerate(self.headers), key=lambda own: not _is_main(own[1])):
            names = [channel.name for channel in header["channels"]]
            prefix = f"{header.get('name')}." if self.channels.keys() & names else ""
            self.channels |= {prefix + name: (index, name) for name in names}

    def _read_headers(self) -> list[dict[str, Any]]:
        try:
            return [dict(part.header) for part in self._library.File(opened(self._data), header_only=True).parts]
        except UnicodeDecodeError:
            raise unsupported("EXR", "a name or an attribute is not in UTF-8") from None

    @cached_property
    def _parts(self) -> list[Any]:
        with decoding("EXR"):
            parts = self._library.File(opened(self._data), separate_channels=True).parts
        if len(parts) < len(self.headers):  # the library drops a part that it cannot read
            raise damaged("EXR")
        return parts

    def is_flat(self, part: int, name: str) -> bool:
        """Whether a channel has one value for each pixel, rather than being deep or subsampled."""
        pixels = self._parts[part].channels[name].pixels
        return pixels.shape[::-1] == _size(self.headers[part]["dataWindow"]) and pixels.dtype.kind in "fu"

    def dtype(self, part: int, name: str) -> np.dtype:
        return self._parts[part].channels[name].pixels.dtype

    def has_overscan(self, part: int) -> bool:
        (low, high), (shown_low, shown_high) = (self.headers[part][name] for name in ("dataWindow", "displayWindow"))
        return bool((low < shown_low).any() or (high > shown_high).any())

    def plane(self, part: int, name: str, outside: float) -> np.ndarray:
        return _displayed(self.headers[part], self._parts[part].channels[name].pixels, outside)

    def planes(self, names: Sequence[str], outside: float) -> np.ndarray:
        wanted = [self.channels[name] for name in names]
        if not all(self.is_flat(*own) and self.dtype(*own).kind == "f" for own in wanted):
            raise unsupported("EXR", "its channels are deep, subsampled or integers")
        return np.dstack([self.plane(*own, outside) for own in wanted])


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
        raise ends_early("EXR", len(data))


def _is_main(header: dict[str, Any]) -> bool:
    return header.get("name", "").partition(".")[0].lower() in ("rgba", "rgb", "beauty", "main", "combined")


def _size(window: Any) -> tuple[int, int]:
    return int(window[1][0]) - int(window[0][0]) + 1, int(window[1][1]) - int(window[0][1]) + 1


def _displayed(header: dict[str, Any], pixels: np.ndarray, outside: float) -> np.ndarray:
    if np.array_equal(header["dataWindow"], header["displayWindow"]):
        return pixels
    canvas = np.full(_size(header["displayWindow"])[::-1], outside, pixels.dtype)
    left, top = (int(a) - int(b) for a, b in zip(header["dataWindow"][0], header["displayWindow"][0], strict=True))
    inside = pixels[max(-top, 0) : max(canvas.shape[0] - top, 0), max(-left, 0) : max(canvas.shape[1] - left, 0)]
    canvas[max(top, 0) :, max(left, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    return canvas


def write_parts(parts: Sequence[tuple[dict[str, Any], dict[str, np.ndarray]]]) -> bytes:
    """Each is its attributes and its channels. They are written in scan lines, and never with loss."""
    library, data, written = extra("OpenEXR", "exr"), io.BytesIO(), []
    lossless = [getattr(library, f"{name}_COMPRESSION") for name in ("NO", "RLE", "ZIPS", "ZIP", "PIZ")]
    for attributes, planes in parts:
        header = attributes | {"type": library.scanlineimage}
        if header.get("compression") not in lossless:
            header["compression"] = library.ZIP_COMPRESSION
        written.append(
            library.Part(
                header, {name: np.ascontiguousarray(plane) for name, plane in planes.items()}, header.get("name", "")
            )
        )
    library.File(written).write(data)
    return data.getvalue()


def write(planes: dict[str, np.ndarray]) -> bytes:
    return write_parts([({}, planes)])
