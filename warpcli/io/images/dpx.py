"""DPX. Its header, with the transfer, the timecode and the depth, goes on to a DPX that is made from it."""

from dataclasses import replace
from typing import Any

from warpcli.io.images import exif, oiio
from warpcli.io.images.metadata import Metadata, Native, Resolution
from warpcli.io.images.picture import ONLY_THE_FIRST, Picture
from warpcli.io.libraries import check_plausible, unsupported

_KIND = "DPX", ".dpx"
_FULL_HEADER_BYTES = 2048  # FFmpeg leaves out the part for film and television, which would be read from the pixels
_GENERAL = ("oiio:BitsPerSample", "Copyright", "DateTime", "DocumentName")
_OF_THE_SOURCE = ("Orientation", "PixelAspectRatio", "oiio:ColorSpace", "oiio:subimages", "dpx:ImageDescriptor")
_NOTEWORTHY = {
    "dpx:TimeCode": "the timecode",
    "Copyright": "the copyright",
    "DateTime": "the date",
    "DocumentName": "the project's name",
}
_FILE_NAME, _DATE, _COLOUR_CODES = slice(36, 136), slice(136, 160), slice(801, 803)
_LOGARITHMIC = ("Printing density", "Logarithmic")


def decode(data: memoryview, max_pixels: int) -> Picture:
    start = int.from_bytes(data[4:8], "big" if data[:4] == b"SDPX" else "little")  # of the pixels
    with oiio.opened(*_KIND, data, max_pixels) as file:
        spec = file.spec()
        if spec.nchannels > 4:
            raise unsupported("DPX", f"{spec.nchannels} channels")
        samples = 2 if "CbYCrY" in spec.get_string_attribute("dpx:ImageDescriptor") else spec.nchannels
        bits = spec.width * spec.height * samples * spec.get_int_attribute("oiio:BitsPerSample")
        check_plausible("DPX", bits // 8, len(data) - start, 1)
        pixels = oiio.pixels_of("DPX", file)
    caveat = ONLY_THE_FIRST if spec.get_int_attribute("oiio:subimages") > 1 else None
    picture = replace(Picture.of(pixels), metadata=_metadata(spec, data[:start]), caveat=caveat)
    return exif.upright(picture, spec.get_int_attribute("Orientation", 1))


def _metadata(spec: Any, stored: memoryview) -> Metadata:
    is_full = len(stored) >= _FULL_HEADER_BYTES
    kept = (own for own in spec.extra_attribs if own.name in _GENERAL or (is_full and own.name not in _OF_THE_SOURCE))
    header = {own.name: (str(own.type), own.value) for own in kept}
    names = [what for name, what in _NOTEWORTHY.items() if name in header]
    names += ["the mark that it is logarithmic"] * (spec.get_string_attribute("dpx:Transfer") in _LOGARITHMIC)
    size = Resolution.of(1, spec.get_float_attribute("PixelAspectRatio"), per_inch=False)
    own = Native("DPX", "; ".join(names), (header, bytes(stored[_COLOUR_CODES])))
    return Metadata(resolution=size, bits=spec.get_int_attribute("oiio:BitsPerSample"), natives=(own,))


def encode(picture: Picture) -> bytes:
    tags = picture.metadata
    own, codes = next(iter(tags.native("DPX")), ({}, b""))
    header = own | {"PixelAspectRatio": ("float", tags.resolution.pixel_aspect if tags.resolution else 1)}
    if header.get("oiio:BitsPerSample", (0, 0))[1] not in (10, 12):
        header.pop("oiio:BitsPerSample", None)
    data = bytearray(oiio.encode(*_KIND, picture.pixels, header))
    # The library leaves out the transfer, and puts in the name of its scratch file and the time of day.
    data[_COLOUR_CODES] = codes if len(codes) == 2 else data[_COLOUR_CODES]
    for field in (_FILE_NAME,) if "DateTime" in header else (_FILE_NAME, _DATE):
        data[field] = bytes(len(data[field]))
    return bytes(data)
