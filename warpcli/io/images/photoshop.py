"""Photoshop's resource blocks, in which JPEG, TIFF and PNG hold their IPTC data."""

from collections.abc import Collection

IPTC = 0x0404
_UNREAD = {"the clipping paths": range(2000, 2998), "Photoshop's copyright address": (0x040B,)}


def resources(data: bytes) -> dict[int, bytes]:
    """Pillow parses them only as part of a JPEG or a PSD."""
    found, at = {}, 0
    while data[at : at + 4] == b"8BIM" and at + 12 <= len(data):
        code, start = int.from_bytes(data[at + 4 : at + 6]), at + 12 + (data[at + 6] & ~1)
        length = int.from_bytes(data[start - 4 : start])
        found[code], at = data[start : start + length], start + length + length % 2
    return found


def block_of(iptc: bytes) -> bytes:
    return b"8BIM" + IPTC.to_bytes(2) + bytes(2) + len(iptc).to_bytes(4) + iptc + bytes(len(iptc) % 2)


def unread(codes: Collection[int]) -> tuple[str, ...]:
    return tuple(name for name, own in _UNREAD.items() if any(code in own for code in codes))
