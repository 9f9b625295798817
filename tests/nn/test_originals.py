import numpy as np
import pytest

from tests.nn import originals


@pytest.mark.parametrize("case", originals.CASES)
def test_the_loops_give_what_the_original_kernels_gave(data, case):
    (op, shapes), saved = originals.CASES[case], originals.recorded(data, case)
    for name, found in op(**{name: saved[name] for name in shapes}).items():
        clear, most = ..., 1e-4
        if name == "d_guide":  # Paddle rounds off the corner that a weight has on each bin
            depth = saved["guide"] * saved["grid"].shape[2] - 0.5
            clear, most = np.abs(depth - depth.round()) > 0.02, 2e-3
        assert np.linalg.norm((found - saved[name])[clear]) < most * np.linalg.norm(saved[name][clear]), name
