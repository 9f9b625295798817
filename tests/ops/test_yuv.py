"""The kernels that work on a video's planes."""

import numpy as np
import pytest

from tests.helpers import identity_grid, noise, random_hdrnet
from warpcli.enhance.network import Config, Network
from warpcli.ops.bilateral.yuv import SliceYuv
from warpcli.ops.channel_shift.yuv import shift_planes
from warpcli.ops.engine import ReferenceEngine, open_engine
from warpcli.ops.resize import Resize, nearest
from warpcli.ops.warp import Warp
from warpcli.ops.yuv import Convert, Lattice
from warpcli.ops.yuv.coding import Coding

FULL, LEFT, CENTRE, WIDE = Lattice(), Lattice((2, 2), (0, 0.5)), Lattice((2, 2), (0.5, 0.5)), Lattice((2, 1), (1, 0))
SIZES = [(1, 1), (7, 5), (34, 301)]


def planes_of(size, lattice, bits):
    shapes = (size, *[lattice.shape(*size)] * 2)
    dtype = np.dtype(np.uint8 if bits == 8 else np.uint16)
    return [noise(shape, dtype, seed) >> 8 * dtype.itemsize - bits for seed, shape in enumerate(shapes)]


def coding_of(lattice, bits):
    to_rgb = np.array([[1.16, 0.0, 1.79, -0.97], [1.16, -0.21, -0.53, 0.3], [1.16, 2.11, 0, -1.13], [0, 0, 0, 1]])
    to_rgb /= [*[2**bits - 1] * 3, 1]
    return Coding(to_rgb, np.linalg.inv(to_rgb), 2**bits - 1, lattice.steps)


def assert_agrees(device, run):
    """Both round float32 sums, so a few values that lie near a half may differ by one."""
    for found, expected in zip(run(open_engine(device, 2)), run(ReferenceEngine()), strict=True):
        difference = np.abs(found.astype(int) - expected)
        assert found.dtype == expected.dtype and difference.max() <= 1
        assert np.count_nonzero(difference) <= 2 + difference.size / 50


@pytest.mark.parametrize(
    ("source", "bits", "target", "to_bits"),
    [(LEFT, 8, CENTRE, 10), (WIDE, 10, LEFT, 8), (FULL, 16, WIDE, 10), (CENTRE, 8, FULL, 8)],
)
def test_the_conversion_agrees_with_the_reference(device, source, bits, target, to_bits):
    matrix, top = coding_of(source, bits).to_rgb * (2**to_bits - 1), 2**to_bits - 1
    convert = Convert(source, target, to_bits > 8)
    for size in SIZES:
        planes = planes_of(size, source, bits)
        if source == FULL:
            planes = np.moveaxis(np.dstack(planes), 2, 0)
        assert_agrees(device, lambda engine, planes=planes: convert.to_planes(engine, planes, matrix, top))
        if target == FULL:
            assert_agrees(device, lambda engine, planes=planes: [convert.to_pixels(engine, planes, matrix)])


@pytest.mark.parametrize("lattice", [LEFT, CENTRE, WIDE])
def test_chroma_is_read_and_written_at_its_site(device, lattice):
    engine, (y, x) = open_engine(device, 1), np.mgrid[:32, :32]
    ramps = [np.zeros_like(x, np.uint16), (100 * x).astype(np.uint16), (100 * y).astype(np.uint16)]
    _, u, v = planes = Convert(FULL, lattice, True).to_planes(engine, ramps, np.eye(4), 65535)
    assert (u[5, 5], v[5, 5]) == tuple(100 * (5 * np.array(lattice.steps) + lattice.sites))
    back = Convert(lattice, FULL, True).to_pixels(engine, planes, np.eye(4))
    assert np.array_equal(back[8:-8, 8:-8], np.dstack(ramps)[8:-8, 8:-8])


@pytest.mark.parametrize(("lattice", "bits", "guide", "rows"), [(LEFT, 8, "curves", 12), (WIDE, 10, None, 9)])
def test_the_slice_agrees_with_the_reference(backend, lattice, bits, guide, rows):
    if guide:
        state = random_hdrnet(Config(guide)).state_dict()
        guide = Network(Config(), {name: value.numpy() for name, value in state.items()}).guide
    grid, coding = noise((rows, 8, 3, 4), np.float32) - 0.3, coding_of(lattice, bits)
    for size in SIZES:
        planes = planes_of(size, lattice, bits)
        assert_agrees(backend, lambda engine, planes=planes: SliceYuv.run(engine, planes, coding, guide, grid))


def test_the_shift_agrees_with_the_reference(backend):
    offsets = np.array([[3, -1], [0, 2], [-(2**40), 0]])
    for size in SIZES:
        planes = planes_of(size, LEFT, 8)
        assert_agrees(backend, lambda engine, planes=planes: shift_planes(engine, planes, coding_of(LEFT, 8), offsets))


def test_what_changes_no_colour_changes_no_sample(device):
    engine, planes, coding = open_engine(device, 1), planes_of((35, 301), LEFT, 8), coding_of(LEFT, 8)
    for result in (
        SliceYuv.run(engine, planes, coding, None, identity_grid()),
        shift_planes(engine, planes, coding, np.zeros((3, 2), int)),
    ):
        assert all(map(np.array_equal, result, planes))


@pytest.mark.parametrize(("interpolation", "bits"), [("bilinear", 8), ("bicubic", 10)])
def test_the_warp_of_a_plane_agrees_with_the_reference(backend, interpolation, bits):
    plane, flow = planes_of((34, 301), FULL, bits)[0], 12 * noise((34, 301, 2), np.float32) - 6
    flow[3, 4] = np.nan
    for border in ("blank", "zeros"):
        warp = Warp(interpolation, border, (128, 2**bits - 1))
        assert_agrees(backend, lambda engine, warp=warp: [warp(engine, plane, flow)])
        out = warp(open_engine(backend, 1), plane, flow)
        assert out[3, 4] == 128 and out.max() < 2**bits


@pytest.mark.gpu
def test_resizing_on_the_card_agrees_with_the_reference():
    engine, image = open_engine("cuda", 1), noise((37, 50, 3))
    turned = engine.upload(image).swapaxes(0, 1)[::-1]
    assert np.array_equal(np.asarray(turned), image.swapaxes(0, 1)[::-1])
    for size in ((16, 64), (50, 37)):
        assert np.array_equal(np.asarray(Resize(*size)(engine, turned)), nearest(image.swapaxes(0, 1)[::-1], *size))
