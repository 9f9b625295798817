"""Scores a model at full size on the photos that its recipe held out.

python -m recipes.score auto|detail PHOTOS [MODEL]
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from recipes import edits
from recipes.local_laplacian import local_laplacian
from recipes.photos import split
from warpcli import io
from warpcli.enhance import model_files
from warpcli.flow.metrics import psnr
from warpcli.io.images.picture import with_depth
from warpcli.ops.bilateral import Slice
from warpcli.ops.engine import open_engine

Edit = Callable[[torch.Tensor], torch.Tensor]

_FAULTS: dict[str, Edit] = {
    "as they are": lambda light: light,
    "two stops darker": lambda light: light / 4,
    "with a warm cast": lambda light: light * torch.tensor([1, 0.75, 0.5])[:, None, None],
    "with haze": lambda light: 0.9 * light + 0.04,
}


def _in_linear_light(fault: Edit, image: torch.Tensor) -> torch.Tensor:
    return edits.to_srgb(fault(edits.to_linear(image)))


def _edited(photo: np.ndarray, edit: Edit) -> np.ndarray:
    result = edit(torch.from_numpy(with_depth(photo, np.float32)).permute(2, 0, 1)[None])
    return with_depth(result[0].permute(1, 2, 0).contiguous().numpy(), np.uint8)


def score(name: str, photos: str, model: str | None = None) -> dict[str, np.ndarray]:
    """For each case, a row for each photo: its PSNR before and after."""
    network, engine = model_files.read_model(model_files.locate(model or name)), open_engine("cpu", 2)
    rows: dict[str, list[list[float | None]]] = {}
    for file in split(photos)[1]:
        photo = io.read_image(file.path)
        if name == "auto":
            cases = {case: (_edited(photo, partial(_in_linear_light, fault)), photo) for case, fault in _FAULTS.items()}
        else:
            cases = {"against the filter": (photo, _edited(photo, local_laplacian))}
        for case, (given, wanted) in cases.items():
            enhanced = Slice.run(engine, given, network.guide, network.grid(network.view(given)), True)
            rows.setdefault(case, []).append([psnr(given, wanted), psnr(enhanced, wanted)])
    return {case: np.array(values, float) for case, values in rows.items()}


if __name__ == "__main__":
    for title, scores in score(*sys.argv[1:]).items():
        print(
            f"{title}: {scores[:, 0].mean():.1f} dB before, {scores[:, 1].mean():.1f} dB after; each:",
            *scores[:, 1].round(1),
        )
