"""The way from a command's arguments to its summary."""

import contextlib
import ctypes
import dataclasses
import gc
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import typer

from warpcli.cli import summary, terminal
from warpcli.cli.options import ReadOptions
from warpcli.errors import DeviceError
from warpcli.io import sequences
from warpcli.io.sequences import Kind, Listing
from warpcli.pipeline.frame import Step
from warpcli.pipeline.outputs import Output, direct
from warpcli.pipeline.plan import Plan
from warpcli.pipeline.resume import holds_records
from warpcli.pipeline.run import Run
from warpcli.pipeline.timings import Report


def finder(source: str, outputs: dict[str, Output], options: ReadOptions) -> Callable[[str, Kind], Listing]:
    """Lists a command's inputs, passing over the outputs that an earlier run left inside their tree."""
    options.settings()  # bad usage is reported before a bad file
    # A large plan is millions of objects, none of them garbage, and collections would double its time.
    gc.disable()
    names = [output.name or output.default(source) for output in outputs.values()]
    names = [str(Path(name).parent) if sequences.PATTERN.search(Path(name).name) else name for name in names]
    skip = {os.path.realpath(name) for name in names} if names and holds_records(names[0]) else set()
    return partial(sequences.find, recursive=options.recursive, max_pixels=options.max_pixels, skip=skip)


def check_job(plan: Plan, step: Step, outputs: dict[str, Output], options: ReadOptions) -> None:
    """Refuses now whatever `run_job` would refuse after a long survey."""
    trial = dataclasses.replace(plan, tasks=[task._replace(outputs={}) for task in plan.tasks], notes=[])
    Run(trial, step, {role: direct(trial, role, output) for role, output in outputs.items()}, options.settings())


def survey(plan: Plan, step: Step, options: ReadOptions) -> list[dict[str, Any]]:
    """Each frame's metrics, from a pass that writes nothing. It covers every shard, so that all find the same."""
    run = Run(plan, step, {}, dataclasses.replace(options.settings(), shard=(0, 1), report_files=()))
    _watch(run, options.quiet)
    return [frame.metrics for frame in run.report.done]


def _keep_freed_memory() -> None:
    """glibc hands each frame's buffers back to the system, and faulting them in again takes a sixth of a job."""
    trim_threshold, top_pad, mmap_threshold = -1, -2, -3
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for setting, nbytes in ((trim_threshold, 256 << 20), (top_pad, 64 << 20), (mmap_threshold, 32 << 20)):
            mallopt(setting, nbytes)


def _watch(run: Run, quiet: bool) -> None:
    _keep_freed_memory()
    gc.freeze()
    gc.enable()
    with terminal.progress(len(run.tasks), "frames", quiet) as advance, contextlib.closing(run.records()) as records:
        for _ in records:
            advance()


def run_job(
    plan: Plan,
    step: Step,
    outputs: dict[str, Output],
    options: ReadOptions,
    show: Callable[[Report], None] | None = None,
) -> None:
    """`show` prints a command's own results."""
    settings = options.settings()
    places = {role: direct(plan, role, output) for role, output in outputs.items()}
    run = Run(plan, step, places, settings)
    for note in plan.notes:
        terminal.warn(note)
    try:
        _watch(run, options.quiet)
    except DeviceError as error:
        if run.job.device.startswith("cuda"):
            raise DeviceError(f"--device {run.job.device}: {error}, or use --device cpu") from None
        raise
    except KeyboardInterrupt:
        if any(place.folder for place in places.values()):
            terminal.say("stopped:", "every output that was written is whole. Add --resume to finish the rest")
        raise

    for path in settings.report_files:
        run.report.save(Path(path))
    if options.timings == "-":
        print(run.report.as_json(), end="")
    if show:
        show(run.report)
    summary.show(run.report, [place.name for place in places.values()], not plan.single, options.quiet)
    if len(run.report.done) < len(run.report.frames):
        raise typer.Exit(1)
