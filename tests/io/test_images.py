import sys
import zlib
from pathlib import Path

import av
import cv2
import numpy as np
import OpenEXR
import pytest
import tifffile
from PIL import Image, ImageOps

from tests.helpers import SAMPLES, noise
from tests.io.photos import exif_block
from warpcli import WarpcliError, io
from warpcli.io.images import FORMATS, read_picture

LOSSLESS = [
    *((".png", channels, dtype) for channels in (1, 2, 3, 4) for dtype in ("uint8", "uint16")),
    *((suffix, channels, dtype) for suffix, channels in ((".ppm", 3), (".pgm", 1)) for dtype in ("uint8", "uint16")),
    *((".tif", channels, dtype) for channels in (1, 2, 3, 4, 7) for dtype in ("uint8", "uint16", "float16", "float64")),
    *((suffix, channels, "uint8") for suffix in (".webp", ".bmp") for channels in (3, 4)),
    *((suffix, 1, "uint8") for suffix in (".bmp", ".gif")),
    *((suffix, channels, "float32") for suffix in (".pfm", ".exr", ".npy") for channels in (1, 3)),
    (".exr", 3, "float16"),
    *(
        (suffix, channels, dtype)
        for suffix in (".jxl", ".dpx")
        for channels in (1, 3, 4)
        for dtype in ("uint8", "uint16")
    ),
    *((".tga", channels, "uint8") for channels in (1, 2, 3, 4)),
]
EVERY_SUFFIX = [known.suffixes[0] for known in FORMATS if known.suffixes and known.name != "PGM"]


@pytest.mark.parametrize(("suffix", "channels", "dtype"), LOSSLESS)
def test_round_trip(tmp_path, suffix, channels, dtype):
    image = noise((70 if suffix == ".jxl" else 700, 301, channels), dtype).squeeze()
    io.write_image(tmp_path / f"a{suffix}", image)
    back = io.read_image((tmp_path / f"a{suffix}").rename(tmp_path / "the content decides.jpg"))
    assert back.dtype == dtype and np.array_equal(back, image)


@pytest.mark.parametrize(
    ("suffix", "dtype"),
    [
        *((suffix, dtype) for suffix in (".png", ".ppm", ".tif") for dtype in ("uint8", "uint16")),
        *((suffix, "uint8") for suffix in (".bmp", ".webp")),
        (".pfm", "float32"),
    ],
)
def test_others_see_the_same_colours(tmp_path, suffix, dtype):
    image, path = noise((5, 7, 3), dtype), tmp_path / f"a{suffix}"
    io.write_image(path, image)
    assert np.array_equal(cv2.imread(path, cv2.IMREAD_UNCHANGED)[..., ::-1], image)
    cv2.imwrite(path, image[..., ::-1])
    assert np.array_equal(io.read_image(path), image)


def test_others_see_a_bmps_alpha(tmp_path):
    image, path = noise((5, 7, 4)), tmp_path / "a.bmp"
    io.write_image(path, image)
    assert np.array_equal(cv2.imread(path, cv2.IMREAD_UNCHANGED)[..., [2, 1, 0, 3]], image)
    with Image.open(path) as pillows, av.open(path) as ffmpegs:
        assert np.array_equal(pillows, image)
        assert np.array_equal(next(ffmpegs.decode(video=0)).to_ndarray(format="rgba"), image)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "I;16"])
def test_a_png_with_every_filter_and_with_spare_data(tmp_path, mode):
    image = (
        Image.fromarray(io.read_image(SAMPLES / "frame_a.png")).convert("L" if mode == "I;16" else mode).convert(mode)
    )
    image.save(tmp_path / "a.png")
    assert np.array_equal(io.read_image(tmp_path / "a.png"), image)
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[20:24] = (image.height - 1).to_bytes(4)
    data[29:33] = zlib.crc32(data[12:29]).to_bytes(4)
    (tmp_path / "a.png").write_bytes(data)
    assert np.array_equal(io.read_image(tmp_path / "a.png"), np.array(image)[:-1])


def test_plain_pgm_with_comments_and_its_own_maximum(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P2 # made by hand\n3 1\n15\n0 5\n15\n")
    assert io.read_image(tmp_path / "a.pgm").tolist() == [[0, 85, 255]]


def test_16_bits_are_scaled_for_jpeg(tmp_path):
    with pytest.warns(UserWarning, match="converted to uint8"):
        io.write_image(tmp_path / "a.jpg", np.full((8, 8, 3), (257 * 200, 257 * 100, 0), np.uint16))
    np.testing.assert_allclose(io.read_image(tmp_path / "a.jpg")[0, 0], (200, 100, 0), atol=1)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(tmp_path, suffix, orientation):
    exif, path = Image.Exif(), tmp_path / f"a{suffix}"
    exif[0x0112] = orientation
    Image.fromarray(noise((8, 16))).convert("RGB").save(path, exif=exif)
    np.testing.assert_allclose(io.read_image(path), ImageOps.exif_transpose(Image.open(path)), atol=1)


@pytest.mark.filterwarnings("ignore:.*(cannot hold|holds only)")
@pytest.mark.parametrize("suffix", EVERY_SUFFIX)
@pytest.mark.parametrize("share", [0.002, 0.01, 0.5, 0.99])
def test_a_cut_file_is_refused_quietly(tmp_path, capfd, suffix, share):
    path = tmp_path / f"a{suffix}"
    io.write_image(path, noise((64, 64, 3)))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(WarpcliError, match=rf"a\{suffix}: is .*(cut|damaged)"):
        io.read_image(path)
    assert capfd.readouterr().err == ""


def test_a_png_with_a_changed_byte(tmp_path):
    io.write_image(tmp_path / "a.png", noise((64, 64, 3)))
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(WarpcliError, match="fails its checksum"):
        io.read_image(tmp_path / "a.png")


def test_a_common_png_takes_the_quick_way(tmp_path, monkeypatch):
    monkeypatch.delattr("warpcli.io.images.png._decode_by_libpng")
    for shape in ((1, 1), (255, 256), (300, 400, 3)):  # the second fills one stored block exactly
        io.write_image(tmp_path / "a.png", noise(shape))
        assert np.array_equal(io.read_image(tmp_path / "a.png"), noise(shape))


def test_a_jpeg_with_its_middle_missing(tmp_path):
    io.write_image(tmp_path / "a.jpg", noise((64, 64, 3)))
    data = (tmp_path / "a.jpg").read_bytes()
    (tmp_path / "a.jpg").write_bytes(data[: len(data) // 4] + data[-len(data) // 8 :])
    with pytest.raises(WarpcliError, match="damaged or cut JPEG"):
        io.read_image(tmp_path / "a.jpg")
    (tmp_path / "a.jpg").write_bytes(data[:-2] + bytes(50) + data[-2:])
    with pytest.warns(UserWarning, match=r"a\.jpg: may be damaged"):
        assert io.read_image(tmp_path / "a.jpg").shape == (64, 64, 3)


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


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_a_planar_tiff_with_straight_alpha(tmp_path, dtype):
    image = noise((5, 7, 4), dtype)
    options = {"photometric": "rgb", "planarconfig": "separate", "extrasamples": ["unassalpha"], "compression": "lzw"}
    tifffile.imwrite(tmp_path / "a.tif", image.transpose(2, 0, 1), byteorder=">", **options)
    assert np.array_equal(io.read_image(tmp_path / "a.tif"), image)


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_cmyk(tmp_path, suffix):
    Image.new("CMYK", (8, 8), (255, 55, 0, 0)).save(tmp_path / f"a{suffix}")
    np.testing.assert_allclose(io.read_image(tmp_path / f"a{suffix}")[0, 0], (0, 200, 255), atol=2)


@pytest.mark.parametrize(
    ("mode", "suffix"), [("1", ".tif"), ("1", ".bmp"), ("P", ".tif"), ("P", ".bmp"), ("P", ".gif")]
)
def test_few_colours(tmp_path, mode, suffix):
    image = Image.fromarray(noise((9, 11, 3))).convert(mode)
    image.save(tmp_path / f"a{suffix}")
    assert np.array_equal(io.read_image(tmp_path / f"a{suffix}"), image.convert("L" if mode == "1" else "RGB"))


def test_exr_alpha_is_premultiplied_and_pngs_is_not(cli):
    io.write_image("a.png", np.uint8([[(255, 102, 0, 51)]]))
    cli("shift", "a.png", "--by", "0,0", "-o", "b.exr")
    np.testing.assert_allclose(OpenEXR.File("b.exr").channels()["RGBA"].pixels[0, 0], (0.2, 0.08, 0, 0.2), atol=1e-6)
    assert "clipped to 0..1" in cli("shift", "b.exr", "--by", "0,0", "-o", "c.png").err
    assert (io.read_image("c.png") / 257).tolist() == [[[255, 102, 0, 51]]]
    assert "laid over black" in cli("shift", "a.png", "--by", "0,0", "-o", "d.ppm").err
    assert io.read_image("d.ppm").tolist() == [[[51, 20, 0]]]


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".bmp"])
def test_a_profile_is_kept_or_its_loss_is_told(cli, suffix):
    Image.fromarray(noise((8, 8, 3))).save("a.png", icc_profile=b"a profile")
    told = "ICC" in cli("shift", "a.png", "--by", "0,0", "-o", f"b{suffix}").err
    assert (told, read_picture(f"b{suffix}").metadata.icc) == (
        (True, None) if suffix == ".bmp" else (False, b"a profile")
    )


@pytest.mark.parametrize("suffix", [".png", ".gif", ".bmp", ".tif"])
def test_a_palette_keeps_its_indices(cli, suffix):
    labels = Image.fromarray(np.uint8([[0, 2, 5]]))
    labels.putpalette(range(18))
    labels.save("a.png")
    cli("shift", "a.png", "--by", "0,0", "-o", f"b{suffix}")
    picture = read_picture(f"b{suffix}")
    assert picture.pixels.tolist() == [[0, 2, 5]] and picture.palette.ravel()[:18].tolist() == list(range(18))


def test_only_the_first_of_several_pictures_is_read(tmp_path):
    first, second = (Image.fromarray(noise((4, 4), seed=seed)) for seed in (0, 1))
    for name in ("a.gif", "a.tif", "a.png"):
        first.save(tmp_path / name, save_all=True, append_images=[second])
        with pytest.warns(UserWarning, match="only the first"):
            assert np.array_equal(np.atleast_3d(io.read_image(tmp_path / name))[..., 0], first)


def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "OpenEXR", None)
    with pytest.raises(WarpcliError, match=r"a\.exr: this format needs OpenEXR: pip install '\.\[exr\]'"):
        io.write_image(tmp_path / "a.exr", noise((4, 4), np.float32))


def test_zero_flow_stands_a_photo_upright_in_each_orientation(cli):
    upright = noise((2, 3)).repeat(8, 0).repeat(8, 1)  # a JPEG keeps flat blocks as they are
    # By EXIF's definitions, of where the stored first row and first column are seen.
    stored = [upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1]]
    stored += [upright.T, upright.T[::-1], upright.T[::-1, ::-1], upright.T[:, ::-1]]
    Path("in").mkdir()
    for orientation, pixels in enumerate(stored, 1):
        Image.fromarray(pixels).convert("RGB").save(f"in/{orientation}.jpg", quality=100, exif=exif_block(orientation))
    io.write_flow("zero.flo", np.zeros((16, 24, 2)))
    cli("warp", "in", "zero.flo", "-o", "out", "--to", "png")
    for orientation in range(1, 9):
        for path in (f"in/{orientation}.jpg", f"out/{orientation}.png"):
            assert np.array_equal(io.read_image(path), np.dstack([upright] * 3)), path
        assert np.array_equal(cv2.imread(path, cv2.IMREAD_UNCHANGED), np.dstack([upright] * 3))
