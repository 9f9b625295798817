"""Runs a job: checks it against the disk, finds what is left to do, and sees it done."""

import contextlib
import re
import time
from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass

from warpcli.errors import EndOfPipe, FileError
from warpcli.io.files import PIPE
from warpcli.io.video import is_endless
from warpcli.run import auto, executors
from warpcli.run.claims import claiming
from warpcli.run.disk import IS_AN_INPUT, Disk
from warpcli.run.earlier import Earlier
from warpcli.run.encoding import encoding
from warpcli.run.job import Job, Outcome
from warpcli.run.report import Report, holds_timings
from warpcli.threads import usable_cores

# A pipe's outputs have no end. So only this many are checked and claimed, and any whose number is in a file's name.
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
    may_fork: bool = True


class Run:
    """Making one checks everything. Within `outcomes`, iterating does the work and fills `report`."""

    def __init__(self, job: Job, wanted: Sequence[int], settings: Settings, leftovers: Collection[str] = ()) -> None:
        """`wanted` has the indices of the outputs, of all shards together.

        `leftovers` has the real paths of files among the inputs that were taken for an earlier run's outputs.
        """
        self._start, self._job, self._settings = time.perf_counter(), job, settings
        self.report, self.device, self.is_endless = Report(job), settings.device, is_endless(len(wanted))
        self._keep_going = settings.keep_going and not job.video_sinks  # a video that lacked a frame would be wrong
        shard, shards = settings.shard
        if job.video_sinks and (shards > 1 or settings.scheduler):
            problem = "a video is written in one go, so it cannot be sharded. Write frames instead"
            raise FileError(job.video_sinks[0].name, problem)

        disk, self.indices = Disk(), wanted[shard::shards]
        planned = self._check_names(self._foreseen(wanted, disk), disk)
        self.paths = dict(planned if shards == 1 else job.paths(self._foreseen(self.indices, disk)))
        replaceable = self._consult_records(leftovers, disk) if job.sinks and (settings.resume or leftovers) else ()
        tops = [] if settings.resume or job.is_piped else [sink.folder for sink in job.file_sinks if sink.folder]
        disk.prepare(
            [*self.paths, *settings.report_files], lambda path: settings.overwrite or path in replaceable, tops
        )
        self._claims = disk.by_folder(self.paths)

    def _check_names(self, indices: Sequence[int], disk: Disk) -> list[tuple[str, int]]:
        """The files of these outputs, each with its index, once it is known that none is another or an input."""
        job, planned = self._job, self._job.paths(indices)
        if len(dict(planned)) < len(planned):
            for sink in job.file_sinks:
                sink.names.refuse_twins(indices)
        makers = [(path, "--timings") for path in self._settings.report_files]
        makers += [("/dev/stdout", "-o -") for sink in job.video_sinks if sink.output.path == PIPE]
        makers += [(path, job.source.slot(n).path) for path, n in planned]
        disk.check_distinct(makers, (slot.path for listing in job.listings for slot in listing.files))
        return planned

    def _consult_records(self, leftovers: Collection[str], disk: Disk) -> Collection[str]:
        """Drops the outputs that a resumed job need not make. Returns the files that it may replace unasked."""
        standing = {path: n for path, n in self.paths.items() if disk.has(path)}
        earlier = Earlier(self._job, standing)
        for path in standing:
            if leftovers and disk.real(path) in leftovers and not earlier.is_own(path):
                raise FileError(path, IS_AN_INPUT)
        if not self._settings.resume:
            return ()
        self._skip_finished(earlier)
        return {*earlier.outputs, *filter(holds_timings, self._settings.report_files)}

    def _foreseen(self, indices: Sequence[int], disk: Disk) -> Sequence[int]:
        if len(indices) <= _FORESEEN_OUTPUTS or not self._job.is_piped:
            return indices
        names = (name for sink in self._job.file_sinks for name in disk.names_beside(sink.path(0)))
        # A frame's number is its index plus 1, and a backward flow's is one more.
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
        return executors.on_this_machine(job, indices, self.device, self._keep_going, settings.jobs, settings.may_fork)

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
