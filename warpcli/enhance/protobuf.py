"""As much of protobuf's wire format, and of LevelDB's table, as TensorFlow's files need."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_FOOTER_BYTES = 48
TABLE_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")


class _Cursor:
    def __init__(self, data: memoryview) -> None:
        self.rest = data

    def take(self, count: int) -> memoryview:
        if count > len(self.rest):
            raise ValueError("it ends early")
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            (byte,) = self.take(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise ValueError("a number does not end")


def message(data: memoryview) -> dict[int, list[Any]]:
    """Each field's values, by its number: an int for a varint, and otherwise its bytes."""
    fields, cursor = defaultdict[int, list[Any]](list), _Cursor(data)
    while cursor.rest:
        number, kind = divmod(cursor.varint(), 8)
        if kind not in (_VARINT, _BYTES, *_FIXED_SIZES):
            raise ValueError("it is not protobuf")
        fields[number].append(
            cursor.varint() if kind == _VARINT else cursor.take(_FIXED_SIZES.get(kind) or cursor.varint())
        )
    return fields


def table(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The keys and values of an uncompressed table."""

    def block(handle: _Cursor) -> Iterator[tuple[bytes, memoryview]]:
        start, length = handle.varint(), handle.varint()
        if data[start + length] != 0:
            raise ValueError("its index is compressed")
        body = data[start : start + length]
        restarts = int.from_bytes(body[-4:], "little")
        cursor, key = _Cursor(body[: -4 * (restarts + 1)]), b""
        while cursor.rest:
            shared, own, value_length = cursor.varint(), cursor.varint(), cursor.varint()
            key = key[:shared] + cursor.take(own)
            yield key, cursor.take(value_length)

    footer = _Cursor(data[-_FOOTER_BYTES:])
    footer.varint(), footer.varint()  # the meta index, which TensorFlow leaves empty
    for _, handle in block(footer):
        yield from block(_Cursor(handle))
