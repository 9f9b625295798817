"""Scenes whose motion is known exactly."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from warpcli import io

_MARGIN = 200


@cache
def texture(height, width, seed):
    """RGB floats with detail at every scale, as a photo has, but none that a shift by half a pixel would change."""
    random = np.random.default_rng(seed)
    octaves = [
        cv2.resize(
            random.normal(size=(height // cell + 2, width // cell + 2, 3)), None, fx=cell, fy=cell, interpolation=2
        )
        for cell in (4, 8, 16, 32)
    ]
    return (128 + 24 * sum(octave[:height, :width] for octave in octaves)).clip(10, 245).astype(np.float32)


@dataclass(frozen=True)
class Scene:
    """A background that pans, and perhaps a square in front of it. Speeds are in pixels a frame, as x and y."""

    pan: tuple = (0, 0)
    square: tuple | None = None  # its speed
    start: tuple = (30, 30)
    side: int = 32
    size: tuple = (96, 128)
    seed: int = 0

    def _moved(self, seed, by):
        height, width = self.size
        whole = texture(height + 2 * _MARGIN, width + 2 * _MARGIN, seed)
        matrix = np.float32([[1, 0, by[0] - _MARGIN], [0, 1, by[1] - _MARGIN]])
        return cv2.warpAffine(whole, matrix, (width, height), flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)

    def mask(self, time):
        """Where the square is."""
        y, x = np.indices(self.size)
        if self.square is None:
            return np.zeros(self.size, bool)
        left, top = np.add(self.start, np.multiply(self.square, time))
        return (x >= left - 0.5) & (x < left + self.side - 0.5) & (y >= top - 0.5) & (y < top + self.side - 0.5)

    def frame(self, time):
        picture = self._moved(self.seed, np.multiply(self.pan, time))
        if self.square is not None:
            front = self._moved(self.seed + 100, np.multiply(self.square, time))
            picture = np.where(self.mask(time)[..., None], front, picture)
        return picture.round().clip(0, 255).astype(np.uint8)

    def flow(self, time, steps=1):
        return steps * np.where(self.mask(time)[..., None], self.square or (0, 0), self.pan).astype(np.float32)

    def write(self, folder, times, first=1, suffix=".png"):
        write_pictures(folder, map(self.frame, times), first, suffix)

    def write_flows(self, count, forward="forward", backward="backward"):
        """Of frames numbered from 1."""
        for folder in (forward, backward):
            Path(folder).mkdir(parents=True, exist_ok=True)
        for time in range(count - 1):
            io.write_flow(f"{forward}/{time + 1:04}.flo", self.flow(time))
            io.write_flow(f"{backward}/{time + 2:04}.flo", self.flow(time + 1, -1))


def write_pictures(folder, pictures, first=1, suffix=".png"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, picture in enumerate(pictures, first):
        io.write_image(f"{folder}/{number:04}{suffix}", picture)


def read_pictures(folder):
    return [io.read_image(path) for path in sorted(Path(folder).glob("[!.]*"))]


def psnr(first, second):
    return 10 * np.log10(255**2 / max(np.mean((first.astype(float) - second) ** 2), 1e-6))


def overlap(first, second):
    return np.sum(first & second) / np.sum(first | second)
