"""Small videos for the tests."""

from fractions import Fraction

import av
import numpy as np

from warpcli.io.video.frames import ACCURATE

STILL = ("--by", "0,0")
PATCHES = np.uint8([[[220, 30, 30], [30, 200, 40]], [[20, 40, 210], [128, 128, 128]]]).repeat(24, 0).repeat(32, 1)
CENTRES = np.s_[12::24, 16::32]


def write_clip(name, times=range(0, 400, 40), layout="yuv420p", matrix=1, full=False, turn=None, sound=None, **options):
    """Coloured patches; `times` are in milliseconds."""
    with av.open(name, "w", container_options=options) as container:
        stream = container.add_stream("libx264", 25, {"crf": "8"})
        coder = stream.codec_context
        coder.width, coder.height, coder.pix_fmt = 64, 48, layout
        stream.time_base = coder.time_base = Fraction(1, 1000)
        coder.colorspace, coder.color_range = matrix, 1 + full
        if turn:
            stream.set_display_rotation(*turn)
        audio = sound and container.add_stream(sound, 48000, layout="mono")
        for index, moment in enumerate(times):
            frame = av.VideoFrame.from_ndarray(PATCHES + np.uint8(index % 20), "rgb24")
            frame.colorspace = matrix
            frame = frame.reformat(format=layout, dst_color_range=1 + full)
            frame.pts, frame.time_base = moment, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        if audio:
            tone = av.AudioFrame.from_ndarray(np.sin(np.arange(19200, dtype=np.float32) / 9)[None] / 2, "flt", "mono")
            tone.rate, tone.pts = 48000, 0
            container.mux([*audio.encode(tone), *audio.encode(None)])


def frames_of(name):
    with av.open(str(name)) as container:
        return list(container.decode(video=0))


def colours_of(frame):
    return frame.to_ndarray(format="rgb24", interpolation=ACCURATE)[CENTRES].astype(int)


def sound_of(name):
    with av.open(str(name)) as container:
        return [bytes(packet) for packet in container.demux(audio=0) if packet.size]


def planes_of(name):
    """Every plane of every frame, as it is stored."""
    planes = []
    for frame in frames_of(name):
        dtype = np.dtype("u2" if frame.format.components[0].bits > 8 else "u1")
        for plane in frame.planes:
            planes.append(np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width].copy())
    return planes


def write_video(name, frames, codec="ffv1", options=None, times=None, **fields):
    """`fields` are the codec context's; `times` are in milliseconds."""
    with av.open(name, "w", container_options={"strict": "-1"} if name.endswith("y4m") else {}) as container:
        stream = container.add_stream(codec, 25, options or {})
        coder = stream.codec_context
        coder.width, coder.height, coder.pix_fmt = frames[0].width, frames[0].height, frames[0].format.name
        stream.time_base = coder.time_base = Fraction(1, 1000 if times else 25)
        for field, value in fields.items():
            setattr(coder, field, value)
        for index, frame in enumerate(frames):
            frame.pts, frame.time_base = times[index] if times else index, Fraction(1, 1000 if times else 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def frame_from(planes, layout):
    frame = av.VideoFrame(*planes[0].shape[::-1], layout)
    for plane, samples in zip(frame.planes, planes, strict=True):
        np.frombuffer(plane, samples.dtype).reshape(plane.height, -1)[:, : plane.width] = samples
    return frame


def noise_frame(layout="yuv420p", size=(48, 64), seed=0):
    """Its samples take every value, legal or not."""
    shape = av.VideoFrame(*size[::-1], layout)
    bits, random = shape.format.components[0].bits, np.random.default_rng(seed)
    dtype = np.uint16 if bits > 8 else np.uint8
    return frame_from([random.integers(0, 2**bits, (p.height, p.width), dtype) for p in shape.planes], layout)


def write_moving(name, codec, options, times=None):
    """150 frames of a slow pan, in which no two are alike."""
    y, x = np.mgrid[:72, :64]
    waves = (128 + 50 * np.sin((x + index) / 5) + 50 * np.cos((y - index / 2) / 7) for index in range(150))
    frames = [av.VideoFrame.from_ndarray(wave.astype(np.uint8), "yuv420p") for wave in waves]
    write_video(name, frames, codec, options, times)
