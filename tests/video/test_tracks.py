"""Sound, subtitles, tags and the rest of what a video carries beside its pictures."""

import re
from fractions import Fraction
from pathlib import Path

import pytest

from tests.helpers import ROOT
from tests.run.videos import STILL
from tests.video.programs import BEEPS, PICTURES, TONE, beeps, ffmpeg, ffprobe, picture, tags, tracks, warnings
from warpcli.io.video.labels import Labels
from warpcli.io.video.probe import probe

SUFFIXES = [".mp4", ".mov", ".mkv", ".webm", ".avi", ".mxf"]
LARGE = "-s 256x120 -pix_fmt yuv420p"  # the least that DNxHR, and so MXF, takes
CUES = "1\n00:00:00,100 --> 00:00:00,300\nHello, <i>wörld</i>\n\n2\n00:00:00,600 --> 00:00:00,900\nAgain\n\n"
CHAPTER = "[CHAPTER]\nTIMEBASE=1/1000\nSTART={}\nEND={}\ntitle={}\n"


def channels(count):
    return f"-filter_complex '{'[1]' * count}amerge={count}'" if count > 4 else f"-ac {count}"


SOUNDS = {
    "opus.webm": "-c:v libvpx -c:a libopus",
    "vorbis.mkv": "-c:a libvorbis",
    "flac.mkv": "-c:a flac -sample_fmt s32 -ar 192000",
    "truehd.mkv": "-c:a truehd -strict -2 -ac 2",
    "dts.mkv": "-c:a dca -strict -2 -ac 2",
    "odd_rate.mov": "-c:a pcm_s16le -ar 37800",
    "low_rate.avi": "-c:a pcm_u8 -ar 5512",
    "adpcm.avi": "-c:a adpcm_ms",
    "surround.ts": "-c:a ac3 -af 'pan=5.1(side)|FL=c0|FC=c0'",
    "latm.ts": "-c:a aac -mpegts_flags latm",
    "bluray.m2ts": "-c:a pcm_bluray -ac 2",
    "three.mkv": f"-c:a pcm_s16le {channels(3)}",
    "four.mkv": f"-c:a pcm_f32le {channels(4)}",
    "nine.mkv": f"-c:a pcm_s16le {channels(9)}",
    "sixteen.mov": f"-c:a pcm_s24le {channels(16)}",
    "wma.wmv": "-c:a wmav2",
}


@pytest.mark.parametrize("name", SOUNDS)
def test_any_sound_goes_into_any_container(cli, name):
    ffmpeg(f"{PICTURES} {BEEPS} -t 0.6 {LARGE} -bf 0 {SOUNDS[name]} {name}")
    (before,), expected = tracks(name, "audio"), beeps(name)
    for suffix in SUFFIXES:
        said = " ".join(warnings(cli("shift", name, *STILL, "-o", f"out{suffix}")))
        (after,) = tracks(f"out{suffix}", "audio")
        assert beeps(f"out{suffix}") == pytest.approx(expected, abs=0.03), suffix
        assert after["codec_name"] == before["codec_name"] or "the sound became" in said, suffix
        assert after["channels"] == before["channels"] or (before["channels"] > 8 and "became stereo" in said), suffix


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm"])
def test_tracks_keep_their_languages_titles_and_dispositions(cli, suffix):
    names = "-metadata:s:a:0 language=fra -metadata:s:a:1 language=jpn -metadata:s:a:1 title=Commentary"
    codecs = "-c:a:0 aac -c:a:1 libopus -disposition:a:0 0 -disposition:a:1 default"
    ffmpeg(f"{PICTURES} {TONE} -t 0.2 -map 0 -map 1 -map 1 {codecs} {names} clip.mkv")
    assert "no place for the source's" not in cli("shift", "clip.mkv", *STILL, "-o", f"out{suffix}").err
    found = [(tags(each)["language"], each["disposition"]["default"]) for each in tracks(f"out{suffix}", "audio")]
    assert found == [("fra", 0), ("jpn", 1)] and b"Commentary" in Path(f"out{suffix}").read_bytes()


def test_a_track_that_is_declared_but_empty(cli):
    ffmpeg(f"{PICTURES} {TONE} -t 0.4 -c:a ac3 -bsf:a noise=drop=1 clip.ts")
    assert "10 frames" in cli("shift", "clip.ts", *STILL, "-o", "out.mp4").err


def cues(name):
    return ffmpeg(f"-copyts -i {name} -map 0:s:0 -f srt -").decode().replace("\r", "")


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm"])
@pytest.mark.parametrize(
    ("name", "codec"), [("a.mkv", "srt"), ("a.mkv", "ass"), ("a.mp4", "mov_text"), ("a.mkv", "webvtt")]
)
def test_subtitles_are_copied_or_converted(cli, name, codec, suffix):
    Path("cues.srt").write_text(CUES)
    ffmpeg(f"{PICTURES} -i cues.srt -t 1 -c:s {codec} -metadata:s:s language=ger {name}")
    said = warnings(cli("shift", name, *STILL, "-o", f"out{suffix}"))
    assert bool(said) == (codec == "ass" and suffix != ".mkv")
    assert cues(f"out{suffix}") == CUES and tags(tracks(f"out{suffix}", "subtitle")[0])["language"] == "ger"
    cli("shift", name, *STILL, "-o", f"part{suffix}", "--frames", "6-20")
    assert re.findall(r":00,([0-9]+)", cues(f"part{suffix}")) == ["000", "100", "400", "600"]


def write_master(name="master.mov", options="-c:v prores_ks -profile:v 3 -c:a pcm_s16le -c:s mov_text"):
    Path("cues.srt").write_text(CUES)
    Path("chapters").write_text(";FFMETADATA1\n" + CHAPTER.format(0, 400, "A") + CHAPTER.format(400, 1000, "B"))
    labels = "-metadata 'title=Reel one' -metadata creation_time=2020-01-02T03:04:05Z -timecode 01:00:00:00"
    inputs = f"{PICTURES} {TONE} -i cues.srt -i chapters -map_chapters 3 -metadata:s:a language=fra"
    ffmpeg(f"{inputs} -t 1 -vf scale=256:120,setsar=1 {options} {labels} {name}")


def labels_of(name):
    found = ffprobe(name)
    named = tags(found["streams"][0]) | tags(found["format"])
    chapters = [(float(each["start_time"]), float(each["end_time"]), tags(each)["title"]) for each in found["chapters"]]
    return named, chapters


def test_a_master_comes_back_as_a_master(cli):
    write_master()
    assert not warnings(cli("shift", "master.mov", "--by", "2,0", "--codec", "same"))
    named, chapters = labels_of("master_shifted.mov")
    assert (named["timecode"], named["title"]) == ("01:00:00:00", "Reel one")
    assert named["creation_time"] == "2020-01-02T03:04:05.000000Z" and chapters == [(0, 0.4, "A"), (0.4, 1, "B")]
    before, after = (
        [(each.get("codec_name"), each.get("profile")) for each in ffprobe(name)["streams"]]
        for name in ("master.mov", "master_shifted.mov")
    )
    assert after == before and after[0] == ("prores", "HQ")


@pytest.mark.parametrize("suffix", [".mov", ".mkv"])
@pytest.mark.parametrize(
    ("options", "timecode", "chapters"),
    [
        ("--frames 6-20", "01:00:00:05", [(0, 0.2, "A"), (0.2, 0.6, "B")]),
        ("--frames 11-", "01:00:00:10", [(0, 0.6, "B")]),
        ("--fps 50", "01:00:00:00", [(0, 0.2, "A"), (0.2, 0.5, "B")]),
    ],
)
def test_timecode_and_chapters_follow_the_frames(cli, suffix, options, timecode, chapters):
    write_master()
    cli("shift", "master.mov", *STILL, "-o", f"out{suffix}", *options.split())
    named, found = labels_of(f"out{suffix}")
    assert (named["timecode"], found) == (timecode, chapters)


@pytest.mark.parametrize(
    ("start", "frames", "rate", "end"),
    [
        ("00:00:59;29", 1, 30, "00:01:00;02"),
        ("00:09:59;29", 1, 30, "00:10:00;00"),
        ("01:00:00;00", 107_892, 30, "02:00:00;00"),
        ("00:01:59;59", 1, 60, "00:02:00;04"),
        ("00:00:59:29", 1, 30, "00:01:00:00"),
        ("23:59:59:23", 2, 24, "00:00:00:01"),
    ],
)
def test_timecodes_count_as_editors_do(start, frames, rate, end):
    assert Labels(timecode=start).advanced(frames, Fraction(1000 * rate, 1001)).timecode == end


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv"])
@pytest.mark.parametrize(
    ("name", "given"),
    [
        (
            "a.mov",
            {"com.apple.quicktime.location.ISO6709": "+48.8584+002.2945+035.000/", "com.apple.quicktime.make": "Apple"},
        ),
        ("a.mp4", {"location": "+48.8584+002.2945/", "com.android.version": "14"}),
        ("a.mp4", {"location": "+48.8584+002.2945/", "title": "Été 東京"}),
        ("a.mov", {"make": "Canon", "model": "R5"}),
        ("a.mkv", {"artist": "Someone", "date": "2021", "comment": "a=b; c", "description": "d", "copyright": "e"}),
    ],
)
def test_a_cameras_tags_are_kept(cli, name, given, suffix):
    given = given | {"creation_time": "2020-01-02T03:04:05.000000Z"}
    options = " ".join(f"-metadata '{key}={value}'" for key, value in given.items())
    ffmpeg(f"{PICTURES} -t 0.2 {options} {'-movflags use_metadata_tags' * ('com.' in options)} {name}")
    assert not warnings(cli("shift", name, *STILL, "-o", f"out{suffix}"))
    assert labels_of(f"out{suffix}")[0].items() >= {key.lower(): value for key, value in given.items()}.items()


def test_what_no_output_keeps_is_named(cli):
    ffmpeg(f"{PICTURES} -frames 1 cover.jpg")
    Path("font.ttf").write_bytes(b"glyphs")
    attached = (
        "-attach font.ttf -metadata:s:t:0 mimetype=font/ttf -attach cover.jpg -metadata:s:t:1 mimetype=image/jpeg"
    )
    ffmpeg(f"{PICTURES} -t 0.2 -map 0 -map 0 {attached} clip.mkv")
    (said,) = warnings(cli("shift", "clip.mkv", *STILL, "-o", "out.mkv"))
    assert "other video tracks and cover art" in said and b"glyphs" in Path("out.mkv").read_bytes()
    assert "the attachment font.ttf" in cli("shift", "clip.mkv", *STILL, "-o", "out.mp4").err
    ffmpeg(f"{PICTURES} -f data -i font.ttf -t 0.2 -map 0 -map 1 -c:d copy clip.ts")
    assert "data tracks" in cli("shift", "clip.ts", *STILL, "-o", "data.mp4").err


def test_side_data_that_is_left_out_is_named(cli):
    ffmpeg(
        f"{PICTURES} -t 0.2 -metadata:s:v stereo_mode=left_right 3d.mkv -t 0.2 -metadata:s:v stereo_mode=mono 2d.mkv"
    )
    assert "stereo 3D layout was left out" in cli("shift", "3d.mkv", *STILL).err
    assert not warnings(cli("shift", "2d.mkv", *STILL))
    ffmpeg(f"{PICTURES} -t 0.2 -c:v libx264 -bf 0 -x264-params threads=1 -f h264 bare")
    captions = b"\0\0\1\6\4\x0e\xb5\0\x31GA94\3\x41\xff\xfc\x94\x20\xff\x80"
    Path("bare").write_bytes(Path("bare").read_bytes().replace(b"\0\0\1\x65", captions + b"\0\0\1\x65", 1))
    ffmpeg("-f h264 -i bare -c copy captioned.mp4")
    assert "closed captions were left out" in cli("shift", "captioned.mp4", *STILL).err


def test_a_crop_for_display_is_named(cli):
    ffmpeg(f"{PICTURES} -t 0.2 -c:v v210 clip.mov")
    whole, cropped = (b"clap" + width.to_bytes(4) for width in (96, 80))
    Path("clip.mov").write_bytes(Path("clip.mov").read_bytes().replace(whole, cropped))
    assert "display crop was left out" in cli("shift", "clip.mov", *STILL).err


def test_what_picture_files_cannot_hold_is_named_once(cli):
    write_master()
    (said,) = probe("master.mov", 10**6).losses_as_frames()
    assert said.endswith("sound, subtitles, timecode, chapters and tags")


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "webm", "avi", "ts", "mpg", "flv", "wmv", "ogv", "mxf", "y4m"])
def test_a_plain_clip_gets_no_warning(cli, suffix):
    ffmpeg(f"{PICTURES} -t 0.2 clip.{suffix}")
    assert not warnings(cli("shift", f"clip.{suffix}", *STILL)) + warnings(
        cli("shift", f"clip.{suffix}", *STILL, "-o", "a")
    )
    assert not probe(f"clip.{suffix}", 10**6).losses_as_frames()


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".y4m"])
def test_the_manuals_table_of_what_each_container_keeps(cli, suffix):
    table = (ROOT / "docs/video.md").read_text().partition("## What each container keeps")[2].split("\n\n")[1]
    head, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines())
    column = next(index for index, cell in enumerate(head) if suffix in cell)
    Path("font.ttf").write_bytes(b"glyphs")
    write_master("master.mkv", "-c:a aac -attach font.ttf -metadata:s:t mimetype=font/ttf")
    said, out = " ".join(warnings(cli("shift", "master.mkv", *STILL, "-o", f"out{suffix}"))), f"out{suffix}"
    named, chapters = labels_of(out)
    sound = tracks(out, "audio")
    found = {
        "Sound": (sound, "sound was|sound, "),
        "Track languages": (sound and tags(sound[0]).get("language") == "fra", "languages|sound, "),
        "Subtitles": (tracks(out, "subtitle"), "subtitles"),
        "Timecode": (named.get("timecode") == "01:00:00:00", "timecode"),
        "Chapters": (len(chapters) == 2, "chapters"),
        "Title": (named.get("title") == "Reel one", "tags"),
        "Date": (any(value.startswith("2020-01-02") for value in named.values()), "tags"),
        "Attachments": (tracks(out, "attachment"), "attachment"),
    }
    assert {row[0]: row[column] != "no" for row in rows} == {what: bool(kept) for what, (kept, _) in found.items()}
    assert all(kept or re.search(words, said) for kept, words in found.values()), said
    assert picture(out)["nb_read_frames"] == "25"


def test_no_silence_is_encoded_past_the_last_picture(cli):
    ffmpeg(f"{PICTURES}:d=1 {TONE}:d=1 -af asetpts='PTS+600/TB*gte(T\\,0.5)' -c:a pcm_s16le clip.mkv")
    cli("shift", "clip.mkv", *STILL, "-o", "out.mp4")
    assert 1 < float(tracks("out.mp4", "audio")[0]["duration"]) < 1.7


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_sound_that_cannot_be_decoded_is_copied_or_named(cli, suffix):
    ffmpeg(f"{PICTURES} {TONE} -t 0.2 {LARGE} -c:a wavpack -sample_fmt s16p -bsf:a noise=1 clip.mkv")
    said = warnings(cli("shift", "clip.mkv", *STILL, "-o", f"out{suffix}"))
    kinds = [each["codec_type"] for each in ffprobe(f"out{suffix}", "-show_streams")["streams"]]
    assert kinds == ["video", "audio"][: 1 + (suffix == ".mkv")] and not any("became" in line for line in said)
    assert any("wavpack sound cannot be decoded" in line for line in said) == (suffix != ".mkv")


def test_what_several_tracks_share_is_said_once(cli):
    ffmpeg(f"{PICTURES} {TONE} -t 0.2 -map 0 -map 1 -map 1 -c:a pcm_s16le clip.mov")
    (said,) = warnings(cli("shift", "clip.mov", *STILL, "-o", "out.mp4"))
    assert said.endswith("the sound became aac")


def test_a_tracks_flags_are_kept_or_named(cli):
    Path("cues.srt").write_text(CUES)
    ffmpeg(
        f"{PICTURES} {TONE} -i cues.srt -t 1 -c:a aac -c:s srt -disposition:a comment -disposition:s forced clip.mkv"
    )
    (said,) = warnings(cli("shift", "clip.mkv", *STILL, "-o", "out.mov"))
    assert said.endswith("commentary flags and forced flags")
    for name in ("out.mp4", "out.mkv"):
        assert not warnings(cli("shift", "clip.mkv", *STILL, "-o", name))
        assert (
            tracks(name, "audio")[0]["disposition"]["comment"] and tracks(name, "subtitle")[0]["disposition"]["forced"]
        )


def test_xmp_is_named(cli):
    ffmpeg(f"{PICTURES} -t 0.2 clip.mp4")
    box = b"uuid" + bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + b"<x:xmpmeta/>"
    Path("clip.mp4").write_bytes(Path("clip.mp4").read_bytes() + (4 + len(box)).to_bytes(4) + box)
    (said,) = warnings(cli("shift", "clip.mp4", *STILL))
    assert said.endswith("XMP was left out") and b"xmpmeta" not in Path("clip_shifted.mp4").read_bytes()


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [(".mp4", [100, 200, 200, 400, 500, 700]), (".webm", [100, 900, 200, 400, 500, 700])],
)
def test_subtitles_that_overlap_start_on_time(cli, suffix, expected):
    spans = [(100, 900), (200, 400), (500, 700)]
    Path("cues.srt").write_text("".join(f"1\n00:00:00,{a} --> 00:00:00,{b}\nText\n\n" for a, b in spans))
    ffmpeg(f"{PICTURES}:d=1 -i cues.srt -c:s copy clip.mkv")
    said = warnings(cli("shift", "clip.mkv", *STILL, "-o", f"out{suffix}"))
    assert ["or cut short" in line for line in said] == [True] * (suffix == ".mp4")
    assert [*map(int, re.findall(r":00,([0-9]+)", cues(f"out{suffix}")))] == expected


def test_subtitles_that_start_together_are_joined_in_mp4(cli):
    Path("cues.srt").write_text("".join(f"1\n00:00:00,100 --> 00:00:00,{end}\nTo {end}, sir\n\n" for end in (400, 700)))
    ffmpeg(f"{PICTURES}:d=1 -i cues.srt -c:s copy clip.mkv")
    assert "were joined" in cli("shift", "clip.mkv", *STILL, "-o", "out.mp4").err
    assert "00:00:00,100 --> 00:00:00,700\nTo 400, sir\nTo 700, sir" in re.sub("<.*?>", "", cues("out.mp4"))


def test_a_converted_subtitle_is_stored_beside_its_picture(cli):
    Path("cues.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nText\n")
    ffmpeg(f"{PICTURES}:r=2:d=30 -i cues.srt -c:s mov_text clip.mp4")
    cli("shift", "clip.mp4", *STILL, "-o", "out.mkv")
    packets = ffprobe("out.mkv", "-show_packets -read_intervals %+5")["packets"]
    assert "subtitle" in {packet["codec_type"] for packet in packets}


def test_each_tracks_own_tags_are_kept_or_named(cli):
    own = "-metadata:s:v reel_name=A001 -metadata:s:v title=Wide -metadata:s:v language=fra -metadata:s:a comment=Boom"
    ffmpeg(f"{PICTURES} {TONE} -t 0.2 -c:a aac {own} clip.mkv")
    assert not warnings(cli("shift", "clip.mkv", *STILL, "-o", "out.mkv"))
    assert tags(picture("out.mkv")).items() >= {"reel_name": "A001", "title": "Wide", "language": "fra"}.items()
    assert tags(tracks("out.mkv", "audio")[0])["comment"] == "Boom"
    for name, lost in {
        "out.mov": ["reel name", "track tag comment"],
        "out.avi": ["reel name", "track languages", "track tag comment"],
        "frames": ["reel name", "track titles"],
    }.items():
        said = cli("shift", "clip.mkv", *STILL, "-o", name).err
        assert sorted(re.findall(r"reel name|track (?:tag )?\w+", said)) == lost, said


def test_a_first_chapter_that_starts_late(cli):
    Path("chapters").write_text(";FFMETADATA1\n" + CHAPTER.format(500, 1000, "A"))
    ffmpeg(f"{PICTURES} -i chapters -map_chapters 1 -t 1 clip.mkv")
    assert not warnings(cli("shift", "clip.mkv", *STILL, "-o", "out.mkv")) and labels_of("out.mkv")[1] == [
        (0.5, 1, "A")
    ]
    assert "the source's gap before the first chapter" in cli("shift", "clip.mkv", *STILL, "-o", "out.mp4").err
