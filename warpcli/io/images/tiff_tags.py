"""A TIFF's directories. Its tags that are not about pixels are the EXIF of other formats."""

import contextlib
import io
import logging
import struct
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any

import tifffile

from warpcli.io.images import exif, photoshop
from warpcli.io.images.exif import Tag
from warpcli.io.images.metadata import Metadata, Resolution
from warpcli.io.libraries import ends_early

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # what it logs, it also raises

_DESCRIPTION, _SOFTWARE, _XMP, _IPTC, _PHOTOSHOP, _ICC = 270, 305, 700, 33723, 34377, 34675
_DIRECTORIES = {exif.EXIF_DIRECTORY: "ExifTag", exif.GPS_DIRECTORY: "GPSTag", 40965: "InteroperabilityTag"}
_UNREAD = {37500: "the maker's notes", 37724: "Photoshop's layers", 50839: "ImageJ's metadata"}
_OF_THE_PIXELS = {
    *(*range(269), 273, *range(277, 282), 284, *range(288, 294), 297, 317, 320, *range(321, 348)),
    *(*range(400, 532), 532, 32995, 32996, 32997, 32998, 42112, 50838),
}
_APART = {_XMP, _IPTC, _PHOTOSHOP, _ICC, *_UNREAD}
OF_THE_SHOT = {_DESCRIPTION, 271, 272, 306, 315, 33432, *_DIRECTORIES}  # also the make, model, date, artist and rights
_MOST_PAGES, _MOST_BYTES = 100, 1 << 24
BEST_RATIO = 40_000  # Zstandard's
_BYTE, _LONG8, _RATIOS = 1, 16, (5, 10)


def pages(file: tifffile.TiffFile) -> Iterator[tifffile.TiffPage]:
    """The file's pages, up to a limit. The first is followed by the pages of its subdirectories."""
    for index, page in zip(range(_MOST_PAGES), file.pages, strict=False):
        page = page.aspage()
        yield page
        if not index and page.subifds:
            yield from (under.aspage() for under in page.pages[:_MOST_PAGES])  # type: ignore[index]


def check_whole(kind: str, page: tifffile.TiffPage, length: int) -> None:
    if any(start + count > length for start, count in zip(page.dataoffsets, page.databytecounts, strict=False)):
        raise ends_early(kind, length)


def has_lost_pages(file: tifffile.TiffFile) -> bool:
    """Whether the last page points to another. tifffile silently makes do with the pages that a cut file has left."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    return file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize)


def read(
    file: tifffile.TiffFile, its_pages: Sequence[tifffile.TiffPage], only: Container[int] | None = None
) -> Metadata:
    """Where the pages have the same tag, the last one's counts."""
    page, found = its_pages[-1], {tag.code: tag for page in its_pages for tag in page.tags}
    # These describe the layout of this very file.
    is_stack = page.is_imagej and "images=1\n" not in page.description and "images=" in page.description
    stale = {_DESCRIPTION} if page.is_shaped or page.is_ome or is_stack else set()
    stale |= {_SOFTWARE} if page.software.startswith(("tifffile.py", "Lavc")) else set()
    copier = _Copier(file)
    tags = copier.copy(found[code] for code in found.keys() - stale - _OF_THE_PIXELS if only is None or code in only)
    resources = photoshop.resources(_stored(found.get(_PHOTOSHOP)) or b"")
    size = None
    with contextlib.suppress(ArithmeticError, TypeError, ValueError):
        size = exif.resolution_in(*page.get_resolution(), page.resolutionunit) if 282 in page.tags else None
        # A microscope's scale has its unit in the description.
        size = size or (Resolution(*page.get_resolution(), False) if page.is_imagej and 282 in page.tags else None)
    says_more = {tag.code for tag in tags} - {*exif.RESOLUTION_TAGS, exif.ORIENTATION}
    return Metadata(
        icc=page.iccprofile,
        exif=exif.block_of(tags, file.byteorder) if says_more else None,
        xmp=_stored(found.get(_XMP)),
        iptc=resources.get(photoshop.IPTC) or _stored(found.get(_IPTC)),
        resolution=size,
        unread=(
            *(name for code, name in _UNREAD.items() if code in found or code in copier.seen),
            *photoshop.unread(resources),
            *["the description of the stack"] * (page.is_ome or is_stack),
            *["the tags that are damaged or too large"] * copier.has_failed,
        ),
    )


def _stored(tag: tifffile.TiffTag | None) -> bytes | None:
    with contextlib.suppress(ValueError):
        return tag and tag.astuple()[3]
    return None


class _Copier:
    """Takes tags as they are stored, with the directories under them. A damaged file's may point anywhere."""

    def __init__(self, file: tifffile.TiffFile) -> None:
        self._file, self._room_bytes = file, _MOST_BYTES
        self.seen: set[int] = set()
        self.has_failed = False

    def copy(self, tags: Iterable[tifffile.TiffTag]) -> list[Tag]:
        copies = []
        for code, tag in {tag.code: tag for tag in tags}.items():
            is_repeated = code in _DIRECTORIES and code in self.seen
            self.seen.add(code)
            try:
                copies += [] if code in _APART or is_repeated else [self._copy(tag)]
            except (ValueError, struct.error):
                self.has_failed = True
        return copies

    def _copy(self, tag: tifffile.TiffTag) -> Tag:
        if tag.code in _DIRECTORIES:
            return Tag(tag.code, exif.LONG, 1, self.copy(_directory(self._file, tag.valueoffset)))
        if tag.valuebytecount > self._room_bytes or tag.dtype >= _LONG8:  # only a BigTIFF has 64-bit integers
            raise ValueError
        self._room_bytes -= tag.valuebytecount
        return Tag(tag.code, tag.dtype, tag.count, tag.astuple()[3])


def _directory(file: tifffile.TiffFile, offset: int) -> Iterator[tifffile.TiffTag]:
    layout = file.tiff
    file.filehandle.seek(offset)
    (count,) = struct.unpack(layout.tagnoformat, file.filehandle.read(layout.tagnosize))
    for index in range(min(count, 1000)):
        with contextlib.suppress(ValueError):
            yield tifffile.TiffTag.fromfile(file, offset=offset + layout.tagnosize + index * layout.tagsize)


def _from_exif(block: bytes) -> Iterator[Any]:
    """Its first directory, as tifffile's extra tags. It takes a directory only by name, and ratios only as numbers."""
    for tag in tifffile.TiffFile(io.BytesIO(block)).pages.first.tags if block else ():
        if tag.code in _DIRECTORIES:
            yield _DIRECTORIES[tag.code], exif.LONG, 1, tag.valueoffset, True
        elif tag.code not in _OF_THE_PIXELS and tag.code not in (*_APART, *exif.RESOLUTION_TAGS):
            yield (tag.code, tag.dtype, tag.count, tag.value, True) if tag.dtype in _RATIOS else tag.astuple()


def prepare(tags: Metadata) -> tuple[io.BytesIO, dict[str, Any]]:
    """The start of a file, and the options with which tifffile then writes the rest.

    An EXIF block is a TIFF without pixels. The file starts with it, so that all which it points to stays in place.
    """
    block = tags.exif or b""
    extra = list(_from_exif(block))
    start = block[:4] + bytes(4) + block[8:] if any(tag[0] in _DIRECTORIES.values() for tag in extra) else b""
    if tags.xmp:
        extra.append((_XMP, _BYTE, len(tags.xmp), tags.xmp, True))
    if tags.iptc:
        extra.append((_IPTC, exif.LONG, -(-len(tags.iptc) // 4), tags.iptc + bytes(-len(tags.iptc) % 4), True))
    options: dict[str, Any] = {"software": False, "metadata": None}
    options |= {"extratags": extra, "iccprofile": tags.icc, "append": bool(start)}
    if tags.exif and tags.exif.startswith(b"MM"):
        options["byteorder"] = ">"
    if size := tags.resolution:
        options |= {"resolution": (exif.as_ratio(size.x), exif.as_ratio(size.y)), "resolutionunit": 1 + size.per_inch}
    return io.BytesIO(start), options
