"""Inputs for whole jobs. A codec's time depends on the picture, so the drawn ones compress about as photos do."""

import math
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import av
import cv2
import numpy as np

from warpcli import io
from warpcli.io.images import read_picture
from warpcli.io.images.picture import with_depth

_DIFFERENT = 4  # files in a folder; the rest are copies
_TILE = (768, 512)  # of a mosaic
_PAN = 256  # pixels that the camera has room to move


Scenery = Callable[[int, int, int], np.ndarray]  # gives an RGB picture of a width and a height, for each seed


def mosaic(paths: Sequence[str], width: int, height: int, seed: int) -> np.ndarray:
    def tile(number: int) -> np.ndarray:
        colours = with_depth(read_picture(paths[number % len(paths)]).without_palette().colours, np.uint8)
        return cv2.resize(colours[..., :3] if colours.shape[2] >= 3 else colours[..., [0, 0, 0]], _TILE)

    columns, rows = math.ceil(width / _TILE[0]), math.ceil(height / _TILE[1])
    numbers = np.arange(rows * columns).reshape(rows, columns) + 5 * seed
    return np.vstack([np.hstack([*map(tile, row)]) for row in numbers])[:height, :width]


def drawn(width: int, height: int, seed: int) -> np.ndarray:
    """Patches of colour with sharp edges, under detail at every scale that is strong in some places only."""
    random = np.random.default_rng(seed)

    def hills(cell: int, channels: int = 1) -> np.ndarray:
        coarse = random.standard_normal((height // cell + 2, width // cell + 2, channels), np.float32)
        return np.atleast_3d(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR))

    detail = 3 * hills(1) + 7 * hills(3) + 9 * hills(9) + 10 * hills(27)
    levels = 110 + 22 * np.floor(1.5 * hills(150)) + detail * (0.8 + 0.6 * hills(100)).clip(0.1)
    return (levels + 14 * hills(200, 3) + 2 * hills(4, 3)).clip(0, 255).astype(np.uint8)


def flow(width: int, height: int, seed: int) -> np.ndarray:
    coarse = 12 * np.random.default_rng(seed).standard_normal((5, 8, 2), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def write_folder(
    folder: Path, count: int, size: tuple[int, int], suffix: str, with_flows: bool, scenery: Scenery
) -> None:
    """The JPEGs are as cameras save them, with their chroma at half size."""
    folder.mkdir()
    for number in range(count):
        path = folder / f"{number:05}{suffix}"
        if number < _DIFFERENT:
            options = [cv2.IMWRITE_JPEG_QUALITY, 92] if suffix == ".jpg" else []
            path.write_bytes(cv2.imencode(suffix, scenery(*size, number)[..., ::-1], options)[1].data)
            if with_flows:
                io.write_flow(path.with_suffix(".flo"), flow(*size, number))
        else:
            for ending in [suffix, ".flo"] if with_flows else [suffix]:
                _copy(folder / f"{number % _DIFFERENT:05}{ending}", path.with_suffix(ending))


def _copy(source: Path, target: Path) -> None:
    """By a link where the disk has them, since a job's flows come to gigabytes on many cores."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def write_video(path: Path, count: int, size: tuple[int, int], scenery: Scenery) -> None:
    """A slow pan across a picture, by fractions of a pixel, as H.264."""
    width, height = size
    scene = scenery(width + _PAN, height + _PAN, 0)
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", 30, {"preset": "veryfast", "crf": "20"}, width=width, height=height)
        stream.codec_context.thread_type = "AUTO"
        for number in range(count):
            left, top = _PAN / 2 * (1 + np.sin([number / 30, number / 40]))
            view = cv2.warpAffine(scene, np.array([[1, 0, -left], [0, 1, -top]]), size)
            planes = np.asarray(cv2.cvtColor(view, cv2.COLOR_RGB2YUV_I420), np.uint8)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        file.mux(stream.encode(None))
