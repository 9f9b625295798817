"""Building and caching, each in fresh processes with a cache of their own."""

import os
import signal
import time

import pytest

from tests.helpers import run_python, start_python
from warpcli.ops.jit.cpu import find_compiler

WARP = """
import sys, numpy as np
from warpcli import ops
out = ops.flow_warp(np.float32([[10, 20, 30, 40]]), np.full((1, 4, 2), (0.5, 0), np.float32), device=sys.argv[1])
print(out.tolist(), "torch" in sys.modules)
"""
RIGHT = "[[15.0, 25.0, 35.0, 40.0]] False\n"


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def binaries(cache):
    return [path for path in cache.rglob("*") if path.is_file()]


def test_eight_processes_on_a_cold_cache(tmp_path, device):
    processes = [start_python("-c", WARP, device, WARPCLI_CACHE_DIR=tmp_path) for _ in range(8)]
    assert [process.communicate() for process in processes] == [(RIGHT, "")] * 8
    assert {path.suffix for path in binaries(tmp_path)} == {".cubin" if device == "cuda" else ".so"}


def test_a_warm_cache_compiles_nothing(tmp_path):
    counting = script(tmp_path / "c++", f'echo >> {tmp_path}/calls; exec {find_compiler()[0]} "$@"')
    for _ in range(2):
        assert run_python("-c", WARP, "cpu", WARPCLI_CACHE_DIR=tmp_path / "cache", CXX=counting)[0] == RIGHT
    assert (tmp_path / "calls").read_text() == "\n"


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:5000], lambda data: data[:999] + bytes(len(data) - 999)]
)
def test_a_damaged_entry_is_rebuilt(tmp_path, device, damage):
    run_python("-c", WARP, device, WARPCLI_CACHE_DIR=tmp_path)
    (entry,) = binaries(tmp_path)
    sound = entry.read_bytes()
    entry.write_bytes(damage(sound))
    assert run_python("-c", WARP, device, WARPCLI_CACHE_DIR=tmp_path) == (RIGHT, "")
    assert sound in [path.read_bytes() for path in binaries(tmp_path)]


def test_a_killed_build_breaks_nothing(tmp_path):
    started = tmp_path / "started"
    stalling = script(
        tmp_path / "c++", f'[ -e {started} ] || {{ touch {started}; sleep 60; }}; exec {find_compiler()[0]} "$@"'
    )
    environment = {"WARPCLI_CACHE_DIR": tmp_path / "cache", "CXX": stalling, "TMPDIR": tmp_path}
    process = start_python("-c", WARP, "cpu", **environment)
    while not started.exists() and process.poll() is None:
        time.sleep(0.02)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert run_python("-c", WARP, "cpu", **environment) == (RIGHT, "")


def test_a_home_that_cannot_be_written(tmp_path, device):
    (tmp_path / "home").touch()  # a file, which stops root too
    assert run_python("-c", WARP, device, HOME=tmp_path / "home", WARPCLI_CACHE_DIR="", XDG_CACHE_HOME="") == (
        RIGHT,
        "",
    )


def test_a_failed_build_shows_the_compilers_message(tmp_path):
    broken = script(tmp_path / "c++", "echo 'cc1plus: no such luck' >&2; exit 1")
    _, err = run_python("-c", WARP, "cpu", status=1, WARPCLI_CACHE_DIR=tmp_path / "cache", CXX=broken)
    assert "BuildError" in err and "cc1plus: no such luck" in err


def test_without_a_compiler_the_reference_runs_after_one_warning(tmp_path):
    out, err = run_python("-W", "always::RuntimeWarning", "-c", 2 * WARP, "cpu", PATH=tmp_path, CXX="")
    assert out == 2 * RIGHT.replace("False", "True")
    assert err.count("running the slow torch reference") == 1


def test_threads_work_in_a_forked_child():
    program = """
import os, numpy as np
from warpcli import ops
image, flow = np.ones((600, 600, 3), np.float32), np.zeros((600, 600, 2), np.float32)
ops.flow_warp(image, flow)
if os.fork() == 0:
    os._exit(int(ops.flow_warp(image, flow).min()))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run_python("-c", program)[0] == "1\n"
