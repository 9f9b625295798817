"""What a run reports, and the timings file (see docs/formats.md)."""

import csv
import io
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from warpcli.errors import describe
from warpcli.io.files import write_file
from warpcli.run.job import Job, Outcome
from warpcli.stopwatch import STAGES

VERSION = 1
SUFFIXES = (".json", ".csv")


@dataclass
class Report:
    job: Job
    wall_s: float = 0.0
    outcomes: list[Outcome] = field(default_factory=list)
    on_the_way: list[Outcome] = field(default_factory=list)  # of the frames that only led to an output
    skipped: dict[int, dict[str, Any]] = field(default_factory=dict)  # the scores of those that an earlier run finished
    notes: list[str] = field(default_factory=list)

    @property
    def done(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if not outcome.error]

    @property
    def failures(self) -> list[str]:
        def message(n: int, error: Exception) -> str:
            return (
                f"{self.job.source.slot(n)}: {describe(error)}" if isinstance(error, MemoryError) else describe(error)
            )

        return [message(outcome.n, outcome.error) for outcome in self.outcomes if outcome.error]

    @property
    def device(self) -> str:
        return ",".join(sorted({outcome.device for outcome in self.outcomes})) or "none"

    @property
    def backend(self) -> str:
        """A cluster's machines may have several."""
        return ",".join(sorted({outcome.backend for outcome in self.outcomes})) or "none"

    @property
    def fps(self) -> float:
        return len(self.done) / self.wall_s

    @property
    def stages_s(self) -> dict[str, float]:
        """Summed over the frames, so with several at a time the total exceeds the wall time."""
        outcomes = [*self.on_the_way, *self.outcomes]
        return {stage: sum(outcome.seconds[stage] for outcome in outcomes) for stage in STAGES}

    @property
    def frame_scores(self) -> dict[int, dict[str, Any]]:
        """By index, with those that an earlier run finished."""
        return self.skipped | {outcome.n: outcome.scores for outcome in self.done}

    @property
    def scores(self) -> dict[str, float | None]:
        """The mean of each over the frames that have it."""
        rows, means = self.frame_scores.values(), {}
        for name in dict.fromkeys(name for row in rows for name in row):
            values = [value for row in rows if isinstance(value := row.get(name), int | float)]
            means[name] = sum(values) / len(values) if values else None
        return means

    def _row(self, outcome: Outcome) -> dict[str, Any]:
        job, n = self.job, outcome.n
        names = {"source": job.source.origin(n).path, "output": job.sinks[0].path(n) if job.sinks else None}
        return {**names, **{f"{stage}_s": round(outcome.seconds[stage], 6) for stage in STAGES}, **outcome.scores}

    def as_json(self) -> str:
        document = {
            "version": VERSION,
            "command": self.job.command,
            "device": self.device,
            "backend": self.backend,
            "frames": len(self.done),
            "wall_s": round(self.wall_s, 6),
            "fps": round(self.fps, 3),
            "stages_s": {stage: round(seconds, 6) for stage, seconds in self.stages_s.items()},
            **self.scores,
            "per_frame": [self._row(outcome) for outcome in self.done],
        }
        return json.dumps(document, indent=2) + "\n"

    def as_csv(self) -> str:
        text = io.StringIO()
        writer = csv.DictWriter(text, ["source", "output", *(f"{stage}_s" for stage in STAGES), *self.scores])
        writer.writeheader()
        writer.writerows({name: _inert(cell) for name, cell in self._row(outcome).items()} for outcome in self.done)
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
