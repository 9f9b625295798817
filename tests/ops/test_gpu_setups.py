"""Drivers, cards and libraries as people have them. The driver and NVRTC are small libraries that the tests build."""

import ctypes
import json
import locale
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import SAMPLES
from warpcli.ops import nvjpeg
from warpcli.ops.jit import cuda, driver, nvidia, nvrtc
from warpcli.ops.jit.cpu import find_compiler
from warpcli.ops.jit.kernel import Kernel
from warpcli.run import auto

DRIVER = """
extern "C" {
int version, card, init_status, context_status;
int cuInit(unsigned) { return init_status; }
int cuDriverGetVersion(int* out) { return *out = version, 0; }
int cuGetErrorName(int, const char** out) { return *out = "CUDA_ERROR_OF_SOME_KIND", 0; }
int cuDeviceGetCount(int* out) { return *out = 1, 0; }
int cuDeviceGet(int* out, int ordinal) { return *out = ordinal, 0; }
int cuDeviceGetName(char* out, int, int) { return __builtin_strcpy(out, "Test Card"), 0; }
int cuDeviceGetAttribute(int* out, int what, int) {
  return *out = what == 75 ? card / 10 : what == 76 ? card % 10 : card << 10, 0;
}
int cuDevicePrimaryCtxRetain(void**, int) { return context_status; }
int cuCtxPushCurrent_v2(void*) { return 0; }
}
"""
NVRTC = """
extern "C" {
int nvrtcVersion(int* major, int* minor) { return *major = MAJOR, *minor = 4, 0; }
int nvrtcGetNumSupportedArchs(int* out) { return *out = 3, 0; }
int nvrtcGetSupportedArchs(int* out) { return out[0] = MAJOR == 12 ? 61 : 75, out[1] = 86, out[2] = 90, 0; }
}
"""
WARP = ("warp", SAMPLES / "frame_b.png", SAMPLES / "flow_ab.flo", "-q")


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    def build(source, *flags):
        path = tmp_path_factory.mktemp("cuda") / "library.so"
        command = [*find_compiler(), "-shared", "-fPIC", *flags, "-x", "c++", "-", "-o", path]
        subprocess.run(command, input=source.encode(), check=True)
        return path

    return {"driver": build(DRIVER), **{major: build(NVRTC, f"-DMAJOR={major}") for major in nvidia.MAJORS}}


@pytest.fixture
def machine(libraries, monkeypatch):
    caches = (driver._functions, driver.api, driver.primary_context, nvrtc._load, cuda.find_gpu)

    def set_up(version=13000, card=90, compilers=(13,), init_status=0, context_status=2):
        fake = ctypes.CDLL(str(libraries["driver"]))
        values = {"version": version, "card": card, "init_status": init_status, "context_status": context_status}
        for name, value in values.items():
            ctypes.c_int.in_dll(fake, name).value = value
        monkeypatch.setattr(driver, "library_name", lambda: str(libraries["driver"]))
        monkeypatch.setattr(
            nvidia, "places", lambda name, major: [libraries[major]] * (name == "nvrtc" and major in compilers)
        )
        monkeypatch.setattr(auto._Work, "is_faster_on_a_gpu", lambda *_: True)
        for cache in caches:
            cache.cache_clear()

    yield set_up
    for cache in caches:
        cache.cache_clear()


@pytest.mark.parametrize(
    ("version", "card", "compilers", "chosen", "target"),
    [
        (13000, 90, (12, 13), 13, "sm_90"),
        (13000, 86, (12,), 12, "sm_86"),
        (12020, 86, (12, 13), 12, "sm_86"),
        (13000, 61, (12, 13), 12, "sm_61"),
        (14000, 120, (13,), 13, "compute_90"),
    ],
)
def test_the_compiler_suits_the_driver_and_the_card(machine, version, card, compilers, chosen, target):
    machine(version, card, compilers)
    gpu = cuda.find_gpu(0)
    assert (gpu.compiler.major, gpu.target, gpu.most_shared_bytes) == (chosen, target, card << 10)


@pytest.mark.parametrize(
    ("setup", "cause", "cure"),
    [
        ({"version": 11080}, "runs only CUDA 11.8", "update it to 525 or later"),
        (
            {"version": 12040},
            "NVRTC is 13.4, but the NVIDIA driver runs only CUDA 12.4",
            "580 or later, or install the cuda12",
        ),
        ({"card": 52, "compilers": (12,)}, "Test Card (sm_52) is too old", "sm_60 (Pascal) or later"),
        ({"card": 70}, "NVRTC 13.4 no longer builds for this sm_70", "'.[cuda12]'"),
        ({"compilers": ()}, "NVRTC is not installed", "'.[cuda]'"),
        ({"compilers": (), "version": 12080}, "NVRTC is not installed", "'.[cuda12]'"),
        ({"compilers": (), "card": 61}, "NVRTC is not installed", "'.[cuda12]'"),
        ({"init_status": 803}, "the driver has changed", "Restart"),
        ({"init_status": 999}, "CUDA_ERROR_OF_SOME_KIND", "nvidia-smi"),
        ({"context_status": 2}, "its memory is full", "Close other programs"),
    ],
)
def test_each_lack_gives_one_line_with_its_cure_and_auto_takes_the_cpu(cli, machine, setup, cause, cure):
    machine(**setup)
    (error,) = cli(*WARP, "--device", "cuda", status=1).err.splitlines()
    assert not list(Path().iterdir())
    run = cli(*WARP, "--timings", "-")
    (warning,) = run.err.splitlines()
    assert json.loads(run.out)["device"] == "cpu" and warning.startswith("warning: the CPU is used")
    doctor = cli("doctor", "--json", status=int("context_status" in setup)).out
    assert all(cause in said and cure in said for said in (error, warning, doctor))


@pytest.mark.parametrize(("version", "card", "asked"), [(13000, 75, [13]), (13000, 70, []), (12080, 90, [])])
def test_nvjpeg_is_taken_only_from_cuda_13(machine, monkeypatch, version, card, asked):
    machine(version, card)
    majors = []
    monkeypatch.setattr(nvidia, "load", lambda _, major: majors.append(major))
    assert nvjpeg.library.__wrapped__() is None and majors == asked


@pytest.mark.parametrize(("status", "cause"), [(34, "stub"), (100, "CUDA_VISIBLE_DEVICES")])
def test_auto_says_nothing_where_there_is_no_gpu(cli, machine, status, cause):
    machine(init_status=status)
    assert cause in cli(*WARP, "--device", "cuda", status=1).err
    assert not cli(*WARP).err


@pytest.mark.parametrize(
    ("system", "name", "major", "file"),
    [
        ("linux", "nvrtc", 12, "nvidia/cuda_nvrtc/lib/libnvrtc.so.12"),
        ("linux", "nvrtc", 13, "nvidia/cu13/lib/libnvrtc.so.13"),
        ("linux", "nvjpeg", 13, "nvidia/cu13/lib/libnvjpeg.so.13"),
        ("win32", "nvrtc", 12, "torch/lib/nvrtc64_120_0.dll"),
        ("win32", "nvrtc", 13, "nvidia/cu13/bin/x86_64/nvrtc64_130_0.dll"),
        ("win32", "nvjpeg", 13, "nvidia/cu13/bin/x86_64/nvjpeg64_13.dll"),
    ],
)
def test_a_library_is_found_where_its_wheel_puts_it(tmp_path, monkeypatch, system, name, major, file):
    (path := tmp_path / file).parent.mkdir(parents=True)
    path.touch()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", system)
        patch.setattr(sys, "path", [str(tmp_path)])
        found, driver_name = list(nvidia.places(name, major)), driver.library_name()
    assert (found[0], found[-1]) == (path, Path(path.name))
    assert driver_name == {"linux": "libcuda.so.1", "win32": "nvcuda.dll"}[system]


def test_a_build_leaves_the_locale_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setenv("WARPCLI_CACHE_DIR", str(tmp_path))
    compiler, before = next(nvrtc.installed(), None) or pytest.skip("NVRTC is not installed"), locale.getencoding()
    compiler.build(Kernel.of("dis/rest.h", BLOCK_X=32, BLOCK_Y=4), "sm_75")
    assert locale.getencoding() == before
