"""Measures how early and how late sounds start once `retime --speed` has stretched them, in ms of output time.

python benchmarks/sound.py
"""

from fractions import Fraction

import av
import numpy as np

from warpcli.io.video.tempo import Tempo

SECONDS, BEEP_AT = 600, 0.4  # there is one beep in each second


def errors(speed: Fraction, rate: int, noise: float) -> np.ndarray:
    tempo, random = Tempo(speed, rate, av.AudioLayout("mono")), np.random.default_rng(0)
    beep = np.zeros(rate, np.float32)
    beep[round(BEEP_AT * rate) :][: rate // 10] = 0.7 * np.sin(2 * np.pi * 1000 * np.arange(rate // 10) / rate)
    is_loud = [
        abs(part[:, 0]) > 0.3
        for second in range(SECONDS + 5)  # the last few have no beep, and push the rest out
        for part in tempo.stretched((beep * (second < SECONDS) + noise * random.standard_normal(rate, "f4"))[:, None])
    ]
    loud = np.flatnonzero(np.concatenate(is_loud)) / rate
    starts = loud[np.diff(loud, prepend=-np.inf) > 0.5 / float(speed)]
    seconds = starts * float(speed) - BEEP_AT
    return 1000 * (seconds - seconds.round()) / float(speed)


if __name__ == "__main__":
    for title, rate, noise in (("in silence, at 48 kHz", 48000, 0), ("in noise, at 44.1 kHz", 44100, 0.03)):
        for speed in ("0.25", "0.5", "0.8", "1.001", "2", "3.7"):
            found = errors(Fraction(speed), rate, noise)
            print(f"Beeps {title}, speed {speed:5}: {found.min():+.0f} to {found.max():+.0f}", flush=True)
