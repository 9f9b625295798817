"""Draws the README's picture with warpcli itself: python docs/make_figure.py"""

import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from warpcli import io

DOCS = Path(__file__).resolve().parent
SAMPLES = DOCS.parent / "samples"


def made_by(*arguments: object) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out.png")
        subprocess.run([sys.executable, "-m", "warpcli", *map(str, arguments), "-q", "-o", out], check=True)
        return io.read_image(out)


def titled(title: str, picture: np.ndarray) -> np.ndarray:
    panel = np.pad(picture, ((34, 6), (6, 6), (0, 0)), constant_values=255)
    return cv2.putText(panel, title, (6, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.65, (0, 0, 0), 1, cv2.LINE_AA)


def main() -> None:
    frame, flow = SAMPLES / "frame_b.png", SAMPLES / "flow_ab.flo"
    panels = {
        "frame B": io.read_image(frame),
        "warpcli flow show: from A to B": made_by("flow", "show", flow, "--arrows", "--legend"),
        "warpcli warp: B as A": made_by("warp", frame, flow),
    }
    io.write_image(DOCS / "figure.png", np.hstack([titled(*panel) for panel in panels.items()]))


if __name__ == "__main__":
    main()
