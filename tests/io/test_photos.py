"""Photos as phones, cameras and scanners save them."""

import re
import struct
import sys
from pathlib import Path

import av
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image

from tests.helpers import noise, run_python, uniform_flow
from tests.io.photos import ADOBE_RGB, PHOTO, STILL, TAKEN, XMP, exif_block, psnr, tags_of, write_dng
from tests.video.programs import ffmpeg, picture
from warpcli import WarpcliError, io
from warpcli.io.images import read_picture
from warpcli.io.images.picture import with_depth

DEEP = PHOTO.astype(np.uint16) * 257


def write_heic(path, pixels, mode="RGB", **options):
    pillow_heif.encode(mode, pixels.shape[1::-1], pixels.tobytes(), path, quality=90, **options)


def ffmpeg_dpx(pixels):
    coder = av.CodecContext.create("dpx", "w")
    coder.width, coder.height, coder.pix_fmt = *pixels.shape[1::-1], "gbrp10le"
    return bytes(coder.encode(av.VideoFrame.from_ndarray(pixels >> 6, "gbrp10le"))[0])


def as_others_see(path):
    if path.suffix.lower() == ".heic":
        return np.array(pillow_heif.open_heif(path))
    if path.suffix == ".dpx":
        with av.open(path) as file:
            return next(file.decode()).to_ndarray(format="rgb48le")
    return imagecodecs.imread(path) if path.suffix == ".jxl" else np.array(Image.open(path))


WRITERS = {
    ".avif": (lambda path: Image.fromarray(PHOTO).save(path, quality=90, subsampling="4:4:4"), 36),
    ".heic": (lambda path: write_heic(path, PHOTO), 30),  # 4:2:0 costs this small picture that much
    ".jxl": (lambda path: path.write_bytes(imagecodecs.jpegxl_encode(PHOTO, lossless=True)), 100),
    ".tga": (lambda path: Image.fromarray(PHOTO).save(path, rle=True), 100),
    ".dpx": (lambda path: path.write_bytes(ffmpeg_dpx(DEEP)), 50),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_format_is_read_and_written(cli, suffix):
    write, least_db = WRITERS[suffix]
    write(Path(f"a{suffix}"))
    assert psnr(io.read_image(f"a{suffix}"), PHOTO) > least_db
    assert not cli("shift", f"a{suffix}", *STILL, "-q").err
    assert psnr(as_others_see(Path(f"a_shifted{suffix}")), PHOTO) > least_db - 2


def test_a_tiny_jpeg_xl_leaves_nothing_on_stderr(cli):
    Path("a.jxl").write_bytes(imagecodecs.jpegxl_encode(np.full((2, 2, 3), 7, np.uint8), lossless=True))
    assert run_python("-m", "warpcli", "shift", "a.jxl", *STILL, "-q") == ("", "")
    assert (io.read_image("a_shifted.jxl") == 7).all()


@pytest.mark.parametrize("suffix", [".heic", ".avif"])
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_lossy_formats_keep_depth_alpha_and_odd_sizes(tmp_path, suffix, channels, dtype):
    top = np.iinfo(dtype).max
    image = np.full((33, 47, channels), np.array([1, 0.5, 0.25, 0.75][:channels]) * top).astype(dtype).squeeze()
    io.write_image(tmp_path / f"a{suffix}", image)
    back = io.read_image(tmp_path / f"a{suffix}")
    assert back.dtype == dtype
    np.testing.assert_allclose(back, image, atol=top / 120)


@pytest.mark.parametrize("suffix", [".jpg", ".heic", ".avif", ".jxl", ".webp"])
def test_a_lower_quality_gives_a_smaller_file(cli, suffix):
    io.write_image("a.png", PHOTO)
    for name, options in (("usual", ()), ("low", ("--quality", 30))):
        cli("shift", "a.png", *STILL, "-o", name + suffix, *options)
    assert Path(f"low{suffix}").stat().st_size < Path(f"usual{suffix}").stat().st_size / 2
    assert psnr(io.read_image(f"low{suffix}"), PHOTO) > 20


@pytest.mark.parametrize("suffix", [".heic", ".avif"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_containers_turn_is_made_once(cli, suffix, orientation):
    Image.fromarray(PHOTO).save("a.png", exif=exif_block(orientation))
    options = {"exif": exif_block(orientation), "xmp": XMP % orientation}
    write_heic("a.heic", PHOTO, **options) if suffix == ".heic" else Image.fromarray(PHOTO).save("a.avif", **options)
    cli("shift", f"a{suffix}", *STILL)
    assert psnr(io.read_image(f"a_shifted{suffix}"), io.read_image("a.png")) > 25
    assert psnr(as_others_see(Path(f"a_shifted{suffix}")), io.read_image("a.png")) > 25


def test_a_photo_that_was_packed_into_jpeg_xl(cli):
    Image.fromarray(PHOTO).save("a.jpg", exif=exif_block(6), xmp=XMP % 6, icc_profile=ADOBE_RGB, quality=95)
    Path("a.jxl").write_bytes(imagecodecs.jpegxl_encode_jpeg(Path("a.jpg").read_bytes(), usecontainer=True))
    cli("shift", "a.jxl", *STILL, "-o", "b.png")
    assert psnr(io.read_image("b.png"), io.read_image("a.jpg")) > 35
    assert read_picture("b.png").metadata.icc == ADOBE_RGB
    (tags,) = tags_of("b.png")
    assert (tags["EXIF:DateTimeOriginal"], tags["EXIF:Orientation"], tags["XMP:Rating"]) == (TAKEN, 1, 4)


def test_a_scans_dpx_header_is_kept(cli):
    data = bytearray(ffmpeg_dpx(DEEP))
    data[1664:1664] = b"\xff" * 384  # the part for film and television
    struct.pack_into("<I", data, 4, 2048)
    struct.pack_into("<I", data, 808, 2048)
    struct.pack_into("<I", data, 1920, 0x01020304)
    data[801] = 1  # printing density
    data[460:468] = "© Studio".encode("latin-1")
    Path("a.dpx").write_bytes(data)
    cli("shift", "a.dpx", *STILL)
    (tags,) = tags_of("a_shifted.dpx")
    assert (tags["File:BitDepth"], tags["File:TransferCharacteristic"], tags["File:TimeCode"]) == (10, 1, 0x01020304)
    assert np.array_equal(io.read_image("a_shifted.dpx"), io.read_image("a.dpx"))
    assert Path("a_shifted.dpx").read_bytes()[460:468] == data[460:468]
    assert (
        "the timecode; the copyright; the mark that it is logarithmic"
        in cli("shift", "a.dpx", *STILL, "-o", "b.png").err
    )


@pytest.mark.parametrize(("fourth", "alpha_bits", "channels"), [(0, 0, 3), (0, 8, 4), (200, 0, 4)])
def test_a_tgas_unused_byte_is_not_alpha(tmp_path, fourth, alpha_bits, channels):
    (tmp_path / "a.tga").write_bytes(struct.pack("<2xB9xHHBB4B", 2, 1, 1, 32, alpha_bits, 3, 2, 1, fourth))
    assert io.read_image(tmp_path / "a.tga").ravel().tolist() == [1, 2, 3, fourth][:channels]


@pytest.mark.parametrize("name", ["a.DNG", "a.tif"])
def test_raw_is_developed_and_its_thumbnail_is_not_taken(cli, name):
    write_dng(name, orientation=6)
    cli("shift", name, *STILL, "-o", "b.tif")
    developed = io.read_image("b.tif")
    assert developed.shape == (96, 64, 3) and developed.dtype == np.uint16
    np.testing.assert_allclose(
        developed[48, 32] / 65535, 1.055 * np.array([0.4, 0.2, 0.1]) ** (1 / 2.4) - 0.055, atol=0.01
    )
    (tags,) = tags_of("b.tif")
    assert (tags["EXIF:Make"], tags["EXIF:ModifyDate"], tags.get("EXIF:Orientation", 1)) == ("Maker", TAKEN, 1)
    assert "EXIF:DNGVersion" not in tags


def test_raw_without_its_extra_names_it(cli, refused, monkeypatch):
    write_dng("a.dng")
    Path("b.CR3").write_bytes(b"\0\0\0\x18ftypcrx " + bytes(99))
    monkeypatch.setitem(sys.modules, "rawpy", None)
    for name in ("a.dng", "b.CR3"):
        assert f"{name}: this format needs rawpy: pip install '.[raw]'" in refused("shift", name, *STILL)


def test_cut_and_oversized_raw_is_refused(cli, refused):
    write_dng("a.dng")
    assert "96x64 pixels, over the limit" in refused("shift", "a.dng", *STILL, "--max-pixels", 6000)
    Path("a.dng").write_bytes(Path("a.dng").read_bytes()[:-999])
    assert "a.dng: is a damaged or cut camera raw file" in refused("shift", "a.dng", *STILL)


@pytest.mark.parametrize("subifds", [None, 1])
def test_a_tiffs_thumbnail_is_not_its_picture(cli, refused, subifds):
    with tifffile.TiffWriter("a.tif") as file:
        file.write(PHOTO[::8, ::8], subfiletype=1, subifds=subifds, extratags=[(315, "s", 0, "Studio")])
        file.write(PHOTO)
    assert not cli("shift", "a.tif", *STILL, "-q").err
    assert np.array_equal(tifffile.imread("a_shifted.tif"), PHOTO)
    with tifffile.TiffFile("a_shifted.tif") as file:
        assert file.pages.first.tags["Artist"].value == "Studio"
    with tifffile.TiffFile("a.tif") as file:
        end = file.pages.first.dataoffsets[0] + file.pages.first.databytecounts[0]
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[:end])
    assert "damaged or cut TIFF" in refused("shift", "a.tif", *STILL, "-y")


@pytest.mark.parametrize(("colours", "extras"), [(3, [0]), (1, [0]), (3, [2, 0])])
def test_a_tiffs_spare_sample_is_not_alpha(cli, colours, extras):
    samples = noise((6, 8, colours + len(extras)))
    tifffile.imwrite("a.tif", samples, photometric="rgb" if colours == 3 else "minisblack", extrasamples=extras)
    assert np.array_equal(io.read_image("a.tif"), samples)
    assert f"the other channels (sample {samples.shape[2]})" in cli("shift", "a.tif", *STILL, "-o", "b.png").err
    assert np.array_equal(np.atleast_3d(io.read_image("b.png")), samples[..., :-1])
    cli("enhance", "a.tif")
    with tifffile.TiffFile("a_enhanced.tif") as file:
        assert list(file.pages.first.extrasamples) == extras
        assert np.array_equal(file.asarray()[..., colours:], samples[..., colours:])
    cli("shift", "a.tif", *[*STILL] * (samples.shape[2] - 1), "--by", "1,0")
    assert np.array_equal(io.read_image("a_shifted.tif")[:, 1:, -1], samples[:, :-1, -1])


@pytest.mark.parametrize(("bits", "lossless"), [(12, False), (16, True), (8, True)])
def test_a_deep_or_lossless_jpeg(tmp_path, bits, lossless):
    samples = PHOTO if bits == 8 else DEEP >> 16 - bits
    data = imagecodecs.jpeg8_encode(samples, 100, subsampling="444", bitspersample=bits, lossless=lossless)
    (tmp_path / "a.jpg").write_bytes(data)
    assert psnr(io.read_image(tmp_path / "a.jpg"), PHOTO) > 55
    (tmp_path / "a.jpg").write_bytes(data[: len(data) // 2])
    with pytest.raises(WarpcliError, match="damaged or cut"):
        io.read_image(tmp_path / "a.jpg")


@pytest.mark.parametrize(("at", "value"), [(14, 16), (28, 2), (28, 64), (30, 5), (30, 6), (46, 300)])
def test_an_odd_bmp_is_not_called_damaged(cli, refused, at, value):
    Image.fromarray(noise((16, 16, 3))).convert("P").save("a.bmp")
    data = bytearray(Path("a.bmp").read_bytes() + bytes(999))
    struct.pack_into("<H", data, at, value)
    Path("a.bmp").write_bytes(data)
    assert "a.bmp: is an unsupported kind of BMP file" in refused("shift", "a.bmp", *STILL)


def test_labels_that_are_blended_get_a_hint(cli):
    io.write_flow("f.flo", uniform_flow(64, 96, 0.5))
    io.write_image("labels.png", PHOTO[..., 0] // 64)
    io.write_image("photo.png", PHOTO[..., 0])
    assert "give --interpolation nearest" in cli("warp", "labels.png", "f.flo", "-q").err
    assert not cli("warp", "labels.png", "f.flo", "-q", "-y", "--interpolation", "nearest").err
    assert not cli("warp", "photo.png", "f.flo", "-q").err


def test_a_library_is_imported_only_for_its_format(cli):
    Image.fromarray(PHOTO).save("a.jpg", exif=exif_block(), icc_profile=ADOBE_RGB)
    io.write_image("a.png", PHOTO)
    for name in ("a.jpg", "a.png"):
        imported = run_python("-X", "importtime", "-m", "warpcli", "shift", name, *STILL)[1].split()
        assert not {"OpenImageIO", "pillow_heif", "rawpy", "tifffile", "av", "scipy", "h5py"} & set(imported)


@pytest.mark.parametrize("shape", [(8, 16), (90, 160), (600, 9000), (33, 47)])
@pytest.mark.parametrize("container", [False, True])
def test_a_jpeg_xl_is_held_to_the_limit_before_it_is_decoded(tmp_path, monkeypatch, shape, container):
    (tmp_path / "a.jxl").write_bytes(
        imagecodecs.jpegxl_encode(np.zeros(shape, np.uint8), effort=1, usecontainer=container)
    )
    monkeypatch.delattr("warpcli.io.images.oiio.opened")
    with pytest.raises(WarpcliError, match=f"claims {shape[1]}x{shape[0]} pixels"):
        io.read_image(tmp_path / "a.jxl", max_pixels=100)


@pytest.mark.parametrize("suffix", WRITERS)
def test_the_same_picture_gives_the_same_bytes(tmp_path, suffix):
    for name in "ab":
        io.write_image(tmp_path / f"{name}{suffix}", PHOTO)
    assert (tmp_path / f"a{suffix}").read_bytes() == (tmp_path / f"b{suffix}").read_bytes()


def test_a_phones_folder(cli):
    folder, options = Path("DCIM"), {"exif": exif_block(6), "icc_profile": ADOBE_RGB}
    folder.mkdir()
    write_heic(folder / "IMG_0007.HEIC", PHOTO, **options)
    for name in ("IMG_0007.JPG", "IMG_0012.jpeg", "Screenshot 2021-07-04.PNG"):
        Image.fromarray(PHOTO).save(folder / name, **options)
    for name in ("IMG_0007.MOV", "IMG_0013.mp4", "IMG_0007.AAE", "IMG_0012.xmp", ".DS_Store", "._IMG_0012.jpeg"):
        (folder / name).write_bytes(b"not read")
    (warning,) = cli("enhance", folder, "-o", "out", "-q").err.splitlines()
    assert re.findall(r"IMG_\w+\.\w+", warning) == ["IMG_0007.MOV", "IMG_0013.mp4"] and "2 videos" in warning
    outputs = sorted(Path("out").glob("[!.]*"))
    assert [path.name for path in outputs] == [
        "IMG_0007.HEIC",
        "IMG_0007.JPG",
        "IMG_0012.jpeg",
        "Screenshot 2021-07-04.PNG",
    ]
    for path, tags in zip(outputs, tags_of(*outputs), strict=True):
        assert (tags["EXIF:DateTimeOriginal"], tags["EXIF:Orientation"]) == (TAKEN, 1)
        assert tags["ICC_Profile:ProfileDescription"].startswith("Adobe RGB")
        assert np.corrcoef(as_others_see(path).ravel(), np.rot90(PHOTO, -1).ravel())[0, 1] > 0.95


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".dpx"])
def test_ffmpegs_anamorphic_frames(cli, suffix):
    ffmpeg(f"-f lavfi -i color=0xa06030:s=96x64 -frames 1 -vf setsar=2 a{suffix}")
    np.testing.assert_allclose(with_depth(io.read_image(f"a{suffix}"), np.uint8)[9, 9], (160, 96, 48), atol=2)
    for name in (f"b{suffix}", "b.exr"):
        cli("shift", f"a{suffix}", *STILL, "-o", name)
        assert picture(name)["sample_aspect_ratio"] == "2:1"


def test_an_avifs_clean_aperture(tmp_path):
    """The box of a crop takes the place of an ICC profile's, which is as long."""
    Image.fromarray(PHOTO).save(tmp_path / "whole.avif", icc_profile=bytes(28), subsampling="4:4:4")
    data = (tmp_path / "whole.avif").read_bytes()
    data = bytearray(data.replace(b"colrprof" + bytes(28), b"clap" + struct.pack(">8i", 40, 1, 20, 1, -18, 1, 8, 1)))
    properties = data.index(b"ipma") + 15
    for at in range(properties, properties + data[properties - 1]):
        data[at] |= 0x80  # a crop must be marked as essential
    (tmp_path / "cropped.avif").write_bytes(data)
    assert np.array_equal(
        io.read_image(tmp_path / "cropped.avif"), io.read_image(tmp_path / "whole.avif")[30:50, 10:50]
    )


def test_a_heic_whose_turn_is_only_in_its_exif_and_one_that_is_cut_there(cli, refused):
    write_heic("a.heic", PHOTO, exif=exif_block(1), xmp=XMP % 1)
    data = Path("a.heic").read_bytes()
    Path("a.heic").write_bytes(data.replace(exif_block(1), exif_block(6)))
    assert "Check that it stands upright" in cli("shift", "a.heic", *STILL).err
    Path("a.heic").write_bytes(data[:-20])
    assert "damaged or cut HEIC" in refused("shift", "a.heic", *STILL, "-y")


def test_raw_files_in_worker_processes(cli):
    Path("in").mkdir()
    for number in range(4):
        write_dng(f"in/{number}.dng")
    assert run_python("-m", "warpcli", "shift", "in", *STILL, "-q", "-j", 2) == ("", "")
    assert len(list(Path("in_shifted").glob("*.tif"))) == 4


@pytest.mark.parametrize("suffix", [".jxl", ".dpx", ".heic", ".avif"])
def test_a_big_endian_scan_goes_into_any_format(cli, suffix):
    tifffile.imwrite("a.tif", DEEP, byteorder=">")
    cli("shift", "a.tif", *STILL, "-o", f"b{suffix}")
    assert psnr(io.read_image(f"b{suffix}"), DEEP) > 30


@pytest.mark.parametrize("suffix", [".heic", ".avif", ".mov --codec prores"])
def test_ten_bits_are_named_only_as_fewer_than_the_source_has(cli, suffix):
    io.write_image("deep.png", DEEP)
    Path("ten.dpx").write_bytes(ffmpeg_dpx(DEEP))
    (said,) = cli("shift", "deep.png", *STILL, "-q", "-o", *f"a{suffix}".split()).err.splitlines()
    assert sorted(re.findall(r"\d+", said)) == ["10", "16"]
    assert not cli("enhance", "ten.dpx", "-q", "-o", *f"b{suffix}".split()).err
    assert not cli("enhance", f"a{suffix}".split()[0], "-q", "-o", "%d.heic" if ".mov" in suffix else "c.heic").err


@pytest.mark.parametrize("container", [False, True])
def test_an_animated_jpeg_xl_says_that_only_its_first_frame_is_used(cli, container):
    frames = np.stack([PHOTO, PHOTO[::-1]])
    Path("a.jxl").write_bytes(imagecodecs.jpegxl_encode(frames, lossless=True, effort=1, usecontainer=container))
    assert "only the first is used" in cli("shift", "a.jxl", *STILL, "-o", "b.png").err
    assert np.array_equal(io.read_image("b.png"), PHOTO)


def test_a_flat_avif_is_read_but_is_not_enlarged_to_a_false_size(tmp_path):
    data = bytes(imagecodecs.avif_encode(np.zeros((1000, 1500, 3), np.uint8), 50, speed=10))
    (tmp_path / "a.avif").write_bytes(data)
    assert len(data) < 1500 and io.read_image(tmp_path / "a.avif").shape == (1000, 1500, 3)
    (tmp_path / "a.avif").write_bytes(data.replace(struct.pack(">II", 1500, 1000), struct.pack(">II", 9000, 9000)))
    with pytest.raises(WarpcliError, match="claims 9000x9000 pixels, and it holds fewer"):
        io.read_image(tmp_path / "a.avif")


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("frames", [1, 2])
def test_a_deep_jpeg_xl_reaches_white(cli, bits, frames):
    white = np.full((frames, 32, 48, 3), 2**bits - 1, np.uint16).squeeze()
    Path("a.jxl").write_bytes(imagecodecs.jpegxl_encode(white, lossless=True, bitspersample=bits))
    cli("shift", "a.jxl", *STILL, "-o", "b.png")
    assert (io.read_image("b.png") == 65535).all()


@pytest.mark.parametrize("name", ["a.ppm", "a.jpg", "a.jxl"])
def test_ten_bits_are_not_said_to_be_reduced_to_ten(cli, name):
    pixels = PHOTO.astype(np.uint16) * 4
    Path("a.ppm").write_bytes(b"P6 %d %d 1023 " % PHOTO.shape[1::-1] + pixels.astype(">u2").tobytes())
    Path("a.jpg").write_bytes(imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=10))
    Path("a.jxl").write_bytes(imagecodecs.jpegxl_encode(pixels, lossless=True, bitspersample=10))
    assert not cli("shift", name, *STILL, "-q", "-o", "b.heic").err
