"""Names each task's outputs, and checks that writing them destroys nothing."""

import errno
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from warpcli.errors import FileError
from warpcli.io import images, sequences, video
from warpcli.io.files import partial_prefix, partials_among
from warpcli.pipeline.numbering import Numbering
from warpcli.pipeline.plan import Plan


@dataclass(frozen=True)
class Output:
    """One kind of file that a command writes."""

    name: str | None  # as the user gave it; None asks for the default
    tag: str  # as in frame_warped.png
    suffix: str | None = None  # of the files that are named here; None keeps the source's
    suffixes: Collection[str] = tuple(images.SUFFIXES)
    may_be_video: bool = True
    named_after: str | None = None  # a role, where it is not the task's namesake

    def default(self, source: str) -> str:
        return f"{sequences.title(source)}_{self.tag}"


@dataclass(frozen=True)
class Place:
    name: str
    folder: str | None = None  # the top of a sequence of files; None for one file, or a video
    is_video: bool = False


def direct(plan: Plan, role: str, output: Output) -> Place:
    """Gives each of the plan's tasks a path for this output."""
    source, namesakes = plan.listings["source"], [task.named_after(output.named_after) for task in plan.tasks]

    def suffix(kept: str) -> str:
        return output.suffix or (kept if kept.lower() in output.suffixes else ".png")

    name = output.name
    if name is None or (plan.single and _is_folder(name)):
        own = Path(source.name).suffix
        ending = suffix(own) if plan.single else ""
        if source.clip and output.may_be_video:
            ending = own if own.lower() in video.CONTAINERS else ".mp4"
        name = str(Path(name or "", output.default(source.name) + ending))
    ending = "" if _is_folder(name) else Path(name).suffix.lower()

    if ending in video.SUFFIXES and output.may_be_video:
        place, paths = Place(name, is_video=True), [name] * len(namesakes)
        _check_video(plan, name)
    elif ending and sequences.PATTERN.search(Path(name).name) and not os.path.lexists(name):
        _check_suffix(name, output)
        place, paths = Place(name, str(Path(name).parent)), list(_numbered(plan, namesakes, name))
    elif plan.single or ending in (*output.suffixes, *video.SUFFIXES):
        _check_suffix(name, output)
        if len(namesakes) > 1:
            raise FileError(name, f"is one file, but there are {len(namesakes)} outputs. Name a folder or a pattern")
        place, paths = Place(name), [name]
    else:
        folders = {folder: f"{Path(name, folder)}{os.sep}" for folder in plan.namesakes.folders}
        place, paths = Place(name, name), [folders[item.folder] + item.stem + suffix(item.suffix) for item in namesakes]
    for task, path in zip(plan.tasks, paths, strict=True):
        task.outputs[role] = path
    return place


def _is_folder(name: str) -> bool:
    return name.endswith(os.sep) or Path(os.path.realpath(name)).is_dir()


def _check_suffix(name: str, output: Output) -> None:
    if (suffix := Path(name).suffix.lower()) not in output.suffixes:
        raise FileError(name, f"cannot be written as '{suffix}'. End the name in one of {' '.join(output.suffixes)}")


def _check_video(plan: Plan, name: str) -> None:
    if Path(name).suffix.lower() not in video.CONTAINERS:
        raise FileError(name, f"cannot be written. End a video's name in one of {' '.join(video.CONTAINERS)}")
    if plan.namesakes.form == "folder" and len(plan.namesakes.folders) > 1:
        raise FileError(name, f"is one video, but there are {len(plan.namesakes.folders)} sequences. Name a folder")
    if missing := Numbering(plan.namesakes.items).first_missing():
        plan.notes.append(f"{missing} is missing, so the video jumps there")


def _numbered(plan: Plan, namesakes: Sequence[sequences.Item], pattern: str) -> Iterator[str]:
    """A frame keeps its own number. Those that have none count from 1."""
    folder, name = os.path.split(pattern)
    before, width, after = sequences.PATTERN.split(name, maxsplit=1)
    numbers: dict[tuple[str, int | None], int] = {}
    for items in plan.namesakes.folders.values():
        own = Numbering(items).numbers or range(1, len(items) + 1)
        numbers |= {(item.path, item.frame): number for item, number in zip(items, own, strict=True)}
    for item in namesakes:
        yield str(Path(folder, item.folder, f"{before}{numbers[item.path, item.frame]:{width or ''}}{after}"))


class Disk:
    """What stands in the outputs' folders. One listing of each is far quicker than a look at every file.

    A name is judged by where it will lead once its folders are made: `new/../frames` leads nowhere until then.
    """

    def __init__(self) -> None:
        self._folders: dict[str, tuple[str, set[str]]] = {}

    def _locate(self, path: str) -> tuple[str, set[str], str]:
        folder, name = _split(path)
        if folder not in self._folders:
            real = os.path.realpath(folder)
            try:
                names = set(os.listdir(real))  # noqa: PTH208
            except FileNotFoundError:
                names = set()
            self._folders[folder] = real, names
        return *self._folders[folder], name

    def real(self, path: str) -> str:
        folder, _, name = self._locate(path)
        return f"{folder}{os.sep}{name}"

    def has(self, path: str) -> bool:
        _, names, name = self._locate(path)
        # The second test is for file systems that ignore case.
        return name in names or (bool(names) and os.path.lexists(self.real(path)))

    def check_distinct(self, plan: Plan, videos: Collection[str], others: Collection[str]) -> None:
        """No two outputs have one name, and none is an input. `videos` are roles; `others` belong to no task."""
        claims = [(path, "--timings") for path in others]
        for index, task in enumerate(plan.tasks):
            claims += [
                (path, task.namesake.path) for role, path in task.outputs.items() if role not in videos or not index
            ]
        owners: dict[tuple[str, str], str] = {}
        for path, owner in claims:
            real, _, name = self._locate(path)
            if (real, name) in owners:
                both = " and ".join(dict.fromkeys([owners[real, name], owner]))
                raise FileError(path, f"is named for two outputs, of {both}. Give each its own name")
            owners[real, name] = owner
        standing = {_identity(self.real(path)): path for path, _ in claims if self.has(path)}
        standing.pop(None, None)
        # All that was listed counts, even the end frame that no flow samples.
        inputs = (item.path for listing in plan.listings.values() for item in listing.items)
        for path in dict.fromkeys(inputs) if standing else ():
            if clash := standing.get(_identity(path)):
                raise FileError(clash, "is also an input, and an input is never overwritten. Choose another name")

    def prepare(self, paths: Collection[str], replaceable: Callable[[str], bool]) -> None:
        """Makes the folders, once every path is known to be free."""
        for path in filter(self.has, paths):
            if Path(self.real(path)).is_dir():
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
            if not replaceable(path):
                raise FileError(path, "already exists. Add -y to overwrite it")
        for folder, path in {_split(path)[0]: path for path in paths}.items():
            Path(folder).mkdir(parents=True, exist_ok=True)
            if not os.access(folder or ".", os.W_OK | os.X_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)

    def clear_partials(self, paths: Collection[str]) -> None:
        """Removes what a killed run left of these outputs. Other outputs' may be another shard's work in hand."""
        for real, names, _ in map(self._locate, {_split(path)[0] for path in paths}):
            if partials := partials_among(names):
                ours = {partial_prefix(name) for folder, _, name in map(self._locate, paths) if folder == real}
                for name in (name for name, prefix in partials.items() if prefix in ours):
                    Path(real, name).unlink(missing_ok=True)


def _split(path: str) -> tuple[str, str]:
    """`os.path.split` would take a quarter of the time that a large job needs to start."""
    folder, slash, name = path.rpartition(os.sep)
    return folder + slash, name


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_dev, status.st_ino
