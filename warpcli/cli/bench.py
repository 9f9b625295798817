"""`warpcli bench`."""

import contextlib
import importlib.util
import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer

from warpcli import __version__
from warpcli.cli import terminal
from warpcli.cli.bench_jobs import time_jobs
from warpcli.cli.options import AsJson, Device, Overwrite, Quiet
from warpcli.cli.parsing import check_finite, torch_device
from warpcli.errors import DeviceError, FileError
from warpcli.io.files import write_file
from warpcli.run.disk import Disk

Op = Literal["all", "warp", "slice", "shift", "splat", "correlation"]
_JOBS = "Whole jobs"


def command(
    op: Annotated[Op, typer.Option(help="What to time. The splat averages, and the correlation has radius 4.")] = "all",
    size: Annotated[
        str | None,
        typer.Option(metavar="WxH", help="1920x1080 by default; 56x56 for the shift, 256x112 for correlation."),
    ] = None,
    dtype: Annotated[
        Literal["uint8", "uint16", "float16", "bfloat16", "float32", "float64"],
        typer.Option(help="The images' data type."),
    ] = "float32",
    channels_last: Annotated[bool, typer.Option("--channels-last", help="Interleave the channels.")] = False,
    compiled: Annotated[bool, typer.Option("--compile", help="Also time torch.compile, which takes a while.")] = False,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw a chart: .png, .svg or .pdf.")] = None,
    jobs: Annotated[
        bool,
        typer.Option("--jobs", help="Time whole commands instead, beside their bare codecs.", rich_help_panel=_JOBS),
    ] = False,
    only: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Only the jobs whose names hold this, as in JPEG.", rich_help_panel=_JOBS),
    ] = None,
    length: Annotated[
        float | None,
        typer.Option(
            min=0.001,
            max=100,
            callback=check_finite,
            metavar="X",
            help="Make the jobs X times as long.",
            rich_help_panel=_JOBS,
        ),
    ] = None,
    photos: Annotated[
        str | None,
        typer.Option(
            metavar="FOLDER", help="Make the frames from these photos, not from drawings.", rich_help_panel=_JOBS
        ),
    ] = None,
    as_json: AsJson = False,
    device: Device = "auto",
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Time each op, forward and backward, beside torch, OpenCV and a plain copy of the same bytes.

    With --jobs, time warp and enhance on PNGs, JPEGs and video, beside only decoding and encoding the same files.

    Example: warpcli bench --op warp --dtype uint8 --plot bench.png
    """
    if jobs:
        if (op, size, dtype, channels_last, compiled, plot) != ("all", None, "float32", False, False, None):
            raise typer.BadParameter("--op, --size, --dtype, --channels-last, --compile and --plot are not for --jobs")
        time_jobs(only or "", length or 1, photos, device, as_json, quiet)
        return
    if only or length or photos:
        raise typer.BadParameter("--only, --length and --photos need --jobs")
    sides = re.fullmatch(r"([1-9][0-9]{0,4})x([1-9][0-9]{0,4})", size.lower()) if size else None
    if size and not sides:
        raise typer.BadParameter(f"{size!r} is not a width and a height, as in 1280x720", param_hint="--size")
    offered = [name for name in get_args(Op)[1:] if name != "correlation" or "float" in dtype]
    if op not in ("all", *offered):
        raise typer.BadParameter(f"correlation takes floats, not {dtype}", param_hint="--dtype")
    if plot:
        _check_plot(plot, overwrite)

    import torch

    from warpcli.bench import measure
    from warpcli.bench.cases import usual_cases
    from warpcli.nn import bridge

    on = torch_device(device)
    ops = offered if op == "all" else [op]
    cases = usual_cases(ops, on, (int(sides[1]), int(sides[2])) if sides else None, dtype, channels_last)
    backend, rows = bridge.kernels_for(torch.empty(0, device=on)).backend, []
    with (
        torch.cuda.device(on) if on.type == "cuda" else contextlib.nullcontext(),
        terminal.progress(len(cases), "cases", quiet) as advance,
    ):
        rate = measure.copy_rate(on)
        for case in cases:
            advance(0, case.name)
            try:
                found = measure.measure(case, on, compiled)
            except torch.OutOfMemoryError:
                raise DeviceError(
                    f"{case.name} does not fit on {on} beside torch's version. Give a smaller --size"
                ) from None
            rows.append(
                {"op": case.name, "shape": case.shape, "dtype": dtype, **found, "copy_s": found["bytes"] / rate}
            )
            advance(1, case.name)

    name = torch.cuda.get_device_name(on) if on.type == "cuda" else f"{torch.get_num_threads()} CPU threads ({backend})"
    results = {"version": 1, "warpcli": __version__, "torch": torch.__version__, "device": str(on), "device_name": name}
    results |= {"backend": backend, "copy_bytes_per_s": rate, "cases": rows}
    if as_json:
        print(json.dumps(results, indent=2))
    else:
        print(f"{name}, torch {torch.__version__}; a copy moves {rate / 1e9:,.0f} GB/s. Times are in ms.")
        _show(rows)
        print("warpcli bench --jobs times whole commands beside their codecs.")
    if plot:
        from warpcli.bench.plot import draw

        write_file(plot, draw(results, plot.suffix[1:].lower()))


def _check_plot(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise typer.BadParameter(f"{str(path)!r} must end in .png, .svg or .pdf", param_hint="--plot")
    if not importlib.util.find_spec("matplotlib"):
        raise FileError(path, "a chart needs matplotlib: pip install '.[plot]' in warpcli's folder")
    Disk().prepare([str(path)], lambda _: overwrite)


def _show(rows: list[dict[str, Any]]) -> None:
    peers = dict.fromkeys(name for row in rows for name in list(row["seconds"])[1:])

    def cells(row: dict[str, Any]) -> dict[str, str]:
        times = row["seconds"]
        ours, places = times["warpcli"], 1 if min(r["seconds"]["warpcli"] for r in rows) > 1e-3 else 3
        return {
            "op": row["op"],
            "N,C,H,W": "x".join(map(str, row["shape"])),
            "warpcli": f"{1000 * ours:.{places}f}",
            "of copy": f"{row['copy_s'] / ours:.0%}",
            **{
                name: f"{1000 * times[name]:.{places}f} ({times[name] / ours:.1f}x)" if name in times else ""
                for name in peers
            },
        }

    terminal.table([cells(row) for row in rows])
