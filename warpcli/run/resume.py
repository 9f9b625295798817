"""Resume records: which recipe made each output, so that `--resume` redoes only what it must (see docs/formats.md).

A record is appended just before its output is renamed into place, and holds that file's size and time.
So every output that a run made has a record, wherever the run was killed, and no order among the records matters.
"""

import contextlib
import dataclasses
import functools
import hashlib
import json
import platform
import posixpath
import sys
import threading
from collections.abc import Iterable
from os.path import realpath
from pathlib import Path
from typing import Any, NamedTuple

from warpcli.errors import FileError
from warpcli.io.listings import Slot, Stamp
from warpcli.io.paths import relative, split
from warpcli.ops.jit import cache

VERSION = 1
_PREFIX = ".warpcli-resume-"
_FIELDS = {"version", "output", "role", "options", "inputs", "size", "mtime_ns", "device", "metrics"}
# On Windows an append is a seek and then a write, so two threads could write to one place.
_APPENDING = threading.Lock() if sys.platform == "win32" else contextlib.nullcontext()

Record = dict[str, Any]


def holds_records(folder: str) -> bool:
    return any(Path(folder).glob(f"{_PREFIX}*"))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:24]


def digest_inputs(inputs: Iterable[dict[str, Slot]]) -> str:
    real = functools.cache(realpath)

    def stamp(slot: Slot) -> tuple[object, ...]:
        return real(slot.path), slot.frame, *(slot.stamp or Stamp.of(slot.path)), *(slot.sidecar or ())

    return digest([{role: stamp(slot) for role, slot in roles.items()} for roles in inputs])


class Provenance(NamedTuple):
    source: str  # a path
    inputs: str  # a digest
    device: str
    scores: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Journal:
    top: str  # outputs are named relative to this
    folder: str  # where the records lie
    options: str
    _keys: dict[str, str] = dataclasses.field(default_factory=dict, compare=False, repr=False)  # of folders

    @classmethod
    def of(cls, path: str, folder: str | None, options: object = None) -> "Journal":
        """A sequence's records travel with its folder. A single file's go to the cache, to leave no litter."""
        top = realpath(folder or Path(path).parent)
        return cls(top, top if folder else str(cache.directory() / "resume" / digest(top)), digest(options))

    def key(self, path: str) -> str:
        folder, name = split(path)
        if folder not in self._keys:
            self._keys[folder] = relative(realpath(folder), self.top)
        return posixpath.normpath(f"{self._keys[folder]}/{name}")

    def append(self, role: str, path: str, finished: Path, made: Provenance) -> None:
        status = finished.stat()
        record = {
            "version": VERSION,
            "output": self.key(path),
            "role": role,
            "options": self.options,
            "inputs": made.inputs,
            "source": self.key(made.source),
            "size": status.st_size,
            "mtime_ns": status.st_mtime_ns,
            "device": made.device,
            "metrics": made.scores,
        }
        # A file for each machine: on a network file system, only one machine's appends are atomic.
        file = Path(self.folder, f"{_PREFIX}{digest(platform.node())[:8]}.jsonl")
        try:
            if not file.parent.is_dir():
                file.parent.mkdir(parents=True, exist_ok=True)
            # The newline ends any line that was cut. A buffered file raises if the disk takes only a part.
            with _APPENDING, file.open("ab") as stream:
                stream.write(f"\n{json.dumps(record)}".encode())
        except OSError:
            if self.folder == self.top:  # the cache, on the other hand, may well be read-only
                raise

    def read(self) -> tuple[dict[str, list[Record]], list[bytes]]:
        """The records by output, and the lines that are cut short."""
        records: dict[str, list[Record]] = {}
        cut_lines = []
        for file in sorted(Path(self.folder).glob(f"{_PREFIX}*.jsonl")):
            for number, line in enumerate(file.read_bytes().split(b"\n")):
                try:
                    record = json.loads(line)
                    is_newer = record["version"] > VERSION
                except (ValueError, TypeError, KeyError, RecursionError):
                    cut_lines += [line] if line or number else []
                    continue
                if is_newer:
                    raise FileError(file, "was written by a newer warpcli. Upgrade, or start again with -y")
                if record.keys() >= _FIELDS:
                    records.setdefault(str(record["output"]), []).append(record)
        return records, cut_lines

    @staticmethod
    def could_be_of(cut_line: bytes, key: str) -> bool:
        start = json.dumps({"version": VERSION, "output": key}).removesuffix("}").encode()
        return cut_line.startswith(start) or start.startswith(cut_line)
