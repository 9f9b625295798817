"""What a command's outputs are called."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from warpcli.clips import Clip
from warpcli.clips.numbering import FrameNumbers
from warpcli.errors import FileError
from warpcli.io import flows, images, sequences, video
from warpcli.io.files import PIPE
from warpcli.io.listings import Listing, Slot
from warpcli.io.paths import ends_in_slash
from warpcli.io.patterns import Pattern


@dataclass(frozen=True)
class Output:
    """One kind of file that a command writes, as the user asked for it."""

    name: str | None  # None asks for the default
    tag: str  # as in frame_warped.png
    suffix: str | None = None  # of the files that are named here; None keeps the source's
    suffixes: tuple[str, ...] = tuple(images.SUFFIXES)
    may_be_video: bool = True
    is_master: bool = False  # a video keeps its source's codec, and so its container wherever that is written

    @classmethod
    def of_flows(cls, name: str | None, tag: str, suffix: str) -> "Output":
        return cls(name, tag, suffix, flows.SUFFIXES, may_be_video=False)

    def default(self, source: str) -> str:
        return f"{'stdin' if source == PIPE else sequences.title(source)}_{self.tag}"

    def suffix_for(self, own: str) -> str:
        if self.suffix or own.lower() in self.suffixes:
            return self.suffix or own
        return ".tif" if own.lower() in images.RAW_SUFFIXES else ".png"

    @cached_property
    def pattern(self) -> Pattern | None:
        """Only a name that the user gave can be a pattern. A default name may hold a `#` from the source's name."""
        return Pattern.of(self.name) if self.name and _ending(self.name) else None

    @property
    def is_sequence(self) -> bool:
        """Whether its name asks for many frames. A folder that holds other things is only the place for a file."""
        if self.name is None or self.pattern or self.is_video(self.name):
            return self.name is not None
        if Path(self.name).is_dir():
            return all(path.stem.isdigit() for path in Path(self.name).glob("[!.]*"))
        return not _ending(self.name)

    def settle(self, source: Listing, single: bool) -> str:
        """The name to write to, where the user gave none, or gave only a folder for a single file."""
        if self.name is not None and not (single and self._is_place(self.name)):
            return self.name
        own = Path(source.name).suffix
        ending = self.suffix_for(own) if single else ""
        if source.video and self.may_be_video and not self.suffix:
            kept = video.WRITTEN.keys() if self.is_master else video.CONTAINERS.keys() - {".y4m"}
            ending = own if own.lower() in kept else ".mp4"
        return str(Path(self.name or "", self.default(PIPE if source.is_pipe else source.name) + ending))

    def _is_place(self, name: str) -> bool:
        """Whether the name is a folder's. A new name with no suffix is, if the format is known without one."""
        is_new = name != PIPE and not os.path.lexists(name)
        return _is_folder(name) or bool(self.suffix and is_new and not _ending(name))

    def is_video(self, name: str) -> bool:
        return self.may_be_video and (name == PIPE or _ending(name) in video.SUFFIXES)


@dataclass(frozen=True)
class Names:
    """The file of each frame of a clip. There is one file, or a folder that mirrors the inputs, or a pattern."""

    clip: Clip
    output: Output
    path: str  # as the user spelt it
    folder: str | None  # the top of a sequence of files
    pattern: Pattern | None = None

    @classmethod
    def of(cls, clip: Clip, output: Output, name: str, count: int) -> "Names":
        pattern, single = output.pattern, clip.timeline.form == "file"
        if pattern and single and pattern.width == 1 and "%" not in Path(name).name:  # as in C#.png
            pattern = None
        if not (pattern or single or _ending(name) in (*output.suffixes, *video.SUFFIXES)):
            return cls(clip, output, name, name)
        if (suffix := Path(name).suffix.lower()) not in output.suffixes:
            choices = " ".join(output.suffixes)
            if not suffix:
                raise FileError(name, f"has no suffix. End a folder's name in /, or a file's in one of {choices}")
            raise FileError(name, f"cannot be written as '{suffix}'. End the name in one of {choices}")
        if pattern:
            return cls(clip, output, name, str(Path(name).parent), pattern)
        if count > 1:
            outputs = "a pipe has many frames" if video.is_endless(count) else f"there are {count} outputs"
            others = "a folder, a pattern or a video such as .mp4" if output.may_be_video else "a folder or a pattern"
            raise FileError(name, f"holds one frame, but {outputs}. Name {others}")
        return cls(clip, output, name, None)

    def __getitem__(self, n: int) -> str:
        if self.folder is None:
            return self.path
        return self._of(self.clip.slot(n))

    def strays(self) -> list[str]:
        """Where the frames are numbered here, the files that follow a sequence's last, as a longer job leaves them."""
        if not self.folder:
            return []
        timeline = self.clip.timeline  # which may have a frame more than the clip
        lasts = (
            [self.clip.slot(len(self.clip) - 1)] if timeline.is_packed else [s[-1] for s in timeline.folders.values()]
        )
        nexts = (Slot.numbered(s.path, s.folder, s.suffix, s.frame + 1) for s in lasts if s.frame is not None)
        return [*filter(os.path.exists, map(self._of, nexts))]

    def _of(self, slot: Slot) -> str:
        if self.pattern:
            return self._folders[slot.folder] + self.pattern.name(self._numbers[slot])
        return self._folders[slot.folder] + slot.stem + self.output.suffix_for(slot.suffix)

    def refuse_twins(self, indices: Iterable[int]) -> None:
        """Two inputs may have one name but for their suffixes or their folders."""
        owners: dict[str, int] = {}
        for n in indices:
            if (first := owners.setdefault(self[n], n)) != n:
                a, b = self.clip.slot(first), self.clip.slot(n)
                if a.suffix == b.suffix:
                    way_out = "Give each folder its own job, or name the top of their tree with -r"
                else:
                    way_out = f"Take one kind at a time, as with '{Path(a.path).with_name('*' + a.suffix)}'"
                raise FileError(self[n], f"is named for two outputs, of {a} and {b}. {way_out}")

    @cached_property
    def _folders(self) -> dict[str, str]:
        folders = {folder: str(Path(self.folder or "", folder)) for folder in self.clip.timeline.folders}
        return {folder: "" if path == "." else os.path.join(path, "") for folder, path in folders.items()}  # noqa: PTH118

    @cached_property
    def _numbers(self) -> FrameNumbers:
        return FrameNumbers(self.clip.timeline)


def _is_folder(name: str) -> bool:
    return name != PIPE and (ends_in_slash(name) or Path(os.path.realpath(name)).is_dir())


def _ending(name: str) -> str:
    return "" if _is_folder(name) else Path(name).suffix.lower()
