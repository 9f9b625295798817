"""FFmpeg ends a cut file early and says nothing, so the container's own lengths are held against the file's.

Each function here gives the size that a file of its kind declares, or 0 where it cannot tell.
"""

import mmap
import os
import re
import struct
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO

from warpcli.io.files import FormatError

ISO = rb"....(?:ftyp(?!avif|hei[cx]|mif1)|moov|mdat|wide)"
MATROSKA = b"\x1a\x45\xdf\xa3"
AVI = rb"RIFF....AVI "
# Streams with no container have no sure magic, and their flat pictures could pass for a transport stream's packets.
BARE = (".dv", ".dif", ".h264", ".264", ".h265", ".265", ".hevc", ".m1v", ".m2v", ".obu", ".mjpeg", ".mjpg")
HEAD_BYTES = 4096

_UNIT_HEAD_BYTES = 282  # Ogg's is the longest
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_SEGMENT, _CLUSTER = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
_FLV, _KLV, _PACK = b"FLV\1", b"\x06\x0e\x2b\x34", b"\0\0\1\xba"


def check_whole(path: str) -> None:
    with Path(path).open("rb") as file:
        size, head = os.fstat(file.fileno()).st_size, file.read(HEAD_BYTES)
        expected = _measure_of(path, head)(file, size, head)
    if size < expected:
        raise cut_short(f"{size} bytes, where it needs at least {expected}")


def _measure_of(path: str, head: bytes) -> Callable[[BinaryIO, int, bytes], int]:
    other = _unknown if Path(path).suffix.lower() in BARE else _transport
    return next((measure for magic, measure in _KINDS.items() if re.match(magic, head, re.DOTALL)), other)


def cut_short(detail: str) -> FormatError:
    return FormatError(f"is cut short: {detail}. Copy or export it again")


def _walk(file: BinaryIO, size: int, start: int, length_of: Callable[[bytes], int]) -> tuple[int, bytes]:
    """Where a chain of units ends, and the head of the last. A length of 0 stops it, as at a camera's trailer."""
    end, last = start, b""
    while end < size:
        file.seek(end)
        head = file.read(_UNIT_HEAD_BYTES).ljust(_UNIT_HEAD_BYTES, b"\0")
        if not (length := length_of(head)):
            break
        end, last = end + length, head
    return end, last


def _unknown(file: BinaryIO, size: int, head: bytes) -> int:
    return 0


def _iso(file: BinaryIO, size: int, head: bytes) -> int:
    def box(head: bytes) -> int:
        length = int.from_bytes(head[8:16] if head[:4] == b"\0\0\0\1" else head[:4])
        return length if length >= 8 and head[4:8].isalnum() else 0

    end, last = _walk(file, size, 0, box)
    return end + 8 * (last[4:8] == b"moof")  # a fragment's samples must follow it


def _element(head: bytes, enters: bool = False) -> int:
    """The length of a Matroska element. With `enters`, that of a segment or a cluster is only its head's."""
    start = 9 - head[0].bit_length()
    if start > 4:
        return 0
    width = 9 - head[start].bit_length()
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(head[start : start + width]) & unknown
    enters |= length == unknown  # a live recording does not say how long these two are
    return start + width + (0 if enters and head[:4] in (_SEGMENT, _CLUSTER) else length)


def _matroska(file: BinaryIO, size: int, head: bytes) -> int:
    segment = head.find(_SEGMENT)
    if segment < 0:
        return 0
    length = _element(head[segment:].ljust(16, b"\0"))
    return segment + length if length > 12 else _walk(file, size, segment, _element)[0]


def damage_in_matroska(path: str) -> int | None:
    """The byte at which the chain of blocks breaks, if it does. FFmpeg silently goes on from the next cluster."""
    with Path(path).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        size = _matroska(file, len(data), file.read(HEAD_BYTES))
        end, last = _walk(file, size, 0, partial(_element, enters=True))
        is_whole = end == size and (data[end : end + 4] == MATROSKA or data.find(_CLUSTER, end) < 0)
    return None if is_whole else end - _element(last, enters=True)


def _avi(file: BinaryIO, size: int, head: bytes) -> int:
    def chunk(head: bytes) -> int:
        length = int.from_bytes(head[4:8], "little")
        if not re.match(rb"[\w ]{4}", head):
            return 0
        return 12 if length == 0xFFFFFFFF else 8 + length + length % 2  # all ones: a list that was written to a pipe

    def riff(head: bytes) -> int:
        return chunk(head) if head[:4] == b"RIFF" else 0

    return _walk(file, size, 0, chunk if chunk(head) == 12 else riff)[0] - 1  # the last may lack its padding


def _flv_tag(head: bytes) -> int:
    return 15 + int.from_bytes(head[1:4]) if head[0] in (8, 9, 18) else 0


def is_another_flv_after(path: str, tag: int) -> bool:
    """FFmpeg finds a second file that was joined to the first only if several megabytes of it follow."""
    with Path(path).open("rb") as file:
        file.seek(_walk(file, os.fstat(file.fileno()).st_size, tag, _flv_tag)[0])
        return file.read(len(_FLV)) == _FLV


def _flv(file: BinaryIO, size: int, head: bytes) -> int:
    end = _walk(file, size, 4 + int.from_bytes(head[5:9]), _flv_tag)[0]
    declared = re.search(rb"\x08filesize\0(.{8})", head, re.DOTALL)
    total = struct.unpack(">d", declared[1])[0] if declared else 0
    end = max(end, int(total) if 0 < total < 2**63 else 0)
    return 0 if end == size + 4 else end  # some programs leave out the length that follows the last tag


def _ivf(file: BinaryIO, size: int, head: bytes) -> int:
    return _walk(file, size, 32, lambda head: (length := int.from_bytes(head[:4], "little")) and 12 + length)[0]


def _asf(file: BinaryIO, size: int, head: bytes) -> int:
    """The header, and then the data; the index is not needed. A broadcast declares only the size of its packets."""

    def length_at(start: int) -> int:
        file.seek(min(start + 16, size))
        return int.from_bytes(file.read(8), "little")

    header, start = length_at(0), head.find(_ASF_PROPERTIES)
    if start < 0 or not int.from_bytes(head[start + 88 : start + 89]) & 1:
        return header + length_at(header)
    step = int.from_bytes(head[start + 92 : start + 96], "little")
    return _walk(file, size, header + 50, lambda head: step * (head[0] == 0x82))[0]


def _ogg(file: BinaryIO, size: int, head: bytes) -> int:
    def page(head: bytes) -> int:
        return 27 + head[26] + sum(head[27 : 27 + head[26]]) if head[:4] == b"OggS" else 0

    end, last = _walk(file, size, 0, page)
    return end if last[5] & 4 else end + 27  # the last page says that it is the last


def _mxf(file: BinaryIO, size: int, head: bytes) -> int:
    def value_start(head: bytes) -> int:
        return 17 + (head[16] & 0x7F if head[16] & 0x80 else 0)

    def klv(head: bytes) -> int:
        start = value_start(head)
        is_key = head[0] and _KLV.startswith(head[:4].rstrip(b"\0"))  # or what the file's end has left of one
        return start + (int.from_bytes(head[17:start]) if start > 17 else head[16]) if is_key else 0

    start = value_start(head)
    footer = int.from_bytes(head[start + 24 : start + 32])  # 0 if the header was written before that was known
    return max(_walk(file, size, footer, klv)[0], footer + 17)


def _program(file: BinaryIO, size: int, head: bytes) -> int:
    def packet(head: bytes) -> int:
        if head[:4] == _PACK:
            return 14 + (head[13] & 7) if head[4] >> 6 == 1 else 12
        return 6 + int.from_bytes(head[4:6]) if head[:3] == b"\0\0\1" and head[3] > 0xBA else 0

    start = file.seek(max(size - (1 << 17), 0))  # twice the longest packet
    last = file.read().rfind(_PACK)
    return _walk(file, size, start + last, packet)[0] if last >= 0 else 0


def is_transport_stream(path: str, head: bytes) -> bool:
    return bool(_packets(head)) and _measure_of(path, head) is _transport


def _packets(head: bytes) -> tuple[int, int, int] | None:
    """Of a transport stream: the first sync byte's place, the step to the next, and the bytes from one to its end.

    Packets have 188 bytes, with 4 before each in M2TS, or 16 after it in DVB. A recording may start inside one.
    """
    for step, after in ((188, 188), (192, 188), (204, 204)):
        if first := re.match(rb".{0,%d}?(G)(?:.{%d}G){2}" % (step, step - 1), head, re.DOTALL):
            return first.start(1), step, after
    return None


def _transport(file: BinaryIO, size: int, head: bytes) -> int:
    if not (packets := _packets(head)):
        return 0
    first, step, after = packets
    start, tail = file.seek(max(size - after - step, 0)), file.read()
    used = start + len(tail.rstrip(b"\0"))  # a recorder may fill its last block with zeros
    return 0 if tail[::step] == b"GG" else used + (first + after - used) % step


_KINDS = {
    ISO: _iso,
    MATROSKA: _matroska,
    AVI: _avi,
    _FLV: _flv,
    rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11": _asf,
    rb"OggS": _ogg,
    re.escape(_KLV) + rb".{24}": _mxf,
    _PACK: _program,
    rb"DKIF": _ivf,
    rb"YUV4MPEG2|nut/|\.RMF": _unknown,  # the last frame tells
}
