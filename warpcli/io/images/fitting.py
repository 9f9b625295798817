"""Makes a picture into what a format can hold, and says what that cost."""

from dataclasses import replace

import numpy as np

from warpcli.io.files import FormatError, listed
from warpcli.io.images import profiles
from warpcli.io.images.formats import ImageFormat
from warpcli.io.images.metadata import Metadata, left_out
from warpcli.io.images.picture import Picture, over_black, with_depth


def fit(picture: Picture, to: ImageFormat) -> tuple[Picture, list[str]]:
    losses: list[str] = []
    if narrowed := getattr(to.codec, "narrowed", None):
        to = narrowed(to, picture)
    picture = _with_channels(picture, to, losses)
    picture = _with_metadata(picture, to, losses)
    return _with_depth(picture, to, losses), losses


def lost_layers(picture: Picture) -> list[str]:
    names = dict.fromkeys(layer.group or layer.name for layer in picture.layers)
    return [f"the other channels ({listed(names, 6)})"] if names else []


def _with_channels(picture: Picture, to: ImageFormat, losses: list[str]) -> Picture:
    if picture.palette is not None and picture.palette.shape[1] > to.palette:
        picture = picture.without_palette()
    is_grey = picture.channels - picture.alpha == 1
    if is_grey and picture.channels not in to.channels and picture.channels + 2 in to.channels:
        if picture.metadata.icc:  # it is for grey
            picture = profiles.converted(picture, None) or picture.with_metadata(icc=None)
        if picture.channels < 3:
            picture = picture.with_pixels(np.atleast_3d(picture.pixels)[..., [0, 0, 0, 1][: picture.channels + 2]])
    if picture.alpha and picture.channels not in to.channels:
        losses.append(f"{to.name} has no alpha, so the picture was laid over black")
        picture = over_black(picture)
    if picture.channels not in to.channels:
        raise FormatError(f"{to.name} cannot hold {picture.channels} channels. Choose another suffix")
    has_shades = picture.palette is not None and (picture.palette[:, 3:] % 255).any()
    if to.name == "GIF" and (picture.channels == 3 or has_shades):
        losses.append("GIF holds only 256 colours, each opaque or clear, so the picture may have been reduced")
    return picture


def _with_metadata(picture: Picture, to: ImageFormat, losses: list[str]) -> Picture:
    tags, keeps = picture.metadata, to.keeps
    is_native = tags.calibration and to.name == "PNG" and tags.native("PNG")
    if "icc" in keeps and tags.has_colour_space and not (tags.icc or is_native or (tags.cicp and "cicp" in keeps)):
        is_grey = picture.channels - picture.alpha == 1 and picture.palette is None
        if icc := profiles.profile_of(tags, is_grey):
            tags = replace(tags, icc=icc)
        else:
            keeps -= {"icc"}
    elif "cicp" in keeps and tags.icc:
        tags = replace(tags, cicp=profiles.cicp_of(tags))
    lost = tags.lost(to.name, keeps)
    if picture.layers and not ("layers" in keeps or ("spare" in keeps and picture.has_spare_samples)):
        lost, picture = lost + lost_layers(picture), replace(picture, layers=())
    losses += left_out(to.name, lost, tags.unread)
    tags = _only(tags, keeps)
    return picture if tags is picture.metadata else replace(picture, metadata=tags)


def _only(tags: Metadata, keeps: frozenset[str]) -> Metadata:
    unkept = [field for field in {"icc", "cicp", "exif", "xmp", "iptc", "comment"} - keeps if getattr(tags, field)]
    return replace(tags, **dict.fromkeys(unkept)) if unkept else tags  # type: ignore[arg-type]


def _with_depth(picture: Picture, to: ImageFormat, losses: list[str]) -> Picture:
    own = picture.pixels.dtype.name
    dtype = own if own in to.dtypes else to.dtypes[-1]
    is_reduced = dtype == "uint16" and to.bits < min(picture.bits, 16)
    if dtype != own:
        clipped = ", clipped to 0..1" if own.startswith("float") and dtype.startswith("uint") else ""
        clipped += ". It is still linear light, and will look dark" * bool(clipped and picture.metadata.native("EXR"))
        result = f"{to.bits} bits" if is_reduced else dtype
        losses.append(f"{to.name} cannot hold {own}, so the picture was converted to {result}{clipped}")
    elif is_reduced:
        losses.append(f"the picture was reduced from {picture.bits} bits to {to.bits}. PNG, TIFF and JPEG XL keep all")
    if to.premultiplied is not None and picture.alpha and picture.premultiplied != to.premultiplied:
        if picture.premultiplied and picture.colours[picture.pixels[..., -1] == 0].any():
            losses.append(f"{to.name} cannot show light where there is no alpha, so glows were lost")
        picture = picture.with_pixels(with_depth(picture.pixels, np.float32)).with_premultiplied(to.premultiplied)
    pixels = picture.pixels[..., 0] if picture.pixels.shape[2:] == (1,) else picture.pixels
    return picture.with_pixels(with_depth(pixels, dtype))
