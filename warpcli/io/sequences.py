"""Finds the files that a name stands for: a file, a video, a stack, a folder, a glob or a pattern."""

import errno
import functools
import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from operator import attrgetter
from pathlib import Path

from warpcli.errors import FileError
from warpcli.io import flows, images, video
from warpcli.io.flow_listings import as_flows, count_stacked
from warpcli.io.kinds import FLOWS, FRAMES, VIDEOS, Kind
from warpcli.io.listings import Listing, Slot, Stamp
from warpcli.io.paths import shared_folder
from warpcli.io.patterns import Pattern
from warpcli.io.video import Video
from warpcli.io.walking import fitting_pattern, in_order, matches, natural, walk

_GLOB = re.compile(r"[*?[]")


@dataclass(frozen=True)
class Search:
    """How a job looks for its inputs."""

    max_pixels: int
    recursive: bool = False
    animated: bool = False  # a lone animated picture is a video
    skipped_folders: Collection[str] = ()  # by their real paths
    skipped_names: Callable[[str], Collection[str]] = lambda _: ()  # of the files in a folder

    def find(self, name: str, kind: Kind) -> Listing:
        listing = self._find(name, kind)
        return as_flows(listing) if kind is FLOWS else listing

    def _find(self, name: str, kind: Kind) -> Listing:
        path, subfolders = Path(name), list[str]()
        if path.is_dir():
            found = list(walk(name, self.recursive, self.skipped_folders, subfolders))
            return self._sort_out(Listing(name, kind, "folder", {}, subfolders=subfolders), found)
        if not os.path.lexists(name):
            found = list(fitting_pattern(name, pattern)) if (pattern := Pattern.of(name)) else []
            if found or (pattern and not _GLOB.search(name)):
                return self._sort_out(Listing(name, kind, "pattern", {}), found)
            if _GLOB.search(name):
                return self._sort_out(
                    Listing(name, kind, "glob", {}), matches(name, fixed_part(name), self.skipped_folders)
                )
        stamp = Stamp.of(name)
        if kind.may_be_video and (source := self._video(name)):
            return Listing.of_video(source, stamp)
        slot = Slot.of(name, "", path.name)._replace(stamp=stamp if path.is_file() else None)
        return Listing(name, kind, "file", {"": [slot]})

    def _video(self, name: str) -> Video | None:
        if _is_video(Path(name)):
            from warpcli.io.video.probe import probe

            return probe(name, self.max_pixels)
        if self.animated:
            from warpcli.io.video import animation

            return animation.probe(name, self.max_pixels)
        return None

    def gather(self, names: Sequence[str]) -> Listing:
        """Pictures as a shell expands `*`. They are one sequence wherever they lie. With -r, a folder adds its tree."""
        named, trees, subfolders = list[Slot](), list[Slot](), list[str]()
        for name in {os.path.normpath(name): name for name in names}.values():
            if not os.path.lexists(name) and (_GLOB.search(name) or Pattern.of(name)):
                named += [slot._replace(folder="") for slot in self._find(name, FRAMES).slots]
            elif not os.path.isdir(name):  # noqa: PTH112
                Stamp.of(name)  # so that a missing one is refused before any work
                named.append(Slot.of(name, "", os.path.basename(name)))  # noqa: PTH119
            elif not self.recursive:
                subfolders.append(name)
            elif os.path.realpath(name) not in self.skipped_folders:
                inner = walk(name, True, self.skipped_folders)
                trees += [slot._replace(folder=str(Path(title(name), slot.folder))) for slot in inner]
        skipped, suffixes = functools.cache(self.skipped_names), set(FRAMES.suffixes)
        named = [s for s in named if s.name not in skipped(os.path.split(s.path)[0])] or named
        # Whatever its suffix, a picture that is named is taken.
        taken = {s for s in named if s.suffix.lower() in suffixes or FRAMES.admits(s.path, "")}
        folders, others = self._by_folder(trees, FRAMES)
        folders = ({"": sorted(taken, key=lambda s: (natural(s.stem), s.path))} if taken else {}) | folders
        others += [slot for slot in named if slot not in taken]
        return _not_empty(Listing(shared_folder(names), FRAMES, "files", folders, None, (), others, subfolders))

    def _sort_out(self, empty: Listing, found: Iterable[Slot]) -> Listing:
        folders, others = self._by_folder(found, empty.kind)
        return _not_empty(replace(empty, folders=folders, others=others))

    def _by_folder(self, found: Iterable[Slot], kind: Kind) -> tuple[dict[str, Sequence[Slot]], list[Slot]]:
        """The sequences, and the files that are in none."""
        candidates: dict[str, list[Slot]] = {}
        for slot in found:
            candidates.setdefault(slot.folder, []).append(slot)
        folders, others = dict[str, Sequence[Slot]](), list[Slot]()
        for folder in sorted(candidates, key=natural):
            every = candidates[folder]
            skipped = self.skipped_names(os.path.split(every[0].path)[0])
            kept = [slot for slot in every if slot.name not in skipped] if skipped else every
            # If all would be skipped, they are not this job's outputs but its inputs.
            if slots := _without_raw_twins(_first_tier(kept, kind) or _first_tier(every, kind)):
                folders[folder] = in_order(slots)
            if len(slots) != len(kept):
                taken = set(map(attrgetter("path"), slots))
                others += [slot for slot in kept if slot.path not in taken]
        rare = [folder for folder, own in folders.items() if own[0].suffix.lower() in kind.rare]
        for folder in rare if len(rare) < len(folders) else ():
            others += folders.pop(folder)
        return folders, others


def find(name: str, kind: Kind, *, recursive: bool, max_pixels: int) -> Listing:
    """For a caller that has no outputs to tell from its inputs."""
    return Search(max_pixels, recursive).find(name, kind)


def _first_tier(slots: Sequence[Slot], kind: Kind) -> list[Slot]:
    """Where there are several, a header is read, since a tier may hold only poses, or pictures of flows."""
    present = set(map(attrgetter("suffix"), slots))
    tiers = [own for tier in kind.tiers if (own := {suffix for suffix in present if suffix.lower() in tier})]
    choices = [[slot for slot in slots if slot.suffix in tier] for tier in tiers]
    for choice in choices if len(choices) > 1 else ():
        first = min(choice, key=attrgetter("path"))
        if kind.admits(first.path, first.suffix.lower()):
            return choice
    return choices[0] if choices else []


def _without_raw_twins(slots: list[Slot]) -> list[Slot]:
    """A camera may save each shot twice. The one that it has developed is taken."""
    raw = {suffix for suffix in set(map(attrgetter("suffix"), slots)) if suffix.lower() in images.RAW_SUFFIXES}
    developed = {slot.stem for slot in slots if slot.suffix not in raw} if raw else ()
    return [slot for slot in slots if not (slot.suffix in raw and slot.stem in developed)] if developed else slots


def _not_empty(listing: Listing) -> Listing:
    name, noun = listing.name, listing.kind.noun
    if listing.folders:
        return listing
    if listing.form in ("glob", "pattern") and not listing.others:
        raise FileNotFoundError(errno.ENOENT, "no file matches this name", name)
    videos = sorted(slot.path for slot in listing.others if slot.suffix.lower() in VIDEOS)
    if videos and listing.kind.may_be_video:
        raise FileError(name, f"has videos, such as {videos[0]}, but no {noun}s. Give each video by itself")
    if listing.subfolders:
        raise FileError(name, f"has no {noun}s of its own. Add -r to take those in its folders")
    suffixes = " ".join(suffix for suffix in listing.kind.suffixes if suffix not in flows.PICKLES)
    raise FileError(name, f"has no {noun}s. Their names end in one of {suffixes}")


def is_one_file(name: str) -> bool:
    """As opposed to a sequence."""
    return Path(name).exists() and not Path(name).is_dir() and not _is_video(Path(name)) and not count_stacked(name)


def title(name: str) -> str:
    """What a default output is named after."""
    path = Path(name)
    if os.path.lexists(name) and not path.is_dir():
        return path.stem
    return Path(os.path.abspath(fixed_part(name))).name or "frames"  # noqa: PTH100 (resolve would follow links)


def _is_video(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        head = file.read(16)
    is_picture = images.sniff(head) not in (None, images.SUFFIXES[".tga"])  # a TGA's header is only a guess
    return not is_picture and (video.has_video_magic(head) or path.suffix.lower() in video.SUFFIXES)


def fixed_part(name: str) -> Path:
    """The folder that all matches share. A part that exists is taken as it is, brackets and all."""
    parts = Path(name).parts
    prefixes = (Path(*parts[:count]) for count in range(1, len(parts) + 1))
    return [Path(), *takewhile(Path.is_dir, prefixes)][-1]
