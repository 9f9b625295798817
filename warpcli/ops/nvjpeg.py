"""JPEG on a GPU, by NVIDIA's nvJPEG. It sees only the pixels: metadata and the check for damage are the caller's."""

import ctypes
from ctypes import byref, c_size_t, c_void_p
from typing import Any

import numpy as np

from warpcli.errors import DeviceError
from warpcli.once import once
from warpcli.ops.jit import driver
from warpcli.ops.jit.array import GpuArray
from warpcli.ops.jit.stream import Stream, own

# From nvjpeg.h.
_DEFAULT_BACKEND = 0  # on an H100 it is faster than the hardware decoder
_INTERPOLATE_CHROMA = 1 << 5  # as libjpeg does
_GREY, _INTERLEAVED_RGB = 2, 5
_SAMPLING_444, _SAMPLING_GREY = 0, 6
_BEYOND_IT = (2, 3, 4, 9, 10)  # the statuses that blame the picture, not the card
# Each time that a buffer must grow, every thread waits for the whole card.
_PADDING_BYTES = 1 << 20


class _Image(ctypes.Structure):
    _fields_ = (("planes", c_void_p * 4), ("pitches", c_size_t * 4))

    @classmethod
    def of(cls, pixels: GpuArray) -> "_Image":
        return cls((pixels.address,), (pixels.strides[0],))


class _Unsupported(DeviceError):
    pass


@once
def library() -> ctypes.CDLL | None:
    """None where it is not installed."""
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib

        return ctypes.CDLL(load_nvidia_dynamic_lib("nvjpeg").abs_path)
    except (ImportError, RuntimeError, OSError):
        return None


def _call(function: str, *arguments: Any) -> None:
    if status := getattr(library(), f"nvjpeg{function}")(*arguments):
        raise (_Unsupported if status in _BEYOND_IT else DeviceError)(f"nvJPEG refused {function} (status {status})")


@once
def _handle(ordinal: int) -> c_void_p:
    _call("CreateEx", _DEFAULT_BACKEND, None, None, _INTERPOLATE_CHROMA, byref(handle := c_void_p()))
    _call("SetDeviceMemoryPadding", c_size_t(_PADDING_BYTES), handle)
    _call("SetPinnedMemoryPadding", c_size_t(_PADDING_BYTES), handle)
    return handle


class Codec:
    """For the thread that makes it. Both methods give None for a picture that nvJPEG cannot do."""

    def __init__(self, ordinal: int) -> None:
        self._ordinal, self._stream = ordinal, Stream.current(ordinal)
        self._queue = c_void_p(self._stream.handle)
        with driver.on_device(ordinal):
            self._handle = _handle(ordinal)
            self._decoder = self._create("JpegState")
            self._encoder = self._create("EncoderState", self._queue)
            self._settings = self._create("EncoderParams", self._queue)

    def _create(self, kind: str, *arguments: Any) -> c_void_p:
        _call(f"{kind}Create", self._handle, byref(made := c_void_p()), *arguments)
        own(self, self._ordinal, _call, f"{kind}Destroy", made)
        return made

    def decode(self, data: memoryview, shape: tuple[int, ...]) -> GpuArray | None:
        """`shape` is H,W for grey, or H,W,3."""
        pixels = GpuArray.empty(self._ordinal, shape, np.uint8)
        source = c_void_p(np.frombuffer(data, np.uint8).ctypes.data), c_size_t(len(data))
        layout = _GREY if pixels.ndim == 2 else _INTERLEAVED_RGB
        with driver.on_device(self._ordinal):
            try:
                _call("Decode", self._handle, self._decoder, *source, layout, byref(_Image.of(pixels)), self._queue)
            except _Unsupported:
                return None
            finally:
                self._stream.wait()
        return pixels

    def encode(self, pixels: Any, quality: int) -> memoryview | None:
        """uint8 H,W or H,W,3, with its chroma at full size. Pixels on the host are not worth the copy."""
        if not (isinstance(pixels, GpuArray) and pixels.dense):
            return None
        (height, width), grey = pixels.shape[:2], pixels.ndim == 2
        function, layout = ("EncodeYUV", _SAMPLING_GREY) if grey else ("EncodeImage", _INTERLEAVED_RGB)
        encoder, length = (self._handle, self._encoder), c_size_t()
        with driver.on_device(self._ordinal):
            try:
                _call("EncoderParamsSetQuality", self._settings, quality, self._queue)
                sampling = _SAMPLING_GREY if grey else _SAMPLING_444
                _call("EncoderParamsSetSamplingFactors", self._settings, sampling, self._queue)
                _call(function, *encoder, self._settings, byref(_Image.of(pixels)), layout, width, height, self._queue)
                self._stream.wait()
                _call("EncodeRetrieveBitstream", *encoder, None, byref(length), self._queue)
                data = np.empty(length.value, np.uint8)
                _call("EncodeRetrieveBitstream", *encoder, c_void_p(data.ctypes.data), byref(length), self._queue)
            except _Unsupported:
                return None
            finally:
                self._stream.wait()
        return data.data[: length.value]
