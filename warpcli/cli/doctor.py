"""`warpcli doctor`."""

import json
from typing import Any

import typer

from warpcli.cli import terminal
from warpcli.cli.options import AsJson
from warpcli.ops.diagnosis import diagnose


def command(as_json: AsJson = False) -> None:
    """Show what warpcli finds on this machine, test each backend, and say what is missing.

    Example: warpcli doctor --json
    """
    findings = diagnose()
    if as_json:
        print(json.dumps(findings, indent=2))
    else:
        _show(findings)
    if not all(test["passed"] for test in findings["self_tests"]):
        raise typer.Exit(1)


def _show(findings: dict[str, Any]) -> None:
    from rich.table import Table
    from rich.text import Text

    cpu, cuda, cache = findings["cpu"], findings["cuda"], findings["cache"]
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")

    def row(label: str, text: str | None, style: str = "") -> None:
        table.add_row(label, Text(terminal.printable(text), style) if text else Text("not found", "yellow"))

    row("warpcli", f"{findings['warpcli']} on Python {findings['python']}")
    row("torch", findings["torch"])
    row("OpenCV", ", ".join(f"{name} {version}" for name, version in findings["opencv"].items()) or "not from pip")
    row("CPU", f"{cpu['machine']}, {cpu['cores']} cores")
    row("vectors", ", ".join(cpu["vector_instructions"]) or "none that the kernels use")
    row("compiler", cpu["compiler"])
    row("driver", cuda["driver"] and f"CUDA {cuda['driver']}")
    row("NVRTC", cuda["nvrtc"])
    for gpu in cuda["devices"]:
        row(gpu["device"], f"{gpu['name']} ({gpu['architecture']})")
    row("cache", cache["path"] + ("" if cache["writable"] else " (not writable)"))
    for test in findings["self_tests"]:
        verdict, style = ("passed", "green") if test["passed"] else (f"FAILED: {test['error']}", "red")
        row("self-test", f"{test['device']} ({test['backend']}) {verdict}", style)
    for advice in findings["advice"]:
        row("advice", advice, "yellow")
    terminal.console(stderr=False).print(table)
