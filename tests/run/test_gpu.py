"""Jobs on a GPU: JPEGs through nvJPEG, and frames that stay on the card."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.helpers import SAMPLES, contents, identity_grid, noise
from tests.io.photos import ADOBE_RGB, XMP, exif_block
from tests.run.videos import noise_frame, planes_of, write_clip, write_video
from warpcli import io
from warpcli.flow.metrics import psnr
from warpcli.io.images import read_picture
from warpcli.ops import nvjpeg
from warpcli.ops.jit.stream import Stream

pytestmark = pytest.mark.gpu
PHOTO = io.read_image(SAMPLES / "frame_a.png")[:203, :331]


@pytest.fixture
def traffic(monkeypatch):
    """Counts what nvJPEG does, and the copies of anything as large as a plane of a frame."""
    counts = Counter()

    def count(owner, name, counts_for):
        def wrapper(*arguments, original=getattr(owner, name)):  # noqa: B008
            result = original(*arguments)
            counts[name] += bool(counts_for(result))
            return result

        monkeypatch.setattr(owner, name, wrapper)

    for name in ("decode", "encode"):
        count(nvjpeg.Codec, name, lambda result: result is not None)
    for name in ("upload", "download"):
        count(Stream, name, lambda result: result.nbytes > 200_000)
    return counts


def write_photos(pixels=PHOTO, count=2, mode=None, **options):
    Path("in").mkdir(exist_ok=True)
    for number in range(count):
        Image.fromarray(pixels).convert(mode).save(f"in/{number}.jpg", quality=92, **options)


def on_both(cli, *command):
    for device in ("cpu", "cuda"):
        cli(*command, "-o", device, "--device", device)
    return [np.atleast_3d(io.read_image(f"{device}/0.jpg")) for device in ("cpu", "cuda")]


@pytest.mark.parametrize(
    ("options", "decoded", "encoded"),
    [
        *(({"subsampling": subsampling}, 2, 2) for subsampling in (0, 1, 2)),
        ({"progressive": True}, 2, 2),
        ({"restart_marker_rows": 1}, 2, 2),
        ({"mode": "L"}, 2, 2),
        ({"mode": "CMYK"}, 0, 2),
        ({"keep_rgb": True}, 0, 2),
    ],
    ids=str,
)
def test_jpegs_agree_with_the_cpus(cli, traffic, options, decoded, encoded):
    write_photos(**options)
    assert psnr(*on_both(cli, "shift", "in", "--by", "3,1")) > 40
    assert (traffic["decode"], traffic["encode"]) == (decoded, encoded)


@pytest.mark.parametrize("size", [(1, 1), (9, 2), (3, 700)])
def test_tiny_jpegs(cli, size):
    write_photos(np.full((*size, 3), (200, 90, 30), np.uint8))
    assert psnr(*on_both(cli, "shift", "in", "--by", "0,0")) > 40


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_never_leaves_the_card_and_keeps_its_metadata(cli, traffic, orientation):
    exif, profile = Image.Exif(), noise(70_000).tobytes()
    exif[0x0112], exif[0x010F] = orientation, "Maker"
    write_photos(exif=exif, icc_profile=profile)
    assert psnr(*on_both(cli, "enhance", "in")) > 38
    assert traffic == Counter(decode=2, encode=2)
    out = Image.open("cuda/1.jpg")
    assert out.info["icc_profile"] == profile and dict(out.getexif()) == {0x0112: 1, 0x010F: "Maker"}


def test_one_flow_is_uploaded_once(cli, traffic):
    write_photos(count=6)
    io.write_flow("flow.flo", 3 * noise((*PHOTO.shape[:2], 2), np.float32))
    assert psnr(*on_both(cli, "warp", "in", "flow.flo", "-j", 1)) > 40
    assert traffic == Counter(decode=6, encode=6, upload=1)


@pytest.mark.parametrize(
    ("damage", "status", "message"),
    [
        (lambda data: data[: len(data) // 2], 1, "is a damaged or cut JPEG"),
        (lambda data: data[: len(data) // 2] + data[len(data) // 2 + 3000 :], 1, "is a damaged or cut JPEG"),
        (lambda data: data[:-2] + bytes(range(1, 100)) + data[-2:], 0, "may be damaged"),
    ],
    ids=["cut", "hole", "padded"],
)
def test_damaged_jpegs_are_treated_alike(cli, damage, status, message):
    write_photos()
    Path("in/1.jpg").write_bytes(damage(Path("in/1.jpg").read_bytes()))
    shift = ("shift", "in", "--by", "1,0", "-q")
    errors = [cli(*shift, "-o", on, "--device", on, status=status).err for on in ("cpu", "cuda")]
    assert errors[0] == errors[1] and f"in/1.jpg: {message}" in errors[0]


def test_shards_and_a_second_run_give_the_same_bytes(cli):
    write_photos(count=4)
    cli("enhance", "in", "-o", "whole", "--device", "cuda")
    for shard in range(4):
        cli("enhance", "in", "-o", "shards", "--device", "cuda", "--shard", f"{shard}/4")
    assert contents("shards") == contents("whole")
    cli("enhance", "in", "-o", "same", "--device", "cuda", "--strength", 0)
    assert contents("same") == contents("in")


def test_without_nvjpeg_the_cpu_codec_serves(cli, monkeypatch):
    monkeypatch.setattr(nvjpeg, "codec", lambda _: None)
    write_photos()
    assert np.array_equal(*on_both(cli, "shift", "in", "--by", "3,1"))


@pytest.mark.parametrize(
    "command",
    [
        "enhance",
        "shift --by 1,0 --by 0,0 --by 0,2",
        "slice grid.npy",
        "warp flow.flo --target clip.mp4 --mask masks",
        "warp flow.flo --splat",
        "shift --by 2,0 --pixel-format yuv444p10le",
        "shift --by 2,0 --pixel-format gbrp10le",
    ],
)
@pytest.mark.parametrize("turn", [None, (90,)])
def test_video_agrees_with_the_cpus(cli, command, turn):
    write_clip("clip.mp4", turn=turn)
    np.save("grid.npy", 0.8 * identity_grid())
    io.write_flow("flow.flo", 3 * noise((64, 48, 2) if turn else (48, 64, 2), np.float32))
    name, *rest = command.split()
    for device in ("cpu", "cuda"):
        options = ["--codec", "ffv1", "--pixel-format", "same", *rest, "--device", device, "--timings", "-", "-y"]
        assert json.loads(cli(name, "clip.mp4", *options, "-o", f"{device}.mkv").out)["device"].startswith(device)
    for ours, theirs in zip(planes_of("cuda.mkv"), planes_of("cpu.mkv"), strict=True):
        assert np.abs(ours.astype(int) - theirs).max() <= 1


@pytest.mark.parametrize(
    "command",
    [
        "enhance",
        "shift --by 1,0 --by 0,0 --by 0,2 --by 3,1",
        "slice grid.npy",
        "warp flow.flo",
        "warp flow.flo --interpolation nearest",
        "warp flow.flo --splat",
    ],
)
@pytest.mark.parametrize("layout", ["yuva420p", "yuva444p10le"])
@pytest.mark.parametrize(("output", "planes"), [("same", 4), ("yuva422p10le", 4), ("yuv420p", 3)])
def test_video_with_alpha_agrees_with_the_cpus(cli, command, layout, output, planes):
    write_video("clip.mkv", [noise_frame(layout, seed=seed) for seed in range(3)])
    np.save("grid.npy", 0.8 * identity_grid())
    io.write_flow("flow.flo", 3 * noise((48, 64, 2), np.float32))
    name, *rest = command.split()
    for device in ("cpu", "cuda"):
        cli(
            name,
            "clip.mkv",
            *rest,
            "--codec",
            "ffv1",
            "--pixel-format",
            output,
            "--device",
            device,
            "-o",
            f"{device}.mkv",
        )
    assert len(planes_of("cuda.mkv")) == 3 * planes
    for ours, theirs in zip(planes_of("cuda.mkv"), planes_of("cpu.mkv"), strict=True):
        assert np.abs(ours.astype(int) - theirs).max() <= 1


def test_a_videos_frames_become_jpegs_on_the_card(cli, traffic):
    write_clip("clip.mp4")
    for device in ("cpu", "cuda"):
        cli("enhance", "clip.mp4", "-o", f"{device}/%d.jpg", "--device", device)
    assert psnr(io.read_image("cpu/5.jpg"), io.read_image("cuda/5.jpg")) > 40 and traffic["encode"] == 10


@pytest.mark.parametrize("output", ["%d.jpg", "%d.heic", "%d.tif", "out.mkv"])
def test_metadata_and_profiles_are_the_same_from_a_gpu(cli, output):
    write_photos(exif=exif_block(6), xmp=XMP % 6, icc_profile=ADOBE_RGB, dpi=(300, 300))
    for device in ("cpu", "cuda"):
        Path(device).mkdir()
        cli("enhance", "in", "-o", f"{device}/{output}", "--device", device)
    if output == "out.mkv":
        cpu, cuda = (planes_of(f"{device}/out.mkv")[2] for device in ("cpu", "cuda"))
        assert np.abs(cpu - cuda.astype(int)).mean() < 1
    else:
        cpu, cuda = (read_picture(f"{device}/{output % 1}") for device in ("cpu", "cuda"))
        assert cpu.metadata == cuda.metadata and cuda.metadata.icc == ADOBE_RGB and cuda.pixels.shape == (331, 203, 3)
