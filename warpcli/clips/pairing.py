"""Decides which inputs make each output, before any of them is read. It touches no pixels."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

from warpcli.clips import Clip, Need, flow_pairing
from warpcli.clips.device import Device
from warpcli.clips.numbering import FrameNumbers, Numbering
from warpcli.errors import FileError
from warpcli.io.listings import Listing, Slot

Offset = Literal["refuse", "warn", "accept"]


@dataclass(eq=False)
class Pick(Clip):
    """Another clip's frames, in another order and under other names."""

    source: Clip
    indices: Sequence[int] | None  # None takes the first frame every time
    slots: Sequence[Slot]
    named_after: Listing
    notes: list[str] = field(default_factory=list)  # what the user should know of the choice

    @property
    def timeline(self) -> Listing:
        return self.named_after

    def __len__(self) -> int:
        return len(self.slots)

    def slot(self, n: int) -> Slot:
        return self.slots[n]

    def needs(self, n: int) -> Sequence[Need]:
        return [(self.source, 0 if self.indices is None else self.indices[n])]

    def make(self, n: int, device: Device, frame: Any) -> Any:
        return frame


def whole(clip: Clip) -> Clip:
    """Checks a clip that is to give an output for each of its files."""
    if clip.timeline.form == "pattern":
        refuse_gaps(clip.timeline)
    return clip


def pair(
    frames: Clip, flows: Clip, asked: flow_pairing.Pairing | None = None, forward: bool = False, may_join: bool = True
) -> tuple[Clip, Pick]:
    """An output for each flow, from the frame that it samples or, `forward`, from its own frame.

    With `may_join`, the folders of a glob may be parts of one sequence.
    """
    ours, theirs = frames.timeline, flows.timeline
    if theirs.form == "file":
        return whole(frames), match(flows, frames)
    if ours.form == "file":
        slots = [slot._replace(suffix=frames.slot(0).suffix) for slot in whole(flows).timeline.slots]
        return Pick(frames, None, slots, theirs), Pick(flows, range(len(flows)), slots, theirs)
    sources, chosen, slots, notes = [], [], [], []
    for (first_frame, sequence), (first_flow, its_flows) in _side_by_side(ours, theirs, may_join):
        pairs, its_notes = flow_pairing.pair(sequence, its_flows, asked)
        for flow, own, sampled in pairs:
            source, named = (own, sampled) if forward else (sampled, own)
            sources.append(first_frame + source)
            chosen.append(first_flow + flow)
            slots.append(sequence[named])
        notes += its_notes
    if not slots:
        raise FileError(ours.name, f"has no frame that is {asked} to a flow's own")
    return Pick(frames, sources, slots, ours, notes), Pick(flows, chosen, slots, ours)


def consecutive(frames: Clip, instead: str = "a folder or a video of several") -> tuple[Clip, Clip]:
    """Each frame but the last of its sequence, and the one after it. Both keep their own names."""
    listing, slots = frames.timeline, frames.timeline.slots
    refuse_gaps(listing)
    if len(slots) == len(listing.folders):
        raise FileError(listing.name, f"is a single frame. Name {instead}")
    if listing.video:
        every = range(len(slots))
        return Pick(frames, every[:-1], slots[:-1], listing), Pick(frames, every[1:], slots[1:], listing)
    firsts = [n for n in range(len(slots) - 1) if slots[n].folder == slots[n + 1].folder]
    seconds = [n + 1 for n in firsts]
    return (
        Pick(frames, firsts, [slots[n] for n in firsts], listing, doubt_order(listing)),
        Pick(frames, seconds, [slots[n] for n in seconds], listing),
    )


def doubt_order(listing: Listing) -> list[str]:
    """A warning if a folder may hold several sequences."""
    folders = () if listing.is_packed else listing.folders.values()
    uncounted = [own[0] for own in folders if len(own) > 1 and not Numbering(own).numbers]
    return [f"the names beside {slot} do not count up, but are taken as one sequence" for slot in uncounted[:1]]


def between(frames: Clip, firsts: Clip, flows: Clip, leading_to: flow_pairing.Pairing) -> Clip:
    """A flow for each pair of frames: from its first to the `next`, or from its second to the `previous`."""
    if flows.timeline.form == "file":
        return match_each(flows, firsts)
    may_join = len(frames.timeline.folders) == 1
    paired = pair(frames, flows, leading_to, may_join=may_join)[1]
    sides = _side_by_side(frames.timeline, flows.timeline, may_join)
    doubts = (flow_pairing.doubt_numbers(ours.slots, theirs.slots, leading_to) for ours, theirs in sides)
    paired.notes += islice(filter(None, doubts), 1)
    return paired


def match_each(clip: Clip, outputs: Clip, offset: Offset = "refuse") -> Pick:
    """As `match`, where each output would as a rule have a file of its own."""
    matched = match(clip, outputs, offset)
    if matched.indices is None and len(outputs) > 1:
        matched.notes.append(f"{clip.timeline.name} is one file, so it serves for every frame")
    return matched


def match(clip: Clip, outputs: Clip, offset: Offset = "refuse", by_origin: bool = False) -> Pick:
    """A frame of `clip` for each output: the one file, else the file of the output's name, else the next in order.

    `offset` says what to do where only some names match, as they would if the numbers started elsewhere.
    With `by_origin`, the name is not the output's own but that of the file that it is made from.
    """
    listing, timeline = clip.timeline, outputs.timeline
    slots = outputs.slots if isinstance(outputs, Pick) else timeline.slots
    if listing.form == "file":
        return Pick(clip, None, slots, timeline)
    wanted = [outputs.origin(n) for n in range(len(outputs))] if by_origin else slots
    # A video's frames and a stack's flows have only the names that they are given here.
    places = {} if listing.is_packed or timeline.is_packed else {_name(slot): n for n, slot in enumerate(listing.slots)}
    absent = [slot for slot in wanted if _name(slot) not in places]
    if not absent:
        return Pick(clip, [places[_name(slot)] for slot in wanted], slots, timeline)
    in_order, notes = _by_order(wanted, timeline.slots, listing.slots), []
    if len(absent) == len(wanted):
        if not in_order:
            counts = f"has {len(listing.slots)} {listing.kind.noun}s for {len(wanted)} outputs, under other names"
            raise FileError(listing.name, f"{counts}. Give one for each, folder by folder, or a single file")
    elif offset == "refuse" or not in_order or any(Numbering(own).gaps() for own in listing.folders.values()):
        raise _no_partner(absent[0], listing)
    elif offset == "warn":
        notes = [f"{wanted[0]} goes with {listing.slots[in_order[0]]}, by order, since only some of their names match"]
    if len(listing.folders) > 1 and len(timeline.folders) > 1:
        _refuse_crossing(wanted, in_order, listing)
    return Pick(clip, in_order, slots, timeline, notes)


def _refuse_crossing(wanted: Sequence[Slot], in_order: Sequence[int], listing: Listing) -> None:
    """A scene whose name is on both sides goes with no other."""
    ours, theirs = _scenes({slot.folder for slot in wanted}), _scenes(listing.folders)
    shared = set(ours.values()) & set(theirs.values())
    for slot, n in zip(wanted, in_order, strict=True):
        if len(scenes := {ours[slot.folder], theirs[listing.slots[n].folder]}) > 1 and scenes & shared:
            raise _no_partner(next((own for own in wanted if ours[own.folder] not in shared), slot), listing)


def _no_partner(slot: Slot, listing: Listing) -> FileError:
    if slot.folder not in listing.folders and len(listing.folders) > 1:
        return FileError(listing.name, f"has no sequence to go with {Path(slot.path).parent}")
    model = listing.folders.get(slot.folder, listing.slots)[0]
    return FileError(Path(model.path).with_name(slot.stem + model.suffix), f"is missing: {slot} has no partner")


def indices_between(clip: Clip, first: int, last: int | None, lack: str = "gives no output") -> Sequence[int]:
    """The indices of the frames whose numbers run from `first` to `last`, or to the end."""
    numbers, every = FrameNumbers(clip.timeline), range(len(clip))

    def number(n: int) -> int:
        return numbers[clip.slot(n)]

    indices: Sequence[int]
    if clip.timeline.is_packed:  # its numbers ascend, and may be too many to look at
        indices = every[
            bisect_left(every, first, key=number) : None if last is None else bisect_right(every, last, key=number)
        ]
    else:
        indices = [n for n in every if first <= number(n) and (last is None or number(n) <= last)]
    if not indices:
        own = [number(every[0]), number(every[-1])] if clip.timeline.is_packed else sorted(map(number, every))
        asked = str(first) if first == last else f"from {first}" + ("" if last is None else f" to {last}")
        known = f"start at {own[0]}" if clip.timeline.is_pipe else f"run from {own[0]} to {own[-1]}"
        raise FileError(clip.timeline.name, f"{lack} numbered {asked}. Its numbers {known}")
    return indices


def by_name(inputs: Listing, targets: Listing) -> list[tuple[Slot, Slot]]:
    """For training, where order counts for nothing: every file must have one partner of its name."""
    if inputs.form == targets.form == "file":
        return [(inputs.slots[0], targets.slots[0])]
    sides: list[dict[tuple[str, str], Slot]] = [{}, {}]
    for named, listing in zip(sides, (inputs, targets), strict=True):
        for slot in listing.slots:
            if (twin := named.setdefault(_name(slot), slot)) is not slot:
                raise FileError(slot.path, f"has the same name as {twin}, and pairs are made by name. Remove one")
    for own, other, where in ((sides[0], sides[1], targets), (sides[1], sides[0], inputs)):
        if alone := [slot for name, slot in own.items() if name not in other]:
            more = f", nor have {len(alone) - 1} more" if alone[1:] else ""
            raise FileError(alone[0].path, f"has no partner of that name in {where.name}{more}")
    return [(slot, sides[1][name]) for name, slot in sides[0].items()]


def _name(slot: Slot) -> tuple[str, str]:
    return slot.folder, slot.stem


def _by_order(wanted: Sequence[Slot], every_frame: Sequence[Slot], offered: Sequence[Slot]) -> list[int] | None:
    """There may be a file for each output, or one for each frame, though an end frame gives no output."""

    def folder_sizes(side: Sequence[Slot]) -> list[int]:
        return list(Counter(slot.folder for slot in side).values())

    for side in (wanted, every_frame):
        sizes = folder_sizes(side), folder_sizes(offered)
        if len(side) == len(offered) and (sizes[0] == sizes[1] or 1 in map(len, sizes)):
            places = {(slot.path, slot.frame): n for n, slot in enumerate(side)}
            return [places[slot.path, slot.frame] for slot in wanted]
    return None


def refuse_gaps(listing: Listing) -> None:
    for slots in listing.folders.values():
        if missing := Numbering(slots).first_missing():
            raise FileError(missing, "is missing from its sequence. Restore it, or split the job")


class _Stretch(NamedTuple):
    start: int  # in its listing
    slots: Sequence[Slot]


def _side_by_side(frames: Listing, flows: Listing, may_join: bool) -> list[tuple[_Stretch, _Stretch]]:
    """Each sequence of frames, with its flows."""
    is_apart = frames.folders.keys() != flows.folders.keys() and "glob" in (frames.form, flows.form)
    ours, theirs = _stretches(frames, by_scene=is_apart), _stretches(flows, by_scene=is_apart)
    if is_apart and may_join and (ours.keys() != theirs.keys() or _may_be_parts(frames, flows)):
        return [(_Stretch(0, frames.slots), _Stretch(0, flows.slots))]
    for having, own, lacking, other in ((frames, ours, flows, theirs), (flows, theirs, frames, ours)):
        for name in (name for name in own if name not in other):
            place = Path(own[name].slots[0].path).parent if having.form == "glob" else Path(having.name, name)
            problem = f"has no {lacking.kind.noun}s to go with the {having.kind.noun}s in {place}"
            raise FileError(lacking.name if lacking.form == "glob" else Path(lacking.name, name), problem)
    return [(stretch, theirs[name]) for name, stretch in ours.items()]


def _may_be_parts(frames: Listing, flows: Listing) -> bool:
    """Whether the folders may hold one sequence between them. Scenes would each start their numbers again."""
    names = {slot.stem for slot in frames.slots}
    starts_again = len(frames.folders) < len(frames.slots) and len(names) < len(frames.slots)
    return len(frames.slots) - len(flows.slots) in (0, 1) and not starts_again


def _stretches(listing: Listing, by_scene: bool) -> dict[str, _Stretch]:
    names = _scenes(listing.folders).values() if by_scene else map(str, map(Path, listing.folders))
    starts = accumulate(map(len, listing.folders.values()), initial=0)
    return dict(zip(names, map(_Stretch, starts, listing.folders.values()), strict=True))


def _scenes(folders: Collection[str]) -> dict[str, str]:
    """What tells each folder from the others: `a` and `b` for `a/flow` and `b/flow`."""
    paths = [Path(folder) for folder in folders]
    while len({path.name for path in paths}) == 1 and all(path.parent.name for path in paths):
        paths = [path.parent for path in paths]
    return dict(zip(folders, map(str, paths), strict=True))
