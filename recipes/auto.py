"""Trains `auto` on rendered faults of exposure: python -m recipes.auto PHOTOS PANORAMAS OUT.safetensors [STEPS]

Only the picture's overall curve is learnt. What `warpcli/enhance/tone.py` then does in each cell is a rule.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from recipes import photos
from recipes.scenes import Studio
from warpcli.enhance import metering, model_files, tone
from warpcli.ops.bilateral import LUMA

_PAIRS_PER_STEP, _BATCH, _PIXELS = 10, 256, 256
# How often each is drawn. The share of good pictures sets how sure the network must be before it acts.
_FAULTS = {
    "good": 0.23,
    "on white": 0.04,
    "low key": 0.02,
    "dark": 0.08,
    "very dark": 0.07,
    "bright": 0.08,
    "flat": 0.14,
    "hazy": 0.04,
    "backlit": 0.14,
    "dark panorama": 0.1,
    "bright panorama": 0.06,
}
_JITTER = 0.4  # of each measure's deviation, so that the network cannot know a scene by its fine print
_ERROR_FLOOR = 0.03
_SMOOTHNESS, _FLATNESS, _DIMMING = 0.01, 0.4, 0.005
_ENOUGH_SLOPE = 0.7
_SHADOW, _CRUSHING = 0.3, 2


def examples(studio: Studio, fault: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each shot's measures, and some of its pixels beside those that are wanted."""
    measures, pixels = [], []
    chosen = np.random.default_rng(0).choice(tone.ToneModel.view_side**2, _PIXELS, replace=False)
    for _ in range(count):
        shot, wanted = studio.pair(fault)
        measures.append(metering.Sample(shot).measures())
        pixels.append([picture.reshape(-1, 3)[chosen] for picture in (shot, wanted)])
    return np.array(measures), np.array(pixels)


def corrected(outputs: Tensor, shots: Tensor) -> tuple[Tensor, Tensor]:
    """`ToneModel` and its kernel, without the rule for each cell. Gives the N,P,3 pixels, and the curves' slopes."""
    levels, highest, steps = torch.from_numpy(tone.LEVELS), torch.from_numpy(tone.HIGHEST_TONES), metering.BINS - 1
    rises, dimming, vibrance = outputs.split([steps, 1, 1], 1)
    slopes = tone.LEAST_SLOPE + (1 - tone.LEAST_SLOPE) * steps * rises.softmax(1)
    dimming = (dimming.clamp(0, 1) - dimming.sigmoid()).detach() + dimming.sigmoid()  # a clamp alone would stick
    curves = ((1 - tone.MOST_DIMMING * dimming) * slopes.cumsum(1) / steps).minimum(highest[1:])
    gains = ((1 + 8 * curves).sqrt() - 1) ** 2 / 4 / levels[1:]
    gains = torch.cat([gains[:, :1].minimum((1 + gains[:, :1]) / 2), gains], 1)
    falls = torch.from_numpy(tone.FASTEST_FALL)
    gains = (gains * falls).flip(1).cummin(1).values.flip(1) / falls
    planes = gains, *tone.colour_gains(gains, tone.MOST_VIBRANCE * vibrance.tanh(), levels)

    top, bottom, places = shots.amax(2, keepdim=True), shots.amin(2, keepdim=True), _places(shots)
    gain, spread, greying = (
        torch.lerp(plane.gather(1, places.long()), plane.gather(1, places.long() + 1), places.frac())[..., None]
        for plane in planes
    )
    grey = shots @ torch.from_numpy(LUMA)[:, None]
    return gain * shots + spread * (shots - top) * bottom / top.clamp(min=1e-6) + greying * (grey - shots), slopes


def _places(shots: Tensor) -> Tensor:
    """Among the bins."""
    levels = shots.amax(2)
    return (levels + levels.sqrt()) / 2 * (metering.BINS - 1.001)


def loss_of(outputs: Tensor, shots: Tensor, wanted: Tensor) -> Tensor:
    """By each picture's root mean square, so that a doubtful case is not met half way."""
    made, slopes = corrected(outputs, shots)
    bins = _places(shots).long()
    shares = F.one_hot(bins, slopes.shape[1]).float().mean(1)
    # Rare tones count for more than their area. A face is small, and must not burn out to lift what is about it.
    weights = shares.gather(1, bins).rsqrt()
    errors = ((made - wanted).square().mean(2) * weights).sum(1) / weights.sum(1)
    flatness = (shares.sqrt() * (_ENOUGH_SLOPE - slopes).relu().square())[:, :-1].sum(1)
    # Tones that a picture lacks get a sensible slope too, since the next frames of a video may have them.
    bends = slopes.log().diff(dim=1).square().mean(1)
    # Shadows are deepened, and white is dimmed, only where that clearly pays.
    crushed = ((shots - made).mean(2).relu() * (shots.amax(2) < _SHADOW) * weights).sum(1) / weights.sum(1)
    costs = _SMOOTHNESS * bends + _FLATNESS * flatness + _CRUSHING * crushed + _DIMMING * outputs[:, -2].sigmoid()
    return ((errors + _ERROR_FLOOR**2).sqrt() + costs).mean()


def train(measures: Tensor, pixels: Tensor, steps: int) -> dict[str, np.ndarray]:
    torch.manual_seed(0)
    layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(tone.WIDTHS))
    mean, deviation = measures.mean(0), measures.std(0)
    optimiser = torch.optim.AdamW(layers.parameters(), betas=(0.9, 0.99), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, steps, pct_start=0.05, cycle_momentum=False)
    for _ in range(steps):
        batch = torch.randint(len(measures), (_BATCH,))
        values = (measures[batch] - mean) / deviation + _JITTER * torch.randn(_BATCH, metering.MEASURES)
        for layer in layers[:-1]:
            values = F.relu(layer(values))
        optimiser.zero_grad()
        loss_of(layers[-1](values), *pixels[batch].unbind(1)).backward()
        optimiser.step()
        schedule.step()
    state = layers.state_dict()
    state["0.weight"] /= deviation
    state["0.bias"] -= state["0.weight"] @ mean
    return {name: value.numpy() for name, value in state.items()}


def rendered(photo_folder: str, panorama_folder: str, count: int) -> list[Tensor]:
    pictures = [photos.read_all(photos.split(folder)[0]) for folder in (photo_folder, panorama_folder)]

    def render(seed: int, fault: str) -> tuple[np.ndarray, np.ndarray]:
        return examples(Studio(*pictures, tone.ToneModel.view_side, seed), fault, round(_FAULTS[fault] * count))

    with ThreadPoolExecutor() as pool:
        parts = zip(*pool.map(render, range(len(_FAULTS)), _FAULTS), strict=True)
    return [torch.from_numpy(np.concatenate(part)) for part in parts]


def main(photo_folder: str, panorama_folder: str, out: str, steps: str = "5000") -> None:
    state = train(*rendered(photo_folder, panorama_folder, _PAIRS_PER_STEP * int(steps)), int(steps))
    model_files.write(Path(out), model_files.TONE_MODEL, None, state)


if __name__ == "__main__":
    main(*sys.argv[1:])
