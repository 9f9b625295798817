"""Times whole commands, start-up included, beside the bare codecs on the same files."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from warpcli import io
from warpcli.bench import footage
from warpcli.errors import WarpcliError
from warpcli.threads import usable_cores

_ROUNDS = 2


class WholeJob(NamedTuple):
    command: str
    suffix: str
    size: tuple[int, int]
    frames_per_core: int

    @property
    def name(self) -> str:
        kind = {".png": "PNG", ".jpg": "JPEG", ".mp4": "H.264"}[self.suffix]
        return "{} {} {}x{}".format(self.command, kind, *self.size)


JOBS = (
    WholeJob("warp", ".png", (1920, 1080), 30),
    WholeJob("warp", ".png", (854, 480), 150),
    WholeJob("warp", ".jpg", (1920, 1080), 60),
    WholeJob("enhance", ".jpg", (4000, 3000), 12),
    WholeJob("warp", ".mp4", (1920, 1080), 60),
    WholeJob("enhance", ".mp4", (1920, 1080), 60),
    WholeJob("enhance", ".mp4", (3840, 2160), 18),
)


def measure(job: WholeJob, device: str, length: float, scenery: footage.Scenery) -> dict[str, Any]:
    """The two take turns, and each keeps its best time. So the first round may compile kernels and fill caches."""
    cores = usable_cores()
    count = max(2, round(job.frames_per_core * cores * length))
    with tempfile.TemporaryDirectory(prefix="warpcli-") as name:
        inputs, output = _write_inputs(job, count, Path(name), scenery), Path(name, "out")
        made = output / "out.mp4" if job.suffix == ".mp4" else output
        commands = {
            "codecs": ["warpcli.bench.recoding", inputs[0], made, cores],
            "warpcli": ["warpcli", job.command, *inputs, "-o", made, "--device", device, "--quiet"],
        }
        rounds = [{who: _seconds(command, output) for who, command in commands.items()} for _ in range(_ROUNDS)]
    return {"job": job.name, "frames": count, "seconds": {who: min(one[who] for one in rounds) for who in commands}}


def _write_inputs(job: WholeJob, count: int, folder: Path, scenery: footage.Scenery = footage.drawn) -> list[Path]:
    """The command's arguments: its source and, for a warp, its flows."""
    has_flows = job.command == "warp"
    if job.suffix == ".mp4":
        footage.write_video(source := folder / "in.mp4", count, job.size, scenery)
        io.write_flow(flows := folder / "one.flo", footage.flow(*job.size, 0))
    else:
        footage.write_folder(source := folder / "in", count, job.size, job.suffix, has_flows, scenery)
        flows = source
    return [source, flows] if has_flows else [source]


def _seconds(module: list[Any], output: Path) -> float:
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    start = time.perf_counter()
    run = subprocess.run(
        [sys.executable, "-m", *map(str, module)], stderr=subprocess.PIPE, errors="replace", check=False
    )
    if run.returncode:
        raise WarpcliError(run.stderr.strip().removeprefix("error: ") or f"a job ended with status {run.returncode}")
    return time.perf_counter() - start
