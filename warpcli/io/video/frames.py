"""Between PyAV's frames and the project's. swscale only repacks here: colours are converted by `ops.yuv`."""

import re
from functools import cache

import av
import numpy as np
from av.video.reformatter import Interpolation

from warpcli.io.images.exif import turn
from warpcli.io.images.metadata import Cicp
from warpcli.io.images.picture import Picture
from warpcli.io.video import Video
from warpcli.io.video.planes import SITES, PlaneFormat, Yuv
from warpcli.io.video.pyav import failing_as
from warpcli.warning import warn

# Without these, swscale truncates, which darkens every picture by about a level, and repeats chroma samples.
ACCURATE = (
    Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT | Interpolation.FULL_CHR_H_INP
)
FULL_RANGE = 2  # FFmpeg's code
INTERLACED = (
    "is interlaced, and its fields are mixed when pixels move. "
    "Deinterlace it first: ffmpeg -i IN -vf bwdif -c:v ffv1 -c:a copy OUT.mkv"
)
_UNTAGGED = (2, 2)  # primaries and transfer
RGB_FORMATS = (("rgb24", "rgb48le"), ("rgba", "rgba64le"))  # by alpha, and then by depth

_shared_format = cache(PlaneFormat)  # so that a video's matrices are worked out once, and not for each frame


def has_alpha(layout: av.VideoFormat) -> bool:
    return any(part.is_alpha for part in layout.components) and not layout.has_palette


def has_clear_entries(frame: av.VideoFrame) -> bool:
    """Whether it shows a colour of its palette that is not opaque. Many palettes have one that is never used."""
    if frame.format.name != "pal8":
        return False
    indices, palette = frame.to_ndarray()
    return bool((is_clear := palette[:, 0] < 255).any() and is_clear[indices].any())


def is_deep(layout: av.VideoFormat) -> bool:
    return layout.components[0].bits > 8


def is_grey(layout: av.VideoFormat) -> bool:
    return bool(re.fullmatch("gray([0-9]{1,2}[lb]e)?", layout.name)) and layout.components[0].bits <= 16


def plane_format(layout: av.VideoFormat, chroma_location: str, matrix: int, full_range: bool) -> PlaneFormat | None:
    """The planes that hold a YUV pixel format without loss. Grey gets neutral chroma. None for RGB."""
    if is_grey(layout):  # FFmpeg gives it the full range, whatever its tag
        return _shared_format((1, 1), (0, 0), layout.components[0].bits, matrix, True)
    if layout.is_rgb or layout.has_palette or len(layout.components) < 3 or layout.name.startswith("xyz"):
        return None
    x, y = 4 // layout.chroma_width(4), 4 // layout.chroma_height(4)
    if 4 in (x, y):
        x = y = 1
    site_x, site_y = SITES[chroma_location]
    return _shared_format((x, y), (site_x * (x - 1), site_y * (y - 1)), layout.components[0].bits, matrix, full_range)


def planar_name(layout: av.VideoFormat, form: PlaneFormat) -> str:
    """The name of the pixel format that has a layout's samples in plain planes."""
    return layout.name.replace("be", "le") if is_grey(layout) else form.name(has_alpha(layout))


def fit(video: Video, frame: av.VideoFrame) -> av.VideoFrame:
    """Gives a frame the size and the pixel format of the video's first. Its range and matrix stay its own."""
    _warn_of_changes(video, frame)
    if video.pixel_format == "pal8" and has_clear_entries(frame):
        warn(f"{video.path}: its first frame is opaque, so the alpha of later ones was left out")
    elif video.pixel_format == "rgba" and frame.format.has_palette:
        frame = _repack(frame, "rgba")
    (width, height), name = video.size, video.pixel_format.replace("yuvj", "yuv")
    if (frame.width, frame.height) != video.size:
        warn(f"{video.path}: its size changes, so every frame was fitted to the first one's {width}x{height}")
    elif frame.format.name.replace("yuvj", "yuv") == name or "pal8" in name:
        return frame
    else:
        warn(f"{video.path}: its pixel format changes, so every frame was given the first one's {name}")
    levels = FULL_RANGE if "yuvj" in frame.format.name else frame.color_range
    ranges = {"src_color_range": levels, "dst_color_range": levels}
    name = "rgb24" if "pal8" in name else name
    return frame.reformat(width, height, name, interpolation=ACCURATE, threads=1, **ranges)  # type: ignore[arg-type]


def _warn_of_changes(video: Video, frame: av.VideoFrame) -> None:
    """A broadcast changes as it goes, in ways that an output cannot."""
    if frame.interlaced_frame and (warning := f"{video.path}: {INTERLACED}") not in video.warnings:
        warn(warning)
    if frame.opaque:
        warn(f"{video.path}: its pixel aspect ratio changes, but every frame is shown with the first one's")
    codes = frame.color_primaries, frame.color_trc
    if codes != _UNTAGGED and Cicp.unless_ordinary(*codes) != video.colours.space:
        warn(f"{video.path}: its primaries or transfer change, but every frame is tagged with the first one's")


def unpack(video: Video, frame: av.VideoFrame) -> Picture | Yuv:
    """Upright. RGB has 16 bits where the video has more than 8."""
    alpha, full_range = has_alpha(frame.format), frame.color_range == FULL_RANGE or "yuvj" in frame.format.name
    form = plane_format(frame.format, video.chroma_location, frame.colorspace, full_range)
    with failing_as(video.path, "has a pixel format that cannot be read ({})"):
        if form:
            if frame.format.name.replace("yuvj", "yuv") != (name := planar_name(frame.format, form)):
                frame = _repack(frame, name)
            luma, *chroma = samples_of(frame)
            chroma = chroma or [np.full_like(luma, form.black[1])] * 2
            return Yuv((luma, *chroma), form).turned(video.orientation)
        rgb = _repack(frame, RGB_FORMATS[alpha][is_deep(frame.format)])
    return Picture(turn(np.asarray(rgb.to_ndarray()), video.orientation), alpha=alpha)


def pack(content: Picture | Yuv, layout: av.VideoFormat, full_range: bool) -> av.VideoFrame:
    """From planes that suit the layout, or else from RGB(A) of 8 or 16 bits. All are on the host."""
    if isinstance(content, Yuv):
        height, width = content.planes[0].shape
        frame = av.VideoFrame(width, height, planar_name(layout, content.format))
        for plane, samples in zip(samples_of(frame), content.planes, strict=False):  # grey takes only the first
            plane[...] = samples
    else:
        name = RGB_FORMATS[content.alpha][content.pixels.dtype != np.uint8]
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(content.pixels), name)
    frame.color_range = FULL_RANGE if full_range else 1
    return _repack(frame, layout.name)


def _repack(frame: av.VideoFrame, name: str) -> av.VideoFrame:
    if frame.format.name == name:
        return frame
    ranges = {"src_color_range": frame.color_range, "dst_color_range": frame.color_range}
    return frame.reformat(format=name, interpolation=ACCURATE, threads=1, **ranges)  # type: ignore[arg-type]


def samples_of(frame: av.VideoFrame) -> list[np.ndarray]:
    """A view of each plane, without the padding of its rows."""
    dtype = np.dtype(np.uint16 if is_deep(frame.format) else np.uint8)
    return [
        np.ndarray((plane.height, plane.width), dtype, plane, strides=(plane.line_size, dtype.itemsize))  # type: ignore[arg-type]
        for plane in frame.planes
    ]
