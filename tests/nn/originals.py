"""What FlowNet2's warp, Paddle's bilateral slice and ShiftNet's shift compute, a pixel at a time and in float64.

These share nothing with warpcli's references. Images are N,C,H,W.
"""

import math
from functools import cache
from itertools import product

import numpy as np


def _neighbours(position, count):
    """The two samples around a position, each as its index, its weight and that weight's slope. The ends repeat."""
    below = math.floor(position)
    share = position - below
    return [(min(max(below + k, 0), count - 1), share if k else 1 - share, 2 * k - 1) for k in (0, 1)]


def flownet2(image, flow, grad):
    """A pixel whose source is outside [0, W) x [0, H) is zero, and so are its gradients."""
    out, d_image, d_flow = np.zeros(image.shape), np.zeros(image.shape), np.zeros(flow.shape)
    batch, _, height, width = image.shape
    for n, y, x in np.ndindex(batch, height, width):
        from_x, from_y = x + float(flow[n, 0, y, x]), y + float(flow[n, 1, y, x])
        if 0 <= from_x < width and 0 <= from_y < height:
            for (i, wy, dy), (j, wx, dx) in product(_neighbours(from_y, height), _neighbours(from_x, width)):
                out[n, :, y, x] += wy * wx * image[n, :, i, j]
                d_image[n, :, i, j] += wy * wx * grad[n, :, y, x]
                d_flow[n, :, y, x] += np.array([wy * dx, dy * wx]) * (grad[n, :, y, x] @ image[n, :, i, j])
    return {"out": out, "d_image": d_image, "d_flow": d_flow}


def paddle(image, guide, grid, grad):
    """A node is at its cell's centre, and holds a matrix by rows, each of which ends in an offset."""
    (batch, inputs, height, width), (bins, rows, columns) = image.shape, grid.shape[2:]
    out, d_image, d_guide, d_grid = (np.zeros(each.shape) for each in (grad, image, guide, grid))
    for n, y, x in np.ndindex(batch, height, width):
        colour, pull = np.append(image[n, :, y, x], np.float64(1)), grad[n, :, y, x]
        for (k, wz, dz), (i, wy, _), (j, wx, _) in product(
            _neighbours(float(guide[n, y, x]) * bins - 0.5, bins),
            _neighbours((y + 0.5) * rows / height - 0.5, rows),
            _neighbours((x + 0.5) * columns / width - 0.5, columns),
        ):
            matrix = grid[n, :, k, i, j].reshape(-1, inputs + 1)
            out[n, :, y, x] += wz * wy * wx * (matrix @ colour)
            d_image[n, :, y, x] += wz * wy * wx * (pull @ matrix[:, :inputs])
            d_guide[n, y, x] += bins * dz * wy * wx * (pull @ matrix @ colour)
            d_grid[n, :, k, i, j] += wz * wy * wx * np.outer(pull, colour).ravel()
    return {"out": out, "d_image": d_image, "d_guide": d_guide, "d_grid": d_grid}


def shiftnet(image, offsets):
    """Each channel moves by its x and y. What leaves is lost, and what is bared is zero."""
    out = np.zeros(image.shape)
    _, channels, height, width = image.shape
    for c, y, x in np.ndindex(channels, height, width):
        to_x, to_y = offsets[c] + (x, y)
        if 0 <= to_x < width and 0 <= to_y < height:
            out[:, c, to_y, to_x] = image[:, c, y, x]
    return {"out": out}


# case: its op, and the shapes of the inputs
CASES = {
    "warp_a": (flownet2, {"image": (2, 3, 13, 37), "flow": (2, 2, 13, 37), "grad": (2, 3, 13, 37)}),
    "warp_b": (flownet2, {"image": (1, 35, 9, 5), "flow": (1, 2, 9, 5), "grad": (1, 35, 9, 5)}),
    "slice_a": (
        paddle,
        {"image": (2, 3, 23, 31), "guide": (2, 23, 31), "grid": (2, 12, 8, 4, 5), "grad": (2, 3, 23, 31)},
    ),
    "slice_b": (
        paddle,
        {"image": (1, 2, 17, 12), "guide": (1, 17, 12), "grid": (1, 12, 3, 5, 2), "grad": (1, 4, 17, 12)},
    ),
    "shift_a": (shiftnet, {"image": (2, 9, 7, 11), "offsets": (9, 2)}),
}


@cache
def computed(case):
    """Random inputs, with what the loops make of them."""
    random, (op, shapes) = np.random.default_rng(0), CASES[case]

    def draw(name, shape):
        if name == "offsets":
            return random.integers(-3, 4, shape, np.int32)
        if name in ("image", "guide"):
            return random.random(shape, np.float32)
        return random.standard_normal(shape, np.float32) * (3 if name == "flow" else 1)

    inputs = {name: draw(name, shape) for name, shape in shapes.items()}
    return inputs | op(**inputs)


def recorded(data, case):
    """The inputs of a run of the original CUDA kernels, with what they gave."""
    with np.load(data / "original_outputs.npz") as saved:
        return {key.removeprefix(f"{case}_"): saved[key] for key in saved if key.startswith(case)}
