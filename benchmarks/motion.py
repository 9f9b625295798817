"""Times flow estimation and `retime` at 1080p, beside FFmpeg's minterpolate where that is installed.

python benchmarks/motion.py cpu|cuda [SOURCE FRAMES]
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from typing import get_args

import av
import cv2
import numpy as np
from commands import SAMPLES, recoding, repeat, report, warpcli

from warpcli import io
from warpcli.flow import estimation
from warpcli.ops.engine import open_engine

SIZE, LOOP = (1920, 1080), 30


def scene(moment: float) -> np.ndarray:
    """A camera that sways and zooms, three things that circle in front of it, and grain. It loops after LOOP frames."""
    picture, turn = io.read_image(SAMPLES / "frame_a.png"), 2 * np.pi * moment / LOOP
    wall = np.tile(cv2.resize(picture, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC), (2, 2, 1))
    camera = cv2.getRotationMatrix2D((960, 540), np.sin(turn), 1.1 + 0.03 * np.cos(turn))
    camera[:, 2] += 60 * np.sin(turn), 20 * np.cos(turn)
    frame = cv2.warpAffine(wall, camera, SIZE, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    for k, side in enumerate((260, 160, 90)):
        left, top = round(300 + 550 * k + 150 * np.cos(turn + k)), round(400 + 150 * np.sin(turn + k))
        frame[top : top + side, left : left + side] = picture[:side, -side:]
    return (frame + np.random.default_rng(round(moment)).normal(0, 2, (*frame.shape[:2], 1))).clip(0, 255).astype("u1")


def time_flows(device: str) -> None:
    """From greys on the device to flows there. The CPU gets one core."""
    engine = open_engine(device, 1)
    first, second = estimation.to_grey(engine, scene(0), scene(1))
    cv2.setNumThreads(1)
    for preset in get_args(estimation.Preset):
        for both in (False, True):
            seconds = []
            for _ in range(4 if device == "cpu" else 50):
                start = time.perf_counter()
                estimation.estimate(engine, first, second, preset, both=both)
                seconds.append(time.perf_counter() - start)
            title = f"{'both flows' if both else 'one flow'}, {preset}"
            print(f"{title:44}{1000 * statistics.median(seconds[1:]):6.2f} ms", flush=True)


def time_jobs(device: str, count: int) -> None:
    with av.open("loop.mp4", "w") as out:
        stream = out.add_stream("libx264", 30, {"preset": "veryfast", "crf": "18"}, width=SIZE[0], height=SIZE[1])
        for moment in range(LOOP):
            out.mux(stream.encode(av.VideoFrame.from_ndarray(scene(moment), "rgb24")))
        out.mux(stream.encode(None))
    repeat("clip.mp4", "loop.mp4", count // LOOP)
    job = warpcli("retime clip.mp4 --fps 60", device)
    subprocess.run([*job, "--frames", "2"], check=True)  # so that nothing is left to compile
    report(f"retime, {count} frames to {2 * count}", job)
    report("its output, only recoded", recoding("clip_retimed.mp4"))
    if shutil.which("ffmpeg"):
        options = "-v error -i clip.mp4 -vf minterpolate=fps=60 -preset veryfast -crf 18 theirs.mp4"
        report("minterpolate", ["ffmpeg", *options.split()])


if __name__ == "__main__":
    device = sys.argv[1]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        time_flows(device)
        time_jobs(device, int(sys.argv[2]) if sys.argv[2:] else LOOP if device == "cpu" else 32 * LOOP)
