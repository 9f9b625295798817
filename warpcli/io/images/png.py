"""PNG. It sets the pace of most jobs, so zlib is avoided both ways.

imagecodecs reads the pixels, and Pillow only those that are indices into a palette. ISA-L writes them, five times as
fast as libpng does at its fastest level.
"""

import contextlib
import logging
import struct
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile

import imagecodecs
import numpy as np
from isal import isal_zlib

from warpcli.io.files import check_size
from warpcli.io.images import png_chunks
from warpcli.io.images.exif import upright
from warpcli.io.images.libraries import pillow_open
from warpcli.io.images.metadata import Metadata
from warpcli.io.images.picture import ONLY_THE_FIRST, Picture, quantise, white
from warpcli.io.libraries import check_plausible, damaged, decoding, ends_early

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_GREY, _RGB, _PALETTE, _GREY_ALPHA, _RGBA = 0, 2, 3, 4, 6
_CHANNELS = {_GREY: 1, _RGB: 3, _PALETTE: 1, _GREY_ALPHA: 2, _RGBA: 4}
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
_LARGEST_QUICK_BYTES = 64 << 20  # `_decode_quickly` holds several copies of the picture
_CHUNK_HEADER = struct.Struct(">I4s")
_UP_FILTER = 2
_STRIP_BYTES = 1 << 19  # filtered rows are deflated while they are still in the cache

Chunks = list[tuple[bytes, memoryview]]

# libpng warns of things that it reads all the same, such as interlacing or spare data. Its errors are raised.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def decode(data: memoryview, max_pixels: int) -> Picture:
    chunks = list(_chunks(data))
    bodies = {kind: chunk[8:-4] for kind, chunk in chunks}
    if not chunks or chunks[0][0] != b"IHDR" or len(bodies[b"IHDR"]) != 13 or bodies[b"IHDR"][9] not in _CHANNELS:
        raise damaged("PNG", "its header is not valid")
    width, height, bits, colour = struct.unpack_from(">IIBB", bodies[b"IHDR"])
    check_size(width, height, max_pixels)
    deflated = sum(len(chunk) - 12 for kind, chunk in chunks if kind == b"IDAT")
    check_plausible("PNG", width * height * _CHANNELS[colour] * bits // 8, deflated)

    transparency = bytes(bodies.get(b"tRNS", b""))
    filtered_bytes = height * (1 + width * _CHANNELS[colour] * bits // 8)  # each row starts with its filter's number
    is_interlaced = bodies[b"IHDR"][12]
    if colour == _PALETTE:
        picture = _decode_indexed(_bare(chunks), bodies.get(b"PLTE", b""), transparency, max_pixels)
    elif colour == _GREY and transparency:
        picture = Picture.of(_decode_keyed_grey(chunks, int.from_bytes(transparency), bits))
    elif bits < 8 or transparency or is_interlaced or filtered_bytes > _LARGEST_QUICK_BYTES:
        picture = Picture.of(_decode_by_libpng(chunks))
    else:
        picture = Picture.of(_decode_quickly(chunks, filtered_bytes))
    if _is_narrow(chunks):
        picture = picture.recoloured(with_full_range)
    caveat = ONLY_THE_FIRST if int.from_bytes(bodies.get(b"acTL", b"")[:4]) > 1 else None
    return upright(replace(picture, metadata=_metadata(chunks), caveat=caveat))


def metadata_of(data: memoryview) -> Metadata:
    return _metadata(_chunks(data))


def _metadata(chunks: Iterable[tuple[bytes, memoryview]]) -> Metadata:
    return png_chunks.read(
        (kind, bytes(chunk[8:-4])) for kind, chunk in chunks if kind[:1].islower() and kind != b"fdAT"
    )


def has_narrow_range(data: memoryview) -> bool:
    return _is_narrow(takewhile(lambda own: own[0] != b"IDAT", _chunks(data)))


def _is_narrow(chunks: Iterable[tuple[bytes, memoryview]]) -> bool:
    """Whether its cICP chunk says that black is 16, as in video."""
    return any(kind == b"cICP" and chunk[11:-4] == b"\0" for kind, chunk in chunks)


def with_full_range(colours: np.ndarray) -> np.ndarray:
    step = 256 ** (colours.itemsize - 1)
    return quantise((colours - np.float32(16 * step)) * np.float32(white(colours.dtype) / (219 * step)), colours.dtype)


def _chunks(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk's type, and the whole chunk with its length and checksum. Every checksum but IDAT's is checked."""
    start, kind = len(SIGNATURE), b""
    while kind != b"IEND":
        length, kind = _CHUNK_HEADER.unpack_from(data, start) if start + 8 <= len(data) else (0, b"")
        chunk, start = data[start : start + 12 + length], start + 12 + length
        if start > len(data):
            raise ends_early("PNG", len(data))
        if kind == b"IDAT" or _is_sound(chunk):
            yield kind, chunk


def _is_sound(chunk: memoryview) -> bool:
    """Whether its checksum is right. A wrong one is an error in a chunk on which the pixels depend."""
    sound = isal_zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])
    if not sound and (kind := bytes(chunk[4:8])) in _PIXEL_CHUNKS:
        raise damaged("PNG", f"its {kind.decode()} chunk fails its checksum")
    return sound


def _bare(chunks: Chunks) -> bytes:
    """A PNG of only the chunks that make the pixels, so that a fault in the metadata cannot cost the picture."""
    return b"".join([SIGNATURE, *(chunk for kind, chunk in chunks if kind in _PIXEL_CHUNKS and _is_sound(chunk))])


def _decode_by_libpng(chunks: Chunks) -> np.ndarray:
    with decoding("PNG"):
        return imagecodecs.png_decode(_bare(chunks))


def _decode_quickly(chunks: Chunks, filtered_bytes: int) -> np.ndarray:
    """Inflates the rows with libdeflate, and hands them to libpng as a PNG that is not compressed.

    That takes a quarter less time than libpng or libspng takes for the file itself: 24 ms against 31 at 1080p. The
    stream's own checksum stands in for those of its hundreds of chunks, each of which would pass the GIL around.
    """
    stream = b"".join([chunk[8:-4] for kind, chunk in chunks if kind == b"IDAT"])
    rows = np.empty(filtered_bytes, np.uint8).data
    with contextlib.suppress(RuntimeError, ValueError):
        if len(imagecodecs.deflate_decode(stream, out=rows)) == filtered_bytes:
            return imagecodecs.png_decode(_uncompressed(chunks[0][1], rows))  # type: ignore[arg-type]
    return _decode_by_libpng(chunks)  # which reads a file with spare data, and says what is wrong with a damaged one


def _uncompressed(header: memoryview, rows: memoryview) -> memoryview:
    """A PNG of these filtered rows. It is built in place, since joining its pieces would copy them once more."""
    start = len(SIGNATURE) + len(header) + _CHUNK_HEADER.size
    file = np.empty(start + len(rows) + len(rows) // 1000 + 100, np.uint8).data  # with room for deflate's framing
    end = start + len(imagecodecs.deflate_encode(rows, level=0, out=file[start:]))  # type: ignore[arg-type]
    file[:start] = b"".join([SIGNATURE, header, _CHUNK_HEADER.pack(end - start, b"IDAT")])
    tail = b"".join([isal_zlib.crc32(file[start - 4 : end]).to_bytes(4), *_framed([(b"IEND", b"")])])
    file[end : end + len(tail)] = tail
    return file[: end + len(tail)]


def _decode_keyed_grey(chunks: Chunks, key: int, bits: int) -> np.ndarray:
    """Grey and alpha, where the grey `key` is clear. libpng would ignore a key that is misplaced or too long."""
    grey = _decode_by_libpng([(kind, chunk) for kind, chunk in chunks if kind != b"tRNS"])
    top = white(grey.dtype)
    return np.dstack([grey, np.where(grey == key % 2**bits * top // (2**bits - 1), 0, top).astype(grey.dtype)])


def _decode_indexed(data: bytes, colours: bytes | memoryview, opacities: bytes, max_pixels: int) -> Picture:
    """The indices may be labels, and imagecodecs would give only their colours."""
    from PIL.PngImagePlugin import PngImageFile

    with decoding("PNG"):
        indices = np.array(pillow_open(PngImageFile, data, max_pixels))
        palette = np.frombuffer(colours, np.uint8).reshape(-1, 3).copy()
    if not 0 < len(palette) <= 256:
        raise damaged("PNG", f"its palette has {len(palette)} colours")
    if opacities:
        palette = np.column_stack(
            [palette, np.frombuffer(opacities.ljust(len(palette), b"\xff"), np.uint8, len(palette))]
        )
    return Picture(indices, palette=palette)


def encode(picture: Picture) -> bytes:
    pixels, palette = picture.pixels, picture.palette
    colour = _PALETTE if palette is not None else (_GREY, _GREY_ALPHA, _RGB, _RGBA)[picture.channels - 1]
    header = struct.pack(">IIBB3x", pixels.shape[1], pixels.shape[0], 8 * pixels.itemsize, colour)
    chunks = [(b"IHDR", header), *png_chunks.write(picture.metadata)]
    if palette is not None:
        chunks.append((b"PLTE", palette[:, :3].tobytes()))
        if palette.shape[1] == 4:
            chunks.append((b"tRNS", palette[:, 3].tobytes()))
    chunks += [(b"IDAT", piece) for piece in _deflate(pixels) if piece]
    return b"".join([SIGNATURE, *_framed([*chunks, (b"IEND", b"")])])


def _deflate(pixels: np.ndarray) -> Iterator[bytes]:
    """The Up filter is one subtraction, and on photographs it compresses as well as choosing a filter by row."""
    compressor, row_bytes = isal_zlib.compressobj(1), pixels[0].nbytes
    strip = np.full((max(1, _STRIP_BYTES // row_bytes), 1 + row_bytes), _UP_FILTER, np.uint8)
    above = np.zeros(row_bytes, np.uint8)
    for top in range(0, len(pixels), len(strip)):
        rows = np.ascontiguousarray(pixels[top : top + len(strip)], pixels.dtype.newbyteorder(">"))
        rows = rows.reshape(len(rows), -1).view(np.uint8)
        np.subtract(rows[0], above, out=strip[0, 1:])
        np.subtract(rows[1:], rows[:-1], out=strip[1 : len(rows), 1:])
        above = rows[-1]
        yield compressor.compress(strip[: len(rows)].data)
    yield compressor.flush()


def _framed(chunks: Iterable[tuple[bytes, bytes]]) -> Iterator[bytes]:
    for kind, body in chunks:
        yield from (len(body).to_bytes(4), kind, body, isal_zlib.crc32(body, isal_zlib.crc32(kind)).to_bytes(4))
