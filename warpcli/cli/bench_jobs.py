"""`warpcli bench --jobs`."""

import json
from functools import partial
from typing import Any

import typer

from warpcli import __version__
from warpcli.cli import terminal
from warpcli.cli.summary import counted
from warpcli.io import sequences
from warpcli.io.files import MAX_PIXELS
from warpcli.io.kinds import FRAMES
from warpcli.threads import usable_cores


def time_jobs(only: str, length: float, photos: str | None, device: str, as_json: bool, quiet: bool) -> None:
    from warpcli.bench import footage, whole_jobs

    jobs, rows = [job for job in whole_jobs.JOBS if only.lower() in job.name.lower()], []
    if not jobs:
        names = "; ".join(job.name for job in whole_jobs.JOBS)
        raise typer.BadParameter(f"{only!r} is in no job's name. They are: {names}", param_hint="--only")
    scenery: footage.Scenery = footage.drawn
    if photos:
        listing = sequences.find(photos, FRAMES, recursive=False, max_pixels=MAX_PIXELS)
        scenery = partial(footage.mosaic, [slot.path for slot in listing.files])
    with terminal.progress(len(jobs), "jobs", quiet) as advance:
        for job in jobs:
            advance(0, job.name)
            rows.append(whole_jobs.measure(job, device, length, scenery))
            advance(1, job.name)
    if as_json:
        results = {"version": 1, "warpcli": __version__, "device": device, "cores": usable_cores(), "jobs": rows}
        print(json.dumps(results, indent=2))
    else:
        print(f"{counted(usable_cores(), 'core')}, --device {device}. Times are in seconds, start-up included.")
        terminal.table([_cells(row) for row in rows])


def _cells(row: dict[str, Any]) -> dict[str, str]:
    ours, codecs = row["seconds"]["warpcli"], row["seconds"]["codecs"]
    return {
        "job": row["job"],
        "frames": f"{row['frames']:,}",
        "warpcli": f"{ours:.2f}",
        "frames/s": f"{row['frames'] / ours:.1f}",
        "codecs alone": f"{codecs:.2f}",
        "of their speed": f"{codecs / ours:.0%}",
    }
