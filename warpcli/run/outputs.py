"""What a command's outputs are called."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from warpcli.clips import Clip
from warpcli.clips.numbering import Numbers
from warpcli.errors import FileError
from warpcli.io import images, sequences, video
from warpcli.io.files import PIPE
from warpcli.io.sequences import Listing


@dataclass(frozen=True)
class Output:
    """One kind of file that a command writes, as the user asked for it."""

    name: str | None  # None asks for the default
    tag: str  # as in frame_warped.png
    suffix: str | None = None  # of the files that are named here; None keeps the source's
    suffixes: tuple[str, ...] = tuple(images.SUFFIXES)
    may_be_video: bool = True

    def default(self, source: str) -> str:
        return f"{'stdin' if source == PIPE else sequences.title(source)}_{self.tag}"

    def suffix_for(self, own: str) -> str:
        return self.suffix or (own if own.lower() in self.suffixes else ".png")

    def settle(self, source: Listing, single: bool) -> str:
        """The name to write to, where the user gave none, or gave only a folder for a single file."""
        if self.name is not None and not (single and _is_folder(self.name)):
            return self.name
        own = Path(source.name).suffix
        ending = self.suffix_for(own) if single else ""
        if source.video and self.may_be_video:
            ending = own if own.lower() in video.CONTAINERS.keys() - {".y4m"} else ".mp4"
        return str(Path(self.name or "", self.default(PIPE if source.is_pipe else source.name) + ending))

    def is_video(self, name: str) -> bool:
        return self.may_be_video and (name == PIPE or _ending(name) in video.SUFFIXES)


@dataclass(frozen=True)
class Names:
    """The file of each frame of a clip. There is one file, or a folder that mirrors the inputs, or a pattern."""

    clip: Clip
    output: Output
    path: str  # as the user spelt it
    folder: str | None  # the top of a sequence of files

    @classmethod
    def of(cls, clip: Clip, output: Output, name: str, count: int) -> "Names":
        ending, is_pattern = _ending(name), sequences.is_pattern(name) and not os.path.lexists(name)
        if not (
            (ending and is_pattern) or clip.timeline.form == "file" or ending in (*output.suffixes, *video.SUFFIXES)
        ):
            return cls(clip, output, name, name)
        if (suffix := Path(name).suffix.lower()) not in output.suffixes:
            choices = " ".join(output.suffixes)
            raise FileError(name, f"cannot be written as '{suffix}'. End the name in one of {choices}")
        if is_pattern:
            return cls(clip, output, name, str(Path(name).parent))
        if count > 1:
            outputs = "a pipe has many frames" if count > video.ENDLESS // 2 else f"there are {count} outputs"
            raise FileError(name, f"is one file, but {outputs}. Name a folder or a pattern")
        return cls(clip, output, name, None)

    def __getitem__(self, n: int) -> str:
        if self.folder is None:
            return self.path
        slot = self.clip.slot(n)
        if self.folder == self.path:
            return self._folders[slot.folder] + slot.stem + self.output.suffix_for(slot.suffix)
        before, width, after = self._pattern
        return f"{self._folders[slot.folder]}{before}{self._numbers[slot]:{width or ''}}{after}"

    @cached_property
    def _folders(self) -> dict[str, str]:
        folders = {folder: str(Path(self.folder or "", folder)) for folder in self.clip.timeline.folders}
        return {folder: "" if path == "." else os.path.join(path, "") for folder, path in folders.items()}  # noqa: PTH118

    @cached_property
    def _pattern(self) -> list[str]:
        return sequences.PATTERN.split(Path(self.path).name, maxsplit=1)

    @cached_property
    def _numbers(self) -> Numbers:
        return Numbers(self.clip.timeline)


def _is_folder(name: str) -> bool:
    return name != PIPE and (name.endswith(os.sep) or Path(os.path.realpath(name)).is_dir())


def _ending(name: str) -> str:
    return "" if _is_folder(name) else Path(name).suffix.lower()
