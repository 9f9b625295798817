"""Frames that reach a video's encoder before their turn."""

import errno
import io
import os
import tempfile
from pathlib import Path

import av
import numpy as np
import pytest

from tests.run.videos import STILL, write_clip
from warpcli.io.video.spool import Spool
from warpcli.run.runner import Run


@pytest.fixture
def out_of_order(monkeypatch):
    """A job's outcomes come from its fourth back to its first, and then on from the fifth."""
    finish = Run._finish

    def reordered(made):
        yield from reversed([next(made) for _ in range(4)])
        yield from made

    return lambda: monkeypatch.setattr(Run, "_finish", lambda self, made: finish(self, reordered(made)))


@pytest.mark.parametrize("output", ["a.mp4", "a.y4m", "a.mkv --codec ffv1", "a.mov --codec prores --frames 3-8"])
def test_they_give_the_same_file(cli, out_of_order, output):
    write_clip("clip.mp4", times=[0, 40, 80, 120, 170, 200, 280, 320, 360], sound="aac")
    name, *options = output.split()
    cli("shift", "clip.mp4", *STILL, "-o", name, *options)
    out_of_order()
    cli("shift", "clip.mp4", *STILL, "-o", f"late_{name}", *options)
    assert Path(name).read_bytes() == Path(f"late_{name}").read_bytes()


def test_frames_in_order_need_no_temporary_file(cli, monkeypatch):
    write_clip("clip.mp4")
    monkeypatch.delattr(tempfile, "TemporaryFile")
    cli("shift", "clip.mp4", *STILL, "-o", "out.mp4")


def test_a_full_temporary_disk(refused, out_of_order, monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_clip("clip.mp4")
    out_of_order()
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: io.BufferedRandom(Full()))
    said = refused("shift", "clip.mp4", *STILL, "-o", "out.mp4")
    assert f"{tempfile.gettempdir()}: no space left on device. Free some space" in said


@pytest.mark.parametrize("layout", ["rgb24", "rgba64le", "gray", "yuv444p", "gbrp", "yuv422p10le"])
def test_a_frame_comes_back_as_it_was_however_its_rows_are_padded(layout):
    pixels, spool = np.random.default_rng(0).integers(0, 256, (2, 6, 10, 3), np.uint8), Spool()
    frames = [av.VideoFrame.from_numpy_buffer(each, "rgb24").reformat(format=layout) for each in pixels]
    for ticket, frame in zip([spool.put(frame) for frame in frames], frames, strict=True):
        found = spool.get(ticket)
        assert found.format.name == layout
        assert np.array_equal(found.to_ndarray(format="rgb24"), frame.to_ndarray(format="rgb24"))
    spool.close()
