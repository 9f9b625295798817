"""Every kind of PNG, made here from the specification, so that the right samples are known without any library."""

import struct
import zlib
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pytest

from tests.helpers import noise, run_python
from tests.io.photos import exif_block
from warpcli import WarpcliError, io
from warpcli.io.images import read_picture

GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
CHANNELS = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGBA: 4}
DEPTHS = {GREY: (1, 2, 4, 8, 16), RGB: (8, 16), PALETTE: (1, 2, 4, 8), GREY_ALPHA: (8, 16), RGBA: (8, 16)}
# Each pass's first row and column, and its steps down and across.
ADAM7 = ((0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1))


class Kind(NamedTuple):
    colour: int
    bits: int
    interlaced: bool = False
    transparent: bool = False

    def __str__(self):
        return f"type{self.colour}-{self.bits}bits{'-interlaced' * self.interlaced}{'-tRNS' * self.transparent}"


KINDS = [
    Kind(colour, bits, interlaced, transparent)
    for colour, depths in DEPTHS.items()
    for bits in depths
    for interlaced in (False, True)
    for transparent in ((False,) if colour in (GREY_ALPHA, RGBA) else (False, True))
]


def filtered(samples, bits):
    """The rows of H,W,C samples, with the five filters in turn."""
    digits = samples[..., None] >> np.arange(bits)[::-1] & 1
    rows = np.packbits(digits.reshape(len(samples), -1), axis=1).astype(int)
    step = max(samples.shape[2] * bits // 8, 1)
    padded = np.pad(rows, ((1, 0), (step, 0)))
    left, above, corner = near = np.stack([padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]])
    paeth = np.choose(np.abs(left + above - corner - near).argmin(axis=0), near)
    guesses = (0 * rows, left, above, (left + above) // 2, paeth)
    return b"".join(bytes([y % 5, *(row - guesses[y % 5][y]) % 256]) for y, row in enumerate(rows))


def write_png(path, kind, size=(11, 13), chunks=(), spoil=lambda rows: rows):
    """Returns the pixels that it holds, which are indices where it has a palette, and the palette."""
    top = 2**kind.bits - 1
    samples = np.random.default_rng(0).integers(0, top + 1, (*size, CHANNELS[kind.colour]))
    samples[-1, -1, 0] = samples[0, 0, 0]  # which alone does not make a colour clear
    chunks, palette, dtype = list(chunks), None, np.uint16 if kind.bits == 16 else np.uint8
    if kind.colour == PALETTE:
        pixels, palette = samples, noise((top + 1, 3))
        chunks.append((b"PLTE", palette.tobytes()))
        if kind.transparent:
            opacities = noise(top, seed=1)  # the last colour has none, and so is opaque
            chunks.append((b"tRNS", opacities.tobytes()))
            palette = np.column_stack([palette, [*opacities, 255]])
    else:
        pixels = samples * (np.iinfo(dtype).max // top)
        if kind.transparent:
            chunks.append((b"tRNS", samples[0, 0].astype(">u2").tobytes()))
            pixels = np.dstack([pixels, (samples != samples[0, 0]).any(axis=2) * np.iinfo(dtype).max])
    passes = [samples[y::down, x::across] for y, x, down, across in ADAM7] if kind.interlaced else [samples]
    stream = zlib.compress(spoil(b"".join(filtered(part, kind.bits) for part in passes if part.size)))
    header = struct.pack(">IIBB2x?", *size[::-1], kind.bits, kind.colour, kind.interlaced)
    chunks = [(b"IHDR", header), *chunks, (b"IDAT", stream[:5]), (b"IDAT", stream[5:]), (b"IEND", b"")]
    framed = (len(body).to_bytes(4) + name + body + zlib.crc32(name + body).to_bytes(4) for name, body in chunks)
    Path(path).write_bytes(b"".join([b"\x89PNG\r\n\x1a\n", *framed]))
    return (pixels if pixels.shape[2] > 1 else pixels[..., 0]).astype(dtype), palette


def assert_holds(path, pixels, palette):
    picture = read_picture(path)
    assert picture.pixels.dtype == pixels.dtype and np.array_equal(picture.pixels, pixels), path
    assert np.array_equal(picture.palette, palette), path
    assert np.array_equal(io.read_image(path), pixels if palette is None else palette[pixels]), path


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_every_kind_is_read(tmp_path, kind):
    for size in ((1, 1), (2, 2), (3, 3), (11, 13), (32, 32), (33, 35)):  # the smallest leave some passes empty
        assert_holds(tmp_path / "a.png", *write_png(tmp_path / "a.png", kind, size))


def test_zero_flow_returns_every_kind(cli):
    Path("in").mkdir()
    chunks = [(b"gAMA", (35000).to_bytes(4)), (b"eXIf", exif_block()[6:])]  # neither changes a sample
    truths = {f"{kind}.png": write_png(f"in/{kind}.png", kind, chunks=chunks) for kind in KINDS}
    io.write_flow("zero.flo", np.zeros((11, 13, 2)))
    cli("warp", "in", "zero.flo", "-o", "out")
    for name, truth in truths.items():
        assert_holds(f"out/{name}", *truth)
        # And OpenCV, which reads the chunks its own way, sees the same.
        theirs, ours = (np.atleast_3d(cv2.imread(f"{folder}/{name}", cv2.IMREAD_UNCHANGED)) for folder in ("in", "out"))
        assert np.array_equal(theirs, ours[..., : theirs.shape[2]]), name


@pytest.mark.parametrize("kind", [Kind(RGB, 8), Kind(RGB, 16, True), Kind(GREY, 2, False, True)], ids=str)
@pytest.mark.parametrize("spoil", [lambda rows: rows[:-1], lambda rows: b"\7" + rows[1:]], ids=["short", "filter"])
def test_bad_rows_under_sound_checksums_are_refused_quietly(tmp_path, capfd, kind, spoil):
    write_png(tmp_path / "a.png", kind, spoil=spoil)
    with pytest.raises(WarpcliError, match=r"a\.png: is a damaged or cut PNG file \(.+\)"):
        io.read_image(tmp_path / "a.png")
    assert capfd.readouterr().err == ""


def test_libpngs_warnings_are_not_shown(tmp_path):
    """In a process of its own, since pytest would catch what is logged."""
    write_png(tmp_path / "a.png", Kind(RGB, 8, interlaced=True), spoil=lambda rows: rows + bytes(99))
    script = "import sys; from warpcli import io; print(io.read_image(sys.argv[1]).shape, 'cv2' in sys.modules)"
    out, err = run_python("-c", script, tmp_path / "a.png")
    assert (out.strip(), err) == ("(11, 13, 3) False", "")
