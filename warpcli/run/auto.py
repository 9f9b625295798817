"""`--device auto`: whichever finishes the job sooner.

A GPU takes over the kernels and the JPEG codec, and nothing else. Against that stand its start, the copies, and the
check of each JPEG for damage. A trial would cost as much as it could save, so the times are estimated.
"""

import contextlib
import math
import warnings
from functools import cached_property
from pathlib import Path

import numpy as np

from warpcli.clips.flow_reading import Flows
from warpcli.errors import DeviceError, NoGpu
from warpcli.io import images
from warpcli.ops import nvjpeg
from warpcli.ops.engine import open_engine
from warpcli.ops.jit import driver
from warpcli.ops.jit.cpu import default_cpu
from warpcli.run.job import Job
from warpcli.warning import warn

# Measured on an H100 and its host. Those in nanoseconds are for one pixel, on one core of several that are busy.
_START_S, _CODEC_START_S = 0.4, 1.1
_DECODE_NS, _ENCODE_NS, _CHECK_NS = 6.5, 8.5, 3.5
_COPY_NS = 0.4  # for each byte
# However many cores there are, the card and the interpreter lock take one frame at a time.
_FRAME_S, _CODEC_CARD_NS = 0.0025, 0.2
# Beside a GPU, the other codecs run on threads and not in processes, which holds each of them to this.
_THREADED_CODEC_NS = 2.0
# Only work like flow's may pay for a GPU in a few frames, or in a pipe, whose length is a guess.
_HEAVY_NS, _PIPED_FRAMES = 80, 250


def choose(job: Job, first: int, count: int, cores: int) -> str:
    """For `count` outputs like output `first`."""
    if not driver.is_installed():
        return "cpu"
    try:
        # With no compiler, any GPU is faster.
        if default_cpu() and not _Work(job, first).is_faster_on_a_gpu(count, cores):
            return "cpu"
        open_engine("cuda:0", 1).empty((1,), np.uint8)  # the card may be full, or too old, or lack a library
    except DeviceError as error:
        if not isinstance(error, NoGpu):
            warn(f"the CPU is used, since {error}")
        return "cpu"
    return "cuda:0"


class _Work:
    """What one output takes, of the work that a GPU could do."""

    def __init__(self, job: Job, n: int) -> None:
        self._job, self._n = job, n
        self._kernel_ns = sum(clip.kernel_ns for clip in job.clips)
        self._flows = sum(isinstance(clip, Flows) and len(clip) > 1 for clip in job.clips)
        suffixes = [Path(sink.path(n)).suffix.lower() for sink in job.file_sinks]
        self._writes_jpeg = any(suffix in images.JPEG.suffixes for suffix in suffixes)

    def is_faster_on_a_gpu(self, count: int, cores: int) -> bool:
        if self._gpu_saves_s(count, cores, has_codec=True) <= 0:
            return False
        # Finding nvJPEG starts the driver, so it is looked for only where that matters.
        return self._gpu_saves_s(count, cores, has_codec=False) > 0 or bool(nvjpeg.library())

    def _gpu_saves_s(self, count: int, cores: int, has_codec: bool) -> float:
        if (count <= cores or self._job.is_piped) and self._kernel_ns < _HEAVY_NS:
            return 0
        (pixels, reads_jpeg), count = self._source, min(count, _PIPED_FRAMES if self._job.is_piped else count)
        decodes, encodes = has_codec and reads_jpeg, has_codec and self._writes_jpeg
        cpu_ns = self._kernel_ns + decodes * _DECODE_NS + encodes * _ENCODE_NS
        host_ns = decodes * _CHECK_NS + _COPY_NS * (3 * (not decodes) + 3 * (not encodes) + 8 * self._flows)
        serial_ns = (decodes or encodes) * _CODEC_CARD_NS + (2 - decodes - encodes) * _THREADED_CODEC_NS
        card_s = _FRAME_S + serial_ns * pixels / 1e9
        cpu_s, gpu_s = cpu_ns * pixels / 1e9 / cores, max((_FRAME_S + host_ns * pixels / 1e9) / cores, card_s)
        return count * (cpu_s - gpu_s) - _START_S - (decodes or encodes) * _CODEC_START_S

    @cached_property
    def _source(self) -> tuple[int, bool]:
        """Its pixels, and whether it is a JPEG for nvJPEG. A file that cannot be read counts as having none."""
        if video := self._job.source.timeline.video:
            return video.size[0] * video.size[1], False
        from PIL import Image, UnidentifiedImageError

        path = Path(self._job.source.origin(self._n).path)
        if path.is_file():  # a pipe can be read only once
            with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
                with contextlib.suppress(UnidentifiedImageError), Image.open(path) as image:
                    return image.width * image.height, image.format in ("JPEG", "MPO") and image.mode != "CMYK"
                return math.prod(images.read_picture(path).pixels.shape[:2]), False  # an EXR or a DPX, say
        return 0, False
