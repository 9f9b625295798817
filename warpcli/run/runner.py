"""Runs a job: checks it against the disk, finds what is left to do, and sees it done."""

import contextlib
import re
import time
from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass

from warpcli.errors import EndOfPipe, FileError
from warpcli.io.files import PIPE
from warpcli.io.video import ENDLESS
from warpcli.run import auto, executors, tuning
from warpcli.run.claims import claiming
from warpcli.run.disk import IS_AN_INPUT, Disk
from warpcli.run.earlier import Earlier
from warpcli.run.encoding import encoding
from warpcli.run.job import Job, Outcome
from warpcli.run.report import Report, holds_timings
from warpcli.threads import usable_cores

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
        planned = job.paths(foreseen := self._foreseen(wanted, disk))
        for sink in job.files if len(dict(planned)) < len(planned) else ():
            sink.names.refuse_twins(foreseen)
        makers = [(path, "--timings") for path in settings.report_files]
        makers += [("/dev/stdout", "-o -") for sink in job.videos if sink.output.path == PIPE]
        makers += [(path, job.source.slot(n).path) for path, n in planned]
        disk.check_distinct(makers, (slot.path for listing in job.listings for slot in listing.files))
        self.paths = dict(planned if shards == 1 else job.paths(self._foreseen(self.indices, disk)))
        replaceable: Collection[str] = ()
        if job.sinks and (settings.resume or passed_over):
            standing = {path: n for path, n in self.paths.items() if disk.has(path)}
            earlier = Earlier(job, standing)
            for path in standing if passed_over else ():
                if disk.real(path) in passed_over and not earlier.is_own(path):
                    raise FileError(path, IS_AN_INPUT)
            if settings.resume:
                self._skip_finished(earlier)
                replaceable = {*earlier.outputs, *filter(holds_timings, settings.report_files)}
        tops = [] if settings.resume or job.is_piped else [sink.folder for sink in job.files if sink.folder]
        written = [*self.paths, *settings.report_files]
        disk.prepare(written, lambda path: settings.overwrite or path in replaceable, tops)
        self._claims = disk.by_folder(self.paths)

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
        recorded = {n: record["metrics"] for n, record in zip(self.indices, records, strict=True) if record}
        scores = self._job.scores
        self.report.skipped = {n: own for n, own in recorded.items() if not scores or scores.suffices(own)}
        if redone := len(recorded) - len(self.report.skipped):
            self.report.notes.append(f"an older warpcli kept too few scores, so {redone:,} of its frames were redone")
        self.indices = [n for n in self.indices if n not in self.report.skipped]

    @contextlib.contextmanager
    def outcomes(self) -> Iterator[Iterator[Outcome]]:
        """Any worker processes have been forked by the time that the block begins."""
        tuning.for_frames()
        with (
            claiming(self._claims),
            self._clearing_partials(),
            self._executor() as made,
            contextlib.closing(self._finish(made)) as finished,
        ):
            yield finished
        self.report.wall_s = time.perf_counter() - self._start

    @contextlib.contextmanager
    def _clearing_partials(self) -> Iterator[None]:
        """Those that a killed run left, and afterwards those of a worker that was stopped or lost."""
        Disk().clear_partials(self.paths)
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                Disk().clear_partials(self.paths)

    def _executor(self) -> contextlib.AbstractContextManager[Iterator[Outcome]]:
        job, indices, settings = self._job, self.indices, self._settings
        if not indices:
            return contextlib.nullcontext(iter(()))
        if settings.scheduler:
            return executors.on_cluster(settings.scheduler, job, indices, self.device, self._keep_going)
        if self.device == "auto":
            cores = min(settings.jobs or usable_cores(), usable_cores())
            count = sum(1 for _ in job.route(indices)) if job.recurrence and not job.is_piped else len(indices)
            self.device = auto.choose(job, indices[0], count, cores)
        return executors.on_this_machine(job, indices, self.device, self._keep_going, settings.jobs)

    def _finish(self, made: Iterator[Outcome]) -> Generator[Outcome]:
        report = self.report
        with encoding(self._job, self.indices, report) as encode:
            for outcome in made:
                # A pipe may end before a later shard has had a frame, but not before the whole job has.
                if isinstance(outcome.error, EndOfPipe) and (report.outcomes or self._settings.shard[0]):
                    break
                if outcome.error and outcome.ends_job(self._keep_going):
                    raise outcome.error
                if outcome.is_wanted:
                    encode(outcome)
                    report.outcomes.append(outcome)
                else:  # if it failed, so will the outputs that it leads to
                    report.on_the_way.append(outcome)
                yield outcome
        report.outcomes.sort(key=lambda outcome: outcome.n)
        for listing in self._job.listings:
            if listing.slots[0].has_changed:
                report.notes.append(f"{listing.name} changed while the job ran. Add --resume to use it as it is now")
