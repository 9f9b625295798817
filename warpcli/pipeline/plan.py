"""Decides which inputs make each output frame, before any of them is read."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Literal

from warpcli.errors import FileError
from warpcli.io.sequences import Item, Listing
from warpcli.io.video import Clip
from warpcli.pipeline import pairing
from warpcli.pipeline.frame import Task
from warpcli.pipeline.numbering import Numbering

Offset = Literal["refuse", "warn", "accept"]


@dataclass
class Plan:
    namesakes: Listing  # what the outputs are named after
    tasks: list[Task] = field(default_factory=list)
    listings: dict[str, Listing] = field(default_factory=dict)  # by role
    notes: list[str] = field(default_factory=list)

    @property
    def single(self) -> bool:
        return self.namesakes.form == "file"

    @property
    def clips(self) -> dict[str, Clip]:
        return {role: listing.clip for role, listing in self.listings.items() if listing.clip}

    @classmethod
    def each(cls, source: Listing) -> "Plan":
        """An output for each file."""
        if source.form == "pattern":
            _refuse_gaps(source)
        return cls(source, [Task({"source": item}, {}, item) for item in source.items], {"source": source})

    @classmethod
    def paired(cls, frames: Listing, flows: Listing, asked: pairing.Pairing | None, forward: bool = False) -> "Plan":
        """An output for each flow, from the frame that it samples or, `forward`, from its own frame."""
        if flows.form == "file":
            return cls.each(frames).attach("flow", flows)
        if frames.form == "file":
            (frame,) = frames.items
            plan = cls.each(flows)
            plan.tasks = [
                Task({"source": frame, "flow": flow}, {}, flow._replace(suffix=frame.suffix)) for flow in flows.items
            ]
        else:
            plan = cls(frames)
            for sequence, its_flows in _side_by_side(frames, flows):
                pairs, notes = pairing.pair(sequence, its_flows, asked)
                for flow, own, sampled in pairs:
                    source, namesake = (own, sampled) if forward else (sampled, own)
                    plan.tasks.append(Task({"source": sequence[source], "flow": flow}, {}, sequence[namesake]))
                plan.notes += notes
            if not plan.tasks:
                raise FileError(frames.name, f"has no frame that is {asked} to a flow's own")
        plan.listings = {"source": frames, "flow": flows}
        return plan

    @classmethod
    def consecutive(cls, frames: Listing) -> "Plan":
        """An output for each frame and the one after it, which is the "second"."""
        _refuse_gaps(frames)
        pairs = [pair for sequence in frames.folders.values() for pair in pairwise(sequence)]
        if not pairs:
            raise FileError(frames.name, "is a single frame. Name a second one, or a folder or a video")
        tasks = [Task({"source": first, "second": second}, {}, first) for first, second in pairs]
        uncounted = [
            items for items in frames.folders.values() if items[1:] and not (frames.clip or Numbering(items).numbers)
        ]
        notes = [
            f"the names beside {items[0]} do not count up, but are taken as one sequence" for items in uncounted[:1]
        ]
        return cls(frames, tasks, {"source": frames, "second": frames}, notes)

    def attach(self, role: str, listing: Listing, named_after: str | None = None, offset: Offset = "refuse") -> "Plan":
        """Gives each task one more input: the one file, else the file of its output's name, else the next in order.

        `offset` says what to do where only some names match, as they would if the numbers started elsewhere.
        """
        self.listings[role] = listing
        wanted = [task.named_after(named_after) for task in self.tasks]
        items = listing.items * len(wanted) if listing.form == "file" else self._match(wanted, listing, offset)
        for task, item in zip(self.tasks, items, strict=True):
            task.inputs[role] = item
        return self

    def _match(self, wanted: list[Item], listing: Listing, offset: Offset) -> list[Item]:
        # A video's frames have only the names that they are given here.
        nameless = listing.clip or self.namesakes.clip
        by_name = {} if nameless else {(item.folder, item.stem): item for item in listing.items}
        absent = [item for item in wanted if (item.folder, item.stem) not in by_name]
        if not absent:
            return [by_name[item.folder, item.stem] for item in wanted]
        in_order = _by_order(wanted, self.namesakes.items, listing.items)
        if len(absent) == len(wanted):
            if not in_order:
                counts = f"has {len(listing.items)} {listing.kind.noun}s for {len(wanted)} outputs, under other names"
                raise FileError(listing.name, f"{counts}. Give one for each, folder by folder, or a single file")
            return in_order
        if offset == "refuse" or not in_order or any(Numbering(items).gaps() for items in listing.folders.values()):
            model = listing.folders.get(absent[0].folder, listing.items)[0]
            raise FileError(
                Path(model.path).with_name(absent[0].stem + model.suffix), f"is missing: {absent[0]} has no partner"
            )
        if offset == "warn":
            self.notes.append(f"{wanted[0]} goes with {in_order[0]}, by order, since only some of their names match")
        return in_order


def _by_order(wanted: list[Item], every_frame: list[Item], items: list[Item]) -> list[Item] | None:
    """There may be a file for each output, or one for each frame, though an end frame gives no output."""

    def folder_sizes(side: list[Item]) -> list[int]:
        return list(Counter(item.folder for item in side).values())

    for side in (wanted, every_frame):
        sizes = folder_sizes(side), folder_sizes(items)
        if len(side) == len(items) and (sizes[0] == sizes[1] or 1 in map(len, sizes)):
            beside = {(own.path, own.frame): item for own, item in zip(side, items, strict=True)}
            return [beside[item.path, item.frame] for item in wanted]
    return None


def _refuse_gaps(listing: Listing) -> None:
    for items in listing.folders.values():
        if missing := Numbering(items).first_missing():
            raise FileError(missing, "is missing from its sequence. Restore it, or split the job")


def _side_by_side(frames: Listing, flows: Listing) -> Iterator[tuple[list[Item], list[Item]]]:
    if frames.folders.keys() != flows.folders.keys() and "glob" in (frames.form, flows.form):
        yield frames.items, flows.items
        return
    for having, lacking in ((frames, flows), (flows, frames)):
        for folder in having.folders:
            if folder not in lacking.folders:
                problem = (
                    f"has no {lacking.kind.noun}s to go with the {having.kind.noun}s in {Path(having.name, folder)}"
                )
                raise FileError(Path(lacking.name, folder), problem)
    for folder, sequence in frames.folders.items():
        yield sequence, flows.folders[folder]
