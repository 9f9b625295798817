"""Which moment of its source each output of `retime` shows. It touches no pixels."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from warpcli.errors import FileError
from warpcli.io.listings import Listing, Slot
from warpcli.io.video import ENDLESS, Video

MOST_FILES = 5_000_000
_MILLISECOND = Fraction(1, 1000)
_PAUSE_S, _PAUSE_FRAMES = 1, 4  # a video that waits longer than both, as a screen recording may, has paused


class Reel(NamedTuple):
    """A sequence of the source. Each is retimed by itself."""

    first_output: int
    first_frame: int
    first_step: int  # as `pairing.consecutive` counts them
    length: int


class Moment(NamedTuple):
    reel: Reel
    frame: int  # the one in the reel that is showing then
    time: Fraction  # in the timetable's ticks


class Timetable:
    def __init__(self, source: Listing, speed: Fraction, rate: Fraction | None) -> None:
        self._times: Sequence[int] = range(ENDLESS)  # of a reel's frames
        self._step, self._slack = speed, Fraction(0)  # in ticks: between outputs, and within which one is a frame
        self._pause, self._period = Fraction(ENDLESS), Fraction(1)
        self._reels: list[Reel] = []
        self.outputs = self._of_video(source, speed, rate) if source.video else self._of_files(source)

    def _of_video(self, source: Listing, speed: Fraction, rate: Fraction | None) -> Listing:
        video = source.video
        assert video
        rate, (self._times, tick) = rate or video.rate, _clock(video)
        self._step, self._period = speed / rate / tick, 1 / video.rate / tick
        # In very slow motion, a millisecond would take in several outputs.
        self._slack = min(_MILLISECOND / tick, self._step / 4)
        self._pause = max(_PAUSE_S / tick, _PAUSE_FRAMES * self._period)
        self._reels = [Reel(0, 0, 0, len(video))]
        length = self._times[-1] - self._times[0] - self._slack
        count = ENDLESS if len(video) == ENDLESS else max(math.ceil(length / self._step), 1)
        return Listing.of_video(video.retimed(rate, speed, count), source.slots[0].stamp)

    def _of_files(self, source: Listing) -> Listing:
        """They have no clock, so the last one has no length."""
        folders, outputs, frames = dict[str, Sequence[Slot]](), 0, 0
        for folder, own in source.folders.items():
            count = (len(own) - 1) // self._step + 1
            if outputs + count > MOST_FILES:
                raise FileError(source.name, f"would give over {MOST_FILES:,} frames at this speed. Split the job")
            self._reels.append(Reel(outputs, frames, frames - len(self._reels), len(own)))
            folders[folder] = [Slot.numbered(own[0].path, folder, own[0].suffix, k) for k in range(count)]
            outputs, frames = outputs + count, frames + len(own)
        return replace(source, folders=folders)

    @property
    def stride(self) -> Fraction:
        """From one output to the next, in source frames of the usual length."""
        return self._step / self._period

    def __getitem__(self, n: int) -> Moment:
        reel = self._reels[bisect_right(self._reels, n, key=lambda reel: reel.first_output) - 1]
        time = self._times[0] + (n - reel.first_output) * self._step
        return Moment(reel, min(bisect_right(self._times, time + self._slack), reel.length) - 1, time)

    def phase(self, time: Fraction, first: int, second: int) -> float:
        """How far a time is from one frame of a reel to a later one. It is 0 while the first is shown as it is."""
        start, end = self._times[first], self._times[second]
        moves = end - self._period if end - start > self._pause * (second - first) else start
        return 0 if time <= moves + self._slack else float((time - moves) / (end - moves))


def _clock(video: Video) -> tuple[Sequence[int], Fraction]:
    """Its frames' times, and their unit. Matroska rounds them to milliseconds, and slow motion would show that."""
    length = (video.times[-1] - video.times[0]) * video.time_base
    if video.has_one_rate and abs(length - len(video) / video.rate) <= 2 * _MILLISECOND:
        return range(len(video) + 1), 1 / video.rate
    return video.times, video.time_base
