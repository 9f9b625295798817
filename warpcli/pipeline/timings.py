"""What a run reports, and the timings file (see docs/formats.md)."""

import csv
import io
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from warpcli.io.files import write_file
from warpcli.pipeline.frame import Task
from warpcli.stopwatch import STAGES

VERSION = 1
SUFFIXES = (".json", ".csv")


@dataclass
class FrameRecord:
    task: Task
    seconds: dict[str, float]
    device: str = ""
    backend: str = ""
    moved_bytes: int = 0
    metrics: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    video_frames: dict[str, Any] = field(default_factory=dict)  # by role, until they are encoded

    def as_row(self) -> dict[str, Any]:
        names = {"source": self.task.inputs["source"].path, "output": self.task.outputs.get("output")}
        return {**names, **{f"{stage}_s": round(self.seconds[stage], 6) for stage in STAGES}, **self.metrics}


@dataclass
class Report:
    command: str
    wall_s: float = 0.0
    frames: list[FrameRecord] = field(default_factory=list)
    skipped: list[dict[str, Any]] = field(default_factory=list)  # the metrics of those that an earlier run finished
    notes: list[str] = field(default_factory=list)

    @property
    def done(self) -> list[FrameRecord]:
        return [frame for frame in self.frames if not frame.error]

    @property
    def device(self) -> str:
        return ",".join(sorted({frame.device for frame in self.frames})) or "none"

    @property
    def backend(self) -> str:
        """A cluster's machines may have several."""
        return ",".join(sorted({frame.backend for frame in self.frames})) or "none"

    @property
    def fps(self) -> float:
        return len(self.done) / self.wall_s

    @property
    def stages_s(self) -> dict[str, float]:
        """Summed over the frames, so with several at a time the total exceeds the wall time."""
        return {stage: sum(frame.seconds[stage] for frame in self.frames) for stage in STAGES}

    @property
    def metrics(self) -> dict[str, float | None]:
        """The mean of each over the frames that have it."""
        rows, means = [*self.skipped, *(frame.metrics for frame in self.done)], {}
        for name in dict.fromkeys(name for row in rows for name in row):
            values = [value for row in rows if isinstance(value := row.get(name), int | float)]
            means[name] = sum(values) / len(values) if values else None
        return means

    def as_json(self) -> str:
        document = {
            "version": VERSION,
            "command": self.command,
            "device": self.device,
            "backend": self.backend,
            "frames": len(self.done),
            "wall_s": round(self.wall_s, 6),
            "fps": round(self.fps, 3),
            "stages_s": {stage: round(seconds, 6) for stage, seconds in self.stages_s.items()},
            **self.metrics,
            "per_frame": [frame.as_row() for frame in self.done],
        }
        return json.dumps(document, indent=2) + "\n"

    def as_csv(self) -> str:
        text = io.StringIO()
        writer = csv.DictWriter(text, ["source", "output", *(f"{stage}_s" for stage in STAGES), *self.metrics])
        writer.writeheader()
        writer.writerows({name: _inert(cell) for name, cell in frame.as_row().items()} for frame in self.done)
        return text.getvalue()

    def save(self, path: Path) -> None:
        text = self.as_csv() if path.suffix.lower() == ".csv" else self.as_json()
        write_file(path, text.encode(errors="surrogateescape"))


def holds_timings(path: str) -> bool:
    try:
        with Path(path).open("rb") as file:
            return bool(re.match(rb'source,output,|{\s*"version": \d+,\s*"command"', file.read(64)))
    except OSError:
        return False


def _inert(cell: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula. With ./ in front it names the same file."""
    return f"./{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
