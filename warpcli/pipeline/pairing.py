"""Which flow goes with which frame. A wrong pairing gives plausible pictures, so any doubt is an error."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from warpcli.errors import FileError
from warpcli.io.sequences import Item
from warpcli.pipeline.numbering import Numbering

Pairing = Literal["same", "next", "previous"]
_NEIGHBOUR = {"same": 0, "next": 1, "previous": -1}


class Pair(NamedTuple):
    flow: Item
    own_frame: int  # the one on whose grid the flow lies, after which the output is named
    sampled_frame: int


def pair(frames: Sequence[Item], flows: Sequence[Item], asked: Pairing | None) -> tuple[list[Pair], list[str]]:
    """Gives the pairs, and any warnings."""
    ours, theirs = Numbering(frames), Numbering(flows)
    spare, notes = len(frames) - len(flows), []
    if asked != "same" or spare:
        _check_gaps(ours, theirs)
    frame_keys, flow_keys = _keys(ours, theirs)
    if spare not in (0, 1) or (not ours.numbers and _has_hole(frame_keys, flow_keys)):
        raise _count_error(ours, theirs)

    at_the_end = spare == 1 and flow_keys == frame_keys[1:]
    pairing = asked or ("same" if not spare else "previous" if at_the_end else "next")
    if pairing != "same" and (missing := ours.first_missing()):
        raise FileError(
            missing, f"is missing, and --pair {pairing} never warps across a gap. Restore it, or split the job"
        )
    first = spare if pairing == "previous" or (pairing == "same" and at_the_end) else 0
    pairs = [Pair(flow, first + i, first + i + _NEIGHBOUR[pairing]) for i, flow in enumerate(flows)]
    if not asked and ours.numbers and theirs.numbers:
        odd = (
            f"{frames[p.own_frame]} goes with {p.flow}"
            for i, p in enumerate(pairs)
            if frame_keys[p.own_frame] != flow_keys[i]
        )
        notes += [f"{text}, though their numbers differ: an end frame may be missing" for text in islice(odd, 1)]
    notes += [
        f"{p.flow} is not used: it has no {pairing} frame" for p in pairs if not 0 <= p.sampled_frame < len(frames)
    ]
    return [p for p in pairs if 0 <= p.sampled_frame < len(frames)], notes


def _keys(frames: Numbering, flows: Numbering) -> tuple[Sequence[object], Sequence[object]]:
    if frames.numbers and flows.numbers:
        return frames.numbers, flows.numbers
    names = [item.stem if item.frame is None else None for item in frames.items]
    return names, [item.stem for item in flows.items]


def _has_hole(frames: Sequence[object], flows: Sequence[object]) -> bool:
    """The two sides share names, but not all the way along."""
    return not set(frames).isdisjoint(flows) and flows not in (frames, frames[:-1], frames[1:])


def _check_gaps(frames: Numbering, flows: Numbering) -> None:
    for side, other in ((frames, flows), (flows, frames)):
        # Two files alone cannot show their own step.
        steps = [step for step in (side.step, other.step if len(side.numbers) < 3 else None) if step]
        step = min(steps, default=1)
        if side is frames and not other.numbers:
            continue  # nothing says that these names count frames
        offsets = {0, side.numbers[0] - other.numbers[0]} if side.numbers and other.numbers else {0}
        shared = {(a + offset, b + offset) for a, b in other.gaps(step) for offset in offsets}
        for a, b in side.gaps(step):
            if (a, b) not in shared:
                number = next((n for n in other.numbers if a < n < b and side.numbers[0] == other.numbers[0]), a + step)
                raise FileError(side.path_of(number), "is missing from its sequence. Restore it, or split the job")


def _count_error(frames: Numbering, flows: Numbering) -> FileError:
    counts = (
        f"{len(frames.items)} frames and {len(flows.items)} flows fit no pairing: "
        "N frames take N flows, N-1 flows or one flow file"
    )
    short, full = (frames, flows) if len(flows.items) > len(frames.items) else (flows, frames)
    if short.numbers and full.numbers:
        absent = sorted(set(full.numbers) - set(short.numbers))
        return FileError(short.path_of(absent[0]), f"is missing. {counts}")
    stems, model = {item.stem for item in short.items}, short.items[0]
    if model.frame is None and not stems.isdisjoint(item.stem for item in full.items):
        stem = next((item.stem for item in full.items if item.stem not in stems), None)
        if stem is not None:
            return FileError(Path(model.path).with_name(stem + model.suffix), f"is missing. {counts}")
    if short.numbers:
        return FileError(short.path_of(short.numbers[-1] + (short.step or 1)), f"is missing. {counts}")
    return FileError(model.path if model.frame is not None else Path(model.path).parent, counts)
