"""The results as a bar chart."""

import io
from typing import Any

from matplotlib.figure import Figure

_COLOURS = {
    "warpcli": "#0072b2",
    "torch": "#d55e00",
    "torch.compile": "#e69f00",
    "cv2.remap": "#009e73",
    "plain copy": "#999999",
}


def draw(results: dict[str, Any], kind: str) -> bytes:
    """A panel for each case, since their times are far apart and a logarithmic bar would flatter the slow."""
    cases = results["cases"]
    figure = Figure(figsize=(7, 0.6 + 1.25 * len(cases)), layout="constrained")
    figure.suptitle(f"Milliseconds on {results['device_name']}; shorter is faster")
    for axes, case in zip(figure.subplots(len(cases), squeeze=False)[:, 0], cases, strict=True):
        times = {**case["seconds"], "plain copy": case["copy_s"]}
        bars = axes.barh(list(times), [1000 * s for s in times.values()], color=[_COLOURS[name] for name in times])
        axes.bar_label(bars, fmt=lambda ms: f"{ms:.3g}" if ms < 1000 else f"{ms:.0f}", padding=3)
        axes.set_title(f"{case['op']}, {'x'.join(map(str, case['shape']))} {case['dtype']}", loc="left", size="medium")
        axes.set(xticks=[], xmargin=0.12, frame_on=False)
        axes.tick_params(length=0)
        axes.invert_yaxis()
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=120)
    return file.getvalue()
