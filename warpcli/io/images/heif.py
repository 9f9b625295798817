"""The container that HEIC and AVIF share. libheif reads the header of both, but decodes only HEIC."""

from typing import Any

import pillow_heif

from warpcli.io.files import check_size
from warpcli.io.images import exif
from warpcli.io.images.boxes import boxes
from warpcli.io.images.metadata import Cicp, Metadata, Native, Resolution
from warpcli.io.images.picture import ONLY_THE_FIRST
from warpcli.io.libraries import decoding

_LIGHT_LEVELS = (
    "content_light_level",
    "mastering_display_colour_volume",
    "ambient_viewing_environment",
    "nominal_diffuse_white_luminance",
)
# By a word in the type of an auxiliary picture.
_AUXILIARIES = {"gainmap": "the HDR gain map", "matte": "the portrait mattes", "depth": "the depth map"}


def open_header(kind: str, data: memoryview, max_pixels: int) -> tuple[Any, bytes]:
    """libheif's file, and the box that has the pictures' properties."""
    properties = bytes(dict(boxes(kind, data)).get(b"meta", b""))
    with decoding(kind):
        file = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
        check_size(file.size[0], file.size[1], max_pixels)
    return file, properties


def matrix_for(primaries: int) -> int:
    """By H.273's codes: BT.2020 has its own, and else it is BT.601's, as in a JPEG."""
    return 9 if primaries == 9 else 6


def caveat_of(file: Any, properties: bytes) -> str | None:
    """Some programs leave a turn in the EXIF that they have already made, and others one that they have not."""
    if exif.orientation_of(file.info["exif"] or b"") > 1 and not (b"irot" in properties or b"imir" in properties):
        return "only its EXIF asks for a turn, which does not count in this format. Check that it stands upright"
    return ONLY_THE_FIRST if len(file) > 1 else None


def metadata_of(file: Any) -> Metadata:
    info = file.info
    codes, levels = info.get("nclx_profile"), {key: info[key] for key in _LIGHT_LEVELS if key in info}
    kinds = [*info.get("aux", ()), *["depth"] * len(info["depth_images"])]
    unread = [
        next((name for word, name in _AUXILIARIES.items() if word in kind), "the extra pictures") for kind in kinds
    ]
    width, height = info.get("pixel_aspect_ratio", (1, 1))
    return Metadata(
        icc=info.get("icc_profile") or None,
        cicp=codes and Cicp.unless_ordinary(codes["color_primaries"], codes["transfer_characteristics"]),
        exif=info["exif"],
        xmp=info.get("xmp"),
        iptc=next((block["data"] for block in info["metadata"] if block["type"] == "iptc"), None),
        resolution=Resolution.of(height, width, per_inch=False),
        bits=info["bit_depth"],
        natives=(Native("HEIC", "the HDR light levels", levels),) if levels else (),
        unread=tuple(dict.fromkeys(unread)),
    )
