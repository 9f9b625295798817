"""What is known beforehand to be left out of a video."""

from collections.abc import Iterator, Sequence

from warpcli.io.video import Y4M, Video, in_words
from warpcli.io.video.output import VideoOutput

EVENED = "this format has one frame rate, so the timestamps were evened out"

# PyAV cannot give a pixel aspect ratio to any container but QuickTime's, so elsewhere the codec must hold it.
_WITH_ASPECT = ("libx26", "mpeg", "mjpeg", "dvvideo")
_ASSUMED_MATRICES = (2, 5, 6)  # untagged, and BT.601


def losses(output: VideoOutput) -> Iterator[str]:
    """A sentence for each."""
    encoder = output.codec.encoder
    if output.encoding.crf is not None and not output.codec.has_crf:
        yield f"{encoder} has no --crf"
    holds_aspect = output.is_quicktime or output.container == Y4M or encoder.startswith(_WITH_ASPECT)
    if output.pixel_aspect not in (None, 1) and not holds_aspect:
        yield f"{encoder} has no place for the pixel aspect ratio here, so players will show square pixels"
    if output.container == Y4M and (output.colours.matrix not in _ASSUMED_MATRICES or output.colours.space):
        yield "YUV4MPEG2 has no place for the source's colour tags, so tell them to the next program"
    if output.source:
        yield from _of_source(output, output.source)


def _of_source(output: VideoOutput, source: Video) -> Iterator[str]:
    encoder, profile = output.codec.encoder, ["ICC profile"] * bool(source.icc)
    if output.container == Y4M:
        yield from _left_out("YUV4MPEG2 holds only pictures", [*source.extras, *profile])
    else:
        if output.is_restamped:
            timed = [kind for kind in source.other_tracks if kind != "attachments"]
            for loss in _left_out("--fps changes when the frames are shown", timed):
                yield f"{loss}. warpcli retime changes the rate without that loss"
        own = source.retiming.source if source.retiming else source
        if own.labels.is_drop_frame and not own.labels.at_rate(own.rate, output.rate).is_drop_frame:
            yield f"{float(output.rate):g} frames a second have no drop-frame timecode, so it became a plain one"
        fields = ["field order"] * (source.field_order > 1)
        yield from _left_out("the video is encoded again", [*source.unkept, *profile, *fields])
        if source.light.names and not (source.light.parameters(encoder) or output.holds_light):
            yield f"{encoder} has no place here for the {in_words(source.light.names)}. --codec hevc has"
    if not (output.keeps_timestamps or output.follows_clock or output.is_restamped or source.has_one_rate):
        yield EVENED
    if output.is_old and source.colours.space:
        yield "this format has no place for the source's HDR or wide gamut, so its colours will look pale"


def _left_out(cause: str, names: Sequence[str]) -> list[str]:
    verb = "were" if len(names) > 1 or "".join(names).endswith("s") else "was"
    return [f"{cause}, so its {in_words(names)} {verb} left out"] if names else []
