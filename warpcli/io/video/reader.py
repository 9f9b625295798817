"""Decodes any frame of a video: by going on from the last one where that is near, and else by seeking."""

import contextlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from typing import Any

import av

from warpcli.io.files import FormatError, check_size
from warpcli.io.video import KeyFrame, Video
from warpcli.io.video.clock import BROADCAST
from warpcli.io.video.decoding import ALPHA_DECODERS, alpha_decoder, decode
from warpcli.io.video.frames import has_alpha
from warpcli.io.video.pyav import DAMAGED, failing_as, fraction, picture_stream
from warpcli.io.video.trail import Trail

_NEAR_FRAMES = 32  # a seek empties the decoder's threads, which costs about as much as decoding this many


class Reader:
    """For one thread at a time."""

    def __init__(self, video: Video, max_pixels: int) -> None:
        self._video, self._max_pixels = video, max_pixels
        self._file = contextlib.ExitStack()
        self._frames: Iterator[av.VideoFrame] | None = None
        self._next = 0  # the index of the frame that `_frames` gives next
        self._trail = Trail[av.VideoFrame]()
        self._key_frames = video.key_frames
        self._has_sought = False
        self._first_aspect: Fraction | None = None
        self._failure: Exception | None = None

    def close(self) -> None:
        self._frames = None
        self._trail.clear()
        self._file.close()

    def read(self, index: int) -> av.VideoFrame:
        if self._failure:  # the decoder has lost count, so any frame that it gave now could be another's
            raise self._failure
        try:
            return self._trail.get(index) or self._read(index)
        except Exception as error:
            self._failure = error
            raise

    def _read(self, index: int) -> av.VideoFrame:
        times, goes_back = self._video.times, index < self._next
        # Where key frames are dense, one seek should serve many steps back: as many as the trail is known to hold.
        first = max(index - min(len(self._trail), _NEAR_FRAMES // 2), 0) if goes_back else index
        self._trail.clear()
        with failing_as(self._video.path, DAMAGED):
            key = bisect_right(self._key_frames, times[first], key=self._time_of) - 1
            is_far = key > 0 and index > self._next + _NEAR_FRAMES
            is_far = is_far and self._time_of(self._key_frames[key]) > times[self._next]
            if self._frames is None or goes_back or is_far:
                self._seek(key, index)
            while self._next <= index:
                frame = self._step()
                if self._has_sought and frame.pts != times[self._next - 1]:
                    self._key_frames = []  # its timestamps cannot be trusted, so the frames must be counted
                    self._seek(0, index)
                elif goes_back:
                    self._trail.add(self._next - 1, frame, sum(plane.buffer_size for plane in frame.planes))
            return frame

    def _time_of(self, key: KeyFrame) -> int:
        return self._video.clock.closed_up(key.recording, key.pts)

    def _step(self) -> av.VideoFrame:
        frame = next(self._frames or iter(()), None)
        if frame is None or frame.is_corrupt:
            raise FormatError(DAMAGED.format(f"frame {self._next + 1} of {len(self._video)} cannot be decoded"))
        check_size(frame.width, frame.height, self._max_pixels)
        self._next += 1
        return frame

    def _seek(self, key: int, index: int) -> None:
        """Leaves the decoder at or before a frame.

        A container may land past the key frame that was asked for, and a stream that refreshes its picture
        bit by bit shows nothing until it is whole. So the first frame's timestamp is what counts. If that is
        too late, an earlier key frame is tried, and at last the start of the file.
        """
        times, step_back = self._video.times, 1
        while key > 0:
            with contextlib.suppress(av.InvalidDataError, av.PermissionError, StopIteration):
                frames = self._decode(self._key_frames[key])
                first = next(frames)
                at = bisect_left(times, first.pts or 0)
                if at <= index and times[at] == first.pts and not first.is_corrupt:
                    self._frames, self._next, self._has_sought = chain([first], frames), at, True
                    return
            key, step_back = key - step_back, 2 * step_back
        self._frames, self._next, self._has_sought = self._decode(None), 0, False

    def _decode(self, key: KeyFrame | None) -> Iterator[av.VideoFrame]:
        """With a fresh decoder, so that no state from elsewhere in the stream can change a pixel."""
        self.close()
        video, clock = self._video, self._video.clock
        stream = self._file.enter_context(picture_stream(video.path, self._max_pixels))
        needs_alpha = video.codec in ALPHA_DECODERS and has_alpha(av.VideoFormat(video.pixel_format))
        decoder = alpha_decoder(stream) if needs_alpha else stream.codec_context
        decoder.thread_type = "AUTO"
        # H.264 marks its damaged frames. Told to explode, it would also refuse to start in an open GOP.
        decoder.options |= {"err_detect": "crccheck" if video.codec == "h264" else "crccheck+explode"}
        if key and len(clock.recordings) == 1:
            stream.container.seek(key.dts, stream=stream)
        elif key:  # a time may come once in each recording
            stream.container.seek(key.position or 0, unsupported_byte_offset=True)
        if stream.container.format.name in BROADCAST:  # else its container may overrule the codec's pixel aspect
            self._first_aspect = video.pixel_aspect
        return (self._marked(decoder, *found) for found in decode(stream, decoder, clock.recordings, key))

    def _marked(self, decoder: Any, recording: int, frame: av.VideoFrame) -> av.VideoFrame:
        """With its time by the video's clock. PyAV's frames have no pixel aspect, so a new one goes in `opaque`."""
        aspect = fraction(decoder.sample_aspect_ratio)
        self._first_aspect = self._first_aspect or aspect
        if aspect and aspect != self._first_aspect and (decoder.width, decoder.height) == self._video.size:
            frame.opaque = aspect
        if frame.pts is not None:
            frame.pts = self._video.clock.closed_up(recording, frame.pts)
        return frame
