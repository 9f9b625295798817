"""Flows that are not each a file of their own: stacks, and Kubric's scenes."""

import re
from dataclasses import replace
from pathlib import Path

from warpcli.io import flows
from warpcli.io.kinds import count_flows
from warpcli.io.listings import Listing, Slot, Stamp, VideoSlots

_KUBRIC_PICTURE = re.compile(r"(rgba?|depth|uv|normal|segmentation|object_coordinates)_[0-9]+$")


def as_flows(listing: Listing) -> Listing:
    """A lone .npy may be a stack of them, and Kubric's PNGs depend on a file beside them."""
    path = listing.slots[0].path
    if len(listing.slots) == 1 and (count := count_stacked(path)):
        slots = VideoSlots(path, Stamp.of(path), range(count))
        return replace(listing, name=path, form="stack", folders={"": slots})
    folders, sidecars = dict(listing.folders), []
    for folder, own in folders.items():
        ranges = Path(own[0].path).with_name(flows.KUBRIC_RANGES)
        if own[0].suffix.lower() == ".png" and ranges.is_file():
            sidecars.append(Slot.of(str(ranges), folder, ranges.name))
            stamp, chosen = Stamp.of(str(ranges)), [slot for slot in own if not _KUBRIC_PICTURE.match(slot.stem)]
            folders[folder] = [slot._replace(sidecar=stamp) for slot in chosen or own]
    return replace(listing, folders=folders, sidecars=sidecars) if sidecars else listing


def count_stacked(path: str) -> int:
    """How many flows a stack has; 0 for any other file."""
    count = count_flows(path) if path.lower().endswith(".npy") else 0
    return count if count > 1 else 0
