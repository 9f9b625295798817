import numpy as np

from tests.helpers import uniform_flow
from warpcli.flow import geometry


def test_resizing_rescales_each_component():
    assert np.array_equal(geometry.resize(uniform_flow(2, 4, 1, 1), 6, 8), uniform_flow(6, 8, 2, 3))


def test_unknown_vectors_neither_spread_nor_dilute():
    flow = uniform_flow(2, 4, 1, 1)
    flow[:, 2:] = np.nan
    resized = geometry.resize(flow, 4, 8)
    np.testing.assert_allclose(resized[:, :4], 2)
    assert np.isnan(resized[:, 4:]).all()


def test_landing_is_exact_far_from_the_origin():
    flow = uniform_flow(1, 50000, 1e-4)
    assert geometry.lands_inside(flow)[0, -2:].tolist() == [True, False]
    assert geometry.lands_inside(flow, overhang=True).all()
