import json

from warpcli.ops.jit.compiler import install_advice
from warpcli.ops.jit.cpu import supported_backends


def test_every_backend_is_tested(cli, device):
    findings = json.loads(cli("doctor", "--json").out)
    passed = {test["backend"] for test in findings["self_tests"] if test["passed"]}
    assert passed >= {*supported_backends(), "reference", "cuda" if device == "cuda" else "portable"}


def test_a_missing_compiler_gets_advice(cli, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert install_advice() in " ".join(cli("doctor").out.split())


def test_a_broken_compiler_fails(cli, monkeypatch):
    monkeypatch.setenv("CXX", "false")
    assert "FAILED" in cli("doctor", status=1).out


def test_two_opencvs_are_found_and_the_users_own_is_kept(cli, tmp_path, monkeypatch):
    assert "overwritten" not in cli("doctor", "--json").out
    (record := tmp_path / "opencv_contrib_python-4.11.0.86.dist-info").mkdir()
    (record / "METADATA").write_text("Name: opencv-contrib-python\nVersion: 4.11.0.86\n")
    monkeypatch.syspath_prepend(tmp_path)
    (advice,) = (line for line in json.loads(cli("doctor", "--json").out)["advice"] if "cv2" in line)
    assert advice.endswith(
        "pip uninstall -y opencv-contrib-python opencv-python-headless && pip install opencv-contrib-python==4.11.0.86"
    )
