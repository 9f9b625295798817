from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import torch

from tests.helpers import noise, uniform_flow
from tests.scenes import Scene
from warpcli import flow, io
from warpcli.flow.estimation import ON_A_GPU
from warpcli.ops.engine import open_engine

PRESETS = ["fast", "medium", "best"]


def search(device, preset, first, second):
    """The GPU's estimator, whose kernels also build for the CPU."""
    engine = open_engine(device, 2)
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) if frame.ndim == 3 else frame for frame in (first, second)]
    return [np.asarray(own) for own in ON_A_GPU[preset](engine, *greys, both=True)]


@pytest.mark.parametrize("size", [(97, 131), (1, 1), (3, 70), (70, 2)], ids=str)
def test_the_search_agrees_with_the_reference_motion(backend, size):
    scene = Scene(pan=(3.25, -1.5), size=size)
    there, back = search(backend, "best", scene.frame(0), scene.frame(1))
    assert there.shape == back.shape == (*size, 2) and np.isfinite([there, back]).all()
    if min(size) > 64:
        assert flow.epe(there, scene.flow(0)) < 0.1 and flow.epe(back, scene.flow(1, -1)) < 0.1


@pytest.mark.parametrize("preset", PRESETS)
def test_a_pan_is_found_even_where_it_leaves_the_frame(device, preset):
    scene = Scene(pan=(-45, 12), size=(192, 256))
    assert flow.epe(search(device, preset, scene.frame(0), scene.frame(1))[0], scene.flow(0)) < 0.5
    if preset != "fast":
        assert (
            flow.epe(flow.estimate(scene.frame(0), scene.frame(1), preset=preset, device=device), scene.flow(0)) < 0.5
        )


@pytest.mark.parametrize("preset", PRESETS[1:])
def test_a_thing_that_moves_further_than_its_size_is_found(device, preset):
    scene = Scene(square=(44, 6), side=40, size=(192, 256), start=(60, 60))
    found = flow.estimate(scene.frame(0), scene.frame(1), preset=preset, device=device)
    assert np.median(flow.epe(found, scene.flow(0), reduction="none")[scene.mask(0)]) < 1


@pytest.mark.parametrize("period", [26, 41, 70])
def test_a_repeating_pattern_is_not_matched_a_period_away(device, period):
    scene = Scene(pan=(2.3, 0.6), square=(2.3, 0.6), start=(100, 60), side=240, size=(360, 480))

    def frame(time):
        y, x = np.indices(scene.size) - np.multiply(scene.pan[::-1], time)[:, None, None]
        checks = 128 + 70 * np.tanh(3 * np.sin(2 * np.pi * x / period)) * np.tanh(3 * np.sin(2 * np.pi * y / period))
        return np.where(scene.mask(time), checks, scene.frame(time)[..., 1]).astype(np.uint8)

    assert flow.epe(flow.estimate(frame(0), frame(1), device=device), scene.flow(0), scene.mask(0)) < 0.3


def test_frames_that_are_the_same_or_flat_have_no_motion(device):
    for frame in (Scene().frame(0), np.full((40, 50), 77, np.uint8)):
        assert np.abs(search(device, "medium", frame, frame)).max() < 1e-3


@pytest.mark.gpu
def test_threads_and_sizes_take_turns_on_a_gpu_and_get_the_same_bits():
    scenes = [Scene(pan=(k % 3, 1), size=(64 + 16 * (k % 2), 96)) for k in range(6)] * 4

    def estimate(scene):
        return flow.estimate(scene.frame(0), scene.frame(1), device="cuda")

    with ThreadPoolExecutor(6) as pool:
        assert all(map(np.array_equal, pool.map(estimate, scenes), map(estimate, scenes)))


@pytest.mark.parametrize(
    ("first", "second", "truth", "most"),
    [
        ("middlebury/RubberWhale/frame10", "frame11", "middlebury/RubberWhale/flow10.flo", 0.12),
        ("middlebury/Venus/frame10", "frame11", "middlebury/Venus/flow10.flo", 0.30),
        ("sintel/clean/alley_1/frame_0001", "frame_0002", "sintel/flow/alley_1/frame_0001.flo", 0.22),
        ("kitti/image_2/000010_10", "000010_11", "kitti/flow_occ/000010_10.png", 2.8),
        ("tartanair/000380_left", "000381_left", "tartanair/000380_000381_flow.npy", 8),
    ],
)
def test_real_pairs(device, data, first, second, truth, most):
    frames = [io.read_image(path) for path in (data / f"{first}.png", (data / first).with_name(f"{second}.png"))]
    assert flow.epe(flow.estimate(*frames, preset="best", device=device), io.read_flow(data / truth)) <= most


@pytest.mark.parametrize("form", [np.copy, lambda f: f / np.float32(255), np.float64, lambda f: f * np.uint16(4)])
def test_tensors_give_what_arrays_give(device, form):
    frames = [[form(Scene(pan=pan).frame(time)) for pan in ((2, 1), (-3, 0))] for time in (0, 1)]
    first, second = (torch.from_numpy(np.stack(own)).to(device).movedim(3, 1) for own in frames)
    found = flow.estimate(first, second)
    assert (found.shape, found.dtype, found.device.type) == ((2, 2, 96, 128), torch.float32, device)
    for own, a, b, pan in zip(found.movedim(1, 3).cpu().numpy(), *frames, ((2, 1), (-3, 0)), strict=True):
        assert flow.epe(own, flow.estimate(a, b, device=device)) < 0.01
        assert flow.epe(own, uniform_flow(96, 128, *pan)) < 0.1


def test_without_a_compiler_opencv_estimates_alone(no_kernels):
    scene = Scene(pan=(2, 1))
    assert flow.epe(flow.estimate(scene.frame(0), scene.frame(1)), scene.flow(0)) < 0.1


@pytest.mark.parametrize(
    ("first", "second", "options", "message"),
    [
        (noise((8, 9)), noise((9, 9)), {}, "second is 9x9; expected the first's size, 9x8"),
        (noise((3, 8, 9)), noise((3, 8, 9)), {}, "first has 9 channels"),
        (noise((1, 3, 8, 9)), noise((1, 3, 8, 9)), {}, "expected H,W or H,W,C"),
        (noise((0, 9)), noise((0, 9)), {}, "expected sides of 1 to"),
        (noise((8, 9)), noise((8, 9)).astype(int), {}, "second .*int64"),
        (noise((8, 9)), noise((8, 9)), {"preset": "slow"}, "preset is 'slow'"),
        (noise((8, 9)), torch.zeros(1, 1, 8, 9), {}, "second is a tensor"),
        (torch.zeros(3, 8, 9), torch.zeros(3, 8, 9), {}, "N,C,H,W"),
        (torch.zeros(2, 3, 8, 9), torch.zeros(1, 3, 8, 9), {}, "second has shape"),
    ],
)
def test_bad_frames_are_named(first, second, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        flow.estimate(first, second, **options)


def test_the_command_gives_the_functions_flows(cli, device):
    scene = Scene(pan=(2, 1), square=(-3, 0))
    scene.write("frames", range(3))
    assert (
        f"device  {device}" in cli("flow", "estimate", "frames", "-o", "f", "--backward", "b", "--device", device).err
    )
    assert np.array_equal(io.read_flow("f/0002.flo"), flow.estimate(scene.frame(1), scene.frame(2), device=device))
    assert np.array_equal(io.read_flow("b/0002.flo"), flow.estimate(scene.frame(1), scene.frame(0), device=device))
