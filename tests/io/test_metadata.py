"""What a picture's file carries is kept, or a warning names it."""

import re
import struct
import warnings
import zlib
from io import BytesIO
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from tests.helpers import ROOT, noise
from tests.io.photos import ADOBE_RGB, PHOTO, STILL, TAKEN, XMP, exif_block, exiftool, psnr, tags_of
from warpcli import io
from warpcli.io.images import FORMATS, encode_picture, read_picture
from warpcli.io.images.metadata import Cicp, Metadata, Resolution
from warpcli.io.images.picture import Layer, Picture

WRITTEN = {known.name: known.suffixes[0] for known in FORMATS if known.suffixes}
GREY = np.ascontiguousarray(PHOTO[..., 1])
IPTC = b"\x1c\x02\x74\0\x03CC0"
# For each column of the manual's table: a picture that has it, and whether one that was read back still does.
COLUMNS = {
    "16 bits": (Picture(GREY * np.uint16(257)), lambda back: back.pixels.dtype == np.uint16 and back.bits == 16),
    "Float": (Picture(GREY / np.float32(255)), lambda back: back.pixels.dtype == np.float32),
    "Alpha": (Picture.of(np.dstack([GREY, GREY])), lambda back: back.channels in (2, 4)),
    "ICC": (Metadata(icc=ADOBE_RGB), lambda back: back.metadata.icc),
    "EXIF": (Metadata(exif=exif_block()[6:]), lambda back: TAKEN.encode() in (back.metadata.exif or b"")),
    "XMP": (Metadata(xmp=XMP % 1), lambda back: back.metadata.xmp == XMP % 1),
    "IPTC": (Metadata(iptc=IPTC), lambda back: back.metadata.iptc == IPTC),
    "Comment": (Metadata(comment="Grüße".encode()), lambda back: back.metadata.comment == "Grüße".encode()),
    "Resolution": (Metadata(resolution=Resolution(300, 300)), lambda back: back.metadata.resolution == (300, 300, 1)),
    "Pixel aspect": (
        Metadata(resolution=Resolution(1, 2, per_inch=False)),
        lambda back: back.metadata.resolution and round(back.metadata.resolution.pixel_aspect, 2) == 2,
    ),
    "Layers": (Picture(GREY, layers=(Layer("Z", GREY / np.float32(9), 0),)), lambda back: back.layers),
}


def manual():
    rows = re.search(r"^\| Format \| 16 bits.*?\n\n", (ROOT / "docs/formats.md").read_text(), re.DOTALL | re.MULTILINE)
    header, _, *cells = ([cell.strip() for cell in row.split("|")[1:-1]] for row in rows[0].strip().splitlines())
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in cells}


@pytest.mark.parametrize("name", WRITTEN)
def test_the_manuals_table_is_true_and_each_loss_is_told(tmp_path, name):
    row, path = manual()[name], tmp_path / f"a{WRITTEN[name]}"
    assert row.keys() == COLUMNS.keys()
    for column, (given, has_it) in COLUMNS.items():
        plain = Picture(GREY if name in ("PGM", "GIF") or isinstance(given, Picture) else PHOTO)
        data, losses = encode_picture(
            path, given if isinstance(given, Picture) else Picture(plain.pixels, metadata=given)
        )
        path.write_bytes(data)
        assert bool(has_it(read_picture(path))) == (row[column] == "yes"), column
        is_exact = column == "16 bits" and row["Float"] == "yes"  # floats hold them all, under another name
        assert is_exact or bool(set(losses) - set(encode_picture(path, plain)[1])) == (row[column] != "yes"), column


RATED = {"XMP:Rating": 4, "XMP:Subject": ["coffee", "Tür"], "EXIF:Artist": "Zoë ©", "EXIF:DateTimeOriginal": TAKEN}
RATED |= {"EXIF:GPSLatitude": 51.5, "EXIF:ExposureCompensation": -0.5, "EXIF:WhitePoint": "0.25 0.5"}


def rate(path):
    pairs = [(name, one) for name, value in RATED.items() for one in (value if isinstance(value, list) else [value])]
    exiftool(
        "-overwrite_original",
        "-n",
        *(f"-{name}={one}" for name, one in pairs),
        "-IPTC:CopyrightNotice=CC0",
        "-EXIF:Orientation=1",
        path,
    )


@pytest.mark.parametrize("source", [".jpg", ".png", ".tif"])
def test_ratings_keywords_dates_and_places_reach_every_photo_format(cli, source):
    Image.fromarray(PHOTO).save(f"a{source}", dpi=(300, 300))
    rate(f"a{source}")
    outputs = [f"b{suffix}" for suffix in (".jpg", ".png", ".tif", ".webp", ".heic", ".avif", ".jxl")]
    warned = ["IPTC" in cli("enhance", f"a{source}", "-o", name).err for name in outputs]
    for tags, is_warned in zip(tags_of(*outputs), warned, strict=True):
        assert {name: tags.get(name) for name in RATED} == RATED, tags["SourceFile"]
        assert tags.get("IPTC:CopyrightNotice") == (None if is_warned else "CC0")
    assert warned == [False] * 3 + [True] * 4


@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"bigtiff": True}])
def test_a_scans_tags(cli, options):
    tags = [(315, "s", 0, "Studio"), (33432, "s", 0, "CC0"), (33550, "d", 3, (0.5, 0.5, 0))]
    tifffile.imwrite("a.tif", noise((6, 8, 3), np.uint16), resolution=(300, 300), extratags=tags, **options)
    assert not cli("shift", "a.tif", *STILL, "-q").err
    cli("shift", "a.tif", *STILL, "-o", "b.png")
    for found in tags_of("a_shifted.tif", "b.png"):
        kept = [found[f"EXIF:{name}"] for name in ("XResolution", "Artist", "Copyright", "PixelScale")]
        assert kept == [300, "Studio", "CC0", "0.5 0.5 0"] and "EXIF:ImageDescription" not in found
    assert round(Image.open("b.png").info["dpi"][0]) == 300


def chunked(path, **chunks):
    Image.fromarray(PHOTO).save(path)
    data = Path(path).read_bytes()
    framed = (
        len(body).to_bytes(4) + kind.encode() + body + zlib.crc32(kind.encode() + body).to_bytes(4)
        for kind, body in chunks.items()
    )
    Path(path).write_bytes(b"".join([data[:33], *framed, data[33:]]))


def test_a_pngs_text(cli):
    text = PngImagePlugin.PngInfo()
    for key, value, zipped in (("Title", "Tür", False), ("prompt", "山" * 99, True), ("Comment", "Café", True)):
        text.add_text(key, value, zipped)
    Image.fromarray(PHOTO).save("a.png", pnginfo=text)
    assert not cli("shift", "a.png", *STILL, "-q").err
    assert Image.open("a_shifted.png").text == Image.open("a.png").text
    assert "the text (Title, prompt)" in cli("shift", "a.png", *STILL, "-o", "b.jpg").err
    assert Image.open("b.jpg").info["comment"].decode() == "Café"


def as_shown(path):
    image = Image.open(path)
    profile = ImageCms.getOpenProfile(BytesIO(image.info["icc_profile"]))
    return np.array(ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB")))


def test_a_pngs_gamma_and_primaries_are_kept_or_become_a_profile(cli):
    primaries = struct.pack(">8I", 31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000)  # Adobe RGB's
    chunked("a.png", gAMA=(45471).to_bytes(4), cHRM=primaries)
    Image.fromarray(PHOTO).save("truth.png", icc_profile=ADOBE_RGB)
    for name in ("b.png", "b.tif"):
        assert not cli("shift", "a.png", *STILL, "-q", "-o", name).err
    assert Image.open("b.png").info == Image.open("a.png").info
    assert psnr(as_shown("b.tif"), as_shown("truth.png")) > 45
    assert "the colour space" in cli("shift", "a.png", *STILL, "-o", "b.bmp").err
    chunked("a.png", gAMA=(45455).to_bytes(4))
    assert not cli("shift", "a.png", *STILL, "-q", "-o", "c.bmp").err


@pytest.mark.parametrize("suffix", [".png", ".tif", ".jpg", ".webp", ".heic", ".avif", ".jxl"])
@pytest.mark.parametrize("space", [Cicp(9, 16), Cicp(12, 13)])
def test_colour_codes_come_back_from_every_format_that_has_a_colour_space(cli, suffix, space):
    chunked("a.png", cICP=bytes([*space, 0, 1]))
    assert not cli("shift", "a.png", *STILL, "-q", "-o", f"b{suffix}").err
    cli("shift", f"b{suffix}", *STILL, "-o", "c.png")
    assert b"cICP" + bytes([*space, 0, 1]) in Path("c.png").read_bytes()


def test_a_deep_hdr_avif_stays_deep_and_hdr(cli):
    deep = imagecodecs.avif_encode(PHOTO.astype(np.uint16) * 4, 90, bitspersample=10, primaries=9, transfer=18)
    Path("a.avif").write_bytes(deep)
    assert not cli("shift", "a.avif", *STILL, "-q").err
    (tags,) = tags_of("a_shifted.avif")
    assert [tags[f"QuickTime:{name}"] for name in ("ImagePixelDepth", "TransferCharacteristics")] == ["10 10 10", 18]


@pytest.mark.parametrize("source", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("in_exif", [True, False])
def test_nothing_is_turned_twice(cli, source, in_exif):
    options = (
        {"tiffinfo": {700: XMP % 6}} if source == ".tif" else {"xmp": XMP % 6, "pnginfo": PngImagePlugin.PngInfo()}
    )
    if source == ".png":
        options["pnginfo"].add_itxt("XML:com.adobe.xmp", XMP % 6)
    if in_exif and source == ".tif":
        options["tiffinfo"][274] = 6
    elif in_exif:
        options["exif"] = exif_block(6)
    Image.fromarray(PHOTO).save(f"a{source}", **options)
    cli("shift", f"a{source}", *STILL)
    assert psnr(np.array(ImageOps.exif_transpose(Image.open(f"a_shifted{source}"))), np.rot90(PHOTO, -1)) > 25
    (tags,) = tags_of(f"a_shifted{source}")
    assert (tags.get("EXIF:Orientation", 1), tags["XMP:Orientation"], tags.get("EXIF:ExifImageWidth", 64)) == (1, 1, 64)


def test_what_a_phone_appends_to_a_jpeg_is_named(cli):
    image, xmp = Image.fromarray(PHOTO), b'<x hdrgm:Version="1.0" GCamera:MotionPhoto="1"/>'
    image.save("a.jpg", "MPO", save_all=True, append_images=[image.convert("L")], xmp=xmp)
    assert "the motion photo's clip; the HDR gain map" in cli("shift", "a.jpg", *STILL).err
    assert b'MotionPhoto="0"' in Image.open("a_shifted.jpg").info["xmp"]


def test_metadata_too_large_for_a_jpeg_is_named():
    data, losses = encode_picture("a.jpg", Picture(PHOTO, metadata=Metadata(xmp=bytes(70_000), iptc=IPTC)))
    assert losses == ["JPEG has no place for what was left out: the XMP data"] and IPTC in data


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".heic", ".avif", ".jxl"])
def test_damaged_metadata_does_not_cost_the_picture(cli, suffix):
    block, random = np.frombuffer(exif_block(), np.uint8), np.random.default_rng(0)
    for _ in range(60 if suffix in (".tif", ".avif") else 12):
        is_changed = (random.random(len(block)) < 0.03) & (np.arange(len(block)) > 6)
        broken = np.where(is_changed, random.choice([0, 1, 2, 5, 255], len(block)), block)
        Image.fromarray(PHOTO[:16, :16]).save(
            "a.png", exif=broken.astype(np.uint8).tobytes()[: random.integers(8, 160)]
        )
        cli("shift", "a.png", *STILL, "-o", f"b{suffix}", "-y")
        with warnings.catch_warnings(action="ignore"):
            assert io.read_image(f"b{suffix}").shape == (16, 16, 3)


def test_a_comment_stays_text_or_its_loss_is_told(cli):
    Image.fromarray(PHOTO).save("a.jpg", comment="café ".encode("latin-1") * 60)
    assert not cli("shift", "a.jpg", *STILL, "-q", "-o", "b.png").err
    assert Image.open("b.png").text == {"Comment": "café " * 60}
    assert "the comment" in cli("shift", "a.jpg", *STILL, "-o", "b.tga").err


def test_a_tiffs_directories_are_each_read_once(tmp_path):
    path, entries = tmp_path / "a.tif", 900
    tifffile.imwrite(path, GREY, extratags=[("ExifTag", 4, 1, 1 << 16, True)])
    ring = b"".join(struct.pack("<HHII", code, 4, 1, 1 << 16) for code in (34665, 34853, 40965) * (entries // 3))
    path.write_bytes(path.read_bytes().ljust(1 << 16) + struct.pack("<H", entries) + ring + bytes(4))
    assert len(read_picture(path).metadata.exif) < 200


def test_a_png_with_a_narrow_range(tmp_path):
    chunked(tmp_path / "a.png", cICP=bytes([1, 1, 0, 0]))
    np.testing.assert_allclose(io.read_image(tmp_path / "a.png"), ((PHOTO - 16.0) * 255 / 219).clip(0, 255), atol=0.51)


@pytest.mark.parametrize("suffix", [".png", ".webp"])
def test_a_cameras_mark_for_adobe_rgb_becomes_a_profile(cli, suffix):
    Image.fromarray(PHOTO).save("a.jpg")
    Image.open("a.jpg").save("truth.png", icc_profile=ADOBE_RGB)
    exiftool("-overwrite_original", "-n", "-InteropIndex=R03", "-ColorSpace=65535", "a.jpg")
    cli("shift", "a.jpg", *STILL, "-o", f"b{suffix}")
    assert psnr(as_shown(f"b{suffix}"), as_shown("truth.png")) > 45


def test_a_microscopes_scale(cli):
    tifffile.imwrite("a.tif", GREY, imagej=True, resolution=(3.125, 3.125), metadata={"unit": "um"})
    cli("shift", "a.tif", *STILL)
    with tifffile.TiffFile("a_shifted.tif") as file:
        assert (file.imagej_metadata["unit"], file.pages.first.get_resolution()) == ("um", (3.125, 3.125))


def test_a_tgas_extension_area(cli):
    io.write_image("a.tga", PHOTO)
    pixels, area = Path("a.tga").read_bytes()[:-26], bytearray(495)
    area[2:8], area[474:478] = b"Studio", struct.pack("<HH", 2, 1)
    Path("a.tga").write_bytes(pixels + area + struct.pack("<II", len(pixels), 0) + b"TRUEVISION-XFILE.\0")
    assert "the author, date and notes" in cli("shift", "a.tga", *STILL, "-o", "b.exr").err
    assert read_picture("b.exr").metadata.resolution.pixel_aspect == 2


def test_png_chunks_that_would_be_false_of_other_pixels_are_named(cli):
    chunked("a.png", caBX=b"claim", gmAP=b"0", gdAT=b"map", prVT=b"own", tIME=bytes(7), prVt=b"safe")
    (said,) = cli("shift", "a.png", *STILL, "-q").err.splitlines()
    assert said.endswith("keeps it: the content credentials; the HDR gain map; the prVT chunk")
    assert re.findall(b"caBX|gmAP|prV[tT]", Path("a_shifted.png").read_bytes()) == [b"prVt"]


@pytest.mark.parametrize(
    ("trailer", "named"),
    [
        (b"MotionPhoto_Data\0\0\0\x18ftypmp42" + b"frames" * 999 + b"SEFT", "the motion photo's clip"),
        (b"DualShot_DepthMap_1" + b"depth" * 999 + b"SEFT", "the data after the picture"),
        (b"Image_UTC_Data1625416205000SEFT", ""),
        (bytes(9999), ""),
    ],
    ids=["clip", "depth", "time", "padding"],
)
def test_what_follows_a_jpegs_end_is_named(cli, trailer, named):
    Image.fromarray(PHOTO).save("a.jpg")
    Path("a.jpg").write_bytes(Path("a.jpg").read_bytes() + trailer)
    assert cli("shift", "a.jpg", *STILL, "-q").err.rpartition(": ")[2].strip() == named


def test_a_tiffs_mask_and_its_64_bit_tags_are_named(cli):
    with tifffile.TiffWriter("a.tif", bigtiff=True) as file:
        file.write(PHOTO, extratags=[(65000, "Q", 1, 2**40)])
        file.write(GREY > 99, subfiletype=4, photometric="mask")
    assert "the tags that are damaged or too large; the transparency mask" in cli("shift", "a.tif", *STILL).err


def test_a_bigtiffs_exif_directory(cli):
    tifffile.imwrite("a.tif", GREY, bigtiff=True, extratags=[("ExifTag", 18, 1, 1 << 16, True)])
    directory = struct.pack("<QHHQQQ", 1, 0x9003, 2, len(TAKEN) + 1, (1 << 16) + 36, 0) + TAKEN.encode() + b"\0"
    Path("a.tif").write_bytes(Path("a.tif").read_bytes().ljust(1 << 16) + directory)
    assert not cli("shift", "a.tif", *STILL, "-q").err
    assert [tags["EXIF:DateTimeOriginal"] for tags in tags_of("a.tif", "a_shifted.tif")] == [TAKEN] * 2


@pytest.mark.parametrize(("jfif", "in_exif"), [(72, 300), (300, 72)])
def test_of_two_resolutions_the_one_that_somebody_chose_counts(cli, jfif, in_exif):
    block = Image.Exif()
    block.update({282: in_exif, 283: in_exif, 296: 2})
    Image.fromarray(PHOTO).save("a.jpg", dpi=(jfif, jfif), exif=block)
    cli("shift", "a.jpg", *STILL, "-o", "b.tif")
    assert Image.open("b.tif").info["dpi"] == (300, 300)


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_a_grey_pngs_gamma_becomes_a_profile(cli, suffix):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (100_000).to_bytes(4))
    Image.new("L", (8, 8), 55).save("a.png", pnginfo=chunks)
    assert not cli("shift", "a.png", *STILL, "-q", "-o", f"b{suffix}").err
    with Image.open(f"b{suffix}") as linear:
        shown = ImageCms.profileToProfile(
            linear, BytesIO(linear.info["icc_profile"]), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    assert shown.getpixel((0, 0)) == pytest.approx([128] * 3, abs=1)


def test_a_profile_that_libjxl_refuses_is_named(cli):
    Image.fromarray(GREY).save("a.png", icc_profile=imagecodecs.cms_profile("gray", gamma=1.8))
    assert "left out: the ICC profile" in cli("shift", "a.png", *STILL, "-o", "b.jxl").err
