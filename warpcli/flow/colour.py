"""Pictures of flows and of their errors."""

import numpy as np

from warpcli.flow.arrays import Array, namespace
from warpcli.flow.geometry import known, lengths
from warpcli.flow.metrics import distances
from warpcli.strips import strips

# Middlebury's wheel: from each corner of the RGB cube to the next, in this many hues.
_CORNERS = np.array([(1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 1, 1), (0, 0, 1), (1, 0, 1), (1, 0, 0)])
_RUNS = (15, 6, 4, 11, 13, 6)
_WHEEL = np.array(
    [
        255 * a + 255 * i // run * (b - a)
        for a, b, run in zip(_CORNERS, _CORNERS[1:], _RUNS, strict=False)
        for i in range(run)
    ],
    np.float32,
)
_RIM = 1 + 1e-6  # a GPU divides by multiplying, which may put the longest vector just beyond its own length
_BEYOND_RADIUS = 0.75
_ARROWS_ALONG = 32
_GOLDEN = 0.381966  # of a turn
_ERROR_OCTAVES = (-4, 6)  # 1/16 to 64 pixels


def wheel(flow: Array, radius: float) -> Array:
    """The hue is the direction, and the saturation is full at a length of `radius`. Unknown vectors are black."""
    if namespace(flow) is not np:
        return _wheel(flow, radius)
    pixels = np.empty((*flow.shape[:2], 3), np.uint8)
    for rows in strips(flow):
        pixels[rows] = _wheel(flow[rows], radius)
    return pixels


def _wheel(flow: Array, radius: float) -> Array:
    xp = namespace(flow)
    present, flow = known(flow)[..., None], xp.nan_to_num(flow)
    position = xp.arctan2(flow[..., 1], flow[..., 0]) / (2 * np.pi) % 1 * (len(_WHEEL) - 1)
    lower = xp.floor(position).clip(max=len(_WHEEL) - 2)
    index = xp.asarray(lower, dtype=xp.int64, device=flow.device)
    hue = _look_up(_WHEEL, index) + (position - lower)[..., None] * _look_up(np.diff(_WHEEL, axis=0), index)
    with np.errstate(over="ignore", invalid="ignore"):
        reach = (lengths(flow) / max(radius, 1e-30))[..., None]
        colours = xp.where(reach <= _RIM, 255 - reach * (255 - hue), hue * _BEYOND_RADIUS)
    # This rounds down as the original does, but not 254.9999.
    return xp.asarray(colours + 1e-3, dtype=xp.uint8, device=flow.device) * present


def _look_up(table: np.ndarray, index: Array) -> Array:
    if (xp := namespace(index)) is np:
        return table.take(index, 0)  # which is several times as fast as indexing
    return xp.asarray(table, device=index.device)[index]


def draw_arrows(picture: np.ndarray, flow: np.ndarray, radius: float) -> None:
    """An arrow as long as the space between them stands for `radius`."""
    import cv2

    spacing = max(max(flow.shape[:2]) // _ARROWS_ALONG, 12)
    starts = np.mgrid[spacing // 2 : flow.shape[0] : spacing, spacing // 2 : flow.shape[1] : spacing].reshape(2, -1).T
    for y, x in starts:
        length = float(lengths(flow[y, x]))
        if length > radius / spacing:  # neither unknown nor under a pixel on the page
            end = (x, y) + flow[y, x] * spacing / max(radius, length)
            points = (16 * int(x), 16 * int(y)), (round(16 * end[0]), round(16 * end[1]))
            cv2.arrowedLine(picture, *points, (0, 0, 0), 1, cv2.LINE_AA, shift=4, tipLength=0.3)


def draw_legend(picture: np.ndarray, radius: float) -> None:
    """The wheel and the length at its rim, in the lower right corner."""
    import cv2

    side = max(min(picture.shape[:2]) // 5, 56)
    vectors = np.dstack(np.meshgrid(*[np.linspace(-1.1, 1.1, side, dtype=np.float32)] * 2))
    legend = np.full((side + side // 4, side, 3), 255, np.uint8)
    legend[:side] = np.where(lengths(vectors)[..., None] <= 1, wheel(vectors, 1), 255)
    label = f"{radius:.3g} px" if radius < 1000 else f"{radius:.0f} px"
    font, size = cv2.FONT_HERSHEY_SIMPLEX, side / 170
    left = (side - cv2.getTextSize(label, font, size, 1)[0][0]) // 2
    cv2.putText(legend, label, (left, side + side // 6), font, size, (0, 0, 0), 1, cv2.LINE_AA)
    picture[-len(legend) :, -side:] = legend[-picture.shape[0] :, -picture.shape[1] :]


def error_map(estimate: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Endpoint errors in viridis, on one logarithmic scale for every picture. Pixels that have none are black."""
    import cv2

    viridis = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_VIRIDIS).reshape(256, 3)[:, ::-1]
    pixels = np.empty((*truth.shape[:2], 3), np.uint8)
    for rows in strips(truth):
        errors = distances(estimate[rows], truth[rows])
        with np.errstate(divide="ignore"):
            levels = np.interp(np.log2(np.nan_to_num(errors)), _ERROR_OCTAVES, (0, 255)).astype(np.uint8)
        pixels[rows] = viridis.take(levels, 0) * ~np.isnan(errors)[..., None]
    return pixels


def label_colours(labels: np.ndarray) -> np.ndarray:
    """H,W,3 of uint8. Labels that differ by 1 lie far apart on the wheel."""
    hues = np.nan_to_num(labels.astype(np.float64), posinf=0, neginf=0) * _GOLDEN % 1 * len(_WHEEL)
    return _WHEEL.astype(np.uint8).take(hues.astype(int), axis=0, mode="wrap")
