"""`--device auto`, on a machine that seems to have a GPU."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import uniform_flow
from tests.run.videos import noise_frame, write_video
from warpcli import io
from warpcli.errors import DeviceError
from warpcli.ops.engine import Engine
from warpcli.run import auto


class Chosen(Exception):
    pass


@pytest.fixture
def chosen(cli, monkeypatch):
    """The device for a command on `count` frames, with `cores` cores."""
    choose = auto.choose
    monkeypatch.setattr(auto.driver, "is_installed", lambda: True)
    monkeypatch.setattr(auto.nvjpeg, "library", lambda: True)
    monkeypatch.setattr(auto, "open_engine", lambda *_: Engine())
    for name, size in (("large.jpg", (3000, 4000)), ("large.png", (3000, 4000)), ("hd.jpg", (1080, 1920))):
        Path(name.replace(".", "_")).mkdir()
        io.write_image(f"{name.replace('.', '_')}/{name}", np.zeros((*size, 3), np.uint8))
    Path("flows").mkdir()
    shutil.copy("hd_jpg/hd.jpg", "hd_jpg/next.jpg")
    for name in ("hd", "next"):
        io.write_flow(f"flows/{name}.flo", uniform_flow(2, 2))
    write_video("clip.mkv", [noise_frame(size=(1080, 1920))], "libx264", {"preset": "ultrafast"})

    def run(command, count, cores):
        def stop(job, first, *_):
            raise Chosen(choose(job, first, count, cores))

        monkeypatch.setattr(auto, "choose", stop)
        with pytest.raises(Chosen) as choice:
            cli(*command.split())
        return choice.value.args[0]

    return run


def test_the_gpu_is_taken_for_what_it_does_faster(chosen):
    for command, count, cores, expected in [
        ("enhance large_jpg", 1, 16, "cpu"),
        ("enhance large_jpg", 40, 16, "cpu"),
        ("enhance large_jpg", 192, 16, "cuda:0"),
        ("enhance large_jpg", 40, 2, "cuda:0"),
        ("enhance large_jpg", 800, 128, "cpu"),
        ("warp hd_jpg flows", 10_000, 16, "cpu"),
        ("warp hd_jpg flows", 240, 4, "cpu"),
        ("warp hd_jpg flows", 240, 2, "cuda:0"),
        ("retime hd_jpg --speed 0.5", 3, 16, "cpu"),
        ("retime hd_jpg --speed 0.5", 1000, 16, "cuda:0"),
        ("retime hd_jpg --speed 0.5", 100, 16, "cuda:0"),
        ("retime hd_jpg --speed 0.05", 100, 16, "cpu"),
        ("retime hd_jpg --speed 2", 1000, 16, "cpu"),
        ("propagate hd_jpg/hd.jpg hd_jpg", 4, 2, "cuda:0"),
        ("flow estimate hd_jpg --preset best", 4, 2, "cuda:0"),
        # The network, the fit and the other codecs run on the CPU whatever the device, so they are no saving.
        ("enhance large_png", 10_000, 16, "cpu"),
        ("enhance large_png --like large_png", 10_000, 16, "cpu"),
        ("enhance clip.mkv", 10_000, 16, "cpu"),
        ("flow occlusion flows flows", 10_000, 2, "cpu"),
    ]:
        assert chosen(command, count, cores) == expected, (command, count, cores)


def test_it_is_not_taken_without_nvjpeg_or_where_it_fails(chosen, monkeypatch):
    def absent(*_):
        raise DeviceError("none")

    with monkeypatch.context() as patch:
        patch.setattr(auto.nvjpeg, "library", lambda: None)
        assert chosen("enhance large_jpg", 800, 16) == "cpu"
    monkeypatch.setattr(auto, "open_engine", absent)
    assert chosen("enhance large_jpg", 800, 16) == "cpu"


def test_it_is_always_taken_where_there_is_no_compiler(chosen, no_kernels):
    assert chosen("enhance large_png", 1, 16) == "cuda:0"
