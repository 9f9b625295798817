"""Video as it is recorded and cut: where it starts, how its clock runs, and whether it is whole."""

import contextlib
from pathlib import Path

import av
import numpy as np
import pytest

from tests.helpers import contents
from tests.run.videos import STILL
from tests.video.programs import BEEPS, PICTURES, TONE, X265, beeps, ffmpeg, ffprobe, picture, times, warnings
from warpcli import io
from warpcli.errors import FileError
from warpcli.io.video.probe import probe
from warpcli.io.video.reader import Reader

OPEN_GOPS = {
    "h264": "-c:v libx264 -x264-params open-gop=1:repeat-headers=1:keyint=18:bframes=3:b-adapt=0:scenecut=0",
    "hevc": f"{X265}:keyint=18:bframes=3:b-adapt=0:scenecut=0",
    "mpeg2": "-c:v mpeg2video -g 18 -bf 2 -q 2",
}


def pixels(name):
    """Of each frame, as one reader gives them in order. Another, which seeks, must give the same."""
    video = probe(name, 10**6)
    reader, seeker = Reader(video, 10**6), Reader(video, 10**6)
    frames = [reader.read(index).to_ndarray() for index in range(len(video))]
    for index in range(len(video) - 1, -1, -3):
        assert np.array_equal(seeker.read(index).to_ndarray(), frames[index]), index
    return np.array(frames)


def join(name, *parts):
    Path(name).write_bytes(b"".join(Path(part).read_bytes() for part in parts))


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "ts"])
@pytest.mark.parametrize("codec", OPEN_GOPS)
@pytest.mark.parametrize("cut", ["-ss 1 -i {}", "-i {} -ss 0.4", "-i {} -ss 0.4 -copyinkf"])
def test_a_cut_without_encoding_gives_the_frames_that_can_be_shown(cli, codec, suffix, cut):
    ffmpeg(f"{PICTURES} -t 3 {OPEN_GOPS[codec]} whole.mp4")
    ffmpeg(f"{cut.format('whole.mp4')} -c copy cut.{suffix}")
    count = 50 if cut.startswith("-ss") and suffix == "mp4" else 57  # MP4 hides what is before the cut
    assert np.array_equal(pixels(f"cut.{suffix}"), pixels("whole.mp4")[-count:])
    assert not warnings(cli("shift", f"cut.{suffix}", *STILL, "-o", "out.mp4"))
    assert times("out.mp4") == pytest.approx(np.arange(count) / 25, abs=1e-3)


@pytest.mark.parametrize(("codec", "suffix"), [*((codec, "ts") for codec in OPEN_GOPS), ("mpeg2", "vob")])
def test_a_recording_that_starts_at_any_byte(cli, codec, suffix):
    ffmpeg(f"{PICTURES} {BEEPS} -t 4 {OPEN_GOPS[codec]} whole.{suffix}")
    data, whole = Path(f"whole.{suffix}").read_bytes(), pixels(f"whole.{suffix}")
    Path(f"late.{suffix}").write_bytes(data[len(data) // 4 + 1 :])
    late = pixels(f"late.{suffix}")
    assert len(late) in (100 - 36, 100 - 18) and np.array_equal(late, whole[-len(late) :])
    cli("shift", f"late.{suffix}", *STILL, "-o", "out.mkv")
    assert beeps("out.mkv")[-1] == pytest.approx(3.4 - (100 - len(late)) / 25, abs=0.03)


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.ts", 5000), ("a.ts", 95442), ("a.m2ts", 70), ("a.mpg", 5000), ("a.mkv", 900), ("a.flv", 900)],
)
def test_a_clock_that_starts_late_or_wraps(cli, name, start):
    ffmpeg(f"{PICTURES} {BEEPS} -t 1.2 -c:v libx264 -ar 44100 -output_ts_offset {start} {name}")
    assert not warnings(cli("shift", name, *STILL, "-o", "out.mp4"))
    assert float(ffprobe("out.mp4")["format"]["duration"]) == pytest.approx(1.2, abs=0.05)
    assert len(times("out.mp4")) == 30 and times("out.mp4")[0] < 0.03
    assert beeps("out.mp4") == pytest.approx([0.4], abs=0.03) and probe(name, 10**6).rate == 25


@pytest.mark.parametrize(
    ("codec", "suffix", "starts"),
    [
        ("h264", "ts", (0, 0, 0)),
        ("h264", "ts", (3, 2.5, 30)),
        ("hevc", "ts", (0, 500, 40)),
        ("mpeg2", "ts", (5000, 0, 4000)),
        ("mpeg2", "mpg", (0, 0, 0)),
        ("mpeg2", "mpg", (0, 500, 40)),
    ],
)
def test_recordings_end_to_end_are_closed_up_with_their_sound(cli, codec, suffix, starts):
    parts, name = [f"{index}.{suffix}" for index in range(3)], f"joined.{suffix}"
    for index, (start, sound) in enumerate(zip(starts, ["", "-ar 44100 -ac 2", ""], strict=True)):
        options = f"{OPEN_GOPS[codec]} -vf hue=h={index * 90} {sound} -output_ts_offset {start}"
        ffmpeg(f"{PICTURES} {BEEPS} -t 1.2 {options} {parts[index]}")
    join(name, *parts)
    assert np.array_equal(pixels(name), np.concatenate([pixels(part) for part in parts]))
    cli("shift", name, *STILL, "-o", "out.mp4")
    assert np.diff(times("out.mp4")) == pytest.approx([0.04] * 89, abs=1e-3)
    assert beeps("out.mp4") == pytest.approx([0.4, 1.6, 2.8], abs=0.03)
    cli("shift", name, *STILL, "-o", "part.mkv", "--frames", "36-80")
    assert len(times("part.mkv")) == 45 and beeps("part.mkv") == pytest.approx([0.2, 1.4], abs=0.03)


@pytest.mark.parametrize("start", [0, 600])
def test_a_second_recording_that_starts_between_key_frames(cli, start):
    ffmpeg(f"{PICTURES} -t 1 {OPEN_GOPS['h264']} first.ts")
    ffmpeg(f"{PICTURES} -t 2 -vf negate {OPEN_GOPS['h264']} whole.ts")
    ffmpeg(f"-i whole.ts -ss 0.3 -copyinkf -c copy -output_ts_offset {start} second.ts")
    join("joined.ts", "first.ts", "second.ts")
    assert np.array_equal(pixels("joined.ts"), np.concatenate([pixels("first.ts"), pixels("whole.ts")[18:]]))


def test_a_second_recording_that_numbers_its_tracks_anew(cli):
    ffmpeg(f"{PICTURES} {BEEPS} -t 1 first.ts -t 1 -vf negate -mpegts_start_pid 500 second.ts")
    join("joined.ts", "first.ts", "second.ts")
    assert np.array_equal(pixels("joined.ts"), np.concatenate([pixels("first.ts")[:-1], pixels("second.ts")]))
    assert "the last frame before that was left out" in cli("shift", "joined.ts", *STILL, "-o", "out.mp4").err
    assert beeps("out.mp4") == pytest.approx([0.4, 1.36], abs=0.03)


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("-aspect 4:3", "-aspect 16:9", "pixel aspect ratio changes"),
        ("-aspect 4:3 -c:v libx264", "-aspect 16:9 -c:v libx264", "pixel aspect ratio changes"),
        ("", "-color_trc arib-std-b67 -color_primaries bt2020 -colorspace bt2020nc", "primaries or transfer change"),
        ("-c:a ac3 -ac 2", "-c:a ac3 -ac 6", "changes to 6 channels, which were mixed down to the first part's 2"),
    ],
)
@pytest.mark.parametrize("offset", [0, 1.04])
def test_what_changes_within_a_broadcast_is_named(cli, first, second, words, offset):
    ffmpeg(f"{PICTURES} {BEEPS} -t 1 {first} a.ts -t 1 {second} -output_ts_offset {offset} b.ts")
    join("joined.ts", "a.ts", "b.ts")
    assert cli("shift", "joined.ts", *STILL, "-o", "joined.webm").err.count(words) == 1
    assert words not in cli("shift", "b.ts", *STILL, "-o", "b.webm").err


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_codec_that_changes_is_not_called_damage(refused, order):
    ffmpeg(f"{PICTURES} -t 1 a.ts -t 1 -c:v libx264 b.ts")
    join("joined.ts", *(f"{name}.ts" for name in order))
    assert "its codec changes" in refused("shift", "joined.ts", *STILL, "-o", "out.mp4")


@pytest.mark.parametrize(("name", "codec"), [("a.ts", "mp2"), ("a.ts", "aac"), ("a.vob", "ac3"), ("a.flv", "aac")])
def test_sound_that_starts_late(cli, name, codec):
    ffmpeg(f"{PICTURES}:r=10:d=30 -itsoffset 12 {TONE}:d=1 -c:a {codec} -muxrate 4M {name}")
    assert "left out" not in cli("shift", name, *STILL, "-o", "out.mkv").err
    sound = ffprobe("out.mkv", "-select_streams a -show_packets")["packets"]
    assert [float(sound[at]["pts_time"]) for at in (0, -1)] == pytest.approx([12, 13], abs=0.1)
    assert "its sound" in cli("shift", name, *STILL, "--frames", "1", "-o", "frames").err


def test_a_recording_whose_first_header_comes_late(cli):
    options = "-c:v libx264 -x264-params open-gop=1:keyint=18:scenecut=0"
    ffmpeg(f"{PICTURES} -t 10 {options} -forced-idr 1 -force_key_frames 9 whole.mp4")
    ffmpeg("-ss 1 -i whole.mp4 -c copy late.ts")
    assert np.array_equal(pixels("late.ts")[-25:], pixels("whole.mp4")[-25:])


@pytest.mark.parametrize(
    ("name", "gap", "kept"), [("a.ts", 60, 0), ("a.ts", 5, 5), ("a.mkv", 60, 60), ("a.mp4", 60, 60)]
)
def test_only_a_broadcasts_long_gaps_are_closed(cli, name, gap, kept):
    jump = f"setpts=PTS+floor\\(T\\)*{gap}/TB"
    ffmpeg(f"-t 2 {PICTURES} -t 2 {BEEPS} -vf {jump} -af a{jump} -vsync passthrough -c:v libx264 -c:a mp2 {name}")
    said = warnings(cli("shift", name, *STILL, "-o", "out.webm"))
    shown = times("out.webm")
    assert shown - shown[0] == pytest.approx(np.arange(50) / 25 + kept * (np.arange(50) >= 25), abs=2e-3)
    assert beeps("out.webm") == pytest.approx([0.4, 1.4 + kept], abs=0.03)
    assert any("its clock jumps" in line for line in said) == (not kept)


def test_frames_with_the_same_timestamp_leave_the_others_where_they_are(cli):
    ffmpeg(f"{PICTURES} -frames 6 -c:v ffv1 -bsf:v 'setts=ts=TS-eq(N\\,2)*40+gte(N\\,4)*1000' clip.mkv")
    cli("shift", "clip.mkv", *STILL, "-o", "out.mp4")
    assert times("out.mp4") == pytest.approx([0, 0.04, 0.041, 0.12, 1.16, 1.2])


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ("-s 64x48", "fitted to the first one's 96x64"),
        ("-s 192x128", "96x64"),
        ("-pix_fmt yuv444p10le", "pixel format"),
    ],
)
def test_frames_are_fitted_to_the_first(cli, second, words):
    ffmpeg(f"{PICTURES} -frames 5 -c:v libx264 -crf 1 a.ts")
    ffmpeg(f"{PICTURES} -frames 5 -c:v libx264 -crf 1 {second} -output_ts_offset 0.28 b.ts")
    join("clip.ts", "a.ts", "b.ts")
    (said,) = warnings(cli("shift", "clip.ts", *STILL, "-o", "out.mp4"))
    assert words in said and [picture("out.mp4")[key] for key in ("width", "nb_read_frames")] == [96, "10"]
    cli("shift", "clip.ts", *STILL, "-o", "frames")
    first, fitted = (io.read_image(f"frames/00000{number}.png") for number in (1, 6))
    assert fitted.dtype == np.uint8 and np.median(abs(first.astype(int) - fitted)) < 5
    cli("shift", "clip.ts", *STILL, "-o", "part", "--frames", 8)
    assert contents("part")["000008.png"] == contents("frames")["000008.png"]


def test_a_screen_recording_whose_size_changes(cli):
    with av.open("screen.webm", "w") as file:
        stream = file.add_mux_stream("vp8", 10, width=96, height=64)
        for index in range(10):
            coder = av.CodecContext.create("libvpx", "w")
            coder.width, coder.height, coder.pix_fmt = *((96, 64) if index < 5 else (64, 48)), "yuv420p"
            frame = av.VideoFrame.from_ndarray(np.full((8, 8, 3), 20 * index, np.uint8), "rgb24")
            (packet,) = [*coder.encode(frame), *coder.encode(None)]
            packet.stream, packet.pts, packet.dts = stream, index, index
            file.mux(packet)
    assert "its size changes" in cli("shift", "screen.webm", *STILL, "-o", "out.mp4").err
    assert [picture("out.mp4")[key] for key in ("width", "height", "nb_read_frames")] == [96, 64, "10"]


@pytest.mark.parametrize(("name", "codec"), [("a.ts", "mpeg2video"), ("a.mp4", "libx264"), ("a.mov", "prores")])
def test_interlaced_video_gets_a_warning(cli, name, codec):
    ffmpeg(f"{PICTURES} -t 0.4 -vf setfield=tff -flags +ilme+ildct -c:v {codec} {name}")
    (said,) = probe(name, 10**6).warnings
    assert "is interlaced" in said
    assert "field order was left out" in cli("shift", name, *STILL, "-o", "out.mp4").err
    ffmpeg(said.partition("ffmpeg ")[2].replace("IN", name))
    assert not probe("OUT.mkv", 10**6).warnings


def test_video_that_becomes_interlaced_gets_it_too(cli):
    ffmpeg(f"{PICTURES} -t 0.4 a.ts -t 0.4 -vf setfield=tff -flags +ilme+ildct -output_ts_offset 0.44 b.ts")
    join("clip.ts", "a.ts", "b.ts")
    for name in ("clip.ts", "b.ts"):
        assert cli("shift", name, *STILL, "-o", f"{name}_frames").err.count("is interlaced") == 1


# A name that ends in | is written to a pipe, as a live recording is, so its header has no lengths.
KINDS = {
    "a.y4m": "-an -f yuv4mpegpipe",
    "a.flv": "-ar 44100 -f flv",
    "a.flv|": "-c:v libx264 -c:a aac -f flv",
    "a.mxf": "-f mxf",
    "a.mxf|": "-f mxf",
    "a.wmv": "-f asf",
    "a.wmv|": "-f asf",
    "a.ogv": "-f ogg",
    "a.m2ts": "-c:v libx264 -f mpegts -mpegts_m2ts_mode 1",
    "a.mpg": "-f mpeg",
    "a.vob": "-f dvd",
    "a.mp4|": "-g 10 -movflags frag_keyframe+empty_moov -f mp4",
    "a.webm|": "-c:v libvpx -live 1 -f webm",
    "a.mkv|": "-f matroska",
    "a.avi": "-f avi",
    "a.avi|": "-f avi",
    "a.3gp": "-c:v libx264 -c:a aac -f 3gp",
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_file_is_an_error_and_a_whole_one_is_not(cli, refused, kind):
    name = kind.rstrip("|")
    piped = ffmpeg(f"{PICTURES} {TONE} -t 1.2 {KINDS[kind]} {'-' if kind != name else name}")
    data = piped or Path(name).read_bytes()
    Path(name).write_bytes(data)
    assert "30 frames" in cli("shift", name, *STILL, "-o", "whole.mp4").err
    with av.open(name) as file:
        middles = [packet.pos + packet.size // 2 for packet in file.demux(video=0) if packet.pos]
    for end in (40, *middles):
        Path(name).write_bytes(data[: end | 7])
        with pytest.raises(FileError, match="cut"):
            probe(name, 10**6)
    assert f"{name}: is cut short" in refused("shift", name, *STILL, "-o", "out.mp4")


def cut_within_last(is_chosen):
    """Makes cut.ts, which ends halfway through a frame of whole.ts, though on a whole transport packet."""
    with av.open("whole.ts") as file:
        last = [*filter(is_chosen, file.demux())][-1]
    Path("cut.ts").write_bytes(Path("whole.ts").read_bytes()[: last.pos + last.size // 376 * 188])


@pytest.mark.parametrize("codec", OPEN_GOPS)
def test_a_broadcast_that_ends_between_two_packets_of_a_frame(refused, codec):
    ffmpeg(f"{PICTURES} -frames 19 -s 320x240 {OPEN_GOPS[codec]} whole.ts")
    cut_within_last(lambda packet: packet.is_keyframe)
    assert "cut" in refused("shift", "cut.ts", *STILL, "-o", "out.mp4")


@pytest.mark.parametrize("count", range(19, 24))
def test_a_cut_last_frame_of_h264_is_found_however_the_threads_run(cli, count):
    ffmpeg(f"{PICTURES} -frames {count} -s 640x480 {OPEN_GOPS['h264']} -crf 10 whole.ts")
    cut_within_last(lambda packet: packet.size)
    video = probe("cut.ts", 10**6)
    for _ in range(10):
        with contextlib.closing(Reader(video, 10**6)) as reader, pytest.raises(FileError, match="cannot be decoded"):
            list(map(reader.read, range(len(video))))


@pytest.mark.parametrize("kind", ["a.mkv", "a.mkv|", "a.ts"])
@pytest.mark.parametrize("lost", [13, 28])
def test_frames_that_damage_hides_get_a_warning(cli, kind, lost):
    name, container = kind.rstrip("|"), "mpegts" if kind == "a.ts" else "matroska -cluster_time_limit 380"
    piped = ffmpeg(f"{PICTURES} -t 1.2 -c:v libx264 -g 10 -bf 0 -f {container} {'-' if kind != name else name}")
    Path(name).write_bytes(data := piped or Path(name).read_bytes())
    assert not probe(name, 10**6).warnings
    with av.open(name) as file:
        start, end = (packet.pos - 3 * (kind != "a.ts") for packet in [*file.demux()][lost : lost + 2])
    Path(name).write_bytes(data[:start] + bytes(end - start) + data[end:])
    video = probe(name, 10**6)
    assert len(video) < 30 and [said.split(",")[0] for said in video.warnings] == [
        f"{name}: is damaged after frame {lost // 10 * 10 + 1}"
    ]


def test_whole_files_with_gaps_or_joins_are_not_called_damaged(cli):
    ffmpeg(f"{PICTURES} {TONE} -t 1.2 -vf select='not(between(n\\,5\\,15))' -fps_mode vfr gap.mkv")
    ffmpeg(f"{PICTURES} -t 1.2 -c:v libx264 -g 10 -f segment -segment_time 0.4 part%d.ts")
    ffmpeg(f"{PICTURES} -t 1.2 -vf select='mod(n\\,2)' -fps_mode vfr -c:v libx264 -g 5 sparse.mkv")
    ffmpeg("-i sparse.mkv -c copy -f segment -segment_time 0.3 sparse%d.ts")
    for name in ("part", "sparse"):
        join(f"joined_{name}.ts", *sorted(Path().glob(f"{name}?.ts")))
    videos = [probe(name, 10**6) for name in ("gap.mkv", "joined_part.ts", "joined_sparse.ts")]
    assert [(len(video), video.warnings) for video in videos] == [(19, ()), (30, ()), (15, ())]


def test_a_live_recording_that_loses_a_whole_cluster_gets_a_warning(cli):
    data = ffmpeg(f"{PICTURES} -t 1.2 -c:v libx264 -g 10 -bf 0 -f matroska -cluster_time_limit 380 -")
    cluster = data.find(b"\x1f\x43\xb6\x75", len(data) // 4)
    Path("a.mkv").write_bytes(data[:cluster] + bytes(64) + data[cluster + 64 :])
    video = probe("a.mkv", 10**6)
    assert len(video) == 20 and "is damaged after frame 1," in video.warnings[0]


def test_flat_pictures_do_not_pass_for_a_transport_streams_packets(cli):
    ffmpeg("-f lavfi -i color=0x404040:s=320x240:d=0.2 -pix_fmt yuv420p grey.y4m")
    assert b"G" * 999 in Path("grey.y4m").read_bytes()
    assert "5 frames" in cli("shift", "grey.y4m", *STILL).err


def test_a_recording_whose_first_bytes_look_like_a_tga(cli):
    ffmpeg(f"{PICTURES} -t 0.2 whole.ts")
    Path("a.ts").write_bytes(b"G\1\1\x10\0\0\0\x18".ljust(188, b"\xff") + Path("whole.ts").read_bytes())
    assert "5 frames" in cli("shift", "a.ts", *STILL).err
