"""Scores a bundled model on what its recipe held out.

python -m recipes.score auto PHOTOS PANORAMAS
python -m recipes.score levels|detail PHOTOS
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch

from recipes import edits
from recipes.local_laplacian import local_laplacian
from recipes.photos import read_all, split
from recipes.scenes import Studio
from warpcli.enhance import model_files
from warpcli.enhance.looks import Model, view_of
from warpcli.flow.metrics import psnr
from warpcli.io.images.picture import with_depth
from warpcli.ops.bilateral import Slice
from warpcli.ops.engine import open_engine

Edit = Callable[[torch.Tensor], torch.Tensor]
Case = tuple[str, np.ndarray, np.ndarray]  # its name, what is given and what is wanted

_DRAWS, _SIDE, _SEED = 60, 256, 99
_FAULTS: dict[str, Edit] = {
    "as they are": lambda light: light,
    "two stops darker": lambda light: light / 4,
    "with a warm cast": lambda light: light * torch.tensor([1, 0.75, 0.5])[:, None, None],
    "with haze": lambda light: 0.9 * light + 0.04,
}


def enhanced(model: Model, picture: np.ndarray) -> np.ndarray:
    grid, guide, form = model.look(model.read(view_of(picture, model.view_side)))
    return Slice.run(open_engine("cpu", 2), picture, guide, grid, True, form=form)


def _in_linear_light(fault: Edit, image: torch.Tensor) -> torch.Tensor:
    return edits.to_srgb(fault(edits.to_linear(image)))


def _edited(photo: np.ndarray, edit: Edit) -> np.ndarray:
    result = edit(torch.from_numpy(with_depth(photo, np.float32)).permute(2, 0, 1)[None])
    return with_depth(result[0].permute(1, 2, 0).contiguous().numpy(), np.uint8)


def _cases(name: str, photos: list[np.ndarray], panoramas: list[np.ndarray]) -> Iterator[Case]:
    if name == "auto":
        yield from (("as they are", photo, photo) for photo in photos)
        studio = Studio(photos, panoramas, _SIDE, _SEED)
        for fault in [fault for fault in studio.faults if fault not in ("good", "on white", "low key")] * _DRAWS:
            shot, wanted = (with_depth(picture, np.uint8) for picture in studio.pair(fault))
            yield fault, shot, wanted
    elif name == "levels":
        for case, fault in _FAULTS.items():
            yield from ((case, _edited(photo, partial(_in_linear_light, fault)), photo) for photo in photos)
    else:
        yield from (("against the filter", photo, _edited(photo, local_laplacian)) for photo in photos)


def score(name: str, photos: str, panoramas: str | None = None) -> dict[str, np.ndarray]:
    """For each case, a row for each picture: its PSNR before and after."""
    model, rows = model_files.read_model(model_files.locate(name)), dict[str, list[list[float | None]]]()
    held_out = (read_all(split(folder)[1]) if folder else [] for folder in (photos, panoramas))
    for case, given, wanted in _cases(name, *held_out):
        rows.setdefault(case, []).append([psnr(given, wanted), psnr(enhanced(model, given), wanted)])
    return {case: np.array(values, float) for case, values in rows.items()}


if __name__ == "__main__":
    for title, scores in score(*sys.argv[1:]).items():
        (before, after), lowest = scores.mean(0), np.sort(scores[:, 1])[:3].round(1)
        print(f"{title}: {before:.1f} dB before, {after:.1f} dB after; the lowest:", *lowest)
