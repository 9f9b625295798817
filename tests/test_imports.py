import ast

from tests.helpers import ROOT

# Each may import only from those after it; and ops and io do not know each other.
LAYERS = ["cli", "bench", "run", "clips", "enhance", "flow", "nn", "ops", "io"]


def test_imports_point_one_way():
    for place, layer in enumerate(LAYERS):
        forbidden = {*LAYERS[:place], *(["io"] if layer == "ops" else [])}
        for path in (ROOT / "warpcli" / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("warpcli"):
                    used = {f"{node.module}.{name.name}".split(".")[1] for name in node.names}
                    assert not used & forbidden, f"{path}:{node.lineno}"
