"""Draws the README's picture of `retime`: python docs/make_time_figure.py cockatoo.mp4

The clip comes with imageio, as in Debian's python3-imageio.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from make_figure import DOCS, made_by, titled

from warpcli import io

FRAME = 225  # and the next


def main(clip: Path) -> None:
    first, between, second = (
        cv2.resize(made_by("retime", clip, "--speed", "1/2", "--frames", n), (480, 270), interpolation=cv2.INTER_AREA)
        for n in (2 * FRAME - 1, 2 * FRAME, 2 * FRAME + 1)
    )
    panels = {
        "a frame": first,
        "warpcli retime: half way": between,
        "the next frame": second,
        "the mean of the two": cv2.addWeighted(first, 0.5, second, 0.5, 0),
    }
    io.write_image(DOCS / "retime.jpg", np.hstack([titled(*panel) for panel in panels.items()]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
