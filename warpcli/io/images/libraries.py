"""Pillow, made to behave as the image codecs need."""

import io
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from warpcli.io.files import FormatError, check_size
from warpcli.io.images.exif import lacks_resolution, upright
from warpcli.io.images.formats import SIZE, ImageFormat
from warpcli.io.images.metadata import Metadata, Resolution
from warpcli.io.images.picture import ONLY_THE_FIRST, Picture
from warpcli.io.libraries import decoding

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile


def check_side(kind: str, picture: Picture, longest: int) -> None:
    if max(picture.pixels.shape[:2]) > longest:
        raise FormatError(f"{kind} holds no side over {longest} pixels. Write a .png")


def resolution_in_exif(to: ImageFormat, picture: Picture) -> ImageFormat:
    """For a format that keeps a resolution only in the EXIF: it loses one that the picture's own EXIF lacks."""
    return replace(to, keeps=to.keeps - SIZE) if lacks_resolution(picture.metadata) else to


def pillow_open(reader: type["ImageFile"], data: bytes | memoryview, max_pixels: int) -> "ImageFile":
    """Reads the header alone. `Image.open` would apply Pillow's process-wide size limit instead of ours."""
    with decoding(str(reader.format)):
        image = reader(io.BytesIO(data))
    check_size(*image.size, max_pixels)
    return image


def pillow_decode(reader: type["ImageFile"], data: memoryview, max_pixels: int) -> Picture:
    """For formats of 8 bits; Pillow would silently reduce a deeper one."""
    image = pillow_open(reader, data, max_pixels)
    with decoding(str(reader.format)):
        pixels, info, palette = np.array(image.convert("L") if image.mode == "1" else image), dict(image.info), None
        if image.mode == "P" or "transparency" in info:
            mode = "RGBA" if image.palette and image.palette.mode == "RGBA" else "RGB"
            colours = image.getpalette(mode) if image.mode == "P" else np.arange(256).repeat(3)
            palette = np.array(colours, np.uint8).reshape(-1, len(mode))
            palette = np.pad(palette, ((0, max(int(pixels.max()) + 1 - len(palette), 0)), (0, 0)))
            if "transparency" in info:
                palette = np.column_stack([palette, np.uint8(255) * (np.arange(len(palette)) != info["transparency"])])
        caveat = ONLY_THE_FIRST if getattr(image, "is_animated", False) else None
    return upright(replace(Picture.of(pixels), palette=palette, metadata=pillow_metadata(info), caveat=caveat))


def pillow_metadata(info: dict[Any, Any]) -> Metadata:
    return Metadata(
        icc=info.get("icc_profile") or None,
        exif=info.get("exif"),
        xmp=info.get("xmp"),
        comment=info.get("comment"),
        resolution=Resolution.of(*(round(dpi, 1) for dpi in info.get("dpi", (0, 0)))),
    )


def pillow_encode(picture: Picture, kind: str, **options: Any) -> bytes:
    from PIL import Image

    image, file = Image.fromarray(picture.pixels), io.BytesIO()
    if picture.palette is not None:
        image.putpalette(picture.palette[:, :3].tobytes())
    image.save(file, kind, **options)
    return file.getvalue()


def inks_to_srgb(inks: np.ndarray, icc: bytes | None) -> np.ndarray:
    """Converts 8-bit CMYK, through its profile where it has a sound one."""
    from PIL import Image, ImageCms

    image = Image.frombytes("CMYK", inks.shape[1::-1], inks.tobytes())
    try:
        managed = icc and ImageCms.profileToProfile(
            image, io.BytesIO(icc), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    except ImageCms.PyCMSError:
        managed = None
    return np.array(managed or image.convert("RGB"))
