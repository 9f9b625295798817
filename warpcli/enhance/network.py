"""HDRNet's small network, without torch: importing that would take far longer than enhancing a photo."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from warpcli.enhance.looks import Look, Reading
from warpcli.ops import hdrnet
from warpcli.ops.bilateral import guides
from warpcli.ops.engine import CpuEngine
from warpcli.ops.jit.cpu import default_cpu

VIEW_SIDE = 256


@dataclass(frozen=True)
class Config:
    """The arguments of `nn.HDRNet`."""

    guide: guides.Kind = "curves"
    channel_multiplier: int = 1
    luma_bins: int = 8

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the tensors in that module's state."""
        unit, features = self.channel_multiplier * self.luma_bins, guides.FEATURES
        width = 8 * unit
        weights: dict[str, tuple[int, ...]] = {
            **{f"splat.{i}": (unit << i, unit << i - 1 if i else 3, 3, 3) for i in range(4)},
            **{f"{scope}.{i}": (width, width, 3, 3) for scope in ("local", "global_conv") for i in range(2)},
            **{f"global_fc.{i}": (a * width, b * width) for i, (a, b) in enumerate([(4, 16), (2, 4), (1, 2)])},
            "prediction": (12 * self.luma_bins, width, 1, 1),
        }
        guide: dict[str, tuple[int, ...]]
        if self.guide == "curves":
            guide = {"ccm": (3, 3), "ccm_bias": (3,), "mix": (3,), "mix_bias": (1,)}
            guide |= {"shifts": (3, features), "slopes": (3, features)}
        else:
            guide = {"hidden.weight": (features, 3, 1, 1), "out.weight": (1, features, 1, 1), "out.bias": (1,)}
            guide |= {f"norm.{name}": (features,) for name in ("weight", "bias", "running_mean", "running_var")}
        return {
            **{f"{layer}.weight": shape for layer, shape in weights.items()},
            **{f"{layer}.bias": shape[:1] for layer, shape in weights.items() if layer != "local.1"},
            **{f"guide.{name}": shape for name, shape in guide.items()},
        }


class Network:
    """A reading is the grid's mean over its cells, and what each cell adds to that."""

    view_side = VIEW_SIDE

    def __init__(self, config: Config, state: Mapping[str, np.ndarray]) -> None:
        self.config, self.state = config, {name: state[name].astype(np.float32) for name in config.shapes()}
        own = {name.removeprefix("guide."): value for name, value in self.state.items() if name.startswith("guide.")}
        self.guide = guides.LearntGuide.pack(config.guide, own)
        self._layers = {name: self._as_matrix(name) for name in hdrnet.LAYERS}
        self._packed = hdrnet.pack(self._layers)

    def _as_matrix(self, layer: str) -> np.ndarray:
        """Its rows follow a patch's (y, x, channel), and the last is the bias."""
        weight = self.state[f"{layer}.weight"]
        bias = self.state.get(f"{layer}.bias", np.zeros(len(weight), np.float32))
        return np.vstack([np.moveaxis(weight, (0, 1), (-1, -2)).reshape(-1, len(weight)), bias])

    @cached_property
    def resting(self) -> np.ndarray:
        """For waves of grey, from black to white."""
        wave = np.sin(np.linspace(0, 8 * np.pi, self.view_side, dtype=np.float32))
        return self.read(np.dstack([(1 + np.outer(wave, wave)) / 2] * 3)).overall

    def read(self, view: np.ndarray, opacity: np.ndarray | None = None) -> Reading:
        grid = self.grid(view)
        overall = grid.mean((2, 3), keepdims=True)
        return Reading(lambda: overall, grid - overall)

    def dimmed(self, overall: np.ndarray, share: float) -> np.ndarray:
        """It takes the guide to grow in step with the level, as a trained one roughly does."""
        bins = np.arange(self.config.luma_bins)
        maps = np.array([np.interp((bins + 0.5) / share - 0.5, bins, own) for own in overall[..., 0, 0]], np.float32)
        maps[3::4] *= share
        return maps[..., None, None]

    def look(self, reading: Reading) -> Look:
        return Look(reading.overall + reading.local, self.guide)

    def grid(self, view: np.ndarray) -> np.ndarray:
        """12,D,16,16."""
        if not (cpu := default_cpu()):
            return self.grid_in_numpy(view)
        bins = self.config.luma_bins
        return hdrnet.Predict(self.config.channel_multiplier * bins, bins)(CpuEngine(cpu, 1), view, self._packed)

    def grid_in_numpy(self, view: np.ndarray) -> np.ndarray:
        """For a machine with no compiler."""
        features = view
        for i in range(4):
            features = _relu(self._convolve(f"splat.{i}", features, stride=2))
        local = self._convolve("local.1", _relu(self._convolve("local.0", features)))
        for i in range(2):
            features = _relu(self._convolve(f"global_conv.{i}", features, stride=2))
        scene = self._dense("global_fc.0", features.ravel())
        scene = self._dense("global_fc.2", _relu(self._dense("global_fc.1", _relu(scene))))
        grid = self._dense("prediction", _relu(local + scene))
        return grid.transpose(2, 0, 1).copy().reshape(12, -1, *grid.shape[:2])

    def _dense(self, layer: str, values: np.ndarray) -> np.ndarray:
        return values @ self._layers[layer][:-1] + self._layers[layer][-1]

    def _convolve(self, layer: str, features: np.ndarray, stride: int = 1) -> np.ndarray:
        padding = (1, 1) if stride == 1 else (0, 1)
        padded = np.pad(features, (padding, padding, (0, 0)))
        patches = sliding_window_view(padded, (3, 3, features.shape[2]))[::stride, ::stride]
        height, width = patches.shape[:2]
        return self._dense(layer, patches.reshape(height * width, -1)).reshape(height, width, -1)


def _relu(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, 0)
