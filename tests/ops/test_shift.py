"""The CPU's shift at each width of vector, which decides where its pieces begin and end."""

import numpy as np
import pytest
import torch

from warpcli.ops.channel_shift import Shift, reference
from warpcli.ops.engine import CpuEngine
from warpcli.ops.jit.cpu import Cpu, find_compiler, supported_backends

# C, H, W: planes under a vector, small, too long a side to be small, large, and enough to share among threads
SHAPES = [(70, 1, 1), (70, 2, 3), (40, 9, 9), (9, 2, 255), (9, 256, 2), (3, 40, 301), (5000, 9, 9), (300, 40, 40)]


@pytest.mark.parametrize("backend", supported_backends())
@pytest.mark.parametrize("planar", [True, False])
def test_agrees_with_the_reference(backend, planar):
    engine, random = CpuEngine(Cpu(backend, find_compiler()), threads=3), np.random.default_rng(0)
    for shape in SHAPES:
        planes = random.integers(1, 2**16, shape, np.uint16)
        for reach in (1, 4, 300):
            offsets = random.integers(-reach, reach + 1, (shape[0], 2), np.int32)
            image = planes[None] if planar else np.ascontiguousarray(planes.transpose(1, 2, 0)).transpose(2, 0, 1)[None]
            out = np.full_like(image, 7)
            engine.fill(Shift(), [image, offsets[None, None]], [out])
            expected = reference.shift(torch.from_numpy(planes.astype(np.int32))[None], torch.from_numpy(offsets))
            assert np.array_equal(out, expected), (shape, reach)
