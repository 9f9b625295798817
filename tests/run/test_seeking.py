"""`--frames`: a part of a job gives what the whole gives, and reads only what it needs."""

import json
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from tests.helpers import contents, made_from, write_flows, write_frames
from tests.run.videos import STILL, frames_of, sound_of, write_clip, write_moving
from warpcli.clips.enhance import Metered
from warpcli.io.video import animation, reader, trail
from warpcli.io.video.probe import probe

OPEN_GOP = {"x264-params": "open-gop=1:keyint=20:bframes=3:b-adapt=0:scenecut=0"}
UNEVEN = np.cumsum(np.random.default_rng(0).integers(10, 90, 150)).tolist()
KINDS = {
    "open.mp4": ("libx264", OPEN_GOP),
    "open.mkv": ("libx264", OPEN_GOP),
    "open.ts": ("libx264", OPEN_GOP),
    "open.flv": ("libx264", OPEN_GOP),
    "uneven.mp4": ("libx264", OPEN_GOP, UNEVEN),
    "uneven.mkv": ("libx264", OPEN_GOP, UNEVEN),
    "refreshed.mp4": ("libx264", {"x264-params": "intra-refresh=1:keyint=20:bframes=0"}),
    "hevc.mp4": ("libx265", {"x265-params": "keyint=20:log-level=none", "preset": "ultrafast"}),
    "hevc.ts": ("libx265", {"x265-params": "keyint=20:log-level=none", "preset": "ultrafast"}),
    "vp8.webm": ("libvpx", {"g": "20", "auto-alt-ref": "1", "cpu-used": "8"}),
    "vp9.webm": ("libvpx-vp9", {"g": "20", "cpu-used": "8"}),
    "mpeg2.mpg": ("mpeg2video", {"g": "15", "bf": "2"}),  # few frames this small have a timestamp to land on
    "mpeg2.ts": ("mpeg2video", {"g": "15", "bf": "2"}),
    "mpeg4.avi": ("mpeg4", {"g": "20", "bf": "2"}),
    "raw.y4m": ("rawvideo", {}),
    "unordered.avi": ("libx264", OPEN_GOP),  # AVI has no timestamps for showing, so this one cannot be sought
}


@pytest.fixture
def decoded(monkeypatch):
    """The index of each frame that a decoder gave."""
    indices, step = [], reader.Reader._step
    monkeypatch.setattr(reader.Reader, "_step", lambda self: (indices.append(self._next), step(self))[1])
    return indices


@pytest.mark.parametrize("name", KINDS)
def test_a_frame_that_is_sought_is_the_one_that_a_full_decode_gives(cli, decoded, name):
    write_moving(name, *KINDS[name])
    whole, video = [frame.to_ndarray() for frame in frames_of(name)], probe(name, 10**6)
    assert len(video) == len(whole) == 150
    decoder = reader.Reader(video, 10**6)
    for index in [*range(149, 105, -1), 0, 1, 60, 19, 149]:
        decoded.clear()
        assert np.array_equal(decoder.read(index).to_ndarray(), whole[index]), index
        assert len(decoded) <= 64 or name in ("unordered.avi", "mpeg2.mpg")


# x264 marks one frame of refreshed.mp4 as a place to start from, though the picture is not whole until the next mark.
@pytest.mark.parametrize("name", [name for name in KINDS if name != "refreshed.mp4"])
def test_reading_backwards_decodes_each_frame_about_once(cli, decoded, name):
    write_moving(name, *KINDS[name])
    whole, decoder = [frame.to_ndarray() for frame in frames_of(name)], reader.Reader(probe(name, 10**6), 10**6)
    for index in [*range(100, -1, -1), *range(100, 150)]:
        assert np.array_equal(decoder.read(index).to_ndarray(), whole[index]), index
    assert len(decoded) < 3 * len(whole)


def test_reading_backwards_keeps_only_so_many_bytes(cli, decoded, monkeypatch):
    write_moving("clip.mp4", "libx264", {"g": "250", "sc_threshold": "0"})
    whole, decoder = frames_of("clip.mp4"), reader.Reader(probe("clip.mp4", 10**6), 10**6)
    monkeypatch.setattr(trail, "MOST_BYTES", 20 * sum(plane.buffer_size for plane in whole[0].planes))
    for index in range(60, -1, -1):
        assert np.array_equal(decoder.read(index).to_ndarray(), whole[index].to_ndarray()), index
    assert decoded == [*range(61), *range(60), *range(40), *range(20)]


def test_reading_forwards_keeps_nothing(cli, monkeypatch):
    write_moving("clip.mp4", "libx264", OPEN_GOP)
    monkeypatch.delattr(trail.Trail, "add")
    cli("shift", "clip.mp4", *STILL, "--frames", "50-", "-o", "out.y4m")


def test_one_seek_among_key_frames_serves_many_steps_back(cli, monkeypatch):
    write_moving("clip.mp4", "libx264", {"g": "1"})
    decoder, seeks, seek = reader.Reader(probe("clip.mp4", 10**6), 10**6), [], reader.Reader._seek
    monkeypatch.setattr(reader.Reader, "_seek", lambda *arguments: seeks.append(seek(*arguments)))
    assert [decoder.read(index).time for index in range(149, -1, -1)] == pytest.approx(np.arange(149, -1, -1) / 25)
    assert len(seeks) < 20


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp"])
def test_an_animation_is_read_backwards(cli, monkeypatch, name):
    first, *others = (Image.new("RGB", (8, 6), (5 * index, 0, 0)) for index in range(40))
    first.save(name, save_all=True, append_images=others, duration=40, lossless=True)
    video, starts, frames = animation.probe(name, 10**6), [], animation._frames
    monkeypatch.setattr(trail, "MOST_BYTES", 10 * 8 * 6 * 4)
    monkeypatch.setattr(animation, "_frames", lambda *arguments: (starts.append(1), frames(*arguments))[1])
    decoder, order = animation.Reader(video, 10**6), [*range(30, -1, -1), *range(30, 40)]
    assert [decoder.read(index).to_ndarray()[0, 0, 0] / 5 for index in order] == order
    assert len(starts) == 4
    decoder.close()


@pytest.mark.parametrize(
    ("span", "numbers"), [("5-7", [5, 7]), ("7-", [7, 10, 11]), ("10", [10]), ("0-5", [4, 5]), ("11-99", [11])]
)
def test_files_are_chosen_by_the_numbers_in_their_names(cli, span, numbers):
    write_frames("frames", [4, 5, 7, 10, 11])
    cli("shift", "frames", *STILL, "--frames", span, "-o", "out/%d.png")
    assert made_from("out") == {f"{number}.png": number for number in numbers}


def test_a_range_is_of_the_outputs_and_is_shared_among_shards(cli, refused):
    write_frames("frames", range(1, 9))
    write_flows("flows", range(1, 8))
    cli("warp", "frames", "flows", "--frames", "3-6", "--shard", "1/2", "-o", "out")
    assert made_from("out") == {"0004.png": 5, "0006.png": 7}
    cli("warp", "frames", "flows", "--frames", "2", "-o", "one.png")
    assert "gives no output numbered 8. Its numbers run from 1 to 7" in refused(
        "warp", "frames", "flows", "--frames", 8
    )
    for number, name in enumerate("abc", 1):
        write_frames("named", [number], name=f"{name}.png")
    cli("shift", "named", *STILL, "--frames", "2-")
    assert made_from("named_shifted") == {"b.png": 2, "c.png": 3}


@pytest.mark.parametrize("span", ["", "-5", "5-3", "a", "1-2-3", "1.5"])
def test_a_range_that_is_none(cli, span):
    assert "--frames" in cli("shift", "frames", *STILL, f"--frames={span}", status=2).err


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm", ".avi"])
def test_a_part_of_a_video_starts_at_once_with_its_own_sound(cli, suffix):
    write_clip("clip.mp4", times=[0, 40, 80, 120, 170, 200, 280, 320, 360], sound="aac")
    cli("shift", "clip.mp4", *STILL, "--frames", "4-6", "-o", f"out{suffix}")
    times = np.array([frame.time for frame in frames_of(f"out{suffix}")])
    assert times == pytest.approx([0, 0.05, 0.08] if suffix != ".avi" else times[1] * np.arange(4), abs=0.01)
    with av.open(f"out{suffix}") as container:
        packets = list(container.demux(audio=0))
        sound = [frame for packet in packets for frame in packet.decode()]
        assert abs(packets[0].pts * packets[0].time_base.numerator / packets[0].time_base.denominator) < 0.025
    assert sum(frame.samples / frame.rate for frame in sound) == pytest.approx(0.16, abs=0.03)
    if suffix in (".mp4", ".mkv"):  # AAC has a packet before the start, and 1024 samples in each
        first = 1 + int(Fraction("0.12") * 48000 / 1024) + (suffix == ".mkv")
        assert sound_of(f"out{suffix}")[:3] == sound_of("clip.mp4")[first : first + 3]


def test_a_smoothed_job_reads_only_the_window_of_what_it_makes(cli, decoded):
    write_moving("clip.mp4", "libx264", {"g": "1"})
    cli("enhance", "clip.mp4", "-o", "whole")
    assert decoded == list(range(150))
    expected, window = contents("whole"), list(range(14, 140))  # five seconds
    decoded.clear()
    cli("enhance", "clip.mp4", "-o", "part", "--frames", "140-141")
    assert decoded == [*window, 140] and contents("part") == {
        name: expected[name] for name in ("000140.png", "000141.png")
    }
    Path("whole/000140.png").unlink()
    decoded.clear()
    assert json.loads(cli("enhance", "clip.mp4", "-o", "whole", "--resume", "--timings", "-").out)["frames"] == 1
    assert decoded == window and contents("whole") == expected


def test_the_frames_that_a_range_looks_back_on_are_not_all_decoded_at_once(cli, decoded, monkeypatch):
    write_moving("clip.mp4", "libx264", {"g": "1"})
    ahead, make = [], Metered.make

    def slowly(self, n, *arguments):
        time.sleep(0.002)
        ahead.append(decoded[-1] - n)
        return make(self, n, *arguments)

    monkeypatch.setattr(Metered, "make", slowly)
    cli("enhance", "clip.mp4", "-o", "part", "--frames", "150", "--compare", "-j", 1)
    assert len(ahead) > 100 and max(ahead) < 40


def test_a_part_of_a_smoothed_video_is_made_again_when_a_frame_before_it_changes(cli):
    write_frames("frames", range(1, 6))
    enhance = ("enhance", "frames", "-o", "out.mp4", "--frames", "4-5", "--resume", "--timings", "-")
    assert [json.loads(cli(*enhance).out)["frames"] for _ in range(2)] == [2, 0]
    write_frames("frames", [2], shape=(6, 8))
    assert json.loads(cli(*enhance).out)["frames"] == 2


def test_a_packet_that_is_no_frame(cli):
    write_moving("full.avi", "mpeg4", {"g": "250"})
    with av.open("full.avi") as source, av.open("dropped.avi", "w") as file:
        stream = file.add_stream_from_template(source.streams.video[0])
        for index, packet in enumerate(list(source.demux())[:-1]):
            if index == 33:  # the same time, but "not coded", as Xvid writes a frame that it drops
                bits = int.from_bytes(bytes(packet)[4:6]) >> 6 << 6 | 0b011111
                packet = av.Packet(b"\0\0\1\xb6" + bits.to_bytes(2))
                packet.pts = packet.dts = index
            packet.stream = stream
            file.mux(packet)
    assert len(frames_of("dropped.avi")) == 149 and "149 frames" in cli("shift", "dropped.avi", *STILL).err


def test_a_video_in_two_roles_is_decoded_once(cli, decoded):
    write_clip("clip.mp4")
    cli("flow", "estimate", "clip.mp4", "-o", "forward", "--backward", "back", "--preset", "fast")
    assert decoded == list(range(10)) and next(iter(contents("back"))) == "000002.flo"
