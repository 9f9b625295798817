"""FFmpeg's own programs, which make these tests' files as users' are made, and check the outputs."""

import json
import shlex
import shutil
from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest

from tests.video import forking

PICTURES = "-f lavfi -i testsrc2=s=96x64:r=25"
TONE = "-f lavfi -i sine=r=48000"
BEEPS = "-f lavfi -i 'aevalsrc=sin(3000*t)*between(mod(t\\,1)\\,0.4\\,0.5):s=48000'"  # at 0.4 s of each second
X265 = "-c:v libx265 -preset ultrafast -x265-params log-level=none"


def _run(program, arguments):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    status, out, err = forking.run(program, "-v", "error", *shlex.split(arguments))
    assert not status, err.decode()
    return out


def ffmpeg(arguments):
    return _run("ffmpeg", f"-y {arguments}")


def ffprobe(name, arguments="-count_frames -show_streams -show_format -show_chapters"):
    return json.loads(_probed(f"-of json {arguments} {name}", sha256(Path(name).read_bytes()).digest()))


@cache
def _probed(arguments, _checksum):
    """The same question about the same bytes is asked once."""
    return _run("ffprobe", arguments)


def tracks(name, kind):
    return [stream for stream in ffprobe(name)["streams"] if stream["codec_type"] == kind]


def picture(name):
    return tracks(name, "video")[0]


def tags(thing):
    return {key.lower(): value for key, value in thing.get("tags", {}).items()}


def frames(name):
    return ffprobe(name, "-select_streams v:0 -show_frames")["frames"]


def times(name):
    return np.array([float(frame["best_effort_timestamp_time"]) for frame in frames(name)])


def beeps(name):
    """When each starts, from the first picture, for a player that counts the samples."""
    samples = np.frombuffer(ffmpeg(f"-i {name} -map 0:a:0 -af pan=mono|c0=c0 -ar 8000 -f f32le -"), np.float32)
    loud = np.flatnonzero(abs(samples) > 0.2) / 8000
    found = ffprobe(name, "-show_entries frame=media_type,best_effort_timestamp_time")["frames"]
    starts = {frame["media_type"]: frame.get("best_effort_timestamp_time") for frame in reversed(found)}
    return loud[np.diff(loud, prepend=-1) > 0.05] + float(starts["audio"]) - float(starts["video"])


def warnings(result):
    return [line for line in result.err.splitlines() if line.startswith("warning: ")]
