"""What a retimed video carries beside its pictures."""

import pickle
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from tests.video.programs import BEEPS, PICTURES, TONE, beeps, ffmpeg, ffprobe, picture, tags, times, tracks, warnings
from tests.video.test_tracks import CHAPTER, CUES, LARGE, SOUNDS, SUFFIXES, cues
from warpcli.io.video import ENDLESS
from warpcli.io.video.probe import probe
from warpcli.io.video.tempo import Tempo

FRAME_S = 1 / 60
STRETCHED = "warning: the sound was stretched at its own pitch, and became"


@pytest.fixture
def retime(cli):
    """Gives the command's warnings."""

    def run(name, output, speed=1, **options):
        given = [f"--{option}={value}" for option, value in options.items() if value]
        return warnings(cli("retime", name, "--speed", speed, "--preset", "fast", "-o", output, *given))

    return run


def samples(name, track=0):
    return np.frombuffer(ffmpeg(f"-i {name} -map 0:a:{track} -ac 1 -ar 48000 -f f32le -"), np.float32)


def pitch(sound):
    return abs(np.fft.rfft(sound)).argmax() * 48000 / len(sound)


def packets(name):
    return ffmpeg(f"-i {name} -map 0:a -c copy -f framemd5 -")


def test_its_description_pickles_and_may_be_endless(cli):
    ffmpeg(f"{PICTURES} {TONE} -t 0.2 clip.ts")
    video = probe("clip.ts", 10**6).retimed(Fraction(60), Fraction(1, 2), ENDLESS)
    assert (len(video), video.time_base, video.has_one_rate) == (ENDLESS, Fraction(1, 60), True)
    assert pickle.loads(pickle.dumps(video)) == video


def test_at_another_rate_the_sound_is_copied(retime):
    ffmpeg(f"{PICTURES} {BEEPS} -t 1 clip.mp4")
    assert not retime("clip.mp4", "out.mp4", fps=60)
    assert packets("out.mp4") == packets("clip.mp4")
    assert times("out.mp4") == pytest.approx(np.arange(60) / 60, abs=1e-6)


@pytest.mark.parametrize("rate", [44100, 48000])
@pytest.mark.parametrize("speed", [0.25, 0.5, 0.8, 1.001, 2, 3.7])
def test_stretched_sound_is_in_step_and_ends_with_the_pictures(retime, speed, rate):
    ffmpeg(f"{PICTURES} {BEEPS} -t 4 -s 16x16 -ar {rate} -c:a pcm_s16le clip.mov")
    assert retime("clip.mov", "out.mov", speed) == [f"{STRETCHED} aac. With --codec same it would be PCM"]
    # Below half speed, the pieces that the sound is cut into last longer than such a frame.
    assert beeps("out.mov") == pytest.approx((np.arange(4) + 0.4) / speed, abs=FRAME_S * max(0.5 / speed, 1))
    (sound,) = tracks("out.mov", "audio")
    assert float(sound["duration"]) == pytest.approx(float(picture("out.mov")["duration"]), abs=1e-3)


@pytest.mark.parametrize("speed", ["0.8", "1.001", "3.7"])
def test_ten_minutes_of_sound_do_not_drift(speed):
    tempo, second = Tempo(Fraction(speed), 6000, av.AudioLayout("mono")), np.zeros((6000, 1), np.float32)
    second[2400:3000, 0] = np.sin(np.arange(600))
    sound = np.concatenate([part for each in [*[second] * 600, 0 * second] for part in tempo.stretched(each)])
    loud = np.flatnonzero(abs(sound) > 0.2) / 6000
    assert loud[np.diff(loud, prepend=-1) > 0.1] == pytest.approx((np.arange(600) + 0.4) / float(speed), abs=FRAME_S)


@pytest.mark.parametrize(("speed", "seconds"), [(0.001, 0.08), (0.3, 1), (1.5, 1), (1000, 200)])
def test_the_pitch_stays(retime, speed, seconds):
    ffmpeg(f"-f lavfi -i color=s=16x16:r=25 -f lavfi -i sine=440:r=8000 -t {seconds} -c:a pcm_s16le clip.mov")
    retime("clip.mov", "out.mov", speed)
    sound = samples("out.mov")
    assert pitch(sound) == pytest.approx(440, rel=0.02)
    assert float(tracks("out.mov", "audio")[0]["duration"]) == pytest.approx(seconds / speed, abs=1 / 25)


@pytest.mark.parametrize("name", ["flac.mkv", "low_rate.avi", "surround.ts", "three.mkv", "nine.mkv"])
def test_any_sound_is_stretched_into_any_container(retime, name):
    ffmpeg(f"{PICTURES} {BEEPS} -t 0.6 {LARGE} -bf 0 {SOUNDS[name]} {name}")
    (before,), expected = tracks(name, "audio"), beeps(name) / 0.8
    for suffix in SUFFIXES:
        said = " ".join(retime(name, f"out{suffix}", 0.8))
        (after,) = tracks(f"out{suffix}", "audio")
        assert beeps(f"out{suffix}") == pytest.approx(expected, abs=0.03), suffix
        assert said.count(STRETCHED) == 1 and "left out" not in said, suffix
        assert after["channels"] == before["channels"] or (before["channels"] > 8 and "became stereo" in said), suffix


def test_every_track_is_stretched_and_a_master_loses_no_more(retime):
    second = "-f lavfi -i sine=1000 -map 0 -map 1 -map 2 -metadata:s:a:1 language=jpn"
    ffmpeg(f"{PICTURES} {TONE} {second} -t 0.4 -c:a flac -sample_fmt s32 clip.mkv")
    assert retime("clip.mkv", "out.mkv", 0.5, codec="same") == [f"{STRETCHED} pcm_s24le"]
    assert [pitch(samples("out.mkv", track)) for track in (0, 1)] == pytest.approx([440, 1000], abs=3)
    assert [len(samples("out.mkv", track)) for track in (0, 1)] == [38400, 38400]
    assert tags(tracks("out.mkv", "audio")[1])["language"] == "jpn"


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
@pytest.mark.parametrize("speed", [0.5, 1, 2])
@pytest.mark.parametrize("delay", [-0.21, 0.21])
def test_sound_keeps_its_offset_on_a_late_clock(retime, delay, speed, suffix):
    inputs = f"-itsoffset {max(-delay, 0)} {PICTURES}:d=2 -itsoffset {max(delay, 0)} {BEEPS}"
    ffmpeg(f"{inputs} -t 2 -vsync passthrough -c:a flac -output_ts_offset 900 clip.mkv")
    retime("clip.mkv", f"out{suffix}", speed, fps=30)
    assert beeps(f"out{suffix}") == pytest.approx(beeps("clip.mkv") / speed, abs=FRAME_S)
    assert float(ffprobe(f"out{suffix}")["format"]["start_time"]) < 1 / 30


def test_a_clock_that_jumps(retime):
    ffmpeg(f"{PICTURES} {BEEPS} -t 1 -c:v libx264 part.ts")
    Path("clip.ts").write_bytes(Path("part.ts").read_bytes() * 2)
    retime("clip.ts", "same.mkv", fps=50)
    retime("clip.ts", "slow.mkv", 0.5)
    assert beeps("same.mkv") == pytest.approx([0.4, 1.4], abs=0.03)
    assert beeps("slow.mkv") == pytest.approx(beeps("same.mkv") * 2, abs=FRAME_S)


@pytest.mark.parametrize(("speed", "span", "heard"), [(0.5, "161-230", [0.4, 2.4]), (2, "41-60", [0.1, 0.6])])
def test_a_part_has_its_own_sound(retime, speed, span, heard):
    ffmpeg(f"{PICTURES} {BEEPS} -t 6 clip.mp4")
    assert retime("clip.mp4", "out.mp4", speed, frames=span) == [f"{STRETCHED} aac"]
    assert beeps("out.mp4") == pytest.approx(heard, abs=FRAME_S)
    assert float(tracks("out.mp4", "audio")[0]["duration"]) == pytest.approx(len(times("out.mp4")) / 25, abs=1e-3)


def test_sound_that_outlasts_the_pictures_is_named(retime):
    ffmpeg(f"{PICTURES}:d=0.2 {TONE}:d=1 clip.mp4")
    assert "the sound after that was left out" in retime("clip.mp4", "out.mp4", 0.5)[-1]
    assert not retime("clip.mp4", "same.mp4", fps=50)


@pytest.mark.parametrize("suffix", [".mkv", ".mp4", ".webm"])
@pytest.mark.parametrize(
    ("span", "shown", "starts"),
    [
        (None, ["00:00:00,200 --> 00:00:00,600", "00:00:01,200 --> 00:00:01,800"], [0, 1]),
        ("11-35", ["00:00:00,000 --> 00:00:00,200", "00:00:00,800 --> 00:00:01,000"], [0, 0.6]),
    ],
)
def test_subtitles_and_chapters_move_with_the_pictures(retime, suffix, span, shown, starts):
    Path("cues.srt").write_text(CUES, encoding="utf-8")
    Path("chapters.txt").write_text(";FFMETADATA1\n" + CHAPTER.format(0, 500, "A") + CHAPTER.format(500, 1000, "B"))
    ffmpeg(f"{PICTURES}:d=1 -i cues.srt -i chapters.txt -map 0 -map 1 -map_chapters 2 -c:s srt clip.mkv")
    assert not retime("clip.mkv", f"out{suffix}", 0.5, frames=span)
    assert [line for line in cues(f"out{suffix}").splitlines() if "-->" in line] == shown
    assert [float(chapter["start_time"]) for chapter in ffprobe(f"out{suffix}")["chapters"]] == starts


def test_subtitles_that_hold_their_own_lengths_are_named(retime):
    with av.open("cues.mkv", "w") as file:
        cue, stream = av.Packet(bytes.fromhex("000a00040000000401ff")), file.add_mux_stream("dvd_subtitle")
        cue.stream, cue.time_base, cue.pts, cue.dts, cue.duration = stream, Fraction(1, 1000), 100, 100, 200
        file.mux(cue)
    ffmpeg(f"-copyts {PICTURES}:d=0.4 -i cues.mkv -map 0 -map 1 -c:s copy clip.mkv")
    (said,) = retime("clip.mkv", "out.mkv", 0.5)
    (packet,) = ffprobe("out.mkv", "-select_streams s -show_packets")["packets"]
    assert "last as long as they did" in said and packet["pts"] == 200


@pytest.mark.parametrize(
    ("fps", "span", "timecode"),
    [(25, None, "01:00:00:20"), ("60000/1001", None, "01:00:00;48"), ("60000/1001", "21-24", "01:00:01;08")],
)
def test_the_timecode_is_of_the_new_rate(retime, fps, span, timecode):
    ffmpeg(f"{PICTURES} -r 30000/1001 -frames 6 -timecode '01:00:00;24' clip.mov")
    said = retime("clip.mov", "out.mov", 0.5, fps=fps, frames=span)
    assert ["became a plain one" in line for line in said] == [True] * (fps == 25)
    assert tags(picture("out.mov"))["timecode"] == timecode


def test_a_rate_that_quicktime_s_timecode_cannot_count(retime):
    ffmpeg(f"{PICTURES} -frames 2 -timecode 01:00:00:00 clip.mov")
    assert not retime("clip.mov", "kept.mov", fps=255)
    assert retime("clip.mov", "lost.mov", fps=256) == ["warning: this container has no place for the source's timecode"]
