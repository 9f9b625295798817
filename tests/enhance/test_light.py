"""HDR and linear pictures, which the bundled models were not trained on."""

import shutil
from pathlib import Path

import imagecodecs
import numpy as np
import pytest

from tests.enhance.pictures import enhanced, exposed, scene
from tests.helpers import write_frames
from tests.video.programs import ffmpeg
from warpcli import io
from warpcli.enhance.light import to_light, to_srgb
from warpcli.enhance.model_files import BUNDLED
from warpcli.io.images import encode_picture
from warpcli.io.images.metadata import Calibration, Cicp, Metadata
from warpcli.io.images.picture import Picture, with_depth

DARK = exposed(scene(), -3)
REC_709 = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)


def write_tagged(name, pixels, **tags):
    Path(name).write_bytes(encode_picture(name, Picture(with_depth(pixels, np.uint16), metadata=Metadata(**tags)))[0])


@pytest.mark.parametrize("model", BUNDLED)
@pytest.mark.parametrize(
    ("name", "transfer", "word"), [("a.png", 16, "PQ"), ("a.avif", 18, "HLG"), ("a.tif", 16, "PQ")]
)
def test_an_hdr_picture_is_refused(refused, model, name, transfer, word):
    write_tagged(name, DARK, cicp=Cicp(9, transfer))
    assert f"{name}: is tagged as HDR ({word}). The bundled models" in refused("enhance", name, "--model", model)


def test_an_hdr_video_is_refused_but_by_the_users_own_model(cli, refused):
    write_tagged("a.png", DARK, cicp=Cicp(9, 16))
    cli("shift", "a.png", "--by", "0,0", "-o", "hdr.mkv")
    assert "hdr.mkv: is tagged as HDR (PQ)" in refused("enhance", "hdr.mkv")
    cli("enhance", "hdr.mkv", "--model", shutil.copy(BUNDLED["detail"], "own.safetensors"))
    cli("enhance", "hdr.mkv", "--strength", 0, "-y")


@pytest.mark.parametrize("model", ["auto", "levels"])
@pytest.mark.parametrize("kind", ["half.exr", "float.exr", "codes.png", "gamma.png", "profile.tif"])
def test_linear_light_gets_what_its_srgb_gets(cli, device, model, kind):
    profile = imagecodecs.cms_profile("rgb", whitepoint=REC_709[:2], primaries=REC_709[2:], gamma=1)
    tags = {"codes.png": {"cicp": Cicp(1, 8)}, "gamma.png": {"calibration": Calibration(1, REC_709)}}
    if kind.endswith("exr"):
        io.write_image(kind, to_light(DARK).astype(np.float16 if "half" in kind else np.float32))
    else:
        write_tagged(kind, to_light(DARK), **tags.get(kind, {"icc": profile}))
    assert not cli("enhance", kind, "-o", f"out_{kind}", "--model", model, "--device", device, "-q").err
    out, expected = io.read_image(f"out_{kind}"), enhanced(cli, with_depth(DARK, np.uint16), "--model", model)
    assert out.dtype == io.read_image(kind).dtype
    np.testing.assert_allclose(to_srgb(with_depth(out, np.float32).clip(0, 1)), expected / 65535, atol=0.005)


def test_a_linear_video(cli):
    write_frames("frames", [])
    write_tagged("frames/1.png", to_light(DARK))
    ffmpeg("-i frames/1.png -vf setparams=color_trc=linear -c:v ffv1 -pix_fmt yuv444p16le linear.mkv")
    cli("enhance", "linear.mkv", "--codec", "same", "-o", "out.mkv")
    cli("shift", "out.mkv", "--by", "0,0", "-o", "out/%d.png")
    assert 255 * to_srgb(io.read_image("out/1.png") / 65535).mean() == pytest.approx(enhanced(cli, DARK).mean(), abs=2)


def test_what_lies_past_white_or_is_no_number_stays_so(cli):
    light = to_light(DARK)
    light[0, :5, 1] = 50, 65000, np.inf, np.nan, -0.01
    io.write_image("a.exr", light.astype(np.float16))
    assert not cli("enhance", "a.exr", "-q").err
    out = io.read_image("a_enhanced.exr").astype(float)
    assert out[0, :2, 1] == pytest.approx([50, 65000], rel=0.02) and out[0, 2, 1] == np.inf and np.isnan(out[0, 3, 1])
    assert out[0, 4, 1] < 0 and np.count_nonzero(~np.isfinite(out)) == 2


def test_a_proof_of_an_exr_is_said_to_stay_linear(cli):
    io.write_image("a.exr", to_light(DARK))
    assert "still linear light" in cli("enhance", "a.exr", "--to", "jpg").err


def test_untagged_floats_far_above_white_get_a_warning(cli):
    io.write_image("a.tif", 20 * to_light(scene()))
    assert "not tagged as linear light" in cli("enhance", "a.tif").err
