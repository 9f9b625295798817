"""Runs a step over its task."""

import time

from warpcli.io.files import MAX_PIXELS, write_file
from warpcli.io.images import encode_picture
from warpcli.ops.engine import open_engine
from warpcli.ops.jit.cpu import usable_cores
from warpcli.pipeline.frame import Frame, Step, Task
from warpcli.pipeline.timings import FrameRecord, Report


def run(command: str, step: Step, task: Task, device: str) -> Report:
    start = time.perf_counter()
    # Starting a GPU takes longer than the CPU needs for any one frame.
    engine = open_engine("cpu" if device == "auto" else device, usable_cores())
    result = step(Frame(task, engine, MAX_PIXELS))
    with engine.stopwatch.stage("write"):
        for role, picture in result.outputs.items():
            data, losses = encode_picture(task.outputs[role], picture)
            write_file(task.outputs[role], data)
            result.notes += losses
    names = str(task.inputs["source"]), str(task.outputs["output"])
    record = FrameRecord(*names, engine.stopwatch.seconds, result.metrics, result.notes)
    return Report(command, engine.device, engine.backend, time.perf_counter() - start, [record])
