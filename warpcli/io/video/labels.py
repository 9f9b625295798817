"""What a video says about itself: its tags, timecode and chapters."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from warpcli.io.files import listed
from warpcli.io.video import QUICKTIMES

# These describe the file, or the program that wrote it, and would be false of another.
_OF_THE_FILE = (
    r"(?i)major_brand|minor_version|compatible_brands|encoder(_options)?|software|vendor_id|timecode"
    r"|alpha_mode|stereo_mode|(duration|bps|number_of_\w+|_statistics_\w+)(-\w+)?|variant_bitrate"
    r"|\w*(uid|umid|_ul)|product_\w+|company_name|toolkit_version\w*|application_platform"
    r"|wmfsdk\w+|isvbr|deviceconformancetemplate|vbr peak|buffer average|aspect_?ratio_?[xy]"
    r"|has(keyframes|video|audio|metadata|cuepoints)|canseektoend|(data|video|audio)size|last(timestamp|keyframe\w+)"
    r"|metadata(creator|date)|itunsmpb|xmp"
)
_TIMECODE = r"([0-9]+):([0-9]+):([0-9]+)([:;.])([0-9]+)"
_MOST_QUICKTIME_FRAMES = 255  # in a timecode's second
_MILLISECOND = Fraction(1, 1000)
_CHAPTER_SLACK_S = Fraction(1, 10)  # the sound may start a little before the first chapter
_TRACK_TAGS = {"language": "track languages", "title": "track titles", "reel_name": "reel name"}
# By FFmpeg's names for a track's dispositions.
_FLAGS = {"comment": "commentary", "hearing_impaired": "hearing-impaired", "visual_impaired": "visually-impaired"}
_FLAGS |= {name: name for name in ("forced", "original", "dub", "karaoke", "lyrics", "captions", "descriptions")}


class Chapter(NamedTuple):
    start: Fraction  # in seconds
    end: Fraction
    tags: Mapping[str, str]


class Labels(NamedTuple):
    tags: Mapping[str, str] = {}
    picture_tags: Mapping[str, str] = {}
    timecode: str | None = None
    chapters: Sequence[Chapter] = ()

    @classmethod
    def of(cls, picture: Any) -> "Labels":
        container = picture.container
        places = [_lower(place.metadata) for place in (picture, container, *container.streams.data)]
        timecode, reel = (
            next((tags[key] for tags in places if key in tags), None) for key in ("timecode", "reel_name")
        )
        chapters = [
            Chapter(chapter["start"] * unit, chapter["end"] * unit, chapter["metadata"])
            for chapter in container.chapters()
            if (unit := chapter["time_base"])
        ]
        picture_tags = tags_of(picture) | ({"reel_name": reel} if reel else {})
        tags = _worth_keeping(container.metadata)
        # MXF has another name for it. FFmpeg joins the values of a tag that is there twice, and dates what has no date.
        date = tags.pop("modification_date", "")
        date = tags.pop("creation_time", date).rpartition(";")[2]
        tags |= {"creation_time": date} if date and not date.startswith("1970-01-01T00:00:00") else {}
        return cls(tags, picture_tags, timecode, chapters)

    @property
    def names(self) -> list[str]:
        """The names of what it has, for a message. A creation time and a timecode of 0 are too usual to be named."""
        timecode = (self.timecode or "").strip("0:;")
        has = {"timecode": timecode, "chapters": self.chapters, "tags": self.tags.keys() - {"creation_time"}}
        of_the_track = [name for name in _tag_names(self.picture_tags) if name != _TRACK_TAGS["language"]]
        return [name for name, value in has.items() if value] + of_the_track

    def advanced(self, frames: int, rate: Fraction) -> "Labels":
        """For a video that starts this many frames later."""
        return self._replace(timecode=self.timecode and _advance(self.timecode, frames, round(rate) or 1))

    @property
    def is_drop_frame(self) -> bool:
        return bool(re.search("[;.]", self.timecode or ""))

    def at_rate(self, old: Fraction, new: Fraction) -> "Labels":
        """The timecode names the same moment. Only 29.97 frames a second and its multiples can drop frames."""
        if old == new or not (parts := re.fullmatch(_TIMECODE, self.timecode or "")):
            return self
        sign = ":" if round(new) % 30 or new.denominator == 1 else parts[4]
        frame = int(parts[5]) * round(new) // (round(old) or 1)
        return self._replace(timecode=f"{':'.join(parts.group(1, 2, 3))}{sign}{frame:02}")

    def played(self, start: Fraction, speed: Fraction) -> "Labels":
        """Moves the chapters to their times in a video that begins at `start` and is played at `speed`."""
        chapters = [
            Chapter((first - start) / speed, (last - start) / speed, tags) for first, last, tags in self.chapters
        ]
        return self._replace(chapters=chapters)

    def within(self, start: Fraction, end: Fraction | None) -> "Labels":
        """For the part between two times."""
        chapters = [
            Chapter(max(first, start), min(last, end or last), tags)
            for first, last, tags in self.chapters
            if (last > start or first >= start) and (end is None or first < end)
        ]
        return self._replace(chapters=chapters)

    def write(self, container: Any, picture: Any) -> None:
        container.metadata.update(self.tags)
        picture.metadata.update(self.picture_tags)
        if container.format.name == "avi" and "creation_time" in self.tags:
            container.metadata.setdefault("date", self.tags["creation_time"])
        is_quicktime = container.format.name in QUICKTIMES
        rate = float(picture.codec_context.framerate or 0)  # from PyAV 19 on, its own fractions cannot be rounded
        if self.timecode and not (is_quicktime and round(rate) > _MOST_QUICKTIME_FRAMES):
            (picture if is_quicktime else container).metadata["timecode"] = self.timecode
        container.set_chapters(
            [
                {"id": n, "start": round(start * 1000), "end": round(end * 1000)}
                | {"time_base": _MILLISECOND, "metadata": dict(tags)}
                for n, (start, end, tags) in enumerate(self.chapters, 1)
            ]
        )

    def missing_from(self, written: "Labels") -> list[str]:
        """A muxer drops what it has no place for and says nothing, so its file is read back."""
        tags, firsts = self.tags_missing_from(written.tags), zip(self.chapters[:1], written.chapters, strict=False)
        return [
            *["timecode"] * bool(self.timecode and not written.timecode),
            *["chapters"] * (len(written.chapters) < len(self.chapters)),
            *("gap before the first chapter" for own, its in firsts if own.start - its.start > _CHAPTER_SLACK_S),
            *[f"tags ({listed(tags, 6)})"] * bool(tags),
            *(name for name in _tag_names(self.picture_tags) if name not in _tag_names(written.picture_tags)),
        ]

    def tags_missing_from(self, written: Mapping[str, str]) -> list[str]:
        """A muxer may rename a tag, or respell its value. And FFmpeg gives some tags again, with their language."""
        found = {*map(str.lower, written), *written.values()}
        missing = (key for key, value in self.tags.items() if key.lower() not in found and value not in found)
        return [key for key in missing if key.rpartition("-")[0] not in self.tags]


def tags_of(track: Any) -> dict[str, str]:
    """FFmpeg reads a QuickTime track's title as its name. A handler's name is most often a muxer's own."""
    tags = {{"name": "title"}.get(key, key): value for key, value in _worth_keeping(track.metadata).items()}
    if tags.get("language") == "und":
        del tags["language"]
    if re.search("handler|core media", tags.get("handler_name", ""), re.IGNORECASE):
        del tags["handler_name"]
    tags.pop("creation_time", None)  # the file's stands for it
    return tags


def track_names(tracks: Iterable[Any]) -> Counter[str]:
    """How many of these tracks have "languages", "titles", "forced flags" and so on."""
    names = Counter[str]()
    for track in tracks:
        names.update(_tag_names(tags_of(track)))
        names.update(f"{_FLAGS[flag.name]} flags" for flag in track.disposition if flag.name in _FLAGS)
    return names


def _tag_names(tags: Mapping[str, str]) -> list[str]:
    """The names of a track's tags, for a message. Nobody misses a handler's name."""
    own = (key for key in _lower(tags) if key != "handler_name" and key.rpartition("-")[0] not in tags)
    return [_TRACK_TAGS.get(key, f"track tag {key}") for key in own]


def _lower(tags: Mapping[str, str]) -> dict[str, str]:
    return {key.lower(): value for key, value in tags.items()}


def _worth_keeping(tags: Mapping[str, str]) -> dict[str, str]:
    """Matroska stores every key in capitals."""
    kept = ((key, value) for key, value in tags.items() if value and not re.fullmatch(_OF_THE_FILE, key))
    return {key.lower() if key.partition("-")[0].isupper() else key: value for key, value in kept}


def _advance(timecode: str, frames: int, rate: int) -> str:
    """A drop-frame timecode, which has a semicolon, skips the first numbers of each minute but every tenth."""
    if not (frames and (parts := re.fullmatch(_TIMECODE, timecode))):
        return timecode
    hours, minutes, seconds, frame = map(int, parts.group(1, 2, 3, 5))
    dropped, minutes = 0 if parts[4] == ":" else rate // 15, 60 * hours + minutes
    count = (60 * minutes + seconds) * rate + frame - dropped * (minutes - minutes // 10) + frames
    tens, rest = divmod(count, 600 * rate - 9 * dropped)
    count += dropped * (9 * tens + max(rest - dropped, 0) // (60 * rate - dropped))
    seconds, frame = divmod(count, rate)
    return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{parts[4]}{frame:02}"
