"""EXR as compositors use it."""

from pathlib import Path

import numpy as np
import OpenEXR
import pytest

from tests.helpers import noise, uniform_flow
from tests.io.photos import STILL, tags_of
from warpcli import io

SIZE = (16, 24)
ACES = (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, 0.32168, 0.33767)


def planes(names, dtype=np.float16):
    return {name: noise(SIZE, dtype, seed) for seed, name in enumerate(names)}


def write(path, header=(), **parts):
    OpenEXR.File([OpenEXR.Part(dict(header), dict(own), name) for name, own in parts.items()]).write(path)


def read(path):
    parts = OpenEXR.File(path, separate_channels=True).parts
    return {part.name(): {name: own.pixels.copy() for name, own in part.channels.items()} for part in parts}


@pytest.mark.parametrize("command", ["shift a.exr --by 2,0", "warp a.exr left.flo", "warp a.exr right.flo --splat"])
def test_attributes_and_every_layer_pass_through(cli, device, command):
    channels = planes([*"RGBA", "diffuse.R", "diffuse.G", "diffuse.B"]) | planes("Z", np.float32)
    channels["id"] = noise(SIZE, np.uint32)
    channels["Z"][4, 4] = np.inf
    write("a.exr", {"pixelAspectRatio": 2.0, "chromaticities": ACES, "owner": "Stüdio"}, main=channels)
    io.write_flow("left.flo", uniform_flow(*SIZE, -2))
    io.write_flow("right.flo", uniform_flow(*SIZE, 2))
    assert not cli(*command.split(), "-o", "b.exr", "-q", "--device", device).err
    moved = read("b.exr")["main"]
    assert moved.keys() == channels.keys()
    for name, plane in moved.items():
        assert plane.dtype == channels[name].dtype and not plane[:, :2].any()
        assert np.array_equal(plane[:, 2:], channels[name][:, :-2]), name
    (tags,) = tags_of("b.exr")
    assert (tags["OpenEXR:PixelAspectRatio"], tags["OpenEXR:Owner"]) == (2, "Stüdio")
    np.testing.assert_allclose(list(map(float, tags["OpenEXR:Chromaticities"].split())), ACES, atol=1e-6)


def test_ids_are_never_blended(cli):
    channels = planes("RGB") | planes(["CryptoObject00.r"], np.float32) | {"id": noise(SIZE, np.uint32)}
    write("a.exr", main=channels)
    io.write_flow("f.flo", uniform_flow(*SIZE, 0.3))
    cli("warp", "a.exr", "f.flo")
    moved = read("a_warped.exr")["main"]
    assert [np.array_equal(moved[name], channels[name]) for name in ("R", "id", "CryptoObject00.r")] == [0, 1, 1]


def test_a_layers_colours_shift_with_the_pictures(cli):
    channels = planes([*"RGBZ", "diffuse.R", "diffuse.B"])
    write("a.exr", main=channels)
    cli("shift", "a.exr", "--by", "1,0", "--by", "2,0", "--by", "3,0")
    for name, dx in {"diffuse.R": 1, "Z": 2, "diffuse.B": 3}.items():
        assert np.array_equal(read("a_shifted.exr")["main"][name][:, dx:], channels[name][:, :-dx])


@pytest.mark.parametrize("matte", ["A", "RGBA"])
def test_parts_are_never_mixed(cli, matte):
    parts = {"beauty": {name: np.full(SIZE, 0.5, np.float16) for name in "RGB"}, "matte": planes(matte)}
    write("a.exr", **parts)
    assert np.array_equal(io.read_image("a.exr"), np.full((*SIZE, 3), 0.5))
    cli("shift", "a.exr", *STILL)
    np.testing.assert_equal(read("a_shifted.exr"), parts)
    assert "the other channels (matte)" in cli("shift", "a.exr", *STILL, "-o", "b.png").err


@pytest.mark.parametrize("names", [["Z"], [f"{layer}.{c}" for layer in "ab" for c in ("red", "green", "blue")]])
def test_a_file_without_main_colours_keeps_its_names(cli, names):
    write("a.exr", main=planes(names))
    cli("shift", "a.exr", *STILL)
    np.testing.assert_equal(read("a_shifted.exr")["main"], planes(names))


def test_enhance_leaves_the_layers_alone(cli):
    write("a.exr", main=planes("RGBZ"))
    cli("enhance", "a.exr")
    assert np.array_equal(read("a_enhanced.exr")["main"]["Z"], planes("RGBZ")["Z"])


def test_what_another_format_loses_is_named(cli):
    windows = {"displayWindow": ((2, 2), (21, 13)), "dataWindow": ((0, 0), (23, 15))}
    write("a.exr", windows | {"owner": "Studio"}, main=planes([*"RGBZ", "diffuse.R"]))
    err = cli("shift", "a.exr", *STILL, "-o", "b.tif").err
    assert "the attributes (owner); the other channels (Z, diffuse)" in err and "outside the display window" in err
    cli("shift", "a.exr", *STILL)
    assert np.array_equal(OpenEXR.File("a_shifted.exr").header()["dataWindow"], windows["displayWindow"])
    assert np.array_equal(read("a_shifted.exr")["main"]["Z"], planes("RGBZ")["Z"][2:14, 2:22])


def test_a_round_trip_does_not_darken_edges(tmp_path):
    straight = np.float32([[(1, 0.5, 0.25, 0.25), (0.5, 0.5, 0.5, 1)]])
    io.write_image(tmp_path / "a.exr", straight)
    assert read(str(tmp_path / "a.exr"))[""]["R"].tolist() == [[0.25, 0.5]]
    assert np.array_equal(io.read_image(tmp_path / "a.exr"), straight)


def test_each_channel_keeps_its_type(cli):
    channels = planes("RGB") | planes("A", np.float32)
    write("a.exr", main=channels)
    cli("shift", "a.exr", *STILL)
    assert all(
        np.array_equal(own, channels[n]) and own.dtype == channels[n].dtype
        for n, own in read("a_shifted.exr")["main"].items()
    )


def test_a_glow_does_not_wreck_the_picture(cli):
    channels = planes("RGB") | {"A": np.ones(SIZE, np.float16)}
    write("opaque.exr", main=channels)
    channels["A"][:4, :4], channels["A"][4:8, :4] = 1e-5, 0
    write("glow.exr", main=channels)
    assert np.isfinite(io.read_image("glow.exr")).all()
    for name in ("opaque", "glow"):
        cli("enhance", f"{name}.exr")
    np.testing.assert_allclose(*(read(f"{name}_enhanced.exr")["main"]["G"] for name in ("opaque", "glow")), atol=0.02)
    assert "glows were lost" in cli("shift", "glow.exr", *STILL, "-o", "b.png").err


def test_an_attribute_in_an_old_encoding_is_not_called_damage(refused):
    write("a.exr", {"owner": "Studio"}, main=planes("RGB"))
    Path("a.exr").write_bytes(Path("a.exr").read_bytes().replace(b"Studio", "Stüdio".encode("latin-1")))
    assert "unsupported kind of EXR file (a name or an attribute is not in UTF-8)" in refused("shift", "a.exr", *STILL)


def test_the_main_part_is_the_picture_wherever_it_stands(cli):
    parts = {"diffuse": planes("RGB"), "rgba": {name: np.full(SIZE, 1, np.float16) for name in "RGBA"}}
    write("a.exr", **parts)
    assert np.array_equal(io.read_image("a.exr"), np.ones((*SIZE, 4)))
    cli("shift", "a.exr", *STILL)
    np.testing.assert_equal(read("a_shifted.exr"), parts)
