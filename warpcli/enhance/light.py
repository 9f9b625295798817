"""The bundled models know only pictures as an ordinary screen takes them. Linear light is converted; HDR cannot be."""

import numpy as np

from warpcli.io.files import FormatError
from warpcli.io.images import profiles
from warpcli.io.images.metadata import Metadata
from warpcli.io.images.picture import Picture

_TOE_LIGHT, _TOE_SLOPE = 0.0031308, 12.92
_LINEAR, _PQ = 8, 16  # H.273's codes for a transfer


def refuse_hdr(tags: Metadata) -> None:
    if (space := profiles.cicp_of(tags)) and space.is_hdr:
        raise FormatError(
            f"is tagged as HDR ({'PQ' if space.transfer == _PQ else 'HLG'}). The bundled models are for SDR, and would "
            "drive its white to the display's peak. Convert it to SDR first, or grade it with warpcli slice and a .cube"
        )


def is_tagged_linear(tags: Metadata) -> bool:
    if space := profiles.cicp_of(tags):
        return space.transfer == _LINEAR
    return bool(tags.native("EXR")) or (tags.calibration is not None and abs(tags.calibration.gamma - 1) < 0.05)


def is_linear(picture: Picture) -> bool:
    """8 bits are too few for linear light, so the profile of such a picture is not worth the time to read."""
    icc = picture.metadata.icc if picture.pixels.dtype != np.uint8 else None
    return is_tagged_linear(picture.metadata) or (icc is not None and profiles.is_linear(icc))


def to_srgb(light: np.ndarray) -> np.ndarray:
    """This and its inverse go on past black and white."""
    curved = 1.055 * np.maximum(light, _TOE_LIGHT) ** (1 / 2.4) - 0.055
    return np.where(light > _TOE_LIGHT, curved, _TOE_SLOPE * light)


def to_light(levels: np.ndarray) -> np.ndarray:
    toe = _TOE_LIGHT * _TOE_SLOPE
    return np.where(levels > toe, ((np.maximum(levels, toe) + 0.055) / 1.055) ** 2.4, levels / _TOE_SLOPE)
