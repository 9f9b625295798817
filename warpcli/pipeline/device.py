"""`--device auto`: whichever finishes the job sooner."""

import dataclasses
from collections.abc import Sequence

from warpcli.errors import DeviceError
from warpcli.ops.jit import driver
from warpcli.ops.jit.cpu import default_cpu
from warpcli.ops.jit.cuda import find_gpu
from warpcli.pipeline.frame import Task
from warpcli.pipeline.worker import Job, process

# Measured on an H100's host. The copies through pinned memory are all that a frame costs on a GPU.
_GPU_START_S = 0.7
_COPY_BYTES_PER_S = 2.2e9


def choose(job: Job, tasks: Sequence[Task], threads: int) -> str:
    if not driver.is_installed() or (default_cpu() and _gpu_saves_s(job, tasks, threads) < _GPU_START_S):
        return "cpu"
    try:
        find_gpu(0)
    except DeviceError:
        return "cpu"
    return "cuda:0"


def _gpu_saves_s(job: Job, tasks: Sequence[Task], threads: int) -> float:
    """Tries the first frame on the CPU, where the job is long enough for that to cost little."""
    rounds = len(tasks) / threads
    if rounds <= 4:
        return 0
    trial = dataclasses.replace(job, device="cpu", keep_going=True)
    (record,) = process(trial, [tasks[0]._replace(outputs={}, silent=False)], threads=1)
    return rounds * (record.seconds["kernel"] - record.moved_bytes / _COPY_BYTES_PER_S)
