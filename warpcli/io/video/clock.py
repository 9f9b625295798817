"""A video's clock, with its jumps closed up.

A file holds one *recording*, or several end to end, each with a clock of its own. A *piece* is a part of a recording
in which the clock does not jump. Times are in the unit of the picture's stream.
"""

from bisect import bisect_right
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

BROADCAST = ("mpegts", "mpeg")  # the containers whose clock may jump, by FFmpeg's names
LONGEST_GAP_S = 10  # in those, a longer one is a jump

Spans = list[tuple[int | None, int]]  # for each frame: when it starts, if the file says, and how long it lasts


class Recording(NamedTuple):
    position: int = 0  # its first byte in the file
    skipped: int = 0  # the packets before its first key frame
    earliest: int | None = None  # what is to be shown before this time needs frames from before the recording began


class Piece(NamedTuple):
    recording: int
    start: int  # by the recording's own clock
    end: int
    shift: int  # from that clock to the video's


class Clock(NamedTuple):
    recordings: Sequence[Recording] = (Recording(),)
    pieces: Sequence[Piece] = (Piece(0, 0, 0, 0),)

    @property
    def jumps(self) -> int:
        return len(self.pieces) - 1

    def piece_at(self, recording: int, time: int | Fraction) -> Piece:
        """The recording's last piece that has started by then, or else its first."""
        index = bisect_right(self.pieces, (recording, time), key=lambda piece: piece[:2])
        near = self.pieces[max(index - 1, 0) : index + 1]
        return next((piece for piece in near if piece.recording == recording), near[0])

    def closed_up(self, recording: int, time: int) -> int:
        return time + self.piece_at(recording, time).shift if self.jumps else time


def close_up(
    recorded: Sequence[Spans], period: Fraction, longest_gap: Fraction | None
) -> tuple[list[int], list[Piece]]:
    """When each frame of these recordings starts, and the last one ends. `period` is a frame's usual length."""
    times: list[int] = []
    pieces: list[Piece] = []
    usual = max(round(period), 1)
    for recording, spans in enumerate(recorded):
        if not spans:
            continue
        starts = _starts(spans, max(period, Fraction(1)))
        last = next((duration for start, duration in reversed(spans) if start in (starts[-1], None)), 0) or usual
        jumps = [n for n, (a, b) in enumerate(pairwise(starts), 1) if b - a > longest_gap] if longest_gap else []
        for first, stop in pairwise([0, *jumps, len(starts)]):
            shift = pieces[-1].end + pieces[-1].shift - starts[first] if pieces else 0
            end = starts[stop - 1] + (last if stop == len(starts) else usual)
            pieces.append(Piece(recording, starts[first], end, shift))
            times += [start + shift for start in starts[first:stop]] if shift else starts[first:stop]
    return [*times, pieces[-1].end + pieces[-1].shift], pieces


def _starts(spans: Spans, period: Fraction) -> list[int]:
    """Strictly ascending. A bare stream has no timestamps, and a DVD has them for only some frames."""
    known = {start for start, _ in spans if start is not None}
    if len(known) == len(spans):
        return sorted(known)
    if len(known) <= 1:
        return [min(known, default=0) + round(index * period) for index in range(len(spans))]
    index, time = next((index, start) for index, (start, _) in enumerate(spans) if start is not None)
    time, starts = time - round(index * period), []
    for start, duration in spans:
        starts.append(time if start is None else start)
        time = starts[-1] + (duration or round(period))
    starts.sort()
    for index in range(1, len(starts)):
        starts[index] = max(starts[index], starts[index - 1] + 1)
    return starts
