"""The choices that are made for Windows, macOS and containers. `make test-windows` and `make test-arm` run on two."""

import importlib.util
import ntpath
import shutil
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.helpers import ROOT, run_python, write_flows, write_frames
from warpcli import threads
from warpcli.errors import BuildError
from warpcli.io import paths
from warpcli.ops.jit import compiler
from warpcli.run import tuning

MINGW = r"C:\Program Files\mingw64\bin\g++.exe"


@pytest.fixture
def system(monkeypatch):
    """Has the compiler's module see another system, on which only the given programs exist."""

    def pretend(platform, programs, cxx=""):
        monkeypatch.setattr(compiler, "sys", SimpleNamespace(platform=platform))
        monkeypatch.setattr(compiler, "shutil", SimpleNamespace(which=programs.get))
        monkeypatch.setenv("CXX", cxx)

    return pretend


@pytest.mark.parametrize(
    ("cxx", "command"),
    [
        ("", (MINGW,)),
        (MINGW, (MINGW,)),
        (f'"{MINGW}" -g', (MINGW, "-g")),
        (r"g++ -IC:\include", (MINGW, "-IC:/include")),
        (r"C:\absent\g++.exe", None),
    ],
)
def test_windows_takes_mingw_by_any_spelling(system, cxx, command):
    system("win32", {"clang++": "clang++.exe", **dict.fromkeys(["g++", MINGW, MINGW.replace("\\", "/")], MINGW)}, cxx)
    assert compiler.find_compiler() == command


def test_a_cxx_that_is_no_command_is_named(system):
    system("linux", {}, '"g++')
    with pytest.raises(BuildError, match=r'CXX is "g\+\+, which is not a command'):
        compiler.find_compiler()


@pytest.mark.parametrize(
    ("has_tools", "programs", "found"),
    [
        (True, {"c++": "/usr/bin/c++"}, ("/usr/bin/c++",)),
        (False, {"c++": "/usr/bin/c++", "g++": "/usr/bin/g++"}, None),
        (False, {"c++": "/usr/bin/c++", "clang++": "/opt/conda/bin/clang++"}, ("/opt/conda/bin/clang++",)),
    ],
)
def test_a_macs_stub_is_no_compiler(system, monkeypatch, has_tools, programs, found):
    system("darwin", programs)
    monkeypatch.setattr(compiler, "_has_developer_tools", lambda: has_tools)
    assert compiler.find_compiler() == found


@pytest.mark.parametrize(
    ("platform", "has", "lacks", "suffix", "advice"),
    [
        ("linux", "-fPIC", "-static", ".so", "apt install"),
        ("darwin", "-arch", "-static", ".so", "xcode-select"),
        ("win32", "-static", "-fPIC", ".dll", "MinGW"),
    ],
)
def test_each_system_has_its_flags_and_its_advice(system, platform, has, lacks, suffix, advice):
    system(platform, {})
    assert has in compiler.library_flags() and lacks not in compiler.library_flags()
    assert compiler.library_suffix() == suffix and advice in compiler.install_advice()


def test_paths_on_windows(monkeypatch):
    monkeypatch.setattr(paths, "system", ntpath)
    assert [paths.split(path) for path in (r"out\a.png", r"C:\x/y/a.png", "D:a.png", "a.png")] == [
        ("out\\", "a.png"),
        (r"C:\x/y/", "a.png"),
        ("D:", "a.png"),
        ("", "a.png"),
    ]
    assert paths.ends_in_slash("out/") and paths.ends_in_slash("out\\") and not paths.ends_in_slash("out")
    assert paths.relative(r"C:\in\a", r"C:\out") == "../in/a" and paths.relative(r"D:\in", r"C:\out") == "D:/in"
    assert paths.shared_folder([r"C:\in\a\1.png", "C:/in/b/"]) == r"C:\in"
    assert paths.shared_folder([r"C:\in\1.png", r"D:\in\2.png"]) == r"C:\in"


def test_names_that_differ_only_in_case_clash_where_disks_ignore_it(refused, monkeypatch):
    monkeypatch.setattr(paths, "sys", SimpleNamespace(platform="darwin"))
    write_frames("in", [1], name="A.jpg")
    write_frames("in", [2], name="a.png")
    assert "is named for two outputs" in refused("shift", "in", "--by", "1,0", "--to", "png")


def test_only_linux_has_its_allocator_tuned(monkeypatch):
    monkeypatch.setattr(tuning, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(tuning, "ctypes", SimpleNamespace(CDLL=(opened := []).append))
    tuning.for_frames()
    assert not opened


@pytest.mark.parametrize(("text", "cores"), [("150000 100000\n", 2), ("max 100000\n", None), (None, None)])
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, text, cores):
    monkeypatch.setattr(threads, "_QUOTA", tmp_path / "cpu.max")
    if text:
        (tmp_path / "cpu.max").write_text(text)
    assert threads._quota.__wrapped__() == cores


def test_a_name_that_stdout_cannot_encode_is_spelt_out(cli):
    write_flows(".", [1], name="流.flo")
    assert r"\u6d41.flo" in run_python("-m", "warpcli", "flow", "info", "流.flo", PYTHONIOENCODING="cp1252")[0]


def test_the_small_install_has_all_but_torch_and_opencv():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = [line for line in (ROOT / "requirements-core.txt").read_text().splitlines() if not line.startswith("#")]
    assert listed == [line for line in needed if not line.startswith(("torch", "opencv"))]


@pytest.mark.parametrize(
    ("absent", "command", "words"),
    [("torch", "bench", "pip install torch"), ("cv2", "flow estimate in", "pip install opencv-python-headless")],
)
def test_a_package_that_was_left_out_is_named(cli, monkeypatch, absent, command, words):
    write_frames("in", [1, 2], (32, 32, 3))
    monkeypatch.setitem(sys.modules, absent, None)
    (line,) = cli(*command.split(), status=1).err.splitlines()
    assert words in line


def test_with_neither_torch_nor_a_compiler_the_cure_is_one_line(cli, monkeypatch, no_kernels):
    shutil.copy(ROOT / "samples" / "frame_a.png", "a.png")
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name, *rest: name != "torch" and find_spec(name, *rest))
    (line,) = cli("shift", "a.png", "--by", "1,0", status=1).err.splitlines()
    assert compiler.install_advice() in line and not Path("a_shifted.png").exists()
