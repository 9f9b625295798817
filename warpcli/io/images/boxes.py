"""The boxes that HEIC, AVIF and JPEG XL files are made of."""

from collections.abc import Iterator

from warpcli.io.libraries import ends_early


def boxes(format: str, data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """Each one's type and body, as far as any trailer. The libraries overlook a cut that costs only metadata."""
    at = 0
    while at + 8 <= len(data) and (kind := bytes(data[at + 4 : at + 8])).strip().isalnum():
        length, start = int.from_bytes(data[at : at + 4]), at + 8
        if length == 1:
            length, start = int.from_bytes(data[start : start + 8]), start + 8
        at = at + max(length, 8) if length else len(data)
        if at > len(data):
            raise ends_early(format, len(data))
        yield kind, data[start:at]
