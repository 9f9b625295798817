"""Hands the frames of a job's videos to their encoders, in order."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence

from warpcli.io.files import PIPE, replacing
from warpcli.run.job import Job, Outcome
from warpcli.run.report import Report
from warpcli.run.resume import Provenance


@contextlib.contextmanager
def encoding(job: Job, indices: Sequence[int], report: Report) -> Iterator[Callable[[Outcome], None]]:
    """Gives `encode(outcome)`. The videos are finished and renamed into place only if the block succeeds."""
    if not (job.videos and indices):
        yield lambda _: None
        return
    from warpcli.io.video.writer import writing

    first, last = (job.source.slot(n).frame or 0 for n in (indices[0], indices[-1]))
    span = range(first, last + 1) if len(indices) < len(job.source) else None
    inputs = job.digest(indices, whole_video=True)
    with contextlib.ExitStack() as renames:
        files = {
            sink.role: renames.enter_context(replacing(sink.name)) for sink in job.videos if sink.output.path != PIPE
        }
        with contextlib.ExitStack() as encoders:
            writers = {
                sink.role: encoders.enter_context(writing(sink.output, files.get(sink.role), span))
                for sink in job.videos
            }

            def encode(outcome: Outcome) -> None:
                start = time.perf_counter()
                for role, writer in writers.items():
                    writer.write(outcome.video_frames.pop(role), job.source.slot(outcome.n).frame)
                outcome.seconds["write"] += time.perf_counter() - start

            yield encode
        made = Provenance(job.source.origin(indices[0]).path, inputs, report.device, report.scores)
        for sink in job.videos:
            report.notes += writers[sink.role].notes
            if job.journal and sink.role in files:
                job.journal.append(sink.role, sink.name, files[sink.role], made)
