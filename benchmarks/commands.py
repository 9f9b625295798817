"""Measures whole commands: how soon they start, and how much memory they take. It needs Linux and 3 GB of disk.

python benchmarks/commands.py
"""

import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import av
import cv2
import numpy as np

from warpcli import io

SAMPLES = Path(__file__).resolve().parent.parent / "samples"


def warpcli(arguments: str, device: str | None = "cpu") -> list[str]:
    return [sys.executable, "-m", "warpcli", *arguments.split(), "-q", "-y", *(["--device", device] if device else [])]


def recoding(video: str) -> list[str]:
    """What a video job is held against: the same video decoded and encoded again."""
    return [sys.executable, "-m", "warpcli.bench.recoding", video, "floor.mp4"]


def megabytes(pid: int) -> float:
    """Of a process and its children. A page that they share counts once."""
    with contextlib.suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1000
        return own + sum(map(megabytes, map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())))
    return 0


def report(title: str, command: list[str], **environment: str) -> None:
    start, peak = time.perf_counter(), 0.0
    with subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL) as job:
        while job.poll() is None:
            peak = max(peak, megabytes(job.pid))
            time.sleep(0.02)
    assert job.returncode == 0
    print(f"{title:44}{time.perf_counter() - start:6.2f} s {peak:6.0f} MB", flush=True)


def repeat(name: str, model: str, times: int) -> None:
    """A video of the same packets again and again."""
    with av.open(model) as source, av.open(name, "w") as out:
        stream, packets = out.add_stream_from_template(source.streams.video[0]), list(source.demux())[:-1]
        length = sum(packet.duration for packet in packets)
        for turn, packet in itertools.product(range(times), packets):
            copy = av.Packet(bytes(packet))
            copy.pts, copy.dts = packet.pts + turn * length, packet.dts + turn * length
            copy.stream, copy.is_keyframe, copy.time_base = stream, packet.is_keyframe, packet.time_base
            out.mux(copy)


def fill(folder: str, model: str, count: int) -> None:
    Path(folder).mkdir()
    for number in range(count):
        Path(folder, f"frame_{number:06}{Path(model).suffix}").symlink_to(Path(model).absolute())


def large_flows(flow: np.ndarray) -> None:
    """Each command should stay under 450 MB."""
    truth = 8 * cv2.resize(flow, (4000, 3000))
    io.write_flow("truth.flo", truth)
    io.write_flow("estimate.flo", 1.1 * truth)
    io.write_image("mask.png", (truth[..., 0] > 0).astype(np.uint8))
    report("flow show, 12 megapixels", warpcli("flow show truth.flo --legend --arrows", device=None))
    report(
        "flow eval, the same", warpcli("flow eval estimate.flo truth.flo --mask mask.png -o errors.png", device=None)
    )


def main() -> None:
    frame, flow = io.read_image(SAMPLES / "frame_b.png"), io.read_flow(SAMPLES / "flow_ab.flo")
    io.write_image("frame.png", cv2.resize(frame, (1920, 1080)))
    io.write_flow("flow.flo", 4 * cv2.resize(flow, (1920, 1080)))
    for title in ("one 1080p frame, with nothing compiled", "the same again"):
        report(title, warpcli("warp frame.png flow.flo"), WARPCLI_CACHE_DIR="cold")
    for count in (50, 500):
        fill(f"frames{count}", "frame.png", count)
        fill(f"flows{count}", "flow.flo", count)
        report(f"{count} frames", warpcli(f"warp frames{count} flows{count}"))
    io.write_image("huge.jpg", cv2.resize(frame, (12250, 8164)))
    subprocess.run(warpcli("enhance frame.png"), check=True)  # so that nothing is left to compile
    report("enhance, 100 megapixels (300 MB decoded)", warpcli("enhance huge.jpg"))
    large_flows(flow)

    subprocess.run(warpcli("warp frames50 flows50 -o short.mp4"), check=True)
    for command in ("enhance short.mp4", "shift short.mp4 --by 2,0"):
        subprocess.run(warpcli(f"{command} --frames 1"), check=True)
    for count in (100, 1000):
        repeat(f"{count}.mp4", "short.mp4", count // 50)
        report(f"a video of {count} frames, only recoded", recoding(f"{count}.mp4"))
        report("the same, enhanced", warpcli(f"enhance {count}.mp4"))
    repeat("hour.mp4", "short.mp4", 1800)
    report("the first second of an hour", warpcli("shift hour.mp4 --by 2,0 --frames 1-25"))
    report("the last second of an hour", warpcli("shift hour.mp4 --by 2,0 --frames 89976-"))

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
