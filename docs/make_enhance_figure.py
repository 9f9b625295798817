"""Draws the README's contact sheet of `enhance`: python docs/make_enhance_figure.py FOLDER

The folder is scikit-image's `skimage/data`. No model was trained on its photos, whose faults are made here.
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from make_figure import DOCS, made_by, titled

from warpcli import io
from warpcli.enhance.light import to_light, to_srgb

WIDTH, HEIGHT = 300, 200


def main(folder: Path) -> None:
    def light_of(name: str) -> np.ndarray:
        photo = io.read_image(folder / name)
        photo = photo[: photo.shape[1] * HEIGHT // WIDTH]
        return to_light(cv2.resize(photo, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA) / 255)

    astronaut, coffee, cat, rocket = map(light_of, ("astronaut.png", "coffee.png", "chelsea.png", "rocket.jpg"))
    backlit = astronaut / 14
    backlit[8:128, 200:292] = 0.1 + 5 * rocket[40:160, 104:196]
    shots = {
        "beside a window": backlit,
        "five stops under": coffee / 32,
        "washed out": 2.5 * cat + 0.1,
        "a dusk, two stops under": rocket / 4,
        "hazy": 0.6 * astronaut + 0.25,
        "well exposed": coffee,
    }
    panels = []
    with tempfile.TemporaryDirectory() as work:
        for title, light in shots.items():
            io.write_image(shot := Path(work, "shot.png"), np.rint(255 * to_srgb(light).clip(0, 1)).astype(np.uint8))
            panels.append(titled(title, made_by("enhance", shot, "--compare")))
    io.write_image(DOCS / "enhance.jpg", np.vstack([np.hstack(panels[n : n + 2]) for n in range(0, len(panels), 2)]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
