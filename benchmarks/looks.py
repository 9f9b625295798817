"""Scores looks that were fitted on one photo, on other photos: python benchmarks/looks.py PHOTOS"""

import sys
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from warpcli import io
from warpcli.enhance import grading
from warpcli.enhance.light import to_light, to_srgb
from warpcli.flow.metrics import psnr
from warpcli.io.cubes import Lut
from warpcli.io.images.picture import with_depth
from warpcli.ops.bilateral import LUMA, Slice
from warpcli.ops.engine import open_engine
from warpcli.ops.lut import Table
from warpcli.ops.resize import nearest


def luma(picture: np.ndarray) -> np.ndarray:
    return (picture @ LUMA)[..., None]


def contrast(picture: np.ndarray, amount: float) -> np.ndarray:
    return picture + amount * (picture**2 * (3 - 2 * picture) - picture)


def saturated(picture: np.ndarray, factor: float) -> np.ndarray:
    return luma(picture) + factor * (picture - luma(picture))


def olive_greens(picture: np.ndarray) -> np.ndarray:
    hue, saturation, value = cv2.split(cv2.cvtColor(picture.astype(np.float32), cv2.COLOR_RGB2HSV))
    green = np.exp(-(((hue - 100) / 35) ** 2))
    return cv2.cvtColor(cv2.merge([hue - 20 * green, saturation * (1 - 0.3 * green), value]), cv2.COLOR_HSV2RGB)


_MIX = np.array([[1.3, -0.1, -0.05], [-0.1, 1.15, -0.05], [0, -0.1, 0.9]])
GRADES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "A curve for each channel": lambda picture: picture ** np.array([0.8, 0.95, 1.15]) * (1.03, 1, 0.92),
    "Contrast, then saturation": lambda picture: saturated(contrast(picture, 0.6), 1.25),
    "Teal shadows and orange highlights": lambda p: contrast(p, 0.4) + (luma(p) - 0.5) * (0.16, 0.02, -0.16),
    "Sepia": lambda picture: contrast(luma(picture), 0.8) * (1, 0.92, 0.8),
    "A strong matrix in linear light": lambda picture: to_srgb(to_light(picture) @ _MIX.T),
    "Greens turned by 20 degrees": olive_greens,
}


def main(folder: str) -> None:
    photos = [nearest(io.read_image(path), 256, 256) for path in sorted(Path(folder).iterdir())]
    engine, others = open_engine("cpu", 1), photos[1::2]
    for name, grade in GRADES.items():
        scores, wanted = [], [with_depth(grade(photo / 255), np.uint8) for photo in others]
        for photo in photos[2::8]:
            before, after = (one.reshape(-1, 3) / 255 for one in (photo, with_depth(grade(photo / 255), np.uint8)))
            cube = grading.fit_cube(before, after)
            table, grid = Table.of(*Lut(None, cube)), grading.fit_grid(before, cube)
            for other, truth in zip(others, wanted, strict=True):
                made = table.to_pixels(engine, other), Slice.run(engine, other, None, grid, True)
                scores.append([psnr(own, truth) for own in made])
        print(f"| {name} |", *(f"{a:.0f} ({b:.0f}) |" for a, b in np.percentile(scores, [50, 10], axis=0).T))


if __name__ == "__main__":
    main(*sys.argv[1:])
