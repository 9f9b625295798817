"""What the recipes share: which photos they learn from, and how a model is bundled."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from torch import Tensor

from warpcli import io
from warpcli.enhance import model_files, pairs
from warpcli.enhance.network import Config
from warpcli.io.files import MAX_PIXELS
from warpcli.io.kinds import FRAMES
from warpcli.io.listings import Slot
from warpcli.io.sequences import find


def split(folder: str) -> tuple[list[Slot], list[Slot]]:
    """Those to train on, and every sixth, to score on."""
    files = find(folder, FRAMES, recursive=False, max_pixels=MAX_PIXELS).slots
    return [file for file in files if file not in files[2::6]], files[2::6]


def read_all(files: list[Slot]) -> list[np.ndarray]:
    """Photos stay in 8 bits. A panorama's half floats are widened, and lose the negative light of their compression."""
    pictures = (io.read_image(file.path) for file in files)
    return [one if one.dtype == np.uint8 else np.nan_to_num(one).astype(np.float32).clip(0) for one in pictures]


def for_training(folder: str) -> Tensor:
    """M,S,S,3."""
    return pairs.load([(file, file) for file in split(folder)[0]], MAX_PIXELS)[..., :3].contiguous()


def write_small(path: Path, state: Mapping[str, np.ndarray]) -> None:
    """Half floats halve the file. The guide's few numbers stay whole, since their errors are multiplied."""
    small = {name: value if name.startswith("guide.") else value.astype(np.float16) for name, value in state.items()}
    model_files.write(path, model_files.MODEL, Config(), small)
