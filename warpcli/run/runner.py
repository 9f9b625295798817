"""Runs a job: checks it against the disk, finds what is left to do, and sees it done."""

import contextlib
import re
import time
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from dataclasses import dataclass

from warpcli.errors import EndOfPipe, FileError
from warpcli.io.files import PIPE, replacing
from warpcli.io.video import ENDLESS
from warpcli.ops.jit.cpu import default_cpu, usable_cores
from warpcli.run import device, tuning
from warpcli.run.claims import claiming
from warpcli.run.disk import IS_AN_INPUT, Disk
from warpcli.run.earlier import Earlier
from warpcli.run.job import Job, Outcome
from warpcli.run.report import Report, holds_timings
from warpcli.run.scheduler import MOST_THREADS, Scheduler

# Of a pipe's outputs, which have no end, this many are checked and claimed, with any that a file is named like.
_FORESEEN_OUTPUTS = 10_000


@dataclass(frozen=True)
class Settings:
    """How a job is run. None of this changes its results, but for the device."""

    device: str = "auto"
    jobs: int | None = None
    overwrite: bool = False
    resume: bool = False
    keep_going: bool = False
    shard: tuple[int, int] = (0, 1)
    scheduler: str | None = None
    report_files: tuple[str, ...] = ()  # checked with the outputs, and written by the caller


class Run:
    """Making one checks everything. Within `outcomes`, iterating does the work and fills `report`."""

    def __init__(self, job: Job, wanted: Sequence[int], settings: Settings, passed_over: Collection[str] = ()) -> None:
        """`wanted` has the indices of the outputs, of all shards together.

        `passed_over` has the real paths of files among the inputs that were taken for an earlier run's outputs.
        """
        self._start, self._job, self._settings = time.perf_counter(), job, settings
        self.report, self.device, self.is_endless = Report(job), settings.device, len(wanted) > ENDLESS // 2
        self._keep_going = settings.keep_going and not job.videos  # a video with a frame left out would be wrong
        shard, shards = settings.shard
        if job.videos and (shards > 1 or settings.scheduler):
            problem = "a video is written in one go, so it cannot be sharded. Write frames instead"
            raise FileError(job.videos[0].name, problem)

        disk, self.indices = Disk(), wanted[shard::shards]
        planned = job.paths(self._foreseen(wanted, disk))
        claims = [
            *((path, "--timings") for path in settings.report_files),
            *((p, job.source.slot(n).path) for p, n in planned),
        ]
        disk.check_distinct(claims, (slot.path for listing in job.listings for slot in listing.files))
        self._paths = dict(planned if shards == 1 else job.paths(self._foreseen(self.indices, disk)))
        replaceable: Collection[str] = ()
        if job.sinks and (settings.resume or passed_over):
            earlier = Earlier(job, {path: n for path, n in self._paths.items() if disk.has(path)})
            for path in earlier.foreign:
                if disk.real(path) in passed_over:
                    raise FileError(path, IS_AN_INPUT)
            if settings.resume:
                self._skip_finished(earlier)
                replaceable = {*earlier.outputs, *filter(holds_timings, settings.report_files)}
        disk.prepare([*self._paths, *settings.report_files], lambda path: settings.overwrite or path in replaceable)
        self._claims = disk.by_folder(self._paths)

    def _foreseen(self, indices: Sequence[int], disk: Disk) -> Sequence[int]:
        if len(indices) <= _FORESEEN_OUTPUTS or not self._job.is_piped:
            return indices
        names = (name for sink in self._job.files for name in disk.names_beside(sink.path(0)))
        # A frame's number is its index and 1; a backward flow's is one more.
        like = {int(digits) - less for name in names for digits in re.findall("[0-9]+", name) for less in (1, 2)}
        return sorted({*indices[:_FORESEEN_OUTPUTS], *(n for n in like if n in indices)})

    def _skip_finished(self, earlier: Earlier) -> None:
        if self.device == "auto" and earlier.device:  # another device would round differently
            self.device = earlier.device
        records = earlier.finished(self.indices)
        self.report.skipped = [record["metrics"] for record in records if record]
        self.indices = [n for n, record in zip(self.indices, records, strict=True) if not record]

    @contextlib.contextmanager
    def outcomes(self) -> Iterator[Iterator[Outcome]]:
        """Any worker processes have been forked by the time that the block begins."""
        tuning.for_frames()
        with claiming(self._claims), contextlib.ExitStack() as stack:
            Disk().clear_partials(self._paths)
            made = stack.enter_context(self._making()) if self.indices else iter(())
            yield stack.enter_context(contextlib.closing(self._finish(made)))
        self.report.wall_s = time.perf_counter() - self._start

    @contextlib.contextmanager
    def _making(self) -> Iterator[Iterator[Outcome]]:
        job, indices, address = self._job, self.indices, self._settings.scheduler
        cores = min(self._settings.jobs or usable_cores(), max(usable_cores(), MOST_THREADS))
        workers = min(cores, len(indices))
        with contextlib.ExitStack() as stack:
            if address:
                from warpcli.run import cluster

                stack.callback(lambda: Disk().clear_partials(self._paths))  # of any worker that was lost
                yield stack.enter_context(
                    contextlib.closing(cluster.run(address, job, self.device, indices, self._keep_going))
                )
                return
            if self.device == "auto":
                self.device = device.choose(job, indices[0], len(indices), min(workers, usable_cores()))
            # A video's frames pass through one decoder or encoder, and a GPU would have to be started in each process.
            is_apart = self.device == "cpu" and not (job.videos or any(listing.video for listing in job.listings))
            if is_apart and 1 < cores <= len(indices) and default_cpu():
                from warpcli.run import processes

                if processes.can_fork():
                    stack.callback(lambda: Disk().clear_partials(self._paths))
                    pool = stack.enter_context(contextlib.closing(processes.Processes(job, workers, self._keep_going)))
                    if pool.workers:
                        yield pool.run(indices)
                        return
            scheduler = stack.enter_context(contextlib.closing(Scheduler(job, self.device, workers, cores // workers)))
            yield scheduler.run(indices)

    def _finish(self, made: Iterator[Outcome]) -> Generator[Outcome]:
        with self._writing_videos() as write:
            for outcome in made:
                if isinstance(outcome.error, EndOfPipe) and (self.report.outcomes or self._settings.shard[0]):
                    break
                if outcome.error and outcome.ends_job(self._keep_going):
                    raise outcome.error
                write(outcome)
                self.report.outcomes.append(outcome)
                yield outcome
            self.report.outcomes.sort(key=lambda outcome: outcome.n)
        for listing in self._job.listings:
            if listing.slots[0].has_changed:
                self.report.notes.append(
                    f"{listing.name} changed while the job ran. Add --resume to use it as it is now"
                )

    @contextlib.contextmanager
    def _writing_videos(self) -> Iterator[Callable[[Outcome], None]]:
        job, indices = self._job, self.indices
        if not (job.videos and indices):
            yield lambda _: None
            return
        from warpcli.io.video.writer import writing

        first, last = (job.source.slot(n).frame or 0 for n in (indices[0], indices[-1]))
        span = range(first, last + 1) if len(indices) < len(job.source) else None
        inputs = "" if job.is_piped else job.digest(indices, whole_video=True)
        with contextlib.ExitStack() as renames:
            files = [
                None if sink.output.path == PIPE else renames.enter_context(replacing(sink.name)) for sink in job.videos
            ]
            with contextlib.ExitStack() as encoders:
                writers = {
                    sink.role: encoders.enter_context(writing(sink.output, file, span))
                    for sink, file in zip(job.videos, files, strict=True)
                }

                def write(outcome: Outcome) -> None:
                    start = time.perf_counter()
                    for role, writer in writers.items():
                        writer.write(outcome.video_frames.pop(role), job.source.slot(outcome.n).frame)
                    outcome.seconds["write"] += time.perf_counter() - start

                yield write
            for sink, file in zip(job.videos, files, strict=True):
                self.report.notes += writers[sink.role].notes
                if file and job.journal:
                    job.journal.append(sink.role, sink.name, file, inputs, self.report.device, self.report.scores)
