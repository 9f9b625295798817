"""Sound is copied, or encoded again where the container cannot hold it or its speed changes."""

import contextlib
import re
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from itertools import islice
from typing import Any

import av
import numpy as np

from warpcli.io.video import UNTIMED, Video
from warpcli.io.video.carriers import Carrier, Copy, Plan, Window
from warpcli.io.video.pyav import open_input, packets_of
from warpcli.io.video.tempo import Tempo

_MOST_LOSSY_CHANNELS = 8
_PACKETS_TRIED = 1000  # TrueHD, for one, can be entered only at every 128th
_SILENCE_SAMPLES = 1024  # at a time
_UNHEARD_S = Fraction(1, 10)  # codecs pad the end of the sound by less than this
_SLACK_S = Fraction(1, 50)  # timestamps may stray this far before the sound is padded or trimmed to follow them


def plans(source: Any, container: str, master: bool, video: Video, speed: Fraction) -> Iterator[Plan]:
    """The ways to carry a track, the best first. For a `master`, lossless sound stays lossless."""
    coder, jumps = source.codec_context, video.clock.jumps
    # MP4 can hold PCM too, but no browser plays it.
    browser_refuses = container == "mp4" and coder.name.startswith("pcm") and not master
    if not (container in UNTIMED or browser_refuses or jumps or speed != 1):
        yield partial(Copy, source)
    if not can_decode(source, video):
        return
    cause = "the source's clock jumps" if jumps else f"{coder.codec.canonical_name} does not suit this container"
    encode = partial(partial, Encoder if speed == 1 else Stretcher, source, cause)
    rate = 48000 if container == "mxf" else coder.rate
    is_deep = coder.codec.lossless and coder.format is not None and coder.format.bits > 16
    pcm = encode("pcm_s24le" if is_deep else "pcm_s16le", rate, coder.layout.name)
    if container in UNTIMED or (master and coder.codec.lossless):
        yield pcm
    codec = "libopus" if container == "webm" else "aac"
    rates = [48000] if codec == "libopus" else sorted(av.Codec(codec, "w").audio_rates or [48000])
    rate = next((each for each in rates if each >= coder.rate), rates[-1])
    if container not in UNTIMED:
        yield from (encode(codec, rate, layout) for layout in _layouts(coder.layout))
        yield from [pcm] * (container != "mp4")
        yield encode(codec, rate, "stereo")


def can_decode(source: Any, video: Video) -> bool:
    """FFmpeg may know a codec, and yet refuse every packet of a track."""
    if source.codec_context.rate and source.codec_context.channels:
        with open_input(video.path, video.has_late_tracks) as file:
            for packet in islice(packets_of(file, file.streams[source.index]), _PACKETS_TRIED):
                with contextlib.suppress(av.FFmpegError):
                    if packet.decode():
                        return True
    return False


def _layouts(own: av.AudioLayout) -> list[str]:
    """The layouts of as many channels to try with a lossy codec. Players know 5.1 only with rear speakers."""
    count = own.nb_channels
    names = [own.name.removesuffix("(side)")] * _is_named(own) + [{3: "3.0", 4: "quad"}.get(count, f"{count}c")]
    return names if count <= _MOST_LOSSY_CHANNELS else []


def _is_named(layout: av.AudioLayout) -> bool:
    """Whether the layout says where its speakers stand. FFmpeg cannot mix one that does not."""
    return not re.search("channels|ambisonic", layout.name)


class Encoder(Carrier):
    """Its output has no gaps and no overlaps, since many players count samples and ignore timestamps."""

    def __init__(
        self,
        source: Any,
        cause: str,
        codec: str,
        rate: int,
        layout: str,
        container: Any,
        window: Window,
        notes: list[str],
    ) -> None:
        self._decoder, self._container, self._notes, self._rate = source.codec_context, container, notes, rate
        self._decoder.flush_buffers()
        self._window = window
        self.stream = container.add_stream(codec, rate, layout=layout)
        self._layout, self._unit = self.stream.codec_context.layout, source.time_base
        self._resampler: av.AudioResampler | None = None
        self._input: tuple[str, str, int] | None = None  # a broadcast changes its format as it goes
        self._next = 0 if container.format.name in UNTIMED else None  # in samples
        self._stop = window.length and round(window.length * rate)
        self._pictures_end = round(window.pictures_end * rate)
        self._most_channels = channels = self._decoder.channels
        self._surplus = 0  # the samples that are to be skipped
        self._has_started = self._has_warned = False
        became = f"became {codec}" + f" at {rate} Hz" * (rate != self._decoder.rate)
        if window.speed != 1:
            could_be_pcm = self._decoder.codec.lossless and codec == "aac"
            remedy = ". With --codec same it would be PCM" * could_be_pcm
            notes.append(f"the sound was stretched at its own pitch, and {became}{remedy}")
        if self._layout.nb_channels < channels:
            notes.append(f"{codec} cannot hold {channels} channels, so the sound became stereo")
        elif window.speed == 1 and (codec, rate) != (self._decoder.name, self._decoder.rate):
            notes.append(f"{cause}, so the sound {became}")

    def put(self, packet: Any) -> None:
        try:
            frames = self._decoder.decode(packet)
        except av.FFmpegError:
            if self._has_started and not self._has_warned:  # a recording may start in the middle of a packet
                self._notes.append("damaged parts of the sound became silence")
                self._has_warned = True
            return
        for frame in frames:
            if (kind := (frame.format.name, frame.layout.name, frame.rate)) != self._input:
                self._resample(None)
                self._note_more_channels(frame.layout.nb_channels)
                layout = self._layout if _is_named(frame.layout) and _is_named(self._layout) else None
                self._resampler, self._input = av.AudioResampler("flt", layout, self._rate), kind
            if frame.pts is not None:
                self._follow(round(frame.pts * self._unit * self._rate))
            frame.pts = None
            self._resample(frame)

    def finish(self) -> None:
        self.put(None)
        self._resample(None)
        self._end()
        self._container.mux(self.stream.encode(None))

    def _end(self) -> None:
        if self._container.format.name == "mxf":
            self._note_cut("MXF")

    def _note_cut(self, what: str) -> None:
        if (self._next or 0) > self._pictures_end + _UNHEARD_S * max(float(self._window.speed), 1) * self._rate:
            self._notes.append(f"{what} ends with its last picture, so the sound after that was left out")

    def _note_more_channels(self, count: int) -> None:
        if count > self._most_channels:
            self._most_channels, kept = count, self._layout.nb_channels
            self._notes.append(
                f"the sound changes to {count} channels, which were mixed down to the first part's {kept}"
            )

    def _follow(self, start: int) -> None:
        """Pads the output to where the next samples start, or sets how many of them to skip."""
        if self._next is None:
            self._next = max(start, 0)
        gap, slack = start - self._next, _SLACK_S * self._rate * self._has_started
        self._surplus = -gap if gap < -slack or (gap < 0 and self._surplus) else 0
        gap = min(gap, self._pictures_end - self._next)  # after the pictures, there is nothing to stay in step with
        for done in range(0, gap if gap > slack else 0, self._rate):
            self._encode(np.zeros((min(gap - done, self._rate), self._layout.nb_channels), np.float32))

    def _resample(self, frame: av.AudioFrame | None) -> None:
        for part in self._resampler.resample(frame) if self._resampler else ():
            samples = part.to_ndarray().reshape(part.samples, -1)
            samples, self._surplus = samples[self._surplus :], max(self._surplus - len(samples), 0)
            # Where FFmpeg could not mix them, the first channels are taken.
            self._encode(samples[:, np.arange(self._layout.nb_channels) % samples.shape[1]])
            self._has_started |= bool(len(samples))

    def _encode(self, samples: np.ndarray) -> None:
        start = self._next or 0
        samples = samples[: max(self._stop - start, 0)] if self._stop else samples
        if len(samples):
            self._next = start + len(samples)
            self._write(samples, start)

    def _write(self, samples: np.ndarray, start: int) -> None:
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples).reshape(1, -1), "flt", self._layout)
        frame.rate, frame.pts, frame.time_base = self._rate, start, Fraction(1, self._rate)
        self._container.mux(self.stream.encode(frame))


class Stretcher(Encoder):
    """Plays what an `Encoder` would write at the window's speed, to the end of the pictures."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._tempo = Tempo(self._window.speed, self._rate, self._layout)
        self._unwritten: range | None = None  # of the output's samples

    def _write(self, samples: np.ndarray, start: int) -> None:
        if self._unwritten is None:
            speed, end = self._window.speed, self._window.pictures_end * self._rate
            self._unwritten = range(round(start / speed), round(end / speed))
        for part in self._tempo.stretched(samples) if self._unwritten else ():
            if places := self._unwritten[: len(part)]:
                super()._write(part[: len(places)], places.start)
            self._unwritten = self._unwritten[len(part) :]

    def _end(self) -> None:
        self._note_cut("a video at another speed")
        while self._unwritten:
            self._write(np.zeros((_SILENCE_SAMPLES, self._layout.nb_channels), np.float32), 0)
