"""`warpcli.jobs`, held against the commands wherever one does the same."""

import argparse
import functools
import os
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.helpers import contents, made_from, noise, run_python, uniform_flow, write_flows, write_frames
from tests.run.videos import PATCHES, colours_of, frames_of, sound_of, write_clip
from warpcli import WarpcliError, flow, io, jobs, ops
from warpcli.io.files import write_file
from warpcli.io.images import encode_picture, read_picture
from warpcli.io.images.picture import Picture


@pytest.fixture(autouse=True)
def frames(cli):
    write_frames("frames", range(1, 6))
    return jobs.read("frames")


def same(frame):
    return frame


def write_noise(folder, count):
    Path(folder).mkdir()
    for number in range(count):
        io.write_image(f"{folder}/{number:04}.png", noise((24, 32, 3), seed=number))


@pytest.mark.parametrize("splat", [False, True])
def test_an_op_gives_what_its_command_gives(cli, splat):
    write_noise("noise", 5)
    write_flows("flows", range(4), (24, 32), u=1.5)
    cli("warp", "noise", "flows", "-o", "theirs", *["--splat"] * splat)
    paired = jobs.pair(jobs.read("noise"), jobs.read_flows("flows"), splat=splat)
    result = jobs.write(jobs.apply(ops.splat if splat else ops.flow_warp, *paired), "ours")
    assert (result.written, result.skipped, result.failures) == (4, 0, [])
    assert contents("ours") == contents("theirs")


def test_a_flow_function_gives_what_the_command_gives(cli):
    write_noise("noise", 3)
    cli("flow", "estimate", "noise", "-o", "theirs", "--to", "npy")
    flows = jobs.apply(flow.estimate, *jobs.consecutive(jobs.read("noise")), gives="flow")
    jobs.write(flows, "ours", to="npy")
    assert contents("ours") == contents("theirs")
    jobs.write(jobs.apply(flow.to_colour, jobs.read_flows("ours")), "colours")
    assert list(contents("colours")) == ["0000.png", "0001.png"]


def test_a_video_keeps_its_sound_and_its_times():
    write_clip("clip.mp4", times=[0, 40, 80, 200, 240], sound="aac")
    jobs.write(jobs.apply(lambda frame: frame[:, ::-1], jobs.read("clip.mp4")), "out.mp4", crf=8)
    assert sound_of("out.mp4") == sound_of("clip.mp4")
    before, after = frames_of("clip.mp4"), frames_of("out.mp4")
    assert [frame.time for frame in after] == [frame.time for frame in before]
    assert np.abs(colours_of(after[0]) - PATCHES[12::24, 16::32][:, ::-1]).max() <= 3


def test_a_clip_can_be_looked_at(frames):
    doubled = jobs.apply(lambda frame: 2 * frame, frames)
    assert len(doubled) == 5 and [frame.max() for frame in doubled] == [20, 40, 60, 80, 100]
    assert doubled[-1].shape == (6, 8, 3) and doubled[1].max() == 40
    with pytest.raises(IndexError, match="has 5 frames"):
        doubled[5]


def test_a_shared_frame_is_made_once_and_cannot_be_spoilt(frames):
    calls, buffer = [], np.empty((6, 8, 3), np.uint8)

    def reusing(frame):
        calls.append(int(frame.max()))
        buffer[:] = frame
        return buffer

    def spoiling(first, second):
        total = first + second
        first[:] = second[:] = 0
        return total

    jobs.write(jobs.apply(spoiling, *jobs.consecutive(jobs.apply(reusing, frames, at_once=1))), "out", jobs=4)
    assert sorted(calls) == [10, 20, 30, 40, 50]
    assert made_from("out") == {"0001.png": 3, "0002.png": 5, "0003.png": 7, "0004.png": 9}


def test_frames_run_side_by_side_unless_at_once_forbids_it(frames):
    meeting, inside, most = threading.Barrier(5, timeout=60), [], []

    def meet(frame):
        meeting.wait()
        return frame

    def count(frame):
        inside.append(1)
        time.sleep(0.01)
        most.append(len(inside))
        inside.pop()
        return frame

    jobs.write(jobs.apply(count, jobs.apply(meet, frames), at_once=1), "out", jobs=5)
    assert most == [1] * 5


def test_other_clips_are_matched_by_name_and_one_file_serves_all(frames):
    write_frames("masks", range(8))
    io.write_flow("one.flo", uniform_flow(6, 8, 1))
    _, second = jobs.consecutive(frames)
    mixed = jobs.apply(
        lambda a, b, c: a + b + np.uint8(c[0, 0, 0]), second, jobs.read("masks"), jobs.read_flows("one.flo")
    )
    assert [frame.max() for frame in mixed] == [41, 61, 81, 101]
    with pytest.raises(ValueError, match="have 5 and 4 frames"):
        jobs.apply(np.add, frames, second)
    Path("masks/0007.png").unlink()
    Path("masks/0003.png").unlink()
    with pytest.raises(WarpcliError, match=r"0003\.png: is missing"):
        jobs.apply(np.add, frames, jobs.read("masks"))


def test_resuming_redoes_only_what_has_changed(frames):
    def run(gain, version=None, outer=np.maximum):
        brighter = jobs.apply(lambda frame: frame * gain, jobs.read("frames"), version=version)
        result = jobs.write(jobs.apply(outer, *jobs.consecutive(brighter)), "out", resume=True)
        return result.written, result.skipped

    assert [run(1), run(1)] == [(4, 0), (0, 4)]
    write_frames("frames", [3], (6, 8, 3))
    os.utime("frames/0003.png", ns=(0, 0))
    assert run(1) == (2, 2)  # it is the second of one pair, and the first of the next
    assert [run(2), run(2, "new weights"), run(2, "new weights", np.minimum)] == [(4, 0)] * 3
    assert made_from("out") == {"0001.png": 2, "0002.png": 4, "0003.png": 6, "0004.png": 8}


def test_code_arguments_and_order_each_make_another_job(frames):
    def written(*functions):
        clip = frames
        for function in functions:
            clip = jobs.apply(function, clip)
        return jobs.write(clip, "out", resume=True).written

    add, double = (lambda frame: frame + 1), (lambda frame: frame * 2)
    shifts = [
        functools.partial(ops.shift, offsets=offsets)
        for offsets in ([(1, 0)] * 3, [(0, 1)] * 3, np.eye(3, 2, dtype=int))
    ]
    for functions in [(add, double), (double, add), (double, lambda frame: frame + 2), *zip(shifts)]:
        assert (written(*functions), written(*functions)) == (5, 0)


@pytest.mark.parametrize(
    "source",
    [
        "GAIN = {}\ndef function(x): return np.dstack([x[..., c] * GAIN for c in range(3)])",
        "class Brighter:\n def __call__(self, x): return x * {}\nfunction = Brighter()",
        "@functools.cache\ndef gain(): return {}\ndef function(x): return x * gain()",
        "def function(x): return x * (x.ndim in {{{}, 3}})",
        "args = argparse.Namespace(gains={{'all': [{}]}})\ndef function(x): return x * args.gains['all'][0]",
        "net = torch.nn.Linear(1, 1).bfloat16()\nfor p in net.parameters(): p.data.fill_({})\n"
        "function = torch.no_grad()(lambda x: x * int(net.bias))",
        "def back(x): return function(x)\ndef function(x, unused=back): return x * {}",
    ],
)
def test_a_change_is_seen_wherever_the_function_keeps_it(frames, source):
    def written(number):
        exec(
            source.format(number),
            names := {"__name__": "script", "np": np, "functools": functools, "argparse": argparse, "torch": torch},
        )
        return jobs.write(jobs.apply(names["function"], frames), "out", resume=True).written

    assert [written(1), written(1), written(2)] == [5, 0, 5]


def test_a_video_is_made_again_from_another_pairing(frames):
    first, second = jobs.consecutive(frames)
    clips = (first, first, second, jobs.apply(np.subtract, first, second), jobs.apply(np.subtract, second, first))
    assert [jobs.write(clip, "out.mkv", resume=True).written for clip in clips] == [4, 0, 4, 4, 4]


def test_another_process_resumes_it_and_imports_no_torch():
    script = """
import functools, sys
from warpcli import flow, jobs, ops
flows = jobs.apply(lambda a, b: flow.estimate(a, b), *(pair := jobs.consecutive(jobs.read("frames"))), gives="flow")
warp = functools.partial(ops.flow_warp, border="edge")
print(jobs.write(jobs.apply(warp, pair[1], flows), "out", resume=True).written, "torch" in sys.modules)
"""
    assert [run_python("-c", script)[0] for _ in range(2)] == ["4 False\n", "0 False\n"]


def test_processes_are_forked_only_where_there_is_no_other_thread():
    script = """
import os, threading, warnings, numpy as np
from warpcli import jobs
parent = os.getpid()
clip = jobs.apply(lambda frame: np.full_like(frame, os.getpid() != parent), jobs.read("frames"))
jobs.write(clip, "forked", processes=True, jobs=2)
threading.Thread(target=threading.Event().wait, daemon=True).start()
jobs.write(clip, "threaded", processes=True, jobs=2)
"""
    assert run_python("-c", script)[1].count("UserWarning: processes=True does not apply") == 1
    assert [jobs.read(name)[0].max() for name in ("forked", "threaded")] == [sys.platform == "linux", 0]


def test_ranges_shards_and_progress(frames):
    ticks = []
    jobs.write(frames, "out", frames=(2, None), shard=(1, 2), progress=lambda: ticks.append(1))
    assert made_from("out") == {"0003.png": 3, "0005.png": 5} and len(ticks) == 2


def test_nothing_is_overwritten_unasked(frames):
    jobs.write(frames, "out")
    with pytest.raises(WarpcliError, match="already exists") as refusal:
        jobs.write(frames, "out")
    assert "overwrite=True" in refusal.value.__notes__[0]
    with pytest.raises(WarpcliError, match="is also an input"):
        jobs.write(frames, "frames", overwrite=True)
    assert jobs.write(frames, "out", overwrite=True).written == 5


def test_a_bad_file_is_named_and_may_be_passed(frames):
    Path("frames/0002.png").write_bytes(b"not a picture")
    with pytest.raises(WarpcliError, match=r"0002\.png: is not an image"):
        jobs.write(jobs.apply(same, frames), "out.mp4")
    assert sorted(path.name for path in Path().iterdir()) == ["frames"]
    with pytest.warns(UserWarning, match=r"0002\.png"):
        result = jobs.write(frames, "out", keep_going=True)
    assert result.written == 4 and "0002.png" in result.failures[0]


@pytest.mark.parametrize(
    ("function", "gives", "error", "words"),
    [
        (lambda frame: 1 / 0, "image", ZeroDivisionError, "division"),
        (lambda frame: None, "image", TypeError, "returned None"),
        (lambda frame: frame.astype(int), "image", TypeError, "dtype int"),
        (lambda frame: frame.transpose(2, 0, 1), "image", ValueError, "channels last"),
        (same, "flow", ValueError, "expected H,W,2"),
    ],
)
def test_a_functions_fault_names_its_frame(frames, function, gives, error, words):
    with pytest.raises(error, match=words) as fault:
        jobs.write(jobs.apply(function, frames, gives=gives), "out")
    assert "0001.png" in fault.value.__notes__[0] and not list(Path("out").iterdir())


def test_metadata_is_kept_and_a_loss_is_told():
    picture = Picture.of(noise((6, 8, 4))).with_metadata(xmp=b"<x:xmpmeta/>")
    write_file("tagged.png", encode_picture("tagged.png", picture)[0])
    with pytest.warns(UserWarning, match="left out of the function's result: the alpha"):
        jobs.write(jobs.apply(lambda frame: frame[::2, ::2, :3], jobs.read("tagged.png")), "out.png")
    out = read_picture("out.png")
    assert out.metadata.xmp == picture.metadata.xmp and np.array_equal(out.pixels, picture.pixels[::2, ::2, :3])


@pytest.mark.parametrize("function", [np.float32, lambda x: x / 20 - 2, lambda x: x * np.nan])
def test_floats_in_the_wrong_range_are_told(frames, function):
    with pytest.warns(UserWarning, match="well outside 0..1"):
        jobs.write(jobs.apply(function, frames), "out.mp4", pixel_format="yuv420p")


def test_a_list_keeps_its_order_and_a_mask_is_white():
    clip = jobs.read([f"frames/000{number}.png" for number in (3, 1, 3, 2)])
    assert [frame.max() for frame in clip] == [30, 10, 30, 20]
    assert [mask.max() for mask in jobs.apply(lambda frame: frame > 15, clip)] == [255, 0, 255, 255]


def test_pairs_of_two_folders_must_agree_in_their_names(frames):
    write_frames("masks", range(5))
    with pytest.raises(ValueError, match="only some names in frames and masks match"):
        jobs.apply(np.add, jobs.consecutive(frames)[0], jobs.consecutive(jobs.read("masks"))[0])


def test_a_layout_of_pngs_gives_pngs():
    write_flows("flows", [1, 2], u=1.5)
    jobs.write(jobs.read_flows("flows"), "out", flow_format="dsec")
    assert io.read_flow("out/0002.png", format="dsec")[0, 0].tolist() == [1.5, 0]


def test_an_option_that_does_not_apply_is_told(cli, frames):
    with pytest.warns(UserWarning, match="--codec is for a video"):
        jobs.write(frames, "out", codec="hevc")
    assert "--crf is for a video" in cli("shift", "frames", "--by", "0,0", "--crf", "0").err


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda clip: jobs.apply(clip, same), TypeError, "the function first"),
        (lambda clip: jobs.apply(same, "frames"), TypeError, "expected a Clip"),
        (lambda clip: jobs.pair(clip, clip), TypeError, "expected flows"),
        (lambda clip: jobs.consecutive(jobs.consecutive(clip)[0]), ValueError, "paired already"),
        (lambda clip: jobs.write(clip, "out", shard=(2, 2)), ValueError, "shard"),
        (lambda clip: jobs.write(clip, "out", frames=range(2, 4)), ValueError, "first and last numbers"),
        (lambda clip: jobs.write(clip, "out", frames=(-3, None)), ValueError, "first and last numbers"),
        (lambda clip: jobs.write(clip, "out.mp4", fps="25"), TypeError, "fps is '25'"),
        (lambda clip: jobs.write(clip, "out", flow_format="kitti"), ValueError, "is for flows"),
        (lambda clip: jobs.write(clip, "out", to="flo"), ValueError, "to is 'flo'"),
        (lambda clip: jobs.read("absent.mp4"), FileNotFoundError, "absent.mp4"),
    ],
)
def test_a_wrong_argument_is_named(frames, call, error, words):
    with pytest.raises(error, match=words):
        call(frames)
