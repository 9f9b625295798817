"""Colour spaces. Formats name one by an ICC profile, H.273's codes or a gamma, and a profile can stand for each."""

import re
from functools import lru_cache

import numpy as np

from warpcli.io.images.metadata import Calibration, Cicp, Metadata
from warpcli.io.images.picture import Picture, with_depth

_CICP_TAG = re.compile(rb"cicp\0\0\0\0(.)(.)", re.DOTALL)
_DATE = slice(24, 36)


def profile_of(tags: Metadata, grey: bool = False) -> bytes | None:
    """None for sRGB, and for the few spaces that no profile can be made for."""
    if tags.icc or not tags.has_colour_space:
        return tags.icc
    return _made_for(tags.cicp or tags.calibration, grey)


@lru_cache(16)
def _made_for(space: Cicp | Calibration, grey: bool = False) -> bytes | None:
    if isinstance(space, Cicp):
        from warpcli.io.images import jxl

        return None if grey else jxl.profile_for(space)
    import imagecodecs

    kind, primaries = ("gray", None) if grey else ("rgb", space.chromaticities[2:])
    white = space.chromaticities[:2]
    try:
        profile = bytearray(imagecodecs.cms_profile(kind, whitepoint=white, primaries=primaries, gamma=space.gamma))
    except (imagecodecs.CmsError, ValueError):
        return None
    profile[_DATE] = np.array([2000, 1, 1, 0, 0, 0], ">u2").tobytes()  # or no two runs would give the same bytes
    return bytes(profile)


def cicp_of(tags: Metadata) -> Cicp | None:
    """A profile of version 4.4 may have the codes in a tag, which is how a TIFF or a JPEG says that it is HDR."""
    found = None if tags.cicp else _CICP_TAG.search(tags.icc or b"")
    return Cicp.unless_ordinary(found[1][0], found[2][0]) if found else tags.cicp


def is_for_grey(profile: bytes) -> bool:
    return profile[16:20] == b"GRAY"


@lru_cache(16)
def is_linear(profile: bytes) -> bool:
    """Whether it shows a quarter of white as a quarter of the light, which in sRGB is a level of 0.537."""
    import imagecodecs

    try:
        shown = _transform(np.full((1, 1, 3), 2**14, np.uint16), profile, _srgb())
    except (imagecodecs.CmsError, ValueError):
        return False
    return bool(abs(shown.mean() / 2**16 - 0.537) < 0.03)


def suits(profile: bytes, grey: bool) -> bool:
    import imagecodecs

    try:
        imagecodecs.cms_profile_validate(profile)
    except imagecodecs.CmsError:
        return False
    return profile[16:20] == (b"GRAY" if grey else b"RGB ")


def converted(picture: Picture, to: Cicp | None) -> Picture | None:
    """The same colours in another space, which is sRGB for None. None if either has no sound profile."""
    import imagecodecs

    source, target = profile_of(picture.metadata), _made_for(to) if to else _srgb()
    if not target or (picture.metadata.has_colour_space and not source):
        return None

    def convert(colours: np.ndarray) -> np.ndarray:
        deep = with_depth(np.asarray(colours), np.uint8 if colours.dtype == np.uint8 else np.uint16)
        return with_depth(_transform(deep, source or _srgb(), target), colours.dtype)

    try:
        changed = picture if _are_alike(source or _srgb(), target) else picture.recoloured(convert)
    except (imagecodecs.CmsError, ValueError):
        return None
    return changed.with_metadata(icc=None, cicp=to, calibration=None)


@lru_cache(1)
def _srgb() -> bytes:
    import imagecodecs

    return imagecodecs.cms_profile("srgb")


@lru_cache(16)
def _are_alike(source: bytes, target: bytes) -> bool:
    """Most profiles are some maker's sRGB, and converting those would only cost time."""
    cube = np.indices((6, 6, 6), np.uint8).reshape(3, 36, 6).T * np.uint8(51)
    colours = cube[..., :1] if is_for_grey(source) else cube
    return bool(np.abs(_transform(colours, source, target) - colours.astype(int)).max() <= 1)


def _transform(colours: np.ndarray, source: bytes, target: bytes) -> np.ndarray:
    import imagecodecs

    grey = is_for_grey(source)
    samples = np.ascontiguousarray(colours[..., 0] if grey else np.broadcast_to(colours, (*colours.shape[:2], 3)))
    spaces = {"colorspace": "gray" if grey else "rgb", "outcolorspace": "rgb"}
    return imagecodecs.cms_transform(samples, source, target, planar=False, outplanar=False, **spaces)  # type: ignore[arg-type]
