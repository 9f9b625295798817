"""Turns the text of an option into its value, or into a usage error."""

import math
import re
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from warpcli.errors import DeviceError
from warpcli.io import images
from warpcli.io.files import PIPE
from warpcli.io.video import exact_rate
from warpcli.ops.checks import MAX_SIDE
from warpcli.ops.engine import gpu_ordinal
from warpcli.run import report

if TYPE_CHECKING:
    import torch


def check_device(device: str) -> str:
    try:
        if device != "auto":
            gpu_ordinal(device)
    except ValueError:
        raise typer.BadParameter(f"{device!r} is not one of auto, cpu, cuda or cuda:N") from None
    return device


def check_timings(name: str | None) -> str | None:
    if name not in (None, PIPE) and Path(str(name)).suffix.lower() not in report.SUFFIXES:
        raise typer.BadParameter(f"{name!r} must end in .json or .csv, or be - to print the JSON")
    return name


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not found or int(found[1]) >= int(found[2]):
        raise typer.BadParameter(f"{text!r} is not I/N with I from 0 to N-1, as in 0/4", param_hint="--shard")
    return int(found[1]), int(found[2])


def parse_offset(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([-+]?[0-9]{1,99})\s*,\s*([-+]?[0-9]{1,99})\s*", text)
    if not found:
        raise typer.BadParameter(f"{text!r} is not two whole numbers, as in -3,0", param_hint="--by")
    dx, dy = (max(-MAX_SIDE, min(int(number), MAX_SIDE)) for number in found.groups())
    return dx, dy


def parse_span(text: str) -> tuple[int, int | None]:
    found = re.fullmatch(r"\s*([0-9]{1,30})\s*(?:(-)\s*([0-9]{1,30})?\s*)?", text)
    if not found or (found[3] and int(found[3]) < int(found[1])):
        raise typer.BadParameter(
            f"{text!r} is not A-B, A- or A, with A at most B, as in 100-200", param_hint="--frames"
        )
    return int(found[1]), int(found[3]) if found[3] else None if found[2] else int(found[1])


def parse_fraction(text: str) -> Fraction:
    """Gives 0 for text that is not a number."""
    try:
        return Fraction(text) if re.fullmatch(r"[0-9./]{1,20}", text) else Fraction(0)
    except (ValueError, ZeroDivisionError):
        return Fraction(0)


def parse_rate(text: str) -> Fraction:
    if not 0.001 <= (rate := parse_fraction(text)) <= 100_000:
        raise typer.BadParameter(f"{text!r} is not a frame rate, such as 25, 29.97 or 30000/1001", param_hint="--fps")
    return exact_rate(rate)


def parse_scale(text: str) -> float | tuple[float, float]:
    try:
        factors = [float(factor) for factor in text.split(",")]
    except ValueError:
        factors = []
    if len(factors) not in (1, 2) or not all(map(math.isfinite, factors)):
        raise typer.BadParameter(f"{text!r} is not a finite number, or two, as in 1920,1080", param_hint="--scale")
    return factors[0] if factors[0] == factors[-1] else (factors[0], factors[1])


def parse_suffix(text: str | None) -> str | None:
    if text is None:
        return None
    if (suffix := f".{text.lower().removeprefix('.')}") not in images.SUFFIXES:
        raise typer.BadParameter(f"{text!r} is not one of {' '.join(images.SUFFIXES)}. A video is named with -o")
    return suffix


def check_finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter(f"{value} is not a finite number")
    return value


def torch_device(device: str) -> "torch.device":
    """For the commands that run on torch."""
    import torch

    ordinal = (0 if torch.cuda.is_available() else None) if device == "auto" else gpu_ordinal(device)
    if ordinal is not None and ordinal >= (count := torch.cuda.device_count()):
        raise DeviceError(
            f"--device {device}: torch {torch.__version__} sees {count} GPUs. Use --device cpu, or a CUDA torch"
        )
    return torch.device("cpu") if ordinal is None else torch.device("cuda", ordinal)
