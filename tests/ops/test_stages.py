"""The kernels behind retime, propagate and flow consistency, against their references."""

import cv2
import numpy as np
import pytest

from tests.helpers import WILD, noise
from warpcli.ops import tween
from warpcli.ops.engine import ReferenceEngine, open_engine
from warpcli.ops.grey import Grey
from warpcli.ops.tracking import Flicker, Follow

SIZES = [(37, 53), (1, 1), (2, 9), (7, 1)]
REFERENCE = ReferenceEngine()
BLENDED = {}  # what the reference gave, for the next backend


def flows_for(size, seed=0):
    """There and back, with two motions, noise and wild vectors. They are exact in binary, so no rounding decides."""
    random = np.random.default_rng(seed)
    there = np.where(np.indices(size)[1, ..., None] > size[1] // 2, (-5.25, 1.5), (0.75, -0.25))
    pair = [
        sign * there + random.integers(-20, 21, there.shape) / 32 * (random.random((*size, 1)) < 0.1)
        for sign in (1, -1)
    ]
    return [np.where(random.random(f.shape) < 0.01, random.choice(WILD[:-2], f.shape), f).astype("f4") for f in pair]


def greys_for(size):
    return [noise(size, seed=seed) // 32 for seed in (1, 2)]


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_the_ranking_agrees_with_the_reference(backend, size):
    ours, theirs = (
        tween.rank(engine, greys_for(size), flows_for(size)) for engine in (open_engine(backend, 2), REFERENCE)
    )
    for own, its in zip(ours, theirs, strict=True):
        found = np.asarray(own.standings).astype(int)
        assert np.abs(found[..., 0] - its.standings[..., 0]).max() <= 1  # the doubt is rounded
        assert np.array_equal(found[..., 1], its.standings[..., 1])


@pytest.mark.parametrize(
    ("dtype", "channels", "options"),
    [
        ("uint8", 3, {}),
        ("uint8", 4, {"alpha": True}),
        ("uint8", 2, {"labels": True}),
        ("uint16", 1, {"steps": (2, 2), "top": 1023}),
        ("float16", 1, {}),
        ("float32", 2, {"alpha": True}),
        ("float64", 5, {}),
    ],
)
def test_the_blend_agrees_with_the_reference(backend, dtype, channels, options):
    for size in SIZES:
        ranked = tween.rank(REFERENCE, greys_for(size), flows_for(size))
        plane = [-(-side // step) for side, step in zip(size, options.get("steps", (1, 1)), strict=True)]
        frames = [noise((*plane, channels), dtype, seed) for seed in (3, 4)]
        frames = [frame % 1024 for frame in frames] if "top" in options else frames
        if dtype == "float16":
            frames[0][0, 0] = np.inf
        if (case := (dtype, channels, size, str(options))) not in BLENDED:
            BLENDED[case] = tween.Between(REFERENCE, ranked, 0.375).blend(*frames, **options)
        ours, theirs = tween.Between(open_engine(backend, 2), ranked, 0.375).blend(*frames, **options), BLENDED[case]
        tolerance = {"uint8": int("labels" not in options), "uint16": 1, "float16": 2**-10}.get(dtype, 1e-4)
        assert ours.dtype == dtype
        np.testing.assert_allclose(ours.astype(float), theirs.astype(float), rtol=0, atol=tolerance)


@pytest.mark.parametrize("is_estimated", [False, True])
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_a_track_agrees_with_the_reference(backend, size, is_estimated):
    inputs = [grey * 3 for grey in greys_for(size)], flows_for(size), flows_for(size, seed=5)[0]
    ours, theirs = (
        np.asarray(Follow(is_estimated)(engine, *inputs)) for engine in (open_engine(backend, 2), REFERENCE)
    )
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5)
    assert size != SIZES[0] or 0.5 < np.isfinite(ours).mean() < 0.95


@pytest.mark.parametrize(("dtype", "channels"), [("uint8", 3), ("float32", 1)])
def test_the_flicker_agrees_with_the_reference(backend, dtype, channels):
    for size in SIZES[::-1]:
        inputs = (*(noise((*size, channels + 1), dtype, seed)[..., :channels] for seed in (1, 2)), *flows_for(size))
        (total, count), theirs = (Flicker()(engine, *inputs) for engine in (open_engine(backend, 2), REFERENCE))
        assert (total, count) == (pytest.approx(theirs[0], rel=1e-5), theirs[1])
    assert count > 500


@pytest.mark.parametrize(
    ("shape", "bits", "box"), [((13, 9, 3), 8, (1, 1)), ((13, 9), 8, (3, 2)), ((5, 9), 10, (1, 1))]
)
def test_the_grey_agrees_with_the_reference(backend, shape, bits, box):
    image = noise(shape) if bits == 8 else noise(shape, np.uint16) % 1024
    assert np.array_equal(*(Grey(bits, box)(engine, image) for engine in (open_engine(backend, 2), REFERENCE)))


def test_the_grey_is_opencvs():
    image = noise((64, 64, 3))
    assert np.array_equal(Grey()(open_engine("cpu", 1), image), cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
