"""Runs a plan: checks it against the disk, finds what is left to do, and sees it done."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Collection, Generator, Iterator
from dataclasses import dataclass

from warpcli.errors import FileError
from warpcli.io.files import MAX_PIXELS, replacing
from warpcli.io.video import Encoding
from warpcli.ops.jit.cpu import usable_cores
from warpcli.pipeline import device
from warpcli.pipeline.frame import Step
from warpcli.pipeline.outputs import Disk, Place
from warpcli.pipeline.plan import Plan
from warpcli.pipeline.resume import Earlier, Journal, changed_fields, digest_inputs
from warpcli.pipeline.timings import FrameRecord, Report, holds_timings
from warpcli.pipeline.worker import Job, process


@dataclass(frozen=True)
class Settings:
    """How a job is run. None of this changes its results, but for the device and the encoding."""

    device: str = "auto"
    jobs: int | None = None
    overwrite: bool = False
    resume: bool = False
    keep_going: bool = False
    max_pixels: int = MAX_PIXELS
    shard: tuple[int, int] = (0, 1)
    scheduler: str | None = None
    encoding: Encoding = Encoding()
    report_files: tuple[str, ...] = ()  # checked with the outputs, and written by the caller


class Run:
    """Making one checks everything. Iterating over `records` does the work, and fills `report`."""

    def __init__(self, plan: Plan, step: Step, places: dict[str, Place], settings: Settings) -> None:
        self._start, self._settings = time.perf_counter(), settings
        self.job = _make_job(plan, step, places, settings)
        self.report = Report(step.command)
        disk, (shard, shards) = Disk(), settings.shard
        disk.check_distinct(plan, self.job.videos, settings.report_files)

        self.tasks = plan.tasks[shard::shards]
        self._paths = dict.fromkeys(path for task in self.tasks for path in task.outputs.values())
        replaceable: Collection[str] = ()
        if settings.resume and self.job.journal:
            earlier = Earlier(self.job.journal, filter(disk.has, self._paths))
            self._skip_finished(earlier)
            replaceable = {*earlier.outputs, *filter(holds_timings, settings.report_files)}
        disk.prepare([*self._paths, *settings.report_files], lambda path: settings.overwrite or path in replaceable)
        disk.clear_partials(self._paths)
        self._queue = self.tasks
        if step.ordered and self.tasks:
            own = {id(task) for task in self.tasks}
            self._queue = [task._replace(silent=id(task) not in own) for task in plan.tasks]

    def _skip_finished(self, earlier: Earlier) -> None:
        if self.job.device == "auto" and earlier.device:  # another device would round differently
            self.job = dataclasses.replace(self.job, device=earlier.device)
        records = earlier.finished(self.tasks, self.job.videos)
        self.report.skipped = [record["metrics"] for record in records if record]
        self.tasks = [task for task, record in zip(self.tasks, records, strict=True) if not record]

    def records(self) -> Generator[FrameRecord]:
        with contextlib.closing(self._process()) as records, self._writing_videos() as write:
            for record in records:
                write(record)
                self.report.frames.append(record)
                yield record
        self.report.wall_s = time.perf_counter() - self._start

    def _process(self) -> Generator[FrameRecord]:
        if not self.tasks:
            return
        if self._settings.scheduler:
            from warpcli.pipeline import cluster

            yield from cluster.process(self._settings.scheduler, self.job, self._queue)
            Disk().clear_partials(self._paths)  # of any worker that was lost
            return
        cores = self._settings.jobs or usable_cores()
        threads = min(cores, len(self._queue))
        if self.job.device == "auto":
            self.job = dataclasses.replace(self.job, device=device.choose(self.job, self._queue, threads))
        yield from process(self.job, self._queue, threads, cores // threads)

    @contextlib.contextmanager
    def _writing_videos(self) -> Iterator[Callable[[FrameRecord], None]]:
        videos = self.job.videos if self.tasks else {}
        inputs = digest_inputs(task.inputs for task in self.tasks) if videos else ""
        with contextlib.ExitStack() as renames:
            partials = {role: renames.enter_context(replacing(file.path)) for role, file in videos.items()}
            with contextlib.ExitStack() as files:
                writers = {role: files.enter_context(videos[role].writing(path)) for role, path in partials.items()}

                def write(record: FrameRecord) -> None:
                    start = time.perf_counter()
                    for role, writer in writers.items():
                        writer.write(record.video_frames.pop(role), record.task.namesake.frame)
                    record.seconds["write"] += time.perf_counter() - start

                yield write
            for role, path in partials.items():
                self.report.notes += writers[role].notes
                if self.job.journal:
                    self.job.journal.append(
                        role, videos[role].path, path, inputs, self.report.device, self.report.metrics
                    )


def _make_job(plan: Plan, step: Step, places: dict[str, Place], settings: Settings) -> Job:
    videos = {}
    for role, place in places.items():
        if place.is_video:
            from warpcli.io.video.writer import VideoFile

            if settings.shard[1] > 1 or settings.scheduler:
                raise FileError(
                    place.name, "a video is written in one go, so it cannot be sharded. Write frames instead"
                )
            videos[role] = VideoFile(place.name, settings.encoding, plan.namesakes.clip)
    options = [step.command, changed_fields(step), changed_fields(settings.encoding) if videos else {}]
    return Job(
        step,
        settings.device,
        settings.max_pixels,
        keep_going=settings.keep_going and not videos,  # a video with a frame left out would be a wrong one
        journal=Journal.of(next(iter(places.values())), options) if places else None,
        shared=frozenset(role for role, listing in plan.listings.items() if listing.form == "file" and not plan.single),
        clips=plan.clips,
        videos=videos,
    )
