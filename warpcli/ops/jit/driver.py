"""The CUDA driver, through cuda-bindings: errors become exceptions, and nothing is imported until needed."""

import contextlib
import ctypes
import threading
from collections.abc import Iterator
from functools import cache
from typing import Any

from warpcli.errors import DeviceError

INSTALL_CUDA = "install the cuda extra (pip install '.[cuda]' in warpcli's folder)"

_current = threading.local()


def is_installed() -> bool:
    """Takes a few milliseconds, where starting the driver takes hundreds."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


@cache
def api() -> Any:
    """The initialised `cuda.bindings.driver` module."""
    try:
        from cuda.bindings import driver
    except ImportError:
        raise DeviceError(f"cuda-bindings is not installed: {INSTALL_CUDA}") from None
    try:
        (status,) = driver.cuInit(0)
    except (RuntimeError, OSError):
        raise DeviceError("no NVIDIA driver was found: install one") from None
    if status:
        raise DeviceError(f"the NVIDIA driver found no usable GPU ({status.name}): check nvidia-smi")
    return driver


def call(function: str, *args: Any) -> Any:
    """Calls the driver and returns what follows its status."""
    status, *results = getattr(api(), function)(*args)
    if status:
        raise DeviceError(f"the GPU refused {function}: {status.name}")
    return results[0] if len(results) == 1 else results


def device_count() -> int:
    return call("cuDeviceGetCount")


def device_name(ordinal: int) -> str:
    return call("cuDeviceGetName", 128, call("cuDeviceGet", ordinal)).split(b"\0")[0].decode()


def architecture(ordinal: int) -> int:
    """The compute capability, as in sm_90."""
    names, device = api().CUdevice_attribute, call("cuDeviceGet", ordinal)
    major = call("cuDeviceGetAttribute", names.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
    minor = call("cuDeviceGetAttribute", names.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
    return 10 * major + minor


@cache
def primary_context(ordinal: int) -> Any:
    """The context that torch and every other user of the CUDA runtime shares."""
    return call("cuDevicePrimaryCtxRetain", call("cuDeviceGet", ordinal))


def is_current(ordinal: int) -> bool:
    """Whether this thread is within `on_device`."""
    return getattr(_current, "ordinal", None) == ordinal


@contextlib.contextmanager
def on_device(ordinal: int) -> Iterator[None]:
    """Makes a device current in this thread, and then puts back the caller's. Inside itself it costs nothing."""
    outer = getattr(_current, "ordinal", None)
    if outer == ordinal:
        yield
        return
    call("cuCtxPushCurrent", primary_context(ordinal))
    _current.ordinal = ordinal
    try:
        yield
    finally:
        _current.ordinal = outer
        call("cuCtxPopCurrent")
