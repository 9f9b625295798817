"""BMP."""

from PIL.BmpImagePlugin import BmpImageFile

from warpcli.io.images.libraries import pillow_decode, pillow_encode
from warpcli.io.images.picture import Picture


def decode(data: memoryview, max_pixels: int) -> Picture:
    return pillow_decode(BmpImageFile, data, max_pixels)


def encode(picture: Picture) -> bytes:
    if picture.channels < 4:
        return pillow_encode(picture, "BMP")
    import cv2  # Pillow writes the fourth byte, but not the header that makes it alpha

    return cv2.imencode(".bmp", cv2.cvtColor(picture.pixels, cv2.COLOR_RGBA2BGRA))[1].tobytes()
