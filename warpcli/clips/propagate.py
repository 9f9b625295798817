"""The clips of `warpcli propagate`: the layer that is carried, and its place in each frame."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from warpcli.clips import Clip
from warpcli.clips.colour import across_channels, check_is_colour, check_sizes, on_host, to_rgb
from warpcli.clips.device import Device, Frame
from warpcli.clips.flow_reading import Flow
from warpcli.clips.reading import untouched_among_new
from warpcli.clips.tracks import Track, Tracks
from warpcli.clips.warp import Resampler
from warpcli.flow.colour import label_colours
from warpcli.io.images.picture import Picture, quantise, white, with_depth

_MOST_LABELS = 1024  # a picture with more colours is a painting
_MOST_RUNS = 1 << 20  # of one colour, that are looked at to tell
_FEWEST_SOFT_LEVELS = 32  # of a matte
_REMNANT = 0.25  # of a layer
_TINT = 0.5  # the opacity of labels that are laid over a clip


class Sheet(NamedTuple):
    """What is carried."""

    picture: Picture
    interpolation: str
    cover: float
    by_alpha: bool  # how the cover is measured


@dataclass(eq=False)
class Sheets(Clip):
    """A layer as it is or, to be laid `over` a clip, as straight RGBA."""

    layer: Clip
    over: bool = False
    interpolation: str | None = None  # nearest for labels, and bilinear for a painting

    def make(self, n: int, device: Device, layer: Picture) -> Sheet:
        has_labels = _has_labels(layer)
        if self.over:
            check_is_colour(self, n, layer)
            layer = _as_overlay(layer, has_labels)
        interpolation = self.interpolation or ("nearest" if has_labels else "bilinear")
        sampled = layer if interpolation == "nearest" else layer.without_palette()
        by_alpha = _is_clear_somewhere(sampled)
        if not (cover := _cover(sampled, by_alpha)):
            device.notes.append(f"{self.name(n)} is blank, so there is nothing to carry")
        return Sheet(layer, interpolation, cover, by_alpha)


def _cover(layer: Picture, by_alpha: bool) -> float:
    """The share of its pixels that are not blank."""
    shown = layer.pixels[..., -1] if by_alpha else across_channels(np.logical_or, layer.colours)
    return np.count_nonzero(shown) / shown.size


def _is_clear_somewhere(layer: Picture) -> bool:
    """A paint program may save a mask with an alpha that is opaque everywhere."""
    return layer.alpha and bool((layer.pixels[..., -1] < white(layer.pixels.dtype)).any())


def _has_labels(layer: Picture) -> bool:
    """Any one channel may be a map of labels. More are if they have few colours."""
    if layer.channels == 1:
        return True
    pixels = layer.pixels.reshape(-1, layer.channels)
    starts = pixels[np.append(True, (pixels[1:] != pixels[:-1]).any(axis=1))]  # of the runs of one colour
    return len(np.unique(starts[:_MOST_RUNS], axis=0)) <= _MOST_LABELS


def _as_overlay(layer: Picture, has_labels: bool) -> Picture:
    if layer.palette is not None and layer.palette.shape[1] == 4 and layer.palette[:, 3].min() < 255:
        layer = layer.without_palette()
    if _is_clear_somewhere(layer):
        return Picture(layer.with_premultiplied(False).pixels, alpha=True)
    if layer.palette is None:  # a grey mask may have been saved as RGB
        is_grey = bool((layer.colours == layer.colours[..., :1]).all())
        layer, has_labels = Picture(layer.colours[..., 0] if is_grey else layer.colours), has_labels or is_grey
    if layer.channels > 1:
        colours, cover = layer.pixels, across_channels(np.logical_or, layer.pixels)
    elif layer.palette is not None:
        colours, cover = layer.without_palette().colours, layer.colours[..., 0] != 0
    elif _is_matte(levels := layer.colours[..., 0]):
        colours, cover = label_colours(np.ones(levels.shape)), np.nan_to_num(with_depth(levels, np.float32)).clip(0, 1)
    else:
        colours, cover = label_colours(levels), levels != 0
    opacity = cover * np.float32(_TINT) if has_labels else np.ones(cover.shape, np.float32)
    return Picture(np.dstack([colours, with_depth(opacity, colours.dtype)]), alpha=True)


def _is_matte(levels: np.ndarray) -> bool:
    """Its greys say how much of a pixel is covered, and are no labels."""
    return len(np.unique(levels)) >= _FEWEST_SOFT_LEVELS and np.nanmax(levels) > white(levels.dtype) / 2


@dataclass(eq=False)
class Propagated(Clip):
    """The layer is sampled once for each frame, however far that is from the anchor."""

    tracks: Tracks
    sheets: Clip

    def make(self, n: int, device: Device, track: Track, sheet: Sheet) -> Frame:
        check_sizes(n, self.sheets, sheet.picture.pixels, self.tracks, track.flow)
        if n == self.tracks.anchor:
            return untouched_among_new(sheet.picture, self.sheets.origin(n))
        if track.cut:
            device.notes.append(f"the layer ends at a cut, so it is blank from {track.cut}")
        elif track.slip:
            device.notes.append(f"a blank frame hides the motion at {track.slip}, so the layer may have slipped")
        resampler = Resampler(device, Flow(track.flow), sheet.interpolation, "edge", splat=False)
        carried = device.download(to_rgb(device, resampler.frame(sheet.picture)))
        if not track.cut and _cover(carried, sheet.by_alpha) < _REMNANT * sheet.cover:
            device.notes.append(
                "most of the layer is gone. What was hidden does not come back, so paint it again there"
            )
        return carried


@dataclass(eq=False)
class LaidOver(Clip):
    frames: Clip
    layers: Propagated

    def make(self, n: int, device: Device, frame: Frame, layer: Picture) -> Picture:
        picture = on_host(device, frame)
        check_is_colour(self, n, picture)

        def paint(colours: np.ndarray) -> np.ndarray:
            channels = max(colours.shape[2], layer.colours.shape[2])
            out = np.broadcast_to(colours, (*colours.shape[:2], channels)).copy()
            drawn = layer.pixels[..., -1].nonzero()
            values = with_depth(layer.pixels[drawn], np.float32)
            opacity, below = values[:, -1:], out[drawn]
            out[drawn] = quantise(values[:, :-1] * white(out.dtype) * opacity + below * (1 - opacity), out.dtype)
            return out

        with device.stage("kernel"):
            return picture.recoloured(paint)
