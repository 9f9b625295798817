"""Trains a bundled model (see docs/models.md).

python -m recipes.make_model auto|detail PHOTOS OUT.safetensors [--steps N]
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from recipes import edits
from recipes.local_laplacian import local_laplacian
from warpcli import nn
from warpcli.enhance import model_files, pairs, training
from warpcli.enhance.network import Config
from warpcli.io.files import MAX_PIXELS
from warpcli.io.sequences import FRAMES, find

HELD_OUT = slice(2, None, 6)
_BATCH = {"cpu": 16, "cuda": 32}
_FILTERED_PAIRS = {"cpu": 512, "cuda": 8192}

Lessons = tuple[Callable[[], pairs.Batch], Tensor]


def _as_pairs(inputs: Tensor, targets: Tensor) -> Tensor:
    return torch.cat([inputs, targets], 1).permute(0, 2, 3, 1).half()


@torch.no_grad()
def _see_only_statistics(model: nn.HDRNet) -> None:
    """Ties each layer's taps together and shuts the local path, so that the network pools colours and sees no shapes.

    Left free, it tells so few photos apart by their shapes, and never finds the rule that highlights are white and
    shadows black. Its first layer starts with the thresholds which that rule needs.
    """

    def constrain(weight: Tensor, project: edits.Edit) -> None:
        weight.copy_(project(weight))
        weight.register_hook(project)

    first, *later = (
        model.get_parameter(name) for name, p in model.named_parameters() if p.ndim == 4 and "local" not in name
    )
    one_tap = torch.zeros(3, 3, device=first.device)
    one_tap[0, 0] = 1
    first.copy_(torch.cat([2 * torch.eye(3), 8 * torch.eye(3), torch.full((2, 3), -3.0)])[:, :, None, None])
    model.get_parameter("splat.0.bias").copy_(torch.tensor([0, 0, 0, -6, -6, -6, 1.5, 3]))
    constrain(first, lambda weight: weight * one_tap)
    for weight in later:
        constrain(weight, lambda weight: weight.mean((2, 3), keepdim=True).expand_as(weight).contiguous())
    constrain(
        model.get_parameter("global_fc.0.weight"), lambda weight: weight.unflatten(1, (16, -1)).mean(1).repeat(1, 16)
    )
    constrain(model.get_parameter("local.1.weight"), torch.zeros_like)


def auto(model: nn.HDRNet, photos: Tensor, count: int) -> Lessons:
    _see_only_statistics(model)

    def draw() -> pairs.Batch:
        # With one tap in its first layer, the network sees only 128 samples along a side.
        crops = pairs.random_crops(photos, count, photos.device, smallest=0.7, sides=[128, 32])
        views, targets = map(edits.another_photo(crops[0]), crops)
        degrade = edits.degradation(views)
        return pairs.Batch(degrade(views), degrade(targets), targets)

    (crops,) = pairs.random_crops(photos, 64, photos.device, smallest=1, sides=[128])
    return draw, _as_pairs(edits.degradation(crops)(crops), crops)


def detail(_: nn.HDRNet, photos: Tensor, count: int) -> Lessons:
    def filtered() -> Tensor:
        (crops,) = pairs.random_crops(photos, count, photos.device, smallest=0.3, sides=[512])
        crops = edits.another_photo(crops)(crops)
        return _as_pairs(crops, local_laplacian(crops))

    squares = torch.cat([filtered() for _ in range(_FILTERED_PAIRS[photos.device.type] // count)])
    return partial(pairs.random_batch, squares[16:], count, photos.device, smallest=0.85), squares[:16]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["auto", "detail"])
    parser.add_argument("photos")
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=15000)
    parser.add_argument("--seconds", type=float, default=float("inf"))
    options = parser.parse_args()

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    files = find(options.photos, FRAMES, recursive=False, max_pixels=MAX_PIXELS).items
    del files[HELD_OUT]  # not even the choice of the best step sees them
    photos = pairs.load([(file, file) for file in files], MAX_PIXELS)[..., :3].to(device)
    trainer = training.Trainer(options.out, Config(), device, seed=0, recipe=options.name)
    draw, scored = {"auto": auto, "detail": detail}[options.name](trainer.model, photos, _BATCH[device.type])
    for _ in trainer.run(draw, scored, training.Budget(options.steps, options.seconds)):
        pass
    print(trainer.progress)

    # Half floats halve the file. The guide's few numbers stay whole, since their errors are multiplied.
    state = model_files.read_model(options.out).state
    small = {name: value if name.startswith("guide.") else value.astype(np.float16) for name, value in state.items()}
    model_files.write(options.out, model_files.MODEL, Config(), small)
    training.checkpoint_path(options.out).unlink()


if __name__ == "__main__":
    main()
