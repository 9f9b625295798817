"""The kernels that only the commands use: LUTs, and the slice's other forms."""

import numpy as np
import pytest

from tests.helpers import WILD, identity_grid, noise
from tests.ops.test_yuv import LEFT, SIZES, assert_agrees, coding_of, planes_of
from warpcli.ops.bilateral import Slice
from warpcli.ops.bilateral.yuv import SliceYuv
from warpcli.ops.engine import ReferenceEngine, open_engine
from warpcli.ops.lut import Table

CURVES, CUBE = noise((7, 3), float), noise((5, 5, 5, 3), float)
DOMAINS = np.array([[[-0.1, 0, 0.1], [1, 1.5, 0.9]], [[0, 0, 0.2], [1, 0.7, 1]]])
GRIDS = {
    "gains": 0.5 * noise((3, 16, 3, 4), np.float32) + np.float32([0.8, -0.2, 0])[:, None, None, None],
    "brightness": identity_grid() + 0.4 * (noise((12, 8, 4, 5), np.float32) - 0.4),
}


def assert_pictures_agree(device, run, dtype, channels):
    for size in SIZES:
        image = noise((*size, channels), dtype)
        if dtype == "float32":
            image = 1.4 * image - 0.1
            np.testing.assert_allclose(run(open_engine(device, 2), image), run(ReferenceEngine(), image), atol=2e-5)
        else:
            assert_agrees(device, lambda engine, image=image: [run(engine, image)])


@pytest.mark.parametrize(
    ("curves", "cube", "dtype", "channels", "strength"),
    [(None, CUBE, "uint8", 3, 1), (CURVES, None, "uint16", 1, 0.3), (CURVES, CUBE, "float32", 3, 1.5)],
    ids=["cube", "curves", "both"],
)
def test_a_lut_agrees_with_the_reference(backend, curves, cube, dtype, channels, strength):
    table = Table.of(curves, cube, DOMAINS)
    assert_pictures_agree(backend, lambda engine, image: table.to_pixels(engine, image, strength), dtype, channels)


@pytest.mark.parametrize(
    ("form", "dtype", "channels"), [("gains", "uint8", 3), ("gains", "float32", 1), ("brightness", "uint8", 3)]
)
def test_a_form_agrees_with_the_reference(backend, form, dtype, channels):
    def run(engine, image):
        return Slice.run(engine, image, None, GRIDS[form], True, form=form)

    assert_pictures_agree(backend, run, dtype, channels)


@pytest.mark.parametrize("kind", ["lut", *GRIDS])
def test_on_planes_each_agrees_with_the_reference(backend, kind):
    def run(engine, planes):
        if kind == "lut":
            return Table.of(CURVES, CUBE, DOMAINS).to_planes(engine, planes, coding_of(LEFT, 8), 0.8)
        return SliceYuv.run(engine, planes, coding_of(LEFT, 8), None, GRIDS[kind], kind)

    for size in SIZES:
        assert_agrees(backend, lambda engine, size=size: run(engine, planes_of(size, LEFT, 8)))


def test_a_lut_on_wild_values_agrees_with_the_reference(backend):
    table, image = Table.of(CURVES, CUBE, DOMAINS), np.random.default_rng(0).choice(np.float32(WILD), (20, 20, 3))
    found, expected = (table.to_pixels(engine, image) for engine in (open_engine(backend, 1), ReferenceEngine()))
    np.testing.assert_allclose(found, expected, atol=1e-5)
