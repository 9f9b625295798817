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
from collections.abc import Iterable
from os.path import realpath
from pathlib import Path
from typing import Any

from warpcli.errors import FileError
from warpcli.io.sequences import Item
from warpcli.ops.jit import cache
from warpcli.pipeline.outputs import Place

VERSION = 1
_PREFIX = ".warpcli-resume-"
_FIELDS = {"version", "output", "options", "inputs", "size", "mtime_ns", "device", "metrics"}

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

    def append(self, path: str, finished: Path, inputs: str, device: str, metrics: dict[str, Any]) -> None:
        status = finished.stat()
        record = {
            "version": VERSION,
            "output": self.key(path),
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

    def vouching_for(self, path: str, records: Iterable[Record], inputs: str) -> Record | None:
        """The record, if any, which shows that the file there now is what this job would make."""
        with contextlib.suppress(OSError):
            status = Path(path).stat()
            wanted = self.options, inputs, status.st_size, status.st_mtime_ns
            return next((r for r in records if (r["options"], r["inputs"], r["size"], r["mtime_ns"]) == wanted), None)
        return None
