"""JPEG on a GPU, by NVIDIA's nvJPEG. It sees only the pixels: metadata and the check for damage are the caller's."""

import contextlib
import ctypes
import threading
from collections.abc import Iterator
from ctypes import byref, c_size_t, c_void_p
from typing import Any

import numpy as np

from warpcli.errors import DeviceError
from warpcli.once import once
from warpcli.ops.jit import driver, nvidia
from warpcli.ops.jit.array import GpuArray
from warpcli.ops.jit.stream import Stream, own
from warpcli.warning import warn

_MAJOR = 13  # CUDA 12's nvJPEG gives pictures over a level away from libjpeg's on average, so it is not used
# From nvjpeg.h.
_DEFAULT_BACKEND = 0  # on an H100 it is faster than the hardware decoder
_INTERPOLATE_CHROMA = 1 << 5  # as libjpeg does
_GREY, _INTERLEAVED_RGB = 2, 5
_SAMPLING_444, _SAMPLING_GREY = 0, 6
_BEYOND_IT = (2, 3, 4, 9, 10)  # the statuses that blame the picture, not the card
# Each time that a buffer must grow, every thread waits for the whole card.
_PADDING_BYTES = 1 << 20
# This many pictures fill the card, and the buffers for each one more take a tenth of a second to set up.
_MOST_AT_ONCE = 4


class _Image(ctypes.Structure):
    _fields_ = (("planes", c_void_p * 4), ("pitches", c_size_t * 4))

    @classmethod
    def of(cls, pixels: GpuArray) -> "_Image":
        return cls((pixels.address,), (pixels.strides[0],))


class _Unsupported(DeviceError):
    pass


@once
def library() -> ctypes.CDLL | None:
    """None where it is not installed, or the driver or a card is too old for it."""
    oldest = min(map(driver.architecture, range(driver.device_count())))
    is_usable = _MAJOR in driver.majors() and oldest >= nvidia.OLDEST_CARD[_MAJOR]
    return nvidia.load("nvjpeg", _MAJOR) if is_usable else None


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
    """For any number of threads. Both methods give None for a picture that nvJPEG cannot do."""

    def __init__(self, ordinal: int) -> None:
        self._ordinal, self._turns = ordinal, threading.Semaphore(_MOST_AT_ONCE)
        self._idle = [_Coder(ordinal)]

    def decode(self, data: memoryview, shape: tuple[int, ...]) -> GpuArray | None:
        """`shape` is H,W for grey, or H,W,3."""
        pixels = GpuArray.empty(self._ordinal, shape, np.uint8)
        with contextlib.suppress(_Unsupported), self._coder() as coder:
            coder.decode(data, pixels)
            return pixels
        return None

    def encode(self, pixels: Any, quality: int) -> memoryview | None:
        """uint8 H,W or H,W,3, with its chroma at full size."""
        if isinstance(pixels, GpuArray) and pixels.dense:
            with contextlib.suppress(_Unsupported), self._coder() as coder:
                return coder.encode(pixels, quality)
        return None

    @contextlib.contextmanager
    def _coder(self) -> Iterator["_Coder"]:
        stream = Stream.current(self._ordinal)
        with self._turns, driver.on_device(self._ordinal):
            try:
                coder = self._idle.pop()
            except IndexError:
                coder = _Coder(self._ordinal)
            try:
                yield coder
            finally:
                stream.wait()
                self._idle.append(coder)


@once
def codec(ordinal: int) -> Codec | None:
    """None where nvJPEG is not installed, or will not start on this card and driver."""
    if not library():
        return None
    try:
        with driver.on_device(ordinal):
            return Codec(ordinal)
    except DeviceError as error:
        warn(f"{error}, so JPEGs are left to the CPU")
        return None


class _Coder:
    """nvJPEG's buffers for one picture at a time. It works on the stream of whichever thread has it."""

    def __init__(self, ordinal: int) -> None:
        self._ordinal, self._handle = ordinal, _handle(ordinal)
        self._decoder = self._create("JpegState")
        self._encoder = self._create("EncoderState", self._queue)
        self._settings = self._create("EncoderParams", self._queue)
        self._set_for: tuple[int, int] | None = None

    @property
    def _queue(self) -> c_void_p:
        return c_void_p(Stream.current(self._ordinal).handle)

    def _create(self, kind: str, *arguments: Any) -> c_void_p:
        _call(f"{kind}Create", self._handle, byref(made := c_void_p()), *arguments)
        own(self, self._ordinal, _call, f"{kind}Destroy", made)
        return made

    def decode(self, data: memoryview, pixels: GpuArray) -> None:
        source = c_void_p(np.frombuffer(data, np.uint8).ctypes.data), c_size_t(len(data))
        layout = _GREY if pixels.ndim == 2 else _INTERLEAVED_RGB
        _call("Decode", self._handle, self._decoder, *source, layout, byref(_Image.of(pixels)), self._queue)

    def encode(self, pixels: GpuArray, quality: int) -> memoryview:
        (height, width), grey, queue = pixels.shape[:2], pixels.ndim == 2, self._queue
        sampling = _SAMPLING_GREY if grey else _SAMPLING_444
        if self._set_for != (quality, sampling):
            _call("EncoderParamsSetQuality", self._settings, quality, queue)
            _call("EncoderParamsSetSamplingFactors", self._settings, sampling, queue)
            self._set_for = quality, sampling
        function, layout = ("EncodeYUV", sampling) if grey else ("EncodeImage", _INTERLEAVED_RGB)
        encoder, length = (self._handle, self._encoder), c_size_t()
        _call(function, *encoder, self._settings, byref(_Image.of(pixels)), layout, width, height, queue)
        Stream.current(self._ordinal).wait()
        _call("EncodeRetrieveBitstream", *encoder, None, byref(length), queue)
        data = np.empty(length.value, np.uint8)
        _call("EncodeRetrieveBitstream", *encoder, c_void_p(data.ctypes.data), byref(length), queue)
        return data.data[: length.value]
