"""Decides which inputs make each output frame, before any of them is read."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from warpcli.errors import FileError
from warpcli.io.sequences import Item, Listing
from warpcli.io.video import Clip
from warpcli.pipeline import pairing
from warpcli.pipeline.frame import Task
from warpcli.pipeline.numbering import Numbering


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
        return cls(frames, tasks, {"source": frames, "second": frames})

    def attach(self, role: str, listing: Listing, named_after: str | None = None) -> "Plan":
        """Gives each task one more input: the one file, else the file of its output's name, else the next in order."""
        self.listings[role] = listing
        items = listing.items * len(self.tasks) if listing.form == "file" else self._match(listing, named_after)
        for task, item in zip(self.tasks, items, strict=True):
            task.inputs[role] = item
        return self

    def _match(self, listing: Listing, named_after: str | None) -> list[Item]:
        wanted, items = [task.named_after(named_after) for task in self.tasks], listing.items
        # A video's frames have only the names that they are given here.
        by_name = {} if listing.clip or self.namesakes.clip else {(item.folder, item.stem): item for item in items}
        absent = [item for item in wanted if (item.folder, item.stem) not in by_name]
        if not absent:
            return [by_name[item.folder, item.stem] for item in wanted]
        if len(absent) == len(wanted) or _counts_through(listing):
            if len(items) == len(wanted):
                return items
            if len(items) == len(self.namesakes.items):  # a file for each frame, though one frame gives no output
                beside = dict(zip(self.namesakes.items, items, strict=True))
                return [beside[item] for item in wanted]
        if len(absent) < len(wanted):
            folder = Path(next(iter(listing.folders.get(absent[0].folder, items))).path).parent
            raise FileError(folder / (absent[0].stem + items[0].suffix), f"is missing: {absent[0]} has no partner")
        counts = f"has {len(items)} {listing.kind.noun}s for {len(wanted)} outputs"
        raise FileError(listing.name, f"{counts}, under other names. Give one for each, or a single file")


def _counts_through(listing: Listing) -> bool:
    """Numbered with no gap, so that sharing only some names means another first number, not a missing file."""
    return all((numbering := Numbering(items)).numbers and not numbering.gaps() for items in listing.folders.values())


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
