"""The image formats: how each is known, and what it can hold."""

import importlib
import re
from collections.abc import Container
from dataclasses import dataclass
from types import ModuleType

from warpcli.io.images.picture import DTYPES


@dataclass(frozen=True)
class ImageFormat:
    """Its module has `decode(data, max_pixels)` and `encode(picture)`, and is imported only when it is needed.

    A lossy one's `encode` also takes a quality. Where what a format holds depends on the picture, the module has
    `narrowed(format, picture)` too.
    """

    name: str
    module: str
    magic: bytes  # a regular expression
    suffixes: tuple[str, ...]
    dtypes: tuple[str, ...] = ("uint8",)  # the last one takes whatever the others cannot
    channels: Container[int] = (1, 3)
    keeps: frozenset[str] = frozenset()  # see `Metadata.lost`
    palette: int = 0  # the most channels that a palette may have
    premultiplied: bool | None = False  # None: either
    lossy: bool = False
    bits: int = 16  # that it keeps of uint16

    @property
    def codec(self) -> ModuleType:
        return importlib.import_module(f"warpcli.io.images.{self.module}")


_INTEGERS, _FLOATS = ("uint8", "uint16"), ("float16", "float32")
_FEW, _ANY = range(1, 5), range(1, 1 << 16)
HEIF_BITS = 10  # of a deep HEIC or AVIF, as phones and browsers take them
SIZE = frozenset({"resolution", "aspect"})
_PHOTO = SIZE | {"icc", "exif", "xmp"}
_ALL = _PHOTO | {"iptc", "comment"}
_RAW_MAGIC = rb"II\*\0....CR|....ftypcrx |II....HEAPCCDR|FUJIFILMCCD|IIR[OS]|MMOR|IIU\0|\0MRM|FOVb"
_AVIF_MAGIC = rb"....ftyp(?:avif|mif1(?:....){1,6}avif)"
_TGA_MAGIC = b".(?:\0[\2\3\n\v]\0\0\0\0|\1[\1\2\t\n]....[\x0f\x10\x18\x20])"  # it has none, so this is a likely header

RAW_SUFFIXES = (
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".iiq", ".kdc", ".mef", ".mos"),
    *(".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"),
)
# fmt: off
FORMATS = (
    ImageFormat("PNG", "png", rb"\x89PNG\r\n\x1a\n", (".png",), _INTEGERS, _FEW, _ALL | {"cicp"}, palette=4),
    JPEG := ImageFormat("JPEG", "jpeg", rb"\xff\xd8\xff", (".jpg", ".jpeg", ".jpe", ".jfif"), keeps=_ALL, lossy=True),
    RAW := ImageFormat("camera raw", "raw", _RAW_MAGIC, ()),  # it is only read
    TIFF := ImageFormat("TIFF", "tiff", rb"II[*+]\0|MM\0[*+]", (".tif", ".tiff"), DTYPES, _ANY,
                        _PHOTO | {"iptc", "spare"}, palette=3, premultiplied=None),
    ImageFormat("AVIF", "avif", _AVIF_MAGIC, (".avif",), _INTEGERS, (1, 3, 4), _PHOTO | {"cicp"},
                lossy=True, bits=HEIF_BITS),
    ImageFormat("HEIC", "heic", rb"....ftyp(?:hei[cxms]|mif1)", (".heic", ".heif", ".hif"), _INTEGERS, (1, 3, 4),
                _PHOTO | {"cicp"}, lossy=True, bits=HEIF_BITS),
    ImageFormat("JPEG XL", "jxl", rb"\xff\n|\0\0\0\x0cJXL ", (".jxl",), (*_INTEGERS, *_FLOATS), (1, 3, 4), _PHOTO,
                lossy=True),
    ImageFormat("WebP", "webp", rb"RIFF....WEBP", (".webp",), channels=(3, 4), keeps=_PHOTO, lossy=True),
    ImageFormat("EXR", "exr", rb"v/1\x01", (".exr",), _FLOATS, _FEW, frozenset({"aspect", "layers"}),
                premultiplied=True),
    ImageFormat("DPX", "dpx", rb"SDPX|XPDS", (".dpx",), _INTEGERS, (1, 3, 4), frozenset({"aspect"})),
    ImageFormat("BMP", "bmp", rb"BM.{12}.\0\0\0", (".bmp",), channels=(1, 3, 4), keeps=SIZE, palette=3),
    ImageFormat("GIF", "gif", rb"GIF8[79]a", (".gif",), keeps=frozenset({"comment"}), palette=4),
    ImageFormat("PPM", "pnm", rb"P[36]\s", (".ppm", ".pnm"), _INTEGERS),
    ImageFormat("PGM", "pnm", rb"P[25]\s", (".pgm",), _INTEGERS, (1,)),
    ImageFormat("PFM", "pfm", rb"P[Ff]\s", (".pfm",), ("float32",)),
    ImageFormat("NumPy", "npy", rb"\x93NUMPY", (".npy",), DTYPES, _ANY, frozenset({"spare"}), premultiplied=None),
    ImageFormat("TGA", "tga", _TGA_MAGIC, (".tga",), channels=_FEW, keeps=frozenset({"comment"}), palette=3),
)
# fmt: on
SUFFIXES = {suffix: image_format for image_format in FORMATS for suffix in image_format.suffixes}


def sniff(data: bytes | memoryview) -> ImageFormat | None:
    return next((found for found in FORMATS if re.match(found.magic, data, re.DOTALL)), None)
