import ast

import pytest

from tests.helpers import ROOT

# Each may import only from those after it; and ops and io do not know each other.
LAYERS = ["cli", "jobs", "bench", "run", "clips", "enhance", "flow", "nn", "ops", "io"]


def imported_layers(source, package):
    """The second part of each name within warpcli that the source imports, in any way."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = package.split(".")[: len(package.split(".")) + 1 - node.level] if node.level else []
            names += [".".join(filter(None, [*start, node.module, alias.name])) for alias in node.names]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            names.append(ast.unparse(node.args[0]).lstrip("f").strip("'"))
    return {name.split(".")[1] for name in names if name.startswith("warpcli.")}


@pytest.mark.parametrize(
    "line",
    [
        "import warpcli.run",
        "import os, warpcli.run.job as job",
        "from warpcli import run",
        "from warpcli.run.job import Job",
        "from .. import run",
        "from ..run.job import Job",
        "importlib.import_module(f'warpcli.run.{name}')",
    ],
)
def test_every_kind_of_import_is_seen(line):
    assert imported_layers(line, "warpcli.ops") == {"run"}


def test_imports_point_one_way():
    for path in (ROOT / "warpcli").rglob("*.py"):
        parts = path.relative_to(ROOT).parts
        layer = parts[1].removesuffix(".py")
        above = LAYERS[: LAYERS.index(layer)] if layer in LAYERS else LAYERS  # the small modules serve them all
        forbidden = {*above, *(["io"] if layer == "ops" else [])} if layer != "__main__" else set()
        assert not imported_layers(path.read_text("utf-8"), ".".join(parts[:-1])) & forbidden, path
