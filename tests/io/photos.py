"""Small photos as cameras save them, and ExifTool's view of a file."""

import json
import shutil
import subprocess

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.helpers import SAMPLES
from warpcli import io

STILL = ("--by", "0,0")
PHOTO = np.array(Image.fromarray(io.read_image(SAMPLES / "frame_a.png")).resize((96, 64)))
ADOBE_RGB = imagecodecs.cms_profile("adobergb")
TAKEN = "2021:07:04 18:30:05"
XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:tiff="http://ns.adobe.com/tiff/1.0/" '
    b'xmp:Rating="4" tiff:Orientation="%d"/></rdf:RDF></x:xmpmeta>'
)


def exiftool(*arguments):
    if not shutil.which("exiftool"):
        pytest.skip("no exiftool")
    return subprocess.run(["exiftool", *map(str, arguments)], capture_output=True, text=True, check=True).stdout


def tags_of(*paths):
    """For each file, its tags by group and name, as in EXIF:Artist."""
    return json.loads(exiftool("-json", "-G", "-n", *paths))


def exif_block(orientation=1):
    block = Image.Exif()
    block[0x0112], block[0x8769] = orientation, {0x9003: TAKEN, 0xA002: 96, 0xA003: 64}
    return block.tobytes()


def psnr(a, b):
    a, b = (own / np.iinfo(own.dtype).max for own in (a, b))
    return -10 * np.log10(np.mean((a - b) ** 2) + 1e-12)


def write_dng(path, colour=(0.4, 0.2, 0.1), orientation=1):
    """A flat picture of 96x64 in linear sRGB, behind a thumbnail that is white."""
    mosaic = np.tile(np.array([colour[:2], colour[1:]]) * 65535, (32, 48)).astype(np.uint16)
    from_xyz = (3.2406, -1.5372, -0.4986, -0.9689, 1.8758, 0.0415, 0.0557, -0.204, 1.057)
    first = [
        (271, "s", 0, "Maker"),
        (274, "H", 1, orientation),
        (306, "s", 0, TAKEN),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "Maker Camera"),
        (50721, "2i", 9, [part for value in from_xyz for part in (round(value * 10000), 10000)]),
        (50728, "2I", 3, (1, 1) * 3),
        (50778, "H", 1, 21),
    ]
    with tifffile.TiffWriter(path) as file:
        file.write(np.full((8, 12, 3), 255, np.uint8), subfiletype=1, subifds=1, extratags=first, metadata=None)
        pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "I", 1, 65535)]
        file.write(mosaic, photometric="cfa", extratags=pattern, metadata=None)
