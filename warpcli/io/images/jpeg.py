"""JPEG. Each of three libraries does what the others cannot.

simplejpeg does the pixels. It decodes in two thirds of Pillow's time, frees the interpreter lock, and alone tells of
data that is missing from the middle of a file. Pillow reads the metadata, and CMYK. imagecodecs is imported only for
the rare kinds that simplejpeg refuses.
"""

import re
from dataclasses import replace

import numpy as np
import simplejpeg
from PIL.JpegImagePlugin import JpegImageFile

from warpcli.io.images import JpegCodec, exif, jpeg_segments
from warpcli.io.images.formats import ImageFormat
from warpcli.io.images.libraries import check_side, inks_to_srgb, pillow_open
from warpcli.io.images.picture import Picture, Pixels, widened
from warpcli.io.libraries import check_plausible, damaged, decoding, ends_early

_LOST_DATA = re.compile("premature end|bad (Huffman|arithmetic) code|instead of RST", re.IGNORECASE)
_QUALITY = 95
_LONGEST_SIDE = 65500
_MOST_PIXELS_PER_BYTE = 512  # a block of 8x8 takes at least a bit


class _Header(JpegImageFile):
    def _open(self) -> None:
        """Pillow stops at samples of other than 8 bits, but has read the size and the metadata by then."""
        try:
            super()._open()
        except SyntaxError:
            if not 2 <= getattr(self, "bits", 0) <= 16 or self.bits == 8:
                raise
            self._mode = "I;16"


def decode(data: memoryview, max_pixels: int, gpu: JpegCodec | None = None) -> Picture:
    header = pillow_open(_Header, data, max_pixels)
    assert isinstance(header, _Header)
    check_plausible("JPEG", header.width * header.height, len(data), _MOST_PIXELS_PER_BYTE)
    tags, caveat, grey = jpeg_segments.read(header, data), None, header.mode == "L"
    pixels: Pixels = None
    if header.bits != 8:
        pixels, tags = _decode_rare(data, header), replace(tags, bits=header.bits)
    elif header.mode == "CMYK":
        with decoding("JPEG"):
            pixels, tags = inks_to_srgb(np.array(header), tags.icc), tags.without_colour_space()
    elif gpu and _is_plain_and_sound(data):
        pixels = gpu.decode(data, (header.height, header.width, 3)[: 2 if grey else 3])
    if pixels is None:
        pixels, caveat = _decode_checked(data, header)
    return exif.upright(Picture(pixels, metadata=tags, caveat=caveat))


def _decode_rare(data: memoryview, header: _Header) -> np.ndarray:
    """Decodes a JPEG of 12 bits, a lossless one, or one with an odd subsampling."""
    import imagecodecs

    if not (header.fp and jpeg_segments.END.search(data, header.fp.tell())):  # the decoder would fill in with grey
        raise ends_early("JPEG", len(data))
    with decoding("JPEG"):
        return widened(imagecodecs.jpeg8_decode(bytes(data)), header.bits)


def _is_plain_and_sound(data: memoryview) -> bool:
    """A GPU decodes damaged data without a word, so libjpeg checks it first, by decoding at an eighth of the size."""
    try:
        simplejpeg.decode_jpeg(data, "GRAY", min_width=1, min_height=1, strict=True)
        return simplejpeg.decode_jpeg_header(data)[2] in ("YCbCr", "Gray")
    except ValueError:
        return False


def _decode_checked(data: memoryview, header: _Header) -> tuple[np.ndarray, str | None]:
    """The pixels, and any caveat. Where data is missing, libjpeg only warns and fills in grey, so that is refused."""
    caveat, grey = None, header.mode == "L"
    for strict in (True, False):
        try:
            pixels = simplejpeg.decode_jpeg(data, "GRAY" if grey else "RGB", strict=strict)
            return pixels[..., 0] if grey else pixels, caveat
        except ValueError as error:
            if _LOST_DATA.search(str(error)):
                raise damaged("JPEG", error) from None
            if "Corrupt" in str(error):  # libjpeg also says so of a file that a camera has only padded
                caveat = f"may be damaged ({error})"
    return _decode_rare(data, header), caveat


def narrowed(to: ImageFormat, picture: Picture) -> ImageFormat:
    """Leaves out the metadata that is too long for a segment, which holds 64 kB."""
    room = jpeg_segments.ROOM_BYTES
    too_long = {field for field in room if len(getattr(picture.metadata, field) or b"") > room[field]}
    return replace(to, keeps=to.keeps - too_long) if too_long else to


def encode(picture: Picture, quality: int | None = None, gpu: JpegCodec | None = None) -> bytes | memoryview:
    check_side("JPEG", picture, _LONGEST_SIDE)
    data = gpu and gpu.encode(picture.pixels, quality or _QUALITY)
    if not data:
        colours, sampling = ("GRAY", "Gray") if picture.channels == 1 else ("RGB", "444")
        data = simplejpeg.encode_jpeg(np.ascontiguousarray(picture.colours), quality or _QUALITY, colours, sampling)
    return jpeg_segments.with_segments(data, picture.metadata)
