"""Resume records: which recipe made each output, so that `--resume` redoes only what it must (see docs/formats.md).

A record is appended just before its output is renamed into place, and holds that file's size and time.
So every output that a run made has a record, wherever the run was killed, and no order among the records matters.
"""

import contextlib
import dataclasses
import hashlib
import json
import os
import platform
from collections.abc import Collection, Iterable, Sequence
from os.path import realpath
from pathlib import Path
from typing import Any

from warpcli.errors import FileError
from warpcli.io.sequences import Item
from warpcli.ops.jit import cache
from warpcli.pipeline.frame import Task
from warpcli.pipeline.outputs import Place

VERSION = 1
_PREFIX = ".warpcli-resume-"
_FIELDS = {"version", "output", "role", "options", "inputs", "size", "mtime_ns", "device", "metrics"}

Record = dict[str, Any]


def holds_records(folder: str) -> bool:
    return any(Path(folder).glob(f"{_PREFIX}*"))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:24]


def changed_fields(options: Any) -> object:
    """Defaults are left out, so that adding an option does not outdate any record."""
    if not dataclasses.is_dataclass(options):
        return options
    values = ((field, getattr(options, field.name)) for field in dataclasses.fields(options))
    return {field.name: changed_fields(value) for field, value in values if value != field.default}


def digest_inputs(inputs: Iterable[dict[str, Item]]) -> str:
    def stamp(item: Item) -> tuple[object, ...]:
        status = Path(item.path).stat()
        return realpath(item.path), item.frame, status.st_size, status.st_mtime_ns

    return digest([{role: stamp(item) for role, item in roles.items()} for roles in inputs])


@dataclasses.dataclass(frozen=True)
class Journal:
    top: str  # outputs are named relative to this
    folder: str  # where the records lie
    options: str

    @classmethod
    def of(cls, place: Place, options: object) -> "Journal":
        """A sequence's records travel with it. A single file's go to the cache, to leave no litter beside it."""
        top = realpath(place.folder or Path(place.name).parent)
        return cls(top, top if place.folder else str(cache.directory() / "resume" / digest(top)), digest(options))

    def key(self, path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.relpath(Path(realpath(folder), name), self.top)

    def append(self, role: str, path: str, finished: Path, inputs: str, device: str, metrics: dict[str, Any]) -> None:
        status = finished.stat()
        record = {
            "version": VERSION,
            "output": self.key(path),
            "role": role,
            "options": self.options,
            "inputs": inputs,
            "size": status.st_size,
            "mtime_ns": status.st_mtime_ns,
            "device": device,
            "metrics": metrics,
        }
        # A file for each machine: on a network file system, only one machine's appends are atomic.
        file = Path(self.folder, f"{_PREFIX}{digest(platform.node())[:8]}.jsonl")
        with contextlib.suppress(*([] if self.folder == self.top else [OSError])):  # the cache may be read-only
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("ab", buffering=0) as stream:
                stream.write(f"\n{json.dumps(record)}".encode())  # the newline ends any line that was cut

    def read(self) -> dict[str, list[Record]]:
        """By output."""
        records: dict[str, list[Record]] = {}
        for file in sorted(Path(self.folder).glob(f"{_PREFIX}*.jsonl")):
            for line in file.read_bytes().splitlines():
                try:
                    record = json.loads(line)
                    version = record["version"] + 0
                except (ValueError, TypeError, KeyError, RecursionError):
                    continue
                if version > VERSION:
                    raise FileError(file, "was written by a newer warpcli. Upgrade, or start again with -y")
                if record.keys() >= _FIELDS:
                    records.setdefault(str(record["output"]), []).append(record)
        return records


class Earlier:
    """What earlier runs left of a job whose outputs, of those that exist, are `standing`."""

    def __init__(self, journal: Journal, standing: Iterable[str]) -> None:
        records, self._options = journal.read(), journal.options
        # Those that a run made, up to date or not. No other file may be replaced unasked.
        self.outputs = {path: own for path in standing if (own := records.get(journal.key(path)))}
        devices = [str(r["device"]) for own in records.values() for r in own if r["options"] == self._options]
        self.device = devices[-1] if devices else None

    def finished(self, tasks: Sequence[Task], videos: Collection[str]) -> list[Record | None]:
        """For each task, a record if all of its outputs are what this job would make. `videos` are roles."""
        if not videos:
            return [self._vouch(task.outputs, [task]) for task in tasks]
        whole, records = self._vouch({role: tasks[0].outputs[role] for role in videos}, tasks), []
        for task in tasks:
            files = {role: path for role, path in task.outputs.items() if role not in videos}
            records.append(self._vouch(files, [task]) if files and whole else whole)
        return records if all(records) else [None] * len(tasks)  # a video is made in one go

    def _vouch(self, outputs: dict[str, str], made_from: Sequence[Task]) -> Record | None:
        if not all(path in self.outputs for path in outputs.values()):
            return None
        found: list[Record | None] = []
        with contextlib.suppress(OSError):
            inputs = digest_inputs(task.inputs for task in made_from)
            for role, path in outputs.items():
                status = Path(path).stat()
                wanted = {"role": role, "options": self._options, "inputs": inputs}
                wanted_file = {"size": status.st_size, "mtime_ns": status.st_mtime_ns}
                found.append(next((r for r in self.outputs[path] if r | wanted | wanted_file == r), None))
        return found[0] if len(found) == len(outputs) and all(found) else None
