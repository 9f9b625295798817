"""Draws the sample pair and its true flow: textured shapes that move over a drifting background.

    python samples/make_samples.py

Every layer is a function of position, so both frames and the flow are exact rather than resampled.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from warpcli import io

WIDTH, HEIGHT = 480, 270
Points = np.ndarray  # complex: x + iy


@dataclass(frozen=True)
class Layer:
    distance: Callable[[Points], np.ndarray]  # to the outline, in pixels; negative inside
    pattern: Callable[[Points], np.ndarray]  # -1..1
    colours: tuple[tuple[int, int, int], tuple[int, int, int]]
    centre: complex
    move: complex
    turn_degrees: float = 0
    zoom: float = 1

    def pose(self, time: int) -> tuple[complex, complex]:
        return self.centre + time * self.move, (self.zoom * np.exp(1j * np.radians(self.turn_degrees))) ** time

    def local(self, points: Points, time: int) -> Points:
        origin, spin = self.pose(time)
        return (points - origin) / spin


def waves(seed: int, wavelength: float) -> Callable[[Points], np.ndarray]:
    random = np.random.default_rng(seed)
    vectors = np.exp(2j * np.pi * random.random(24)) * 2 * np.pi / (wavelength * random.uniform(0.4, 3, 24))
    phases = 2 * np.pi * random.random(24)
    return lambda z: np.tanh(np.sin((z[..., None] * vectors).real + phases).sum(-1) / 5)


LAYERS = [
    Layer(lambda z: np.full(z.shape, -1.0), waves(1, 30), ((24, 52, 96), (120, 176, 208)), 240 + 135j, 3 - 1j, 0, 1.01),
    Layer(
        lambda z: np.abs(z) - 62,
        lambda z: np.tanh(np.abs(z) / 12 * np.sin(6 * np.angle(z) + np.abs(z) / 14)),
        ((214, 64, 48), (255, 226, 170)),
        centre=110 + 120j,
        move=7 + 3j,
        turn_degrees=7,
    ),
    Layer(
        lambda z: np.maximum(np.abs(z.real) - 60, np.abs(z.imag) - 40),
        lambda z: np.tanh(3 * np.sin(z.real * np.pi / 20) * np.sin(z.imag * np.pi / 20)),
        ((30, 110, 70), (220, 240, 170)),
        centre=370 + 85j,
        move=-9 + 4j,
        turn_degrees=-3,
    ),
    Layer(
        lambda z: np.abs(z) - 44 - 10 * np.cos(5 * np.angle(z)),
        waves(2, 14),
        ((110, 44, 140), (255, 200, 60)),
        centre=275 + 195j,
        move=2 - 8j,
        zoom=1.06,
    ),
]


def draw(points: Points, time: int) -> np.ndarray:
    canvas = np.zeros((*points.shape, 3))
    for layer in LAYERS:
        local = layer.local(points, time)
        dark, light = np.array(layer.colours)
        paint = dark + (light - dark) * (layer.pattern(local)[..., None] + 1) / 2
        canvas += np.clip(0.5 - layer.distance(local), 0, 1)[..., None] * (paint - canvas)
    return canvas.round().astype(np.uint8)


def true_flow(points: Points) -> np.ndarray:
    flow = np.zeros_like(points)
    for layer in LAYERS:
        local, (origin, spin) = layer.local(points, 0), layer.pose(1)
        flow = np.where(layer.distance(local) < 0, origin + spin * local - points, flow)
    return np.dstack([flow.real, flow.imag])


def main() -> None:
    folder, points = Path(__file__).parent, np.arange(WIDTH) + 1j * np.arange(HEIGHT)[:, None]
    io.write_image(folder / "frame_a.png", draw(points, 0))
    io.write_image(folder / "frame_b.png", draw(points, 1))
    io.write_flow(folder / "flow_ab.flo", true_flow(points))


if __name__ == "__main__":
    main()
