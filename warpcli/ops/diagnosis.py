"""What this machine offers the kernels, and whether they give right answers on it."""

import importlib.metadata
import platform
import subprocess
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from warpcli import __version__
from warpcli.errors import DeviceError, WarpcliError
from warpcli.ops.engine import INSTALL_COMPILER, CpuEngine, Engine, ReferenceEngine, open_engine
from warpcli.ops.jit import cache, cpu, driver, nvrtc
from warpcli.ops.warp import Warp


def diagnose() -> dict[str, Any]:
    advice = []
    compiler, backends = cpu.find_compiler(), cpu.supported_backends()
    engines: dict[tuple[str, str], Callable[[], Engine]] = {}
    if compiler:
        engines |= {("cpu", backend): partial(CpuEngine, cpu.Cpu(backend, compiler), 1) for backend in backends}
    else:
        advice.append(f"For fast CPU kernels, {INSTALL_COMPILER}.")
    if torch_version := _installed("torch"):
        engines["cpu", "reference"] = ReferenceEngine
    else:
        advice.append("For warpcli.nn and the reference, pip install torch.")

    cuda: dict[str, Any] = {"driver": None, "nvrtc": nvrtc.version(), "devices": []}
    try:
        cuda["devices"] = [
            {"device": f"cuda:{i}", "name": driver.device_name(i), "architecture": f"sm_{driver.architecture(i)}"}
            for i in range(driver.device_count())
        ]
        version = driver.call("cuDriverGetVersion")
        cuda["driver"] = f"{version // 1000}.{version % 1000 // 10}"
    except DeviceError as error:
        advice.append(f"No GPU can be used: {error}.")
    if cuda["nvrtc"]:
        engines |= {(gpu["device"], "cuda"): partial(open_engine, gpu["device"], 1) for gpu in cuda["devices"]}
    elif cuda["devices"]:
        advice.append(f"For GPU kernels, {driver.INSTALL_CUDA}.")

    writable = cache.writable()
    if not writable:
        advice.append("Kernels are rebuilt on every run: set WARPCLI_CACHE_DIR to a folder that can be written.")
    return {
        "warpcli": __version__,
        "python": platform.python_version(),
        "torch": torch_version,
        "cpu": {
            "machine": platform.machine(),
            "cores": cpu.usable_cores(),
            "vector_instructions": [backend for backend in backends if backend != "portable"],
            "compiler": compiler and _compiler_version(compiler),
        },
        "cuda": cuda,
        "cache": {"path": str(cache.directory()), "writable": writable},
        "self_tests": [_self_test(*names, make) for names, make in engines.items()],
        "advice": advice,
    }


def _installed(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _compiler_version(command: tuple[str, ...]) -> str:
    try:
        lines = subprocess.run([*command, "--version"], capture_output=True, check=False).stdout.splitlines()
    except OSError:
        lines = []
    return lines[0].decode(errors="replace") if lines else command[0]


def _self_test(device: str, backend: str, make_engine: Callable[[], Engine]) -> dict[str, Any]:
    """Builds and runs a real kernel: a move by (1.5, 1) must give the mean of two neighbours."""
    image = np.random.default_rng(0).integers(0, 128, (32, 64, 3), np.uint8) * np.uint8(2)
    expected = image[1:, 1:-1] // 2 + image[1:, 2:] // 2
    try:
        out = Warp()(make_engine(), image, np.full((32, 64, 2), (1.5, 1), np.float32))
        error = None if np.array_equal(out[:-1, :-2], expected) and not out[-1].any() else "the result is wrong"
    except (WarpcliError, OSError, ImportError) as failure:
        error = str(failure)
    return {"device": device, "backend": backend, "passed": error is None, "error": error}
