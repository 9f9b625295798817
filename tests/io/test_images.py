import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.helpers import noise
from warpcli import WarpcliError, io


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(
    ("suffix", "channels"), [(".png", 1), (".png", 2), (".png", 3), (".png", 4), (".ppm", 3), (".pgm", 1)]
)
def test_round_trip(tmp_path, suffix, channels, dtype):
    image = noise((700, 301, channels), dtype).squeeze()
    io.write_image(tmp_path / f"a{suffix}", image)
    back = io.read_image(tmp_path / f"a{suffix}")
    assert back.dtype == dtype and np.array_equal(back, image)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("suffix", [".png", ".ppm"])
def test_others_see_the_same_colours(tmp_path, suffix, dtype):
    image, path = noise((5, 7, 3), dtype), tmp_path / f"a{suffix}"
    io.write_image(path, image)
    assert np.array_equal(cv2.imread(path, cv2.IMREAD_UNCHANGED)[..., ::-1], image)
    cv2.imwrite(path, image[..., ::-1])
    assert np.array_equal(io.read_image(path), image)


def test_plain_pgm_with_comments_and_its_own_maximum(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P2 # made by hand\n3 1\n15\n0 5\n15\n")
    assert io.read_image(tmp_path / "a.pgm").tolist() == [[0, 85, 255]]


def test_the_content_decides_the_format(tmp_path):
    io.write_image(tmp_path / "a.png", noise((4, 4, 3)))
    assert np.array_equal(io.read_image((tmp_path / "a.png").rename(tmp_path / "a.jpg")), noise((4, 4, 3)))


def test_16_bits_are_scaled_for_jpeg(tmp_path):
    with pytest.warns(UserWarning, match="converted to uint8"):
        io.write_image(tmp_path / "a.jpg", np.full((8, 8, 3), (257 * 200, 257 * 100, 0), np.uint16))
    np.testing.assert_allclose(io.read_image(tmp_path / "a.jpg")[0, 0], (200, 100, 0), atol=1)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(tmp_path, suffix, orientation):
    exif, path = Image.Exif(), tmp_path / f"a{suffix}"
    exif[0x0112] = orientation
    Image.fromarray(noise((8, 16))).save(path, exif=exif)
    np.testing.assert_allclose(io.read_image(path), ImageOps.exif_transpose(Image.open(path)), atol=1)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".ppm"])
@pytest.mark.parametrize("share", [0.001, 0.01, 0.5, 0.99])
def test_a_cut_file_is_refused_quietly(tmp_path, capfd, suffix, share):
    path = tmp_path / f"a{suffix}"
    io.write_image(path, noise((64, 64, 3)))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(WarpcliError, match=rf"a\{suffix}: is .*(cut|damaged)"):
        io.read_image(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("side", [16000, 60000])
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".ppm"])
def test_a_header_that_claims_a_huge_size(tmp_path, suffix, side):
    path = tmp_path / f"a{suffix}"
    io.write_image(path, noise((8, 8, 3)))
    data = bytearray(path.read_bytes())
    if suffix == ".png":
        struct.pack_into(">II", data, 16, side, side)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    elif suffix == ".jpg":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, side, side)
    else:
        data = data.replace(b"8 8", b"%d %d" % (side, side), 1)
    path.write_bytes(data)
    with pytest.raises(WarpcliError, match=f"{side}x{side}"):
        io.read_image(path)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "a.png"
    path.write_bytes(b"old")

    def fill_the_disk(self, data):
        self.touch()
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(type(path), "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match=r"No space left on device: .*a\.png"):
        io.write_image(path, noise((4, 4)))
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"
