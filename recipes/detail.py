"""Trains `detail` on the local Laplacian filter: python -m recipes.detail PHOTOS OUT.safetensors [STEPS]"""

import sys
from functools import partial
from pathlib import Path

import torch

from recipes import edits, photos
from recipes.local_laplacian import local_laplacian
from warpcli.enhance import model_files, pairs, training
from warpcli.enhance.network import Config

_BATCH = {"cpu": 16, "cuda": 64}
_PAIRS = {"cpu": 512, "cuda": 8192}


def main(folder: str, out: str, steps: str = "5600") -> None:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    trainer = training.Trainer(Path(out), Config(), device, seed=0, recipe="detail")
    originals, count = photos.for_training(folder).to(device), _BATCH[device.type]

    def filtered() -> torch.Tensor:
        crops = edits.another_photo(*pairs.random_crops(originals, count, device, smallest=0.3, sides=[512]))
        return torch.cat([crops, local_laplacian(crops)], 1).permute(0, 2, 3, 1).half()

    squares = torch.cat([filtered() for _ in range(_PAIRS[device.type] // count)])
    draw = partial(pairs.random_batch, squares[16:], count, device, smallest=0.85)
    for _ in trainer.run(draw, squares[:16], training.Budget(int(steps))):
        pass
    photos.write_small(Path(out), model_files.read_model(out).state)
    training.checkpoint_path(Path(out)).unlink()


if __name__ == "__main__":
    main(*sys.argv[1:])
