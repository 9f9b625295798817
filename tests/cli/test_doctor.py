import json

from warpcli.ops.jit.cpu import supported_backends


def test_every_backend_is_tested(cli, device):
    findings = json.loads(cli("doctor", "--json").out)
    passed = {test["backend"] for test in findings["self_tests"] if test["passed"]}
    assert passed >= {*supported_backends(), "reference", "cuda" if device == "cuda" else "portable"}


def test_a_missing_compiler_gets_advice(cli, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert "install g++" in " ".join(cli("doctor").out.split())


def test_a_broken_compiler_fails(cli, monkeypatch):
    monkeypatch.setenv("CXX", "false")
    assert "FAILED" in cli("doctor", status=1).out
