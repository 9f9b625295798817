"""What every command that makes frames shares: its options, and the way from them to a summary."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from warpcli.cli import summary
from warpcli.errors import DeviceError
from warpcli.ops.engine import gpu_ordinal
from warpcli.pipeline import timings
from warpcli.pipeline.frame import Step
from warpcli.pipeline.plan import check_outputs, plan_frame
from warpcli.pipeline.run import run


def _check_device(device: str) -> str:
    try:
        if device != "auto":
            gpu_ordinal(device)
    except ValueError:
        raise typer.BadParameter(f"{device!r} is not one of auto, cpu, cuda or cuda:N") from None
    return device


def _check_timings(name: str | None) -> str | None:
    if name not in (None, "-") and Path(str(name)).suffix.lower() not in timings.SUFFIXES:
        raise typer.BadParameter(f"{name!r} must end in .json or .csv, or be - to print the JSON")
    return name


@dataclasses.dataclass(frozen=True)
class JobOptions:
    output: Annotated[Path | None, typer.Option("-o", "--output", help="Where to write.")] = None
    overwrite: Annotated[bool, typer.Option("-y", "--overwrite", help="Replace outputs that exist.")] = False
    device: Annotated[str, typer.Option(callback=_check_device, help="auto, cpu, cuda or cuda:N.")] = "auto"
    timings: Annotated[
        str | None, typer.Option(callback=_check_timings, help="Write the timings to a .json or .csv; - prints them.")
    ] = None
    quiet: Annotated[bool, typer.Option("-q", "--quiet", help="Print only warnings and errors.")] = False


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer each dataclass parameter of `command` as its fields, so that commands can share options."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in parameters if dataclasses.is_dataclass(p.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def wrapper(**values: Any) -> None:
        gathered = {name: group(**{key: values.pop(key) for key in fields[name]}) for name, group in groups.items()}
        command(**values, **gathered)

    flat = [inner for p in parameters for inner in (fields[p.name].values() if p.name in groups else [p])]
    wrapper.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in flat}
    return wrapper


def run_job(
    command: str,
    tag: str,
    step: Step,
    inputs: dict[str, Path | None],
    outputs: dict[str, Path | None],
    options: JobOptions,
) -> None:
    task = plan_frame({role: path for role, path in inputs.items() if path}, {"output": options.output, **outputs}, tag)
    timings_file = [Path(options.timings)] if options.timings and options.timings != "-" else []
    check_outputs([*task.outputs.values(), *timings_file], list(task.inputs.values()), options.overwrite)
    try:
        report = run(command, step, task, options.device)
    except DeviceError as error:
        if options.device.startswith("cuda"):
            raise DeviceError(f"--device {options.device}: {error}, or use --device cpu") from None
        raise
    for path in timings_file:
        report.save(path)
    if options.timings == "-":
        print(report.as_json(), end="")
    summary.show(report, options.quiet)
