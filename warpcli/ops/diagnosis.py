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
from warpcli.ops import nvjpeg
from warpcli.ops.engine import CpuEngine, Engine, ReferenceEngine, open_engine
from warpcli.ops.jit import cache, cpu, driver, nvidia, nvrtc
from warpcli.ops.jit.compiler import find_compiler, install_advice
from warpcli.ops.jit.cuda import find_gpu
from warpcli.ops.warp import Warp
from warpcli.threads import usable_cores

# These all install the same `cv2` files, and any one of them serves. The fullest comes first.
_OPENCVS = ("opencv-contrib-python", "opencv-python", "opencv-contrib-python-headless", "opencv-python-headless")


def diagnose() -> dict[str, Any]:
    advice: list[str] = []
    compiler, backends = find_compiler(), cpu.supported_backends()
    engines: dict[tuple[str, str], Callable[[], Engine]] = {}
    if compiler:
        engines |= {("cpu", backend): partial(CpuEngine, cpu.Cpu(backend, compiler), 1) for backend in backends}
    else:
        advice.append(f"For fast CPU kernels, {install_advice()}.")
    if torch_version := _installed("torch"):
        engines["cpu", "reference"] = ReferenceEngine
    else:
        advice.append("For warpcli.nn and the reference, pip install torch.")

    cuda, gpus = _find_gpus(advice)
    engines |= {(device, "cuda"): partial(open_engine, device, 1) for device in gpus}

    opencvs = {name: version for name in _OPENCVS if (version := _installed(name))}
    if len(opencvs) > 1:
        advice.append(_one_opencv(opencvs))
    elif not _opencv_loads():
        cure = "--force-reinstall --no-deps {}=={}".format(*opencvs.copy().popitem()) if opencvs else _OPENCVS[-1]
        advice.append(f"OpenCV cannot be imported, and flow estimation needs it: pip install {cure}")

    writable = cache.writable()
    if not writable:
        advice.append("Kernels are rebuilt on every run: set WARPCLI_CACHE_DIR to a folder that can be written.")
    return {
        "warpcli": __version__,
        "python": platform.python_version(),
        "torch": torch_version,
        "opencv": opencvs,
        "cpu": {
            "machine": platform.machine(),
            "cores": usable_cores(),
            "vector_instructions": [backend for backend in backends if backend != "portable"],
            "compiler": compiler and _compiler_version(compiler),
        },
        "cuda": cuda,
        "cache": {"path": str(cache.directory()), "writable": writable},
        "self_tests": [_self_test(*names, make) for names, make in engines.items()],
        "advice": advice,
    }


def _find_gpus(advice: list[str]) -> tuple[dict[str, Any], list[str]]:
    """What there is of CUDA, and the devices that kernels can be built for. It adds to `advice` for the others."""
    cuda: dict[str, Any] = {"driver": None, "nvrtc": None, "nvjpeg": False, "devices": []}
    usable = []
    try:
        cuda["driver"] = "{}.{}".format(*driver.version())
        for ordinal in range(driver.device_count()):
            device, architecture = f"cuda:{ordinal}", f"sm_{driver.architecture(ordinal)}"
            cuda["devices"].append(
                {"device": device, "name": driver.device_name(ordinal), "architecture": architecture}
            )
            try:
                cuda["nvrtc"] = find_gpu(ordinal).compiler.version
                usable.append(device)
            except DeviceError as error:
                advice.append(f"{device} cannot be used, since {error}.")
    except DeviceError as error:
        advice.append(f"No GPU can be used, since {error}.")
    cuda["nvrtc"] = cuda["nvrtc"] or next((compiler.version for compiler in nvrtc.installed()), None)
    if usable:
        cuda["nvjpeg"] = bool(nvjpeg.library())
        if not cuda["nvjpeg"]:
            advice.append(
                f"JPEGs on the GPU need driver 580, a card from sm_75 on, and nvJPEG: {nvidia.install_advice(13)}."
            )
    return cuda, usable


def _opencv_loads() -> bool:
    """Removing one of two OpenCV packages leaves the other on record, but without its files."""
    try:
        return hasattr(importlib.import_module("cv2"), "remap")
    except (ImportError, AttributeError):
        return False


def _one_opencv(installed: dict[str, str]) -> str:
    """All must be removed first, since removing any one of them removes the files that they share."""
    name, version = next(iter(installed.items()))
    return (
        f"{' and '.join(installed)} have overwritten each other's cv2 files. To keep {name}, run: "
        f"pip uninstall -y {' '.join(installed)} && pip install {name}=={version}"
    )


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
