"""`flow chain` and `flow consistency`."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.cli.test_retime import FLOWS, write_clip
from tests.helpers import contents, uniform_flow, write_flows
from tests.scenes import Scene, write_pictures
from warpcli import flow, io

PAN = Scene(pan=(2, 1))


def zoom(factor, size=(20, 30)):
    """About the top left pixel. Bilinear sampling is exact on it."""
    return np.indices(size, np.float32)[::-1].transpose(1, 2, 0) * np.float32(factor - 1)


def test_a_chain_multiplies_zooms_and_forgets_what_has_left(cli):
    Path("flows").mkdir()
    for number, factor in enumerate((1.5, 0.5, 1.2), 4):
        io.write_flow(f"flows/{number}.flo", zoom(factor))
    cli("flow", "chain", "flows")
    stayed = flow.valid(zoom(1.5))[..., None]
    assert np.array_equal(io.read_flow("flows_chained/4.flo"), zoom(1.5))
    for name, factor in (("5", 0.75), ("6", 0.9)):
        np.testing.assert_allclose(
            io.read_flow(f"flows_chained/{name}.flo"), np.where(stayed, zoom(factor), np.nan), atol=1e-5
        )
    assert np.array_equal(
        flow.chain(zoom(1.5), zoom(0.5), zoom(1.2)), io.read_flow("flows_chained/6.flo"), equal_nan=True
    )


def test_tensors_chain_as_arrays_do_and_have_gradients(device):
    arrays = [zoom(0.9), zoom(1.1)]
    arrays[1][3, 3] = np.nan
    first, second = (torch.tensor(own).movedim(2, 0)[None].to(device).requires_grad_() for own in arrays)
    total = flow.chain(first, second)
    np.testing.assert_allclose(total[0].movedim(0, 2).detach().cpu(), flow.chain(*arrays), atol=1e-5)
    assert 1 <= total[:, 0].isnan().sum() <= 9
    total[..., 10, 10].sum().backward()
    assert first.grad[0, :, 10, 10].tolist() == pytest.approx([1.1, 1.1]) and float(second.grad.sum()) == pytest.approx(
        2
    )


def test_each_sequence_is_a_chain_of_its_own_in_any_shard(cli):
    for name, u in (("a", 1), ("b", -1)):
        write_flows(f"flows/{name}", range(4), u=u)
    cli("flow", "chain", "flows", "-r", "-o", "whole")
    assert [io.read_flow(f"whole/{name}/0002.flo")[2, 4, 0] for name in "ab"] == [3, -3]
    for shard in range(3):
        cli("flow", "chain", "flows", "-r", "-o", "parts", "--shard", f"{shard}/3")
    assert contents("parts") == contents("whole")


def test_a_chain_refuses_a_gap_and_another_size(cli, refused):
    write_flows("flows", [1, 2, 4])
    assert "flows/0003.flo: is missing" in refused("flow", "chain", "flows")
    io.write_flow("flows/0003.flo", uniform_flow(3, 4))
    assert "flows/0003.flo: is 4x3, but flows/0002.flo is 8x6" in cli("flow", "chain", "flows", status=1).err


def scores(cli, *arguments):
    return json.loads(cli("flow", "consistency", *arguments, "--json").out)


def test_the_warping_error_is_the_mean_square_of_the_flicker(cli, device):
    write_pictures("frames", [PAN.frame(time) // 2 + np.uint8(lift) for time, lift in enumerate((0, 10, 30))])
    PAN.write_flows(3)
    found, errors = scores(cli, "frames", *FLOWS, "--device", device), [(10 / 255) ** 2, (20 / 255) ** 2]
    assert [row["warping_error"] for row in found["per_frame"]] == pytest.approx(errors)
    assert (found["warping_error"], found["pairs"]) == (pytest.approx(np.mean(errors)), 2)
    assert found["masked_percent"] == pytest.approx(100 * (1 - 126 * 95 / (128 * 96)))
    assert "3.845e-03" in cli("flow", "consistency", "frames", *FLOWS).out.splitlines()[-1]


def test_occlusions_and_motion_edges_are_masked(cli, device):
    scene = Scene(square=(6, 0))
    scene.write("frames", range(2))
    scene.write_flows(2)
    found = scores(cli, "frames", *FLOWS, "--device", device)
    hidden, edges = 6 * 32, 4 * 32 - 1
    assert found["warping_error"] == 0 and found["masked_percent"] == pytest.approx(100 * (hidden + edges) / (128 * 96))


def test_the_flows_come_from_the_untreated_clip(cli, device):
    write_clip("plain.mkv", map(PAN.frame, range(3)), "bgr0")
    write_pictures("steady", [255 - PAN.frame(time) for time in range(3)])
    write_pictures("frozen", [PAN.frame(0)] * 3)
    steady, frozen = (scores(cli, name, "--motion", "plain.mkv", "--device", device) for name in ("steady", "frozen"))
    assert steady["warping_error"] < 1e-5 and frozen["warping_error"] > 1e-3
    assert scores(cli, "frozen")["warping_error"] < 1e-8


def test_a_pair_with_nothing_to_score_is_left_out(cli):
    PAN.write("frames", range(3))
    PAN.write_flows(3)
    io.write_flow("backward/0002.flo", PAN.flow(0))
    result = cli("flow", "consistency", "frames", *FLOWS, "--json")
    found = json.loads(result.out)
    assert (found["warping_error"], found["pairs"]) == (0, 1) and "every pixel is masked" in result.err


@pytest.mark.parametrize("command", ["flow consistency", "retime --speed 0.5", "propagate frames/0001.png"])
def test_flows_that_were_mixed_up_are_told(cli, command):
    PAN.write("frames", range(2))
    PAN.write_flows(2)
    job = (*command.split(), "frames", "-y", "--flows")
    assert "other way round" in cli(*job, "backward", "forward").err
    assert "point the same way" in cli(*job, "forward", "forward").err
    assert "warning" not in cli(*job, "forward", "backward").err


def test_clips_that_do_not_match_are_named(cli, refused):
    PAN.write("frames", range(3))
    PAN.write("short", range(2))
    Scene(size=(48, 64)).write("small", range(3))
    assert "short: has 2 frames, but frames has 3" in refused("flow", "consistency", "frames", "--motion", "short")
    assert "small/0001.png: is 64x48, but frames/0001.png" in refused(
        "flow", "consistency", "frames", "--motion", "small"
    )
    cli("flow", "consistency", "frames", "--motion", "frames", "--flows", "a", "b", status=2)


@pytest.mark.parametrize("spare", [False, True])
@pytest.mark.parametrize("frames", ["set/*/rgb/*.png", "set/*/*.png"])
def test_globs_give_each_scene_its_own_flows(cli, refused, frames, spare):
    for name, scene in (("a", PAN), ("a-2", Scene(pan=(-3, 0)))):
        scene.write(Path(frames.replace("*", name, 1)).parent, range(3))
        scene.write_flows(3, f"set/{name}/forward", f"set/{name}/backward")
        for end in ("forward/0003", "backward/0001") * spare:
            io.write_flow(f"set/{name}/{end}.flo", scene.flow(0, 5))
    flows = ("--flows", "set/*/forward/*.flo", "set/*/backward/*.flo")
    found = scores(cli, frames, *flows)
    assert (found["warping_error"], found["pairs"]) == (0, 4)
    cli("warp", frames, flows[1], "-o", "warped")
    assert len([*Path("warped").rglob("*.png")]) == (6 if spare else 4)
    cli("warp", frames, flows[1], "--pair", "next", "-o", "next")
    assert len([*Path("next").rglob("*.png")]) == 4
    Path("set/a-2/forward").rename("set/a-2/gone")
    assert "set/*/forward/*.flo: has no flows to go with the frames in set/a-2" in refused(
        "retime", frames, "--speed", "0.5", *flows
    )


def test_a_fault_on_the_way_to_a_range_is_told_but_is_no_output(cli):
    write_flows("flows", range(1, 6))
    io.write_flow("flows/0002.flo", np.full((6, 8, 2), np.nan))
    assert "flows/0002.flo has no usable vector" in cli("flow", "chain", "flows", "--frames", 5, "-o", "last.flo").err
    Path("flows/0002.flo").write_bytes(b"broken")
    err = cli("flow", "chain", "flows", "--frames", 5, "--keep-going", status=1).err
    assert "error: flows/0002.flo" in err and "1 of 1 frame failed" in err


def test_the_first_flow_that_a_longer_video_left_is_named(cli):
    for count in (4, 3):
        write_clip(f"{count}.mkv", map(PAN.frame, range(count)))
    assert "warning" not in cli("flow", "estimate", "4.mkv", "-o", "flows").err
    assert "flows/000003.flo and any after it" in cli("flow", "estimate", "3.mkv", "-o", "flows", "-y").err


def test_a_pair_that_is_mostly_masked_is_told(cli):
    PAN.write("frames", range(3))
    PAN.write_flows(3)
    io.write_flow("backward/0003.flo", np.where(np.arange(128)[:, None] < 20, PAN.flow(0, -1), np.nan))
    assert re.search(r"most pixels are masked.*\(0002.png\)", cli("flow", "consistency", "frames", *FLOWS).err)


def test_occlusion_doubts_flows_that_never_agree(cli):
    PAN.write_flows(2)
    assert "nearly every pixel is occluded" in cli("flow", "occlusion", "forward", "forward").err
    assert "warning" not in cli("flow", "occlusion", "forward", "backward", "-y").err


def test_occlusion_tells_of_a_doubtful_partner(cli):
    PAN.write_flows(4)
    err = cli("flow", "occlusion", "forward/000[23].flo", "backward", "-o", "some").err
    assert "forward/0002.flo goes with backward/0002.flo, by name" in err
    assert "0002.flo is one file" in cli("flow", "occlusion", "forward", "backward/0002.flo").err


@pytest.mark.parametrize(
    ("motion", "warning"),
    [
        (("--flows", "forward/000[12].flo", "backward/000[23].flo"), None),
        (("--flows", "forward/000[23].flo", "backward/000[23].flo"), "flows at forward/0002.flo"),
        (("--flows", "forward/000[12].flo", "backward/000[34].flo"), "flows at backward/0003.flo"),
        (("--flows", "forward/0001.flo", "backward/0002.flo"), "forward/0001.flo is one file"),
        (("--flows", "forward/000[12].flo", "backward/000[23].flo", "--scale", 10), "worse than no motion"),
        (("--motion", "frames/000[234].png"), "frames/0001.png goes with frames/0002.png"),
    ],
)
def test_motion_that_may_be_of_other_frames_is_told(cli, motion, warning):
    PAN.write("frames", range(4))
    PAN.write_flows(4)
    err = cli("flow", "consistency", "frames/000[123].png", *motion).err
    assert warning in err if warning else "warning" not in err


def test_sound_flows_of_a_kitti_pair_that_nearly_repeats_get_no_warning(cli):
    Path("frames").mkdir()
    frame = np.full((48, 64), 100, np.uint8)
    frame[20, 20] = 110
    for number, folder, u in ((10, "forward", 1), (11, "backward", -1)):
        io.write_image(f"frames/000045_{number}.png", frame)
        write_flows(folder, [number], (48, 64), "000045_{}.flo", u)
    assert "warning" not in cli("flow", "consistency", "frames", *FLOWS).err


def test_a_chain_of_two_kinds_of_flow_is_told(cli):
    for name in ("bw_{}.flo", "fw_{}.flo"):
        write_flows("flows", [1, 2], name=name)
    assert "do not count up" in cli("flow", "chain", "flows").err


def test_folders_whose_numbers_run_on_are_one_sequence_to_warp(cli):
    for part, numbers in (("a", [1, 2]), ("b", [3, 4])):
        PAN.write(f"set/{part}/rgb", numbers, first=numbers[0])
        Path(f"set/{part}/flow").mkdir()
        for number in numbers:
            io.write_flow(f"set/{part}/flow/{number:04}.flo", PAN.flow(0))
    cli("warp", "set/*/rgb/*.png", "set/*/flow/*.flo", "--pair", "next", "-o", "out")
    assert sorted(path.stem for path in Path("out").rglob("*.png")) == ["0001", "0002", "0003"]
