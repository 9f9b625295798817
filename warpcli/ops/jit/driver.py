"""The CUDA driver. Its errors become exceptions, and it is started only when a GPU is wanted."""

import contextlib
import ctypes
import sys
import threading
from collections.abc import Iterator
from ctypes import c_char_p, c_float, c_int, c_size_t, c_uint, c_void_p
from functools import cache
from typing import Any, NoReturn

from warpcli.errors import DeviceError, NoGpu
from warpcli.ops.jit.nvidia import LEAST_DRIVER, MAJORS, Functions, Out

# From cuda.h. Handles and addresses on the GPU are both `c_void_p` here, and so are plain integers in Python.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "cuInit": (c_uint,),
    "cuDriverGetVersion": (Out(c_int),),
    "cuGetErrorName": (c_int, Out(c_char_p)),
    "cuDeviceGetCount": (Out(c_int),),
    "cuDeviceGet": (Out(c_int), c_int),
    "cuDeviceGetName": (c_char_p, c_int, c_int),
    "cuDeviceGetAttribute": (Out(c_int), c_int, c_int),
    "cuDevicePrimaryCtxRetain": (Out(c_void_p), c_int),
    "cuCtxPushCurrent_v2": (c_void_p,),
    "cuCtxPopCurrent_v2": (c_void_p,),
    "cuModuleLoadData": (Out(c_void_p), c_char_p),
    "cuModuleGetFunction": (Out(c_void_p), c_void_p, c_char_p),
    "cuFuncSetAttribute": (c_void_p, c_int, c_int),
    "cuLaunchKernelEx": (c_void_p, c_void_p, c_void_p, c_void_p),
    "cuStreamCreate": (Out(c_void_p), c_uint),
    "cuStreamDestroy_v2": (c_void_p,),
    "cuStreamBeginCapture_v2": (c_void_p, c_int),
    "cuStreamEndCapture": (c_void_p, Out(c_void_p)),
    "cuEventCreate": (Out(c_void_p), c_uint),
    "cuEventDestroy_v2": (c_void_p,),
    "cuEventRecord": (c_void_p, c_void_p),
    "cuEventSynchronize": (c_void_p,),
    "cuEventElapsedTime": (Out(c_float), c_void_p, c_void_p),
    "cuGraphInstantiateWithFlags": (Out(c_void_p), c_void_p, ctypes.c_uint64),
    "cuGraphLaunch": (c_void_p, c_void_p),
    "cuGraphDestroy": (c_void_p,),
    "cuGraphExecDestroy": (c_void_p,),
    "cuMemPoolCreate": (Out(c_void_p), c_void_p),
    "cuMemPoolSetAttribute": (c_void_p, c_int, c_void_p),
    "cuMemAllocFromPoolAsync": (Out(c_void_p), c_size_t, c_void_p, c_void_p),
    "cuMemFreeAsync": (c_void_p, c_void_p),
    "cuMemAllocHost_v2": (Out(c_void_p), c_size_t),
    "cuMemFreeHost": (c_void_p,),
    "cuMemcpyHtoDAsync_v2": (c_void_p, c_void_p, c_size_t, c_void_p),
    "cuMemcpyDtoHAsync_v2": (c_void_p, c_void_p, c_size_t, c_void_p),
}
_CAPABILITY_MAJOR, _CAPABILITY_MINOR, _MOST_SHARED_BYTES = 75, 76, 97  # attributes of a device
_STUB_LIBRARY, _NO_DEVICE = 34, 100
# The statuses that a user can put right.
_CURES = {
    2: "its memory is full. Close other programs that use it, or use smaller frames",
    46: "another program has it to itself. Wait for that one",
    802: "its fabric manager is not running. Start nvidia-fabricmanager",
    803: "the driver has changed since this machine started. Restart it",
    804: "CUDA's compatibility package does not serve this card. Remove cuda-compat from the library path",
}

_current = threading.local()


def library_name() -> str:
    return "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


@cache
def _functions() -> Functions:
    try:
        return Functions(ctypes.CDLL(library_name()), _SIGNATURES, _fail)
    except OSError:
        cure = "macOS has none" if sys.platform == "darwin" else "install one if there is an NVIDIA card"
        raise NoGpu(f"no NVIDIA driver was found: {cure}") from None


def _fail(function: str, status: int) -> NoReturn:
    if status == _STUB_LIBRARY:
        raise NoGpu(f"{library_name()} is only the CUDA toolkit's stub: install a driver, or take stubs/ off the path")
    if status == _NO_DEVICE:
        raise NoGpu("the NVIDIA driver shows no GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES")
    name = f"error {status}"
    if function != "cuGetErrorName":
        with contextlib.suppress(DeviceError):
            name = _functions().cuGetErrorName(status).decode()
    raise DeviceError(f"the GPU refused {function} ({name}): {_CURES.get(status, 'check nvidia-smi')}")


def is_installed() -> bool:
    """Takes a few milliseconds, where starting the driver takes hundreds."""
    with contextlib.suppress(NoGpu):
        return bool(_functions())
    return False


def version() -> tuple[int, int]:
    """The newest CUDA that the driver runs, as in (12, 4). This does not start it."""
    major, rest = divmod(_functions().cuDriverGetVersion(), 1000)
    return major, rest // 10


def majors() -> list[int]:
    """The releases of CUDA whose libraries work with this driver, newest first."""
    return [major for major in MAJORS if major <= version()[0]]


def too_old_for(major: int) -> str:
    return "the NVIDIA driver runs only CUDA {}.{}: update it to {} or later".format(*version(), LEAST_DRIVER[major])


@cache
def api() -> Functions:
    """The driver's functions, once it has started."""
    _functions().cuInit(0)
    if not majors():
        raise DeviceError(too_old_for(MAJORS[-1]))
    return _functions()


def device_count() -> int:
    return api().cuDeviceGetCount()


def device_name(ordinal: int) -> str:
    name = ctypes.create_string_buffer(256)
    api().cuDeviceGetName(name, len(name), api().cuDeviceGet(ordinal))
    return name.value.decode(errors="replace")


def architecture(ordinal: int) -> int:
    """The compute capability, as in sm_90."""
    return 10 * _attribute(ordinal, _CAPABILITY_MAJOR) + _attribute(ordinal, _CAPABILITY_MINOR)


def most_shared_bytes(ordinal: int) -> int:
    """The shared memory that one block may ask for."""
    return _attribute(ordinal, _MOST_SHARED_BYTES)


def _attribute(ordinal: int, attribute: int) -> int:
    return api().cuDeviceGetAttribute(attribute, api().cuDeviceGet(ordinal))


@cache
def primary_context(ordinal: int) -> int:
    """The context that torch and every other user of the CUDA runtime shares."""
    return api().cuDevicePrimaryCtxRetain(api().cuDeviceGet(ordinal))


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
    api().cuCtxPushCurrent_v2(primary_context(ordinal))
    _current.ordinal = ordinal
    try:
        yield
    finally:
        _current.ordinal = outer
        api().cuCtxPopCurrent_v2(None)
