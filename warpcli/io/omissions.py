"""Names what a job's folders hold that it does not take, so that no picture, video or flow is skipped in silence."""

import contextlib
import functools
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice

from warpcli.io.kinds import VIDEOS, Kind
from warpcli.io.listings import Listing, Slot
from warpcli.io.paths import split
from warpcli.io.walking import walk

_MOST_NAMES = 8
# A job must not wait for what it does not take. These bound the files that are opened, and those that are listed.
_MOST_OPENED, _MOST_IN_A_SUBFOLDER, _MOST_BELOW = 32, 1000, 5000


def warning(listings: Collection[Listing], outputs: Iterable[str] = (), skipped: Collection[str] = ()) -> str | None:
    """`outputs` has the names that the job writes, and `skipped` the real paths of its earlier outputs' folders."""
    if not any(listing.others or listing.subfolders for listing in listings):
        return None
    real = functools.cache(os.path.realpath)

    def place(path: str) -> tuple[str, str]:
        folder, name = split(path)
        return real(folder), name

    skipped = {*skipped, *(real(listing.name) for listing in listings if listing.form == "folder")}
    beside, below, is_cut = list[tuple[Slot, Kind]](), list[tuple[Slot, Kind]](), False
    for listing in listings:
        deeper, has_more = _below(listing, skipped)
        beside += [(slot, listing.kind) for slot in _missed(listing.others, listing.kind)]
        below += [(slot, listing.kind) for slot in _missed(deeper, listing.kind)]
        is_cut |= has_more
    missed = {place(slot.path): (slot, kind) for slot, kind in (*beside, *below)}
    for path in chain(outputs, (slot.path for listing in listings for slot in listing.files)) if missed else ():
        missed.pop(place(path), None)  # it has another role
    if not missed:
        return None
    deep = [slot for slot, _ in below if place(slot.path) in missed]
    return _sentence(list(missed.values()), deep, is_cut)


def _below(listing: Listing, skipped: Collection[str]) -> tuple[list[Slot], bool]:
    """The first files of the subfolders, and whether there may be more."""
    slots, has_more = list[Slot](), False
    for count, folder in enumerate(sorted(listing.subfolders)):
        if len(slots) + count >= _MOST_BELOW:
            return slots, True
        if os.path.realpath(folder) not in skipped:
            with contextlib.suppress(OSError):  # it need not be readable
                slots += (own := list(islice(walk(folder, True, skipped), _MOST_IN_A_SUBFOLDER)))
                has_more |= len(own) == _MOST_IN_A_SUBFOLDER
    return slots, has_more


def _missed(slots: Sequence[Slot], kind: Kind) -> Iterator[Slot]:
    """Where a suffix says too little, the first files are opened, and speak for the rest."""
    known, by_suffix = {*kind.suffixes, *kind.akin}, dict[str, list[Slot]]()
    for slot in slots:
        if (suffix := slot.suffix.lower()) in known:
            by_suffix.setdefault(suffix, []).append(slot)
    for suffix, alike in by_suffix.items():
        if admitted := [slot for slot in alike[:_MOST_OPENED] if kind.admits(slot.path, suffix)]:
            yield from admitted + alike[_MOST_OPENED:]


def _sentence(missed: Sequence[tuple[Slot, Kind]], deep: Sequence[Slot], is_cut: bool) -> str:
    groups: dict[str, list[str]] = {}
    for slot, kind in missed:
        noun = "video" if slot.suffix.lower() in VIDEOS else "picture" if kind.noun == "frame" else kind.noun
        groups.setdefault(noun, []).append(slot.path)
    counts = " and ".join(f"{len(paths):,} {noun}{'s' * (len(paths) > 1)}" for noun, paths in sorted(groups.items()))
    names = [path for _, paths in sorted(groups.items()) for path in sorted(paths)[:_MOST_NAMES]]
    more = f" and {len(missed) - len(names):,} more" if len(missed) > len(names) else ""
    advice = ". Add -r to take those in subfolders" * any(slot.suffix.lower() not in VIDEOS for slot in deep)
    advice += ". Give a video by itself" * ("video" in groups)
    return f"passed over {'at least ' * (is_cut and bool(deep))}{counts}: {', '.join(names)}{more}{advice}"
