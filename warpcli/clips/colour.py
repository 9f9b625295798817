"""A frame in the form that a clip needs: RGB or a video's planes, on the host or on the device."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.device import Device, Frame
from warpcli.errors import FileError
from warpcli.io.files import FormatError, naming
from warpcli.io.images.picture import Picture, Pixels, quantise, size_of, white, with_depth
from warpcli.io.video.planes import PlaneFormat, Yuv
from warpcli.ops.yuv import Convert, Lattice
from warpcli.ops.yuv.coding import Coding

_MOST_GREY = 0.5  # of a mask


@dataclass(eq=False)
class Rgb(Clip):
    """A video's frames as pictures, in 16 bits where it has more than 8."""

    source: Clip
    kernel_ns = 4

    def make(self, n: int, device: Device, frame: Frame) -> Picture:
        assert self.timeline.video
        with naming(self.origin(n).path):
            return replace(to_rgb(device, frame), metadata=self.timeline.video.metadata)


@dataclass(eq=False)
class Uploaded(Clip):
    """Frames on the device, where several clips then find them. They lose any palette."""

    source: Clip

    def make(self, n: int, device: Device, frame: Frame) -> Frame:
        return device.upload_planes(frame) if isinstance(frame, Yuv) else device.upload(frame.without_palette())


def to_rgb(device: Device, frame: Frame) -> Picture:
    if isinstance(frame, Picture):
        return frame
    form, planes = frame.format, device.upload_planes(frame).planes
    dtype = np.uint16 if form.bits > 8 else np.uint8
    convert = Convert(_lattice(form), Lattice(), deep=form.bits > 8)
    pixels = convert.to_pixels(device.engine, planes[:3], form.to_rgb * white(dtype))
    if frame.alpha:
        pixels = np.dstack([device.engine.download(pixels), _rescale(frame.planes[3], form.top, white(dtype))])
    return Picture(pixels, alpha=frame.alpha)


def to_yuv(device: Device, frame: Frame, form: PlaneFormat) -> Yuv:
    """A picture must be RGB(A) of 8 or 16 bits."""
    if isinstance(frame, Picture):
        top, lattice, pixels = white(frame.pixels.dtype), Lattice(), device.engine.upload(frame.pixels)
        planes = [pixels[..., c] for c in range(frame.channels)]
        matrix = form.from_rgb / (top, top, top, 1)
    elif (own := frame.format) == form:
        return frame
    else:
        top, lattice, planes = own.top, _lattice(own), list(frame.planes)
        to, back = (own.to_unit, form.to_unit) if own.matrix == form.matrix else (own.to_rgb, form.to_rgb)
        matrix = np.linalg.inv(back) @ to
    colours = Convert(lattice, _lattice(form), form.bits > 8).to_planes(device.engine, planes[:3], matrix, form.top)
    return Yuv((*colours, *(_rescale(alpha, top, form.top) for alpha in planes[3:])), form)


def on_host(device: Device, frame: Frame) -> Picture:
    """RGB with no palette, for work that NumPy does."""
    return device.download(to_rgb(device, frame)).without_palette()


def tripled(device: Device, grey: Pixels) -> np.ndarray:
    """H,W,1 as RGB, for a grid that takes only that."""
    return np.broadcast_to(device.engine.download(grey), (*grey.shape[:2], 3))


def coding(clip: Clip, n: int, form: PlaneFormat) -> Coding:
    with naming(clip.origin(n).path):
        return Coding(form.to_rgb, form.from_rgb, form.top, form.steps)


def plane_of(frame: Frame) -> Pixels:
    """An array with the frame's height and width."""
    return frame.planes[0] if isinstance(frame, Yuv) else frame.pixels


def check_sizes(n: int, clip: Clip, array: Pixels, other: Clip, its_array: Pixels) -> None:
    if array.shape[:2] != its_array.shape[:2]:
        problem = f"is {size_of(array)}, but {other.name(n)} is {size_of(its_array)}"
        raise FileError(clip.name(n), f"{problem}. They must match")


def across_channels(combine: np.ufunc, colours: np.ndarray) -> np.ndarray:
    """H,W from H,W,C. NumPy's own reduction is ten times slower along so short an axis."""
    return functools.reduce(combine, np.moveaxis(colours, 2, 0))


def whites(device: Device, mask: Frame) -> np.ndarray:
    """Where a mask is over half of its own white, which is 1 in some masks and 255 in others."""
    picture = on_host(device, mask)
    levels = across_channels(np.maximum, picture.colours)
    if picture.alpha and not np.ptp(levels) and np.ptp(picture.pixels[..., -1]):  # one paint, on a clear layer
        levels = picture.pixels[..., -1]
    top, some = float(levels.max()), levels[::4, ::4]
    if np.mean((some > 0.1 * top) & (some < 0.9 * top)) > _MOST_GREY:
        device.notes.append("the mask is mostly grey or coloured, as a photo is. Check that it is the right file")
    return levels > top / 2


def check_is_colour(clip: Clip, n: int, picture: Picture) -> None:
    if (count := picture.channels - picture.alpha) not in (1, 3):
        raise FileError(clip.name(n), f"has {count} colour channels. It must be grey or RGB")


def alike(device: Device, first: Picture, second: Picture) -> list[Picture]:
    """In one form that holds both. A program that saves space may store some frames as grey, or without alpha."""
    pair = [first.without_palette(), second.without_palette()]
    if len({(one.pixels.dtype, one.pixels.shape, one.alpha, one.premultiplied) for one in pair}) == 1:
        return pair
    counts, dtypes = [one.channels - one.alpha for one in pair], [one.pixels.dtype for one in pair]
    if min(counts) not in (1, max(counts)):
        raise FormatError("has {} colour channels, but the next frame has {}. They must match".format(*counts))
    alpha = any(one.alpha for one in pair)

    def widened(picture: Picture) -> Picture:
        picture = device.download(picture).with_premultiplied(False)
        pixels = with_depth(np.atleast_3d(picture.pixels), np.result_type(*dtypes))
        count, size = picture.channels - picture.alpha, pixels.shape[:2]
        opacity = (
            pixels[..., count:] if picture.alpha else np.full((*size, int(alpha)), white(pixels.dtype), pixels.dtype)
        )
        pixels = np.dstack([np.broadcast_to(pixels[..., :count], (*size, max(counts))), opacity])
        icc = picture.metadata.icc if count == max(counts) else None  # a profile is for grey or for colour
        return replace(picture, pixels=pixels, alpha=alpha).with_metadata(icc=icc, bits=None)

    return [*map(widened, pair)]


def _lattice(form: PlaneFormat) -> Lattice:
    return Lattice(form.steps, form.sites)


def _rescale(alpha: Pixels, top: int, new_top: int) -> np.ndarray:
    return quantise(np.asarray(alpha) * np.float32(new_top / top), np.uint16 if new_top > 255 else np.uint8)
