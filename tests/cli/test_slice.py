import numpy as np
import pytest

from tests.helpers import identity_grid, noise
from warpcli import io, ops


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_alpha_and_depth_are_kept(cli, device, channels, dtype):
    image, colours = noise((20, 30, channels), dtype).squeeze(), 1 if channels < 3 else 3
    grid = identity_grid(colours) * 0.5
    io.write_image("photo.png", image)
    np.save("grid.npy", grid)
    cli("slice", "photo.png", "grid.npy", "--device", device)
    out, image = np.atleast_3d(io.read_image("photo_sliced.png"), image)
    assert out.dtype == dtype and np.array_equal(out[..., colours:], image[..., colours:])
    np.testing.assert_allclose(out[..., :colours], image[..., :colours] / 2, atol=0.51)


@pytest.fixture
def photo(cli):
    io.write_image("photo.png", noise((20, 30, 3)))
    return noise((20, 30, 3))


def test_both_layouts_and_a_guide(cli, photo):
    grid, guide = noise((12, 8, 16, 16), np.float32) / 3, noise((20, 30), seed=1)
    np.save("ours.npy", grid)
    np.save("theirs.npy", grid.transpose(2, 3, 1, 0)[None].astype(">f8"))
    io.write_image("guide.png", guide)
    for name in ("ours.npy", "theirs.npy"):
        cli("slice", "photo.png", name, "--guide", "guide.png", "-y")
        assert np.array_equal(io.read_image("photo_sliced.png"), ops.bilateral_slice(photo, guide, grid))


def test_no_offset_and_one_output_channel(cli, photo):
    np.save("green.npy", np.float32([0, 1, 0]).reshape(3, 1, 1, 1))
    cli("slice", "photo.png", "green.npy", "--no-offset")
    assert np.array_equal(io.read_image("photo_sliced.png"), photo[..., 1])


def test_a_grid_that_reads_both_ways_needs_its_layout(cli, refused, photo):
    np.save("grid.npy", identity_grid(size=(8, 12, 12)))
    assert "grid.npy: its shape (12, 8, 12, 12) can be read either way" in refused("slice", "photo.png", "grid.npy")
    cli("slice", "photo.png", "grid.npy", "--grid-layout", "kdhw")
    assert np.array_equal(io.read_image("photo_sliced.png"), photo)


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        (np.zeros((10, 8, 5, 5)), "", "takes K = 4 or 12. Give --grid-layout"),
        (np.zeros((10, 8, 5, 5)), "--grid-layout kdhw", "takes 4, 8, 12"),
        (np.zeros((12, 8, 5)), "", "a grid is floats of K,D,Gh,Gw"),
        (np.zeros((12, 0, 5, 5)), "", "empty"),
        (np.full((12, 8, 5, 5), np.nan), "", "NaN"),
        (np.array([{}]), "", "pickled"),
    ],
)
def test_a_bad_grid(refused, photo, grid, options, message):
    np.save("grid.npy", grid)
    error = refused("slice", "photo.png", "grid.npy", *options.split())
    assert "grid.npy: " in error and message in error
