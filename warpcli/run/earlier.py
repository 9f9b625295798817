"""What earlier runs of a job have left, by their resume records."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from warpcli.run.job import Job
from warpcli.run.resume import Record
from warpcli.run.sinks import Sink, VideoSink


class Earlier:
    def __init__(self, job: Job, standing: Mapping[str, int]) -> None:
        """`standing` has the paths of the outputs that exist, each with its index."""
        assert job.journal
        self._job, self._standing, self._options = job, standing, job.journal.options
        records, cut_lines = job.journal.read()
        keys = {path: job.journal.key(path) for path in standing}
        # The files that an earlier run made, up to date or not. A resumed job may replace no others.
        self.outputs = {path: records[key] for path, key in keys.items() if key in records}
        # A full disk may have cut a record short. Each such line accounts for one file that has no record.
        unrecorded = [path for path in standing if path not in self.outputs] if cut_lines else []
        cut = [path for path in unrecorded if any(job.journal.could_be_of(line, keys[path]) for line in cut_lines)]
        self.outputs |= {path: [] for path in cut if len(cut) <= len(cut_lines)}
        devices = [str(r["device"]) for own in records.values() for r in own if r["options"] == self._options]
        self.device = devices[-1] if devices else None

    def is_own(self, path: str) -> bool:
        """Whether an output that exists was made from the source that this job would make it from."""
        assert self._job.journal
        n = self._standing[path]
        source, inputs = self._job.journal.key(self._job.source.origin(n).path), self._job.digest([n])
        return any(
            record.get("source") == source or record["inputs"] == inputs for record in self.outputs.get(path, ())
        )

    def finished(self, indices: Sequence[int]) -> list[Record | None]:
        """For each output, a record if all of its files are what this job would make."""
        files, videos = self._job.file_sinks, self._job.video_sinks
        if not videos:
            return [self._vouch(files, [n]) for n in indices]
        whole = self._vouch(videos, indices)
        records = [self._vouch(files, [n]) if files and whole else whole for n in indices]
        return records if all(records) else [None] * len(indices)  # a video is made in one go

    def _vouch(self, sinks: Sequence[Sink], indices: Sequence[int]) -> Record | None:
        paths = {sink.role: sink.path(indices[0]) for sink in sinks}
        if not all(path in self.outputs for path in paths.values()):
            return None
        found: list[Record | None] = []
        with contextlib.suppress(OSError):
            inputs = self._job.digest(indices, whole_video=isinstance(sinks[0], VideoSink))
            for role, path in paths.items():
                status = Path(path).stat()
                wanted: Record = {"role": role, "options": self._options, "inputs": inputs}
                wanted |= {"size": status.st_size, "mtime_ns": status.st_mtime_ns}
                found.append(next((r for r in self.outputs[path] if wanted.items() <= r.items()), None))
        return found[0] if len(found) == len(paths) and all(found) else None
