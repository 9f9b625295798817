"""Scores `retime` and `enhance` on real pictures that you have, by the PSNR over RGB. Other options go to the command.

python benchmarks/quality.py retime SCENES [OPTION...]
python benchmarks/quality.py enhance PHOTOS REFERENCES [OPTION...]

SCENES has a folder for each scene, with three frames in a row. The middle one is made from the other two.
REFERENCES has a well-exposed picture of the same name for each of the PHOTOS, and may be that same folder.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from warpcli import io, jobs
from warpcli.flow.metrics import psnr

Trial = tuple[np.ndarray, dict[str, np.ndarray]]  # the right picture, and each contender's
_EXACT_DB = 100


def run(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "warpcli", *map(str, arguments), "--quiet"], check=True)


def retime(scratch: Path, scenes: str, *options: str) -> Iterator[Trial]:
    for scene in sorted(Path(scenes).iterdir()):
        before, middle, after = sorted(scene.iterdir())
        (ends := scratch / scene.name).mkdir()
        for number, path in enumerate((before, after)):
            shutil.copy(path, ends / f"{number}{path.suffix}")
        run("retime", ends, "--speed", "1/2", "-o", ends / "made", *options)
        mean = np.rint(np.mean([*jobs.read(ends)], 0)).astype(np.uint8)
        yield io.read_image(middle), {"the mean of the two": mean, "warpcli": jobs.read(ends / "made")[1]}


def enhance(scratch: Path, photos: str, references: str, *options: str) -> Iterator[Trial]:
    run("enhance", photos, "-o", scratch, *options)
    by_name = {path.stem: path for path in Path(references).iterdir()}
    for path in sorted(Path(photos).iterdir()):
        photo = io.read_image(path)
        black, white = np.quantile(photo, [0.005, 0.995], axis=(0, 1))
        stretched = np.rint(255 * ((photo - black) / (white - black).clip(1)).clip(0, 1)).astype(np.uint8)
        contenders = {"input": photo, "auto-levels": stretched, "warpcli": io.read_image(scratch / path.name)}
        yield io.read_image(by_name[path.stem]), contenders


def main(command: str, *arguments: str) -> None:
    scores: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for truth, contenders in {"retime": retime, "enhance": enhance}[command](Path(scratch), *arguments):
            for who, picture in contenders.items():
                scores.setdefault(who, []).append(min(psnr(picture, truth) or _EXACT_DB, _EXACT_DB))
    for who, values in scores.items():
        print(f"{who:20} mean {np.mean(values):5.1f} dB, median {np.median(values):5.1f} dB, of {len(values)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
