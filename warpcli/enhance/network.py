"""HDRNet's small network in NumPy: importing torch would take far longer than enhancing a photo."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from warpcli.io.images.picture import white, with_depth
from warpcli.ops.bilateral import guides
from warpcli.ops.resize import nearest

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
    def __init__(self, config: Config, state: Mapping[str, np.ndarray]) -> None:
        self.config, self.state = config, {name: state[name].astype(np.float32) for name in config.shapes()}
        own = {name.removeprefix("guide."): value for name, value in self.state.items() if name.startswith("guide.")}
        self.guide = guides.LearntGuide.pack(config.guide, own)
        # Every layer is a product with a matrix whose rows follow a patch's (y, x, channel).
        self._matrices = {
            name.removesuffix(".weight"): np.moveaxis(value, (0, 1), (-1, -2)).reshape(-1, len(value)).copy()
            for name, value in self.state.items()
            if name.endswith(".weight") and not name.startswith("guide.")
        }

    @staticmethod
    def view(colours: np.ndarray) -> np.ndarray:
        """What the network sees of an H,W,3 picture. A smoother filter changes what the authors' models predict."""
        small = colours if colours.shape[:2] == (VIEW_SIDE, VIEW_SIDE) else nearest(colours, VIEW_SIDE, VIEW_SIDE)
        if small.dtype.kind == "u":
            return np.divide(small, white(small.dtype), dtype=np.float32)
        return np.nan_to_num(with_depth(small, np.float32), posinf=1, neginf=0)

    def grid(self, view: np.ndarray) -> np.ndarray:
        """12,D,16,16."""
        features = view
        for i in range(4):
            features = _relu(self._convolve(f"splat.{i}", features, stride=2))
        local = self._convolve("local.1", _relu(self._convolve("local.0", features)))
        for i in range(2):
            features = _relu(self._convolve(f"global_conv.{i}", features, stride=2))
        scene = self._dense("global_fc.0", features.ravel())
        scene = self._dense("global_fc.2", _relu(self._dense("global_fc.1", _relu(scene))))
        grid = self._dense("prediction", _relu(local + scene).reshape(-1, len(scene)))
        return np.ascontiguousarray(grid.T).reshape(12, -1, *local.shape[:2])

    def _dense(self, layer: str, values: np.ndarray) -> np.ndarray:
        out = values @ self._matrices[layer]
        out += self.state.get(f"{layer}.bias", 0)
        return out

    def _convolve(self, layer: str, features: np.ndarray, stride: int = 1) -> np.ndarray:
        (side, _, channels), before = features.shape, int(stride == 1)
        padded = np.zeros((before + side + 1, before + side + 1, channels), np.float32)
        padded[before:-1, before:-1] = features
        # Each row of a patch is copied as one item: NumPy is slow over short runs of numbers.
        (down, across, _), side = padded.strides, side // stride
        patches = np.ndarray((3, side, side), f"V{3 * across}", padded, 0, (down, stride * down, stride * across))
        rows = np.empty((side, side, 3), patches.dtype)
        for row in range(3):
            rows[..., row] = patches[row]
        return self._dense(layer, rows.view(np.float32).reshape(side * side, -1)).reshape(side, side, -1)


def _relu(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, 0, out=values)
