"""Measures whole commands: how soon they start, and how much memory they take. It needs 3 GB of disk.

python benchmarks/commands.py
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import cv2
import numpy as np

from warpcli import io

SAMPLES = Path(__file__).resolve().parent.parent / "samples"
# A process's peak starts at its parent's size, so a small parent stands in between.
PEAK = "import os, sys; print(os.wait4(os.posix_spawn(sys.executable, sys.argv[1:], os.environ), 0)[2].ru_maxrss)"


def warpcli(arguments: str) -> list[str]:
    return [sys.executable, "-m", "warpcli", *arguments.split(), "-q", "-y"]


def report(title: str, arguments: str, **environment: str) -> None:
    start = time.perf_counter()
    kilobytes = subprocess.check_output(
        [sys.executable, "-Sc", PEAK, *warpcli(arguments)], env=os.environ | environment
    )
    print(f"{title:44}{time.perf_counter() - start:6.2f} s {int(kilobytes) / 1000:6.0f} MB", flush=True)


def fill(folder: str, model: str, count: int) -> None:
    Path(folder).mkdir()
    for number in range(count):
        Path(folder, f"frame_{number:06}{Path(model).suffix}").symlink_to(Path(model).absolute())


def main() -> None:
    frame, flow = io.read_image(SAMPLES / "frame_b.png"), io.read_flow(SAMPLES / "flow_ab.flo")
    io.write_image("frame.png", cv2.resize(frame, (1920, 1080)))
    io.write_flow("flow.flo", 4 * cv2.resize(flow, (1920, 1080)))
    report("one 1080p frame, with nothing compiled", "warp frame.png flow.flo", WARPCLI_CACHE_DIR="cold")
    report("the same again", "warp frame.png flow.flo", WARPCLI_CACHE_DIR="cold")
    for count in (48, 480):
        fill(f"frames{count}", "frame.png", count)
        fill(f"flows{count}", "flow.flo", count)
        report(f"{count} frames, two at a time", f"warp frames{count} flows{count} -j 2")
    report("48 frames to a video", "warp frames48 flows48 -j 2 -o out.mp4")
    io.write_image("huge.jpg", cv2.resize(frame, (12250, 8164)))
    report("enhance, 100 megapixels (300 MB decoded)", "enhance huge.jpg")

    fill("many", "frame.png", 100_000)
    fill("many_flows", "flow.flo", 100_000)
    start = time.perf_counter()
    with subprocess.Popen(warpcli("warp many many_flows -o first")) as job:
        while job.poll() is None and not Path("first/frame_000000.png").exists():
            time.sleep(0.01)
        print(f"{'the first output of 100,000':44}{time.perf_counter() - start:6.2f} s")
        job.kill()

    ours, plain = (
        min(timeit.repeat(read, number=1, repeat=50))
        for read in (lambda: io.read_flow("flow.flo"), lambda: np.fromfile("flow.flo", np.float32))
    )
    print(f"reading a 1080p .flo takes {ours / plain:.2f}x the time of numpy.fromfile")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
