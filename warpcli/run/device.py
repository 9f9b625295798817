"""`--device auto`: whichever finishes the job sooner.

A GPU takes over the kernels and the JPEG codec, and nothing else. Against that stand its start, the copies, and the
check of each JPEG for damage. A trial would cost as much as it could save, so the times are estimated.
"""

import contextlib
import warnings
from pathlib import Path
from typing import NamedTuple

from warpcli.clips.motion import Flows
from warpcli.errors import DeviceError
from warpcli.io import images
from warpcli.ops.jit import driver
from warpcli.ops.jit.cpu import default_cpu
from warpcli.ops.jit.cuda import find_gpu
from warpcli.run.job import Job

# Measured on an H100 and its host. Those in nanoseconds are for one pixel, on one core of many that are busy.
_START_S, _CODEC_START_S = 0.9, 0.9
_DECODE_NS, _ENCODE_NS, _CHECK_NS = 9.0, 12.0, 5.0
_COPY_NS = 0.35  # for each byte
# However many cores there are, the card and the interpreter lock take one frame at a time.
_CODEC_CARD_NS, _FRAME_S = 0.7, 0.002


class _Frame(NamedTuple):
    pixels: int
    is_jpeg: bool


def choose(job: Job, first: int, count: int, cores: int) -> str:
    """For `count` outputs like output `first`."""
    if not driver.is_installed():
        return "cpu"
    has_kernels = default_cpu() is not None
    if has_kernels and not (
        gpu_saves_s(job, first, count, cores, has_codec=True) > 0 and _still_saves(job, first, count, cores)
    ):
        return "cpu"
    try:
        find_gpu(0)
    except DeviceError:
        return "cpu"
    return "cuda:0"


def _still_saves(job: Job, first: int, count: int, cores: int) -> bool:
    from warpcli.ops import nvjpeg

    return nvjpeg.library() is not None or gpu_saves_s(job, first, count, cores, has_codec=False) > 0


def gpu_saves_s(job: Job, first: int, count: int, cores: int, has_codec: bool) -> float:
    if count <= cores or not (frame := _look_at(job, first)):
        return 0
    decodes = has_codec and frame.is_jpeg
    encodes = has_codec and any(
        images.SUFFIXES.get(Path(s.path(first)).suffix.lower()) is images.JPEG for s in job.files
    )
    flows = sum(isinstance(clip, Flows) and len(clip) > 1 for clip in job.clips)
    cpu_ns = sum(clip.kernel_ns for clip in job.clips) + decodes * _DECODE_NS + encodes * _ENCODE_NS
    host_ns = decodes * _CHECK_NS + _COPY_NS * (3 * (not decodes) + 3 * (not encodes) + 8 * flows)
    card_s = _FRAME_S + (decodes or encodes) * _CODEC_CARD_NS * frame.pixels / 1e9
    cpu_s, gpu_s = cpu_ns * frame.pixels / cores / 1e9, max(host_ns * frame.pixels / cores / 1e9, card_s)
    return count * (cpu_s - gpu_s) - _START_S - (decodes or encodes) * _CODEC_START_S


def _look_at(job: Job, n: int) -> _Frame | None:
    """From the source's header. None where that does not say."""
    if video := job.source.timeline.video:
        return None if video.pipe else _Frame(video.size[0] * video.size[1], False)
    from PIL import Image

    path = Path(job.source.origin(n).path)
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
        if path.is_file():
            with Image.open(path) as image:
                return _Frame(image.width * image.height, image.format in ("JPEG", "MPO") and image.mode != "CMYK")
    return None
