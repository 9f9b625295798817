"""Which flow goes with which frame. A wrong pairing gives plausible pictures, so any doubt is an error."""

import glob
import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, NamedTuple

from warpcli.clips.numbering import Numbering
from warpcli.errors import FileError
from warpcli.io.files import listed
from warpcli.io.listings import Slot

Pairing = Literal["same", "next", "previous"]
_NEIGHBOUR = {"same": 0, "next": 1, "previous": -1}
_USUAL_KINDS = {"flow": "forward|fw", "frame": "rgb|im|frame"}


class Pair(NamedTuple):
    flow: int  # like the others, an index
    own_frame: int  # the one on whose grid the flow lies, after which the output is named
    sampled_frame: int


def pair(frames: Sequence[Slot], flows: Sequence[Slot], asked: Pairing | None) -> tuple[list[Pair], list[str]]:
    """Gives the pairs, and any warnings."""
    ours, theirs, spare = Numbering(frames), Numbering(flows), len(frames) - len(flows)
    if spare not in (0, 1):
        _check_is_one_kind(flows, "flow", (len(frames), len(frames) - 1))
        _check_is_one_kind(frames, "frame", (len(flows), len(flows) + 1))
    if asked != "same" or spare:
        _check_gaps(ours, theirs)
    frame_keys, flow_keys = _keys(ours, theirs)
    if spare not in (0, 1) or (not ours.numbers and _has_hole(frame_keys, flow_keys)):
        raise _count_error(ours, theirs)

    from_the_second = spare == 1 and (flow_keys == frame_keys[1:] or _follows_a_video(ours, theirs))
    pairing = asked or ("same" if not spare else "previous" if from_the_second else "next")
    if pairing != "same" and (missing := ours.first_missing()):
        raise FileError(missing, f"is missing, and --pair {pairing} never warps across a gap. Restore it")
    first = spare if pairing == "previous" or (pairing == "same" and from_the_second) else 0

    pairs, notes = [], []
    for own, flow in enumerate(flows, first):
        if 0 <= (sampled := own + _NEIGHBOUR[pairing]) < len(frames):
            pairs.append(Pair(own - first, own, sampled))
        else:
            notes.append(f"{flow} is not used: it has no {pairing} frame")
    if not asked and ours.numbers and theirs.numbers and theirs.numbers != ours.numbers[first:][: len(flows)]:
        notes.append(f"{frames[first]} goes with {flows[0]}, but the numbers differ: an end frame may be missing")
    return pairs, notes


def doubt_numbers(frames: Sequence[Slot], flows: Sequence[Slot], leading_to: Pairing) -> str | None:
    """For flows whose direction is known. A backward one may be named after either of its frames."""
    ours, theirs, either = Numbering(frames).numbers, Numbering(flows).numbers, 2 if leading_to == "previous" else 1
    is_namesake = any(slot.stem in flows[0].stem for slot in frames[:either] if not slot.stem.isdigit())
    if ours and theirs and theirs[0] not in ours[:either] and not is_namesake:
        return f"the frames start at {frames[0]} and the flows at {flows[0]}. They go by order, but the numbers differ"
    return None


def _check_is_one_kind(slots: Sequence[Slot], noun: str, fitting: Sequence[int]) -> None:
    """A dataset may keep several sequences in one folder, as Kubric does. `fitting` has the counts that would pair."""
    if slots[0].frame is not None:
        return
    kinds = [re.sub("[0-9]+", "*", glob.escape(slot.stem)) + slot.suffix for slot in slots]
    if choices := [kind for kind, count in Counter(kinds).items() if count in fitting and "*" in kind]:
        choice = max(choices, key=lambda kind: bool(re.search(_USUAL_KINDS[noun], kind.lower())))
        model = slots[kinds.index(choice)]
        if any(fnmatchcase(kind, choice) for kind in set(kinds) - {choice}):  # as *.flo would take 0001_back.flo
            choice = re.sub("[0-9]", "[0-9]", glob.escape(model.stem)) + model.suffix
        folder, held = Path(model.path).parent, f"{len(set(kinds))} kinds of {noun} ({listed(dict.fromkeys(kinds))})"
        raise FileError(folder, f"holds {held}. Take one with a glob, such as '{folder / choice}'")


def _follows_a_video(frames: Numbering, flows: Numbering) -> bool:
    """Whether a video's frames are counted from 0 or from 1, a flow numbered 2 is not the first frame's."""
    return frames.slots[0].frame is not None and flows.numbers[:1] == [2] and flows.step in (1, None)


def _keys(frames: Numbering, flows: Numbering) -> tuple[Sequence[object], Sequence[object]]:
    if frames.numbers and flows.numbers:
        return frames.numbers, flows.numbers
    # A video's frames and a stack's flows have no names, and match none.
    names = [slot.stem if slot.frame is None else None for slot in frames.slots]
    return names, [slot.stem if slot.frame is None else slot.frame for slot in flows.slots]


def _has_hole(frames: Sequence[object], flows: Sequence[object]) -> bool:
    """The two sides share names, but not all the way along."""
    return not set(frames).isdisjoint(flows) and flows not in (frames, frames[:-1], frames[1:])


def _check_gaps(frames: Numbering, flows: Numbering) -> None:
    if flows.numbers:  # else nothing says that the frames' numbers count frames
        _check_gaps_are_shared(frames, flows)
        _check_gaps_are_shared(flows, frames)


def _check_gaps_are_shared(side: Numbering, other: Numbering) -> None:
    if not side.numbers:
        return
    step = side.step or 1
    if len(side.numbers) < 3:  # two files alone cannot show their own step
        step = min(step, other.step or step)
    offset = side.numbers[0] - other.numbers[0] if other.numbers else 0
    shared = {(a + shift, b + shift) for a, b in other.gaps(step) for shift in (0, offset)}
    for a, b in side.gaps(step):
        if (a, b) not in shared:
            number = next((n for n in other.numbers if a < n < b and not offset), a + step)
            raise FileError(side.path_of(number), "is missing from its sequence. Restore it, or split the job")


def _count_error(frames: Numbering, flows: Numbering) -> FileError:
    counts = (
        f"{len(frames.slots)} frames and {len(flows.slots)} flows fit no pairing: "
        "N frames take N flows, N-1 flows or one flow file"
    )
    short, full = (frames, flows) if len(flows.slots) > len(frames.slots) else (flows, frames)
    if short.numbers and full.numbers:
        absent = sorted(set(full.numbers) - set(short.numbers))
        return FileError(short.path_of(absent[0]), f"is missing. {counts}")
    stems, model = {slot.stem for slot in short.slots}, short.slots[0]
    if model.frame is None and not stems.isdisjoint(slot.stem for slot in full.slots):
        stem = next((slot.stem for slot in full.slots if slot.stem not in stems), None)
        if stem is not None:
            return FileError(Path(model.path).with_name(stem + model.suffix), f"is missing. {counts}")
    if short.numbers:
        return FileError(short.path_of(short.numbers[-1] + (short.step or 1)), f"is missing. {counts}")
    return FileError(model.path if model.frame is not None else Path(model.path).parent, counts)
