"""Sound at another speed and its own pitch, by FFmpeg's atempo filter."""

import contextlib
import math
from collections.abc import Iterator
from fractions import Fraction

import av
import numpy as np

# atempo lays each piece of sound where it best matches the one before. In perfect silence every place ties, and it
# takes the earliest. This level breaks the tie, and is far less than one step of 24 bits.
_FLOOR = np.float32(1e-9)
_LEAD_PIECES = 0.28  # measured, with beeps in silence and in noise


class Tempo:
    """Takes and gives floats, with a row for each moment. It holds back the last few, until silence pushes them out."""

    def __init__(self, speed: Fraction, rate: int, layout: av.AudioLayout) -> None:
        # One filter cannot go below a half, and above 2 it skips samples.
        count = max(math.ceil(abs(math.log2(speed))), 1)
        tempo = max(float(speed) ** (1 / count), 0.5)
        self._graph = graph = av.filter.Graph()
        graph.threads = 1
        source = graph.add_abuffer(sample_rate=rate, format="flt", layout=layout.name)
        stages = [graph.add("atempo", repr(tempo)) for _ in range(count)]
        graph.link_nodes(source, *stages, graph.add("abuffersink")).configure()
        self._rate, self._layout = rate, layout
        self._most_samples = min(math.ceil(rate * speed), rate)  # at a time, since they come out in one frame
        lead = sum(_lead(tempo, rate) * tempo**stage for stage in range(count))
        self._push(np.zeros((round(lead) or 1, layout.nb_channels), np.float32))

    def stretched(self, samples: np.ndarray) -> Iterator[np.ndarray]:
        for start in range(0, len(samples), self._most_samples):
            self._push(samples[start : start + self._most_samples])
            with contextlib.suppress(av.BlockingIOError):
                while frame := self._graph.pull():
                    yield frame.to_ndarray().reshape(-1, self._layout.nb_channels)

    def _push(self, samples: np.ndarray) -> None:
        frame = av.AudioFrame.from_ndarray((samples + _FLOOR).reshape(1, -1), "flt", self._layout)
        frame.rate = self._rate
        self._graph.push(frame)


def _lead(tempo: float, rate: int) -> float:
    """By how many samples of its input, on average, one filter starts a sound too early. It does not drift.

    A sound is first heard at the far edge of a piece, and within a piece time passes at the old speed.
    """
    piece = 2 ** math.ceil(math.log2(rate // 24))
    return _LEAD_PIECES * piece * (2 - tempo)
