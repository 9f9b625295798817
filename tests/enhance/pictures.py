"""Scenes with a photo's spread of tones and of detail, made from noise."""

from pathlib import Path

import cv2
import numpy as np

from warpcli import io
from warpcli.enhance.light import to_light, to_srgb


def scene(seed=0, height=96, width=128):
    """Floats. It is well exposed, from black to white."""
    random = np.random.default_rng(seed)

    def clouds(cells):
        layers = (random.normal(size=(n, n * width // height)) / n**0.6 for n in cells)
        field = sum(cv2.resize(layer, (width, height), interpolation=cv2.INTER_CUBIC) for layer in layers)
        return (field - field.mean()) / field.std()

    grey = 0.45 + 0.2 * clouds([3, 6, 12, 24, 48]) + 0.06 * np.sign(clouds([6]))
    tints = np.dstack([clouds([3, 8]) for _ in range(3)])
    return (grey[..., None] * (1 + 0.15 * tints)).clip(0.01, 1).astype(np.float32)


def exposed(picture, stops):
    return to_srgb(to_light(picture) * 2.0**stops).clip(0, 1)


def as_bytes(picture):
    return np.rint(255 * picture.clip(0, 1)).astype(np.uint8)


def write_scenes(folder, count, suffix="png", make=as_bytes):
    Path(folder).mkdir()
    for seed in range(count):
        io.write_image(f"{folder}/{seed}.{suffix}", make(scene(seed)))


def enhanced(cli, picture, *options):
    io.write_image("given.png", picture if picture.dtype.kind == "u" else as_bytes(picture))
    cli("enhance", "given.png", "-o", "made.png", "-y", *options)
    return io.read_image("made.png")


def hues_and_saturations(picture):
    return np.moveaxis(cv2.cvtColor(picture.astype(np.float32), cv2.COLOR_RGB2HSV), 2, 0)[:2]


def turn(first, second):
    """Of each pixel's hue, in degrees."""
    return np.abs((hues_and_saturations(first)[0] - hues_and_saturations(second)[0] + 180) % 360 - 180)
