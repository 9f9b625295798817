"""Trains `nn.HDRNet`, keeps the best model, and can be killed at any moment."""

import dataclasses
import json
import math
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from warpcli import nn
from warpcli.enhance import model_files
from warpcli.enhance.network import Config
from warpcli.enhance.pairs import Batch
from warpcli.errors import FileError
from warpcli.io.files import naming, read_file
from warpcli.io.libraries import decoding

_LEARNING_RATE = 1e-3
_GUIDE_RATE_SHARE = 0.3  # a guide that leaves 0..1 gets no gradient to bring it back
_WEIGHT_DECAY = 0.05
_WARM_UP_STEPS = 30
_STEPS_PER_SCORE = {"cpu": 50, "cuda": 500}  # a few seconds of either


@dataclass(frozen=True)
class Budget:
    """The run ends with whichever is spent first."""

    steps: float = math.inf
    seconds: float = math.inf

    def spent(self, progress: "Progress") -> float:
        return min(max(progress.step / self.steps, progress.seconds / self.seconds), 1)


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    psnr_db: float | None = None
    best_psnr_db: float | None = None


def checkpoint_path(model_path: Path) -> Path:
    return model_path.with_name(f"{model_path.name}.checkpoint")


def loss_of(out: Tensor, targets: Tensor, floor: float = 1e-3) -> Tensor:
    """Each picture's RMS error, so that the worst do not drown the rest. Below `floor` it turns into a mean square."""
    # Clipping will put right whatever overshoots a target that is itself clipped.
    error = torch.where(((targets == 1) & (out > 1)) | ((targets == 0) & (out < 0)), 0, out - targets)
    return (error.square().mean((1, 2, 3)) + floor**2).sqrt().mean()


def mean_psnr(
    squares: Tensor, device: torch.device, enhance: Callable[[Tensor], Tensor] = lambda image: image
) -> float:
    """Over pairs as `pairs.load` gives them."""
    errors = []
    with torch.no_grad():
        for square in squares:
            image, target = square.to(device).permute(2, 0, 1)[None].float().chunk(2, 1)
            errors.append((enhance(image).clamp(0, 1) - target.clamp(0, 1)).square().mean())
    return float(-10 * torch.stack(errors).clamp(min=1e-10).log10().mean())


class Trainer:
    def __init__(self, path: Path, config: Config, device: torch.device, seed: int, recipe: str) -> None:
        """`recipe` stands for the data and the options: a checkpoint of another is not resumed."""
        self.path, self.progress = path, Progress()
        self._config, self._device, self._seed, self._recipe = config, device, seed, recipe
        torch.manual_seed(seed)
        self.model = nn.HDRNet(**dataclasses.asdict(config)).to(device)
        guide = list(self.model.guide.parameters())
        rest = [p for name, p in self.model.named_parameters() if not name.startswith("guide.")]
        groups = [
            {"params": [p for p in rest if p.ndim > 1], "share": 1, "weight_decay": _WEIGHT_DECAY},
            {"params": [p for p in rest if p.ndim == 1], "share": 1, "weight_decay": 0},
            {"params": guide, "share": _GUIDE_RATE_SHARE, "weight_decay": 0},
        ]
        self._optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)

    def run(self, draw: Callable[[], Batch], held_out: Tensor, budget: Budget) -> Iterator[Progress]:
        """Yields after each step. Only the scoring waits for the GPU."""
        progress, start = self.progress, time.perf_counter() - self.progress.seconds
        while (spent := budget.spent(progress)) < 1:
            # Seeded by the step, so that a resumed run draws what it would have.
            torch.manual_seed(zlib.crc32(b"%d %d" % (self._seed, progress.step)))
            self._step(draw(), min((progress.step + 1) / _WARM_UP_STEPS, (1 + math.cos(math.pi * spent)) / 2))
            progress.step, progress.seconds = progress.step + 1, time.perf_counter() - start
            if progress.step % _STEPS_PER_SCORE[self._device.type] == 0 or budget.spent(progress) == 1:
                self._score_and_save(held_out)
            yield progress

    def _step(self, batch: Batch, rate: float) -> None:
        out = nn.bilateral_slice(batch.inputs, self.model.guide(batch.inputs), self.model.grid(batch.views))
        for group in self._optimiser.param_groups:
            group["lr"] = _LEARNING_RATE * group["share"] * rate
        self._optimiser.zero_grad()
        loss_of(out, batch.targets).backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1)  # this also spreads any NaN to every weight
        self._optimiser.step()

    def _score_and_save(self, held_out: Tensor) -> None:
        progress, state = self.progress, _arrays(self.model.state_dict())
        if not all(np.isfinite(value).all() for value in state.values()):
            kept = "No model was good yet" if progress.best_psnr_db is None else "The last good model is kept"
            raise FileError(self.path, f"the loss turned NaN by step {progress.step}, so training stopped. {kept}")
        progress.psnr_db = mean_psnr(held_out, self._device, self.model.eval())
        self.model.train()
        if progress.best_psnr_db is None or progress.psnr_db > progress.best_psnr_db:
            progress.best_psnr_db = progress.psnr_db
            about = {"held_out_psnr_db": progress.psnr_db, "recipe": self._recipe}
            model_files.write(self.path, model_files.MODEL, self._config, state, **about)
        for name, parameter in self.model.named_parameters():
            state |= _arrays({f"adam.{key}.{name}": value for key, value in self._optimiser.state[parameter].items()})
        notes = {"progress": dataclasses.asdict(progress), "recipe": self._recipe}
        model_files.write(checkpoint_path(self.path), model_files.CHECKPOINT, self._config, state, **notes)

    def resume(self) -> None:
        path = checkpoint_path(self.path)
        if not path.exists():
            self._start_again()
            return
        with naming(path), decoding("checkpoint"):
            arrays, metadata = model_files.decode(read_file(path), model_files.CHECKPOINT)
            same = self._is_own(metadata)
            if same:
                tensors = {name: torch.tensor(value, device=self._device) for name, value in arrays.items()}
                self.model.load_state_dict({name: tensors[name] for name in self.model.state_dict()})
                for name, parameter in self.model.named_parameters():
                    moments = {key: tensors[f"adam.{key}.{name}"] for key in ("step", "exp_avg", "exp_avg_sq")}
                    self._optimiser.state[parameter] = moments
                self.progress = Progress(**json.loads(metadata["progress"]))
        if not same:
            raise FileError(path, "is from a run with other pairs or options. Give the same, or replace --resume by -y")
        if not self.path.exists():
            self.progress.best_psnr_db = None

    def _start_again(self) -> None:
        """After a kill between the first model and the first checkpoint. Only a better model replaces that one."""
        with naming(self.path), decoding("model"):
            _, metadata = model_files.decode(read_file(self.path), model_files.MODEL)
            if self._is_own(metadata):
                self.progress.best_psnr_db = float(metadata["held_out_psnr_db"])
                return
        raise FileError(self.path, "already exists, and is not from a run like this one. Add -y to overwrite it")

    def _is_own(self, metadata: Mapping[str, str]) -> bool:
        recipe = json.loads(metadata.get("recipe", "null"))
        return recipe == self._recipe and model_files.parse_config(metadata) == self._config


def _arrays(tensors: dict[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
